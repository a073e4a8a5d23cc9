//! The built-in variables. A sub-group is a run of consecutive linear local ids.

use smallvec::smallvec;
use spirv::BuiltIn;
use weftcl_ir::Arith::{Add, And, Mul, Sub, UMin, UShr, Xor};
use weftcl_ir::Type::{I32, I64};
use weftcl_ir::{Op, Service, SubGroup, Value, Values, WorkItem};

use super::Lowerer;
use super::probes::Style;
use crate::error::{Result, refuse};
use crate::types::Type;

impl Lowerer<'_, '_> {
    /// The work-items of a full sub-group.
    pub(super) fn lanes(&self) -> u64 {
        self.program.sub_group_size as u64
    }

    pub(super) fn ballot_type(&self) -> weftcl_ir::Type {
        SubGroup::ballot_type(self.program.sub_group_size)
    }

    /// One clock serves every scope.
    pub(super) fn clock(&mut self, ty: &Type) -> Values {
        let now = self.b.emit_one(Op::Service(Service::Clock), &[], I64);
        if ty.scalars == 1 { smallvec![now] } else { self.halves_of(now)[..].into() }
    }

    fn halves_of(&mut self, word: Value) -> [Value; 2] {
        [word, self.b.with_constant(UShr, word, 32)].map(|half| self.b.resize(half, I32, false))
    }

    pub(super) fn built_in(&mut self, name: BuiltIn, ty: &Type) -> Result<Values> {
        use BuiltIn::*;
        let parts: Values = match name {
            GlobalInvocationId => self.triple(WorkItem::GlobalId)[..].into(),
            GlobalSize => self.triple(WorkItem::GlobalSize)[..].into(),
            GlobalOffset => self.triple(WorkItem::GlobalOffset)[..].into(),
            LocalInvocationId => self.triple(WorkItem::LocalId)[..].into(),
            WorkgroupSize => self.triple(WorkItem::LocalSize)[..].into(),
            EnqueuedWorkgroupSize => self.triple(WorkItem::EnqueuedLocalSize)[..].into(),
            WorkgroupId => self.triple(WorkItem::GroupId)[..].into(),
            NumWorkgroups => self.triple(WorkItem::GroupCount)[..].into(),
            SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => {
                let mask = self.lane_mask(name);
                self.ballot_vector(mask)
            }
            _ => smallvec![self.scalar_built_in(name)?],
        };
        let element = ty.element()?;
        Ok(parts.iter().map(|&part| self.b.resize(part, element, false)).collect())
    }

    /// A private copy of a built-in variable, for a module that does more with its address than load it.
    pub(super) fn built_in_address(&mut self, name: BuiltIn, pointer: &Type) -> Result<Value> {
        let (_, ty) = self.scope.pointee(pointer)?;
        let (parts, address) = (self.built_in(name, &ty)?, self.allocate(&ty, 1));
        self.store_runs(address, &ty.runs()?, &parts, Style::INTERNAL);
        Ok(address)
    }

    fn scalar_built_in(&mut self, name: BuiltIn) -> Result<Value> {
        use BuiltIn::*;
        Ok(match name {
            WorkDim => self.b.emit_one(Op::WorkItem(WorkItem::Dimensions), &[], I64),
            LocalInvocationIndex => self.linear_local_id(),
            GlobalLinearId => {
                let (ids, offsets) = (self.triple(WorkItem::GlobalId), self.triple(WorkItem::GlobalOffset));
                let place = [0, 1, 2].map(|d| self.b.arith(Sub, &[ids[d], offsets[d]]));
                self.linearize(place, WorkItem::GlobalSize)
            }
            SubgroupMaxSize => self.b.constant(I64, self.lanes()),
            SubgroupSize => self.sub_group_size(),
            NumSubgroups => self.sub_group_count(WorkItem::LocalSize),
            NumEnqueuedSubgroups => self.sub_group_count(WorkItem::EnqueuedLocalSize),
            SubgroupId => self.sub_group_id(),
            SubgroupLocalInvocationId => self.lane(),
            _ => refuse!("the built-in {name:?} is not supported"),
        })
    }

