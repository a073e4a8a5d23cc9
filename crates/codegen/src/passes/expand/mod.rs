//! Turns checks into arithmetic, and each access into a fast path and a rare call of the driver.

mod atomic;
mod read;
mod transpose;
mod write;

use cranelift_entity::EntitySet;
use weftcl_ir::{Arith, InstData, Value, Values, passes};

use super::{PassContext, simplify};
use crate::layout::{AccessSite, CodeLayout, FrameEntry, HelperTask, scratch};
use crate::vector::{
    AccessOperands, BuildVectors, Ty, VectorBuilder, VectorCode, VectorFunction, VectorModule, VectorOp,
    constant_lanes,
};
use crate::{AccessKind, VectorAccess};

/// An access that is being expanded.
struct Expansion<'a> {
    access: VectorAccess,
    operands: AccessOperands<'a>,
    /// The type of one value for all lanes, or of a shared one.
    ty: Ty,
    /// The constant part of each lane's address on the fast path.
    pattern: Vec<i64>,
    is_scattered: bool,
    /// Whether anything needs the results.
    is_used: bool,
}

pub fn run(VectorFunction { code, .. }: &mut VectorFunction, context: &mut PassContext) {
    replace(code, |b, inst| match inst.op {
        VectorOp::Check { from, to } => {
            Some(Values::from_elem(check(b, inst.args[0], inst.args[1], from, to), 1))
        }
        _ => None,
    });
    simplify::run(code);
    let mut used = EntitySet::new();
    used.extend(code.blocks.keys().flat_map(|block| code.uses_in(block)));
    replace(code, |b, inst| match inst.op {
        VectorOp::Access(access) => {
            let is_used = inst.results.iter().any(|&result| used.contains(result));
            Some(Expansion::new(b, access, inst, is_used).write_out(b, inst, context.layout))
        }
        VectorOp::Interleave => Some(Values::from_elem(transpose::interleave(b, &inst.args), 1)),
        VectorOp::Deinterleave => Some(transpose::deinterleave(b, inst.args[0], inst.results.len())),
        _ => None,
    });
    simplify::fold(code);
    passes::tidy(code);
}

pub(super) fn replace(
    code: &mut VectorCode,
    write: impl FnMut(&mut VectorBuilder, &InstData<VectorOp>) -> Option<Values>,
) {
    passes::replace_insts(code, &code.cfg().order, write);
}

fn check(b: &mut VectorBuilder, offset: Value, size: Value, from: i64, to: i64) -> Value {
    let (first, places) = (b.plus(offset, from), b.plus(size, 1 - (to - from)));
    let places = b.with_constant(Arith::SMax, places, 0);
    b.arith(Arith::ULt, &[first, places])
}

/// Drops the stores of the batch's position if there are no helper sites or called functions, their only readers.
pub fn drop_unread_entries(module: &mut VectorModule) {
    if !module.layout.sites.is_empty() || module.functions.len() > module.layout.waits.len() + 1 {
        return;
    }
    for VectorFunction { code, .. } in &mut module.functions {
        let is_place = |op| {
            matches!(
                op,
                VectorOp::EntryAddress(
                    FrameEntry::Position(_)
                        | FrameEntry::RunningGroup
                        | FrameEntry::Private
                        | FrameEntry::Lane
                )
            )
        };
        replace(code, |b, inst| {
            (inst.op == VectorOp::Store
                && b.function.producer(inst.args[0]).is_some_and(|it| is_place(it.op)))
            .then(Values::new)
        });
        passes::drop_dead_code(code);
    }
}