    fn triple(&mut self, query: fn(u8) -> WorkItem) -> [Value; 3] {
        [0, 1, 2].map(|dimension| self.b.emit_one(Op::WorkItem(query(dimension)), &[], I64))
    }

    fn volume(&mut self, sizes: fn(u8) -> WorkItem) -> Value {
        let [x, y, z] = self.triple(sizes);
        let plane = self.b.arith(Mul, &[x, y]);
        self.b.arith(Mul, &[plane, z])
    }

    pub(super) fn linearize(&mut self, place: [Value; 3], sizes: fn(u8) -> WorkItem) -> Value {
        let sizes = self.triple(sizes);
        [1, 0].into_iter().fold(place[2], |outer, d| {
            let start = self.b.arith(Mul, &[outer, sizes[d]]);
            self.b.arith(Add, &[start, place[d]])
        })
    }

    pub(super) fn linear_local_id(&mut self) -> Value {
        let place = self.triple(WorkItem::LocalId);
        self.linearize(place, WorkItem::LocalSize)
    }

    pub(super) fn group_size(&mut self) -> Value {
        self.volume(WorkItem::LocalSize)
    }

    pub(super) fn sub_group_count(&mut self, sizes: fn(u8) -> WorkItem) -> Value {
        let size = self.volume(sizes);
        let padded = self.b.with_constant(Add, size, self.lanes() - 1);
        self.b.with_constant(UShr, padded, self.lanes().ilog2().into())
    }

    pub(super) fn sub_group_id(&mut self) -> Value {
        let id = self.linear_local_id();
        self.b.with_constant(UShr, id, self.lanes().ilog2().into())
    }

    /// The place in the sub-group, as an `I32`.
    pub(super) fn lane(&mut self) -> Value {
        let id = self.linear_local_id();
        let id = self.b.resize(id, I32, false);
        self.b.with_constant(And, id, self.lanes() - 1)
    }

    fn sub_group_size(&mut self) -> Value {
        let (id, size) = (self.linear_local_id(), self.group_size());
        let first = self.b.with_constant(And, id, !(self.lanes() - 1));
        let left = self.b.arith(Sub, &[size, first]);
        let size = self.b.with_constant(UMin, left, self.lanes());
        self.b.resize(size, I32, false)
    }

    /// A bit for each of the first `count` lanes, of which there is at least one.
    fn first_lanes(&mut self, count: Value) -> Value {
        let ty = self.ballot_type();
        let [ones, bits] = [ty.all_ones(), ty.bits().into()].map(|number| self.b.constant(ty, number));
        let count = self.b.resize(count, ty, false);
        let spare = self.b.arith(Sub, &[bits, count]);
        self.b.arith(UShr, &[ones, spare])
    }

    pub(super) fn lane_mask(&mut self, name: BuiltIn) -> Value {
        let lane = self.lane();
        let next = self.b.with_constant(Add, lane, 1);
        // Even in a partial sub-group, the masks reach the maximum size.
        let most = self.b.constant(I32, self.lanes());
        let (up_to, all) = (self.first_lanes(next), self.first_lanes(most));
        let below = self.b.with_constant(UShr, up_to, 1);
        match name {
            BuiltIn::SubgroupLtMask => below,
            BuiltIn::SubgroupLeMask => up_to,
            BuiltIn::SubgroupEqMask => self.b.arith(Xor, &[up_to, below]),
            BuiltIn::SubgroupGeMask => self.b.arith(Xor, &[all, below]),
            _ => self.b.arith(Xor, &[all, up_to]),
        }
    }

    pub(super) fn ballot_vector(&mut self, mask: Value) -> Values {
        let zero = self.b.constant(I32, 0);
        let [low, high] = if self.ballot_type() == I64 { self.halves_of(mask) } else { [mask, zero] };
        smallvec![low, high, zero, zero]
    }
}