impl<'a> Expansion<'a> {
    fn new(
        b: &VectorBuilder,
        access: VectorAccess,
        inst: &'a InstData<VectorOp>,
        is_used: bool,
    ) -> Expansion<'a> {
        let operands = AccessOperands::of(&inst.args);
        let moved = b.type_of(*inst.results.first().unwrap_or_else(|| &operands.values[0]));
        let ty = Ty::new(access.element, moved.lanes / if access.is_packed { access.count } else { 1 });
        let [offsets, steps] = [operands.offsets, operands.steps]
            .map(|it| constant_lanes(b.function, it).expect("it was verified"));
        let pattern = offsets
            .iter()
            .zip(steps)
            .map(|(offset, step)| offset + step * access.scale)
            .take(ty.lanes)
            .collect();
        Expansion { access, operands, ty, pattern, is_scattered: b.lanes_of(operands.index) > 1, is_used }
    }

    fn write_out(&self, b: &mut VectorBuilder, inst: &InstData<VectorOp>, layout: &mut CodeLayout) -> Values {
        b.either(self.operands.guard, |b, is_allowed| match (is_allowed, self.access.kind) {
            (true, AccessKind::Read) => self.read(b),
            (true, AccessKind::Write) => self.write(b),
            (true, AccessKind::Atomic(kind)) => {
                let copied = layout.combined.iter().find(|it| self.access.bound.object() == Some(it.object));
                let in_copy = copied.map(|it| self.in_thread_copy(b, it.object));
                Values::from_elem(in_copy.as_ref().unwrap_or(self).atomic(b, kind), 1)
            }
            (false, _) => self.leave_to_driver(b, inst, layout),
        })
    }

    /// The same access in the thread's own copy of its object.
    fn in_thread_copy(&self, b: &mut VectorBuilder, object: usize) -> Expansion<'a> {
        let distance = b.entry(FrameEntry::CopyDistance(object));
        Expansion {
            access: VectorAccess { is_exclusive: true, ..self.access },
            operands: AccessOperands {
                base: b.arith(Arith::Add, &[self.operands.base, distance]),
                ..self.operands
            },
            pattern: self.pattern.clone(),
            ..*self
        }
    }

    /// The scratch memory, with room for the index and all values.
    fn scratch(&self, b: &mut VectorBuilder) -> Value {
        b.scratch(scratch::VALUES + self.ty.bytes() * self.access.count.max(2) as u64)
    }

    /// Puts the stored values, or an atomic's operands, one after the other in the scratch memory.
    fn spill_values(&self, b: &mut VectorBuilder) -> Value {
        let memory = self.scratch(b);
        for (number, &value) in (0..).zip(self.operands.values) {
            b.store_at(memory, (scratch::VALUES + number * self.ty.bytes()) as i64, value);
        }
        memory
    }

    fn leave_to_driver(
        &self,
        b: &mut VectorBuilder,
        inst: &InstData<VectorOp>,
        layout: &mut CodeLayout,
    ) -> Values {
        b.mark_rare();
        let (AccessOperands { mask, base, offsets, index, steps, .. }, memory) =
            (self.operands, self.spill_values(b));
        for (place, value) in
            [(scratch::ACTIVE, b.bits_as_word(mask)), (scratch::BASE, base), (scratch::INDEX, index)]
        {
            b.store_at(memory, place as i64, value);
        }
        let [offsets, steps] =
            [offsets, steps].map(|it| constant_lanes(b.function, it).expect("it was verified"));
        let site = AccessSite {
            access: self.access,
            offsets,
            steps,
            has_indices: self.is_scattered,
            has_values: self.ty.lanes > 1,
        };
        b.emit(VectorOp::Driver(layout.add_site(HelperTask::Access(site), inst.line)), &[memory], &[]);
        let fetch = |(number, &result): (u64, &Value)| {
            b.load_at(memory, (scratch::VALUES + number * self.ty.bytes()) as i64, b.type_of(result))
        };
        (0..).zip(&inst.results).map(fetch).collect()
    }

    /// The address of the first lane.
    fn first_address(&self, b: &mut VectorBuilder) -> Value {
        let index = b.lane(self.operands.index, 0);
        b.indexed(self.operands.base, index, self.access.scale)
    }

    /// The offsets that the lanes would have if their values were contiguous.
    fn dense_pattern(&self) -> Vec<i64> {
        (0..self.ty.lanes as i64).map(|lane| lane * self.access.bytes() as i64).collect()
    }

    /// Each lane's address, as a value and a constant. More than two indices are spilled, because loading them is
    /// cheaper than extracting them from a vector.
    fn lane_addresses(&self, b: &mut VectorBuilder) -> Vec<(Value, i64)> {
        if !self.is_scattered {
            let first = self.first_address(b);
            return self.pattern.iter().map(|&offset| (first, offset)).collect();
        }
        let (indices, element) = (self.operands.index, b.element_of(self.operands.index));
        let memory = (self.ty.lanes > 2).then(|| self.scratch(b));
        memory.inspect(|&memory| b.store_at(memory, scratch::INDEX as i64, indices));
        let address = |(lane, &offset): (u64, &i64)| {
            let index = match memory {
                Some(memory) => b.load_at(memory, (scratch::INDEX + lane * element.bytes()) as i64, element),
                None => b.lane(indices, lane as usize),
            };
            (b.indexed(self.operands.base, index, self.access.scale), offset)
        };
        (0..).zip(&self.pattern).map(address).collect()
    }

    /// Prepares for a loop over the lanes. Returns a function that emits a lane's address inside that loop.
    fn address_of_any_lane(
        &self,
        b: &mut VectorBuilder,
    ) -> impl Fn(&mut VectorBuilder, Value) -> Value + use<> {
        let (slope, memory) = (self.pattern.get(1).copied().unwrap_or(0), self.scratch(b));
        let is_straight = self.pattern.iter().zip(0..).all(|(&offset, lane)| offset == lane * slope);
        let (base, table, scale, slope) = match (self.is_scattered, is_straight) {
            (true, _) => (self.operands.base, Some(self.operands.index), self.access.scale, slope),
            (false, true) => (self.first_address(b), None, 0, slope),
            (false, false) => {
                (self.first_address(b), Some(b.numbers(weftcl_ir::Type::I64, &self.pattern)), 1, 0)
            }
        };
        table.inspect(|&table| b.store_at(memory, scratch::INDEX as i64, table));
        move |b, lane| {
            let own = b.indexed(base, lane, slope);
            let Some(element) = table.map(|table| b.element_of(table)) else { return own };
            let place = b.indexed(memory, lane, element.bytes() as i64);
            let index = b.load_at(place, scratch::INDEX as i64, element);
            b.indexed(own, index, scale)
        }
    }
}
