//! Vectorises loads, stores and atomics. Each gets a guard, which tells whether it can run without the driver.
//!
//! The guard is constant where range analysis proves the access in bounds. Otherwise it checks the whole batch at once.

use weftcl_ir::Arith::*;
use weftcl_ir::analysis::{Extension, Interval, Origin};
use weftcl_ir::{InstData, Op, Type, Value, Values};
use weftcl_plan::{Bound, MARGIN};

use super::Vectoriser;
use super::address::{Addresses, LaneIndex};
use super::clamped::Ends;
use crate::layout::{BoundsPart, FrameEntry};
use crate::uniformity::Pattern;
use crate::vector::{AccessOperands, BuildVectors, Ty, VectorOp};
use crate::{AccessKind, VectorAccess};

/// Lanes that are further apart than this are checked as a vector of addresses.
const MAX_REACH: i64 = 1 << 40;
/// An index below this is left to the driver, so that valid ones cannot follow each other across a wrap.
const LOWEST_INDEX: i64 = -1 << 30;

/// What an access may touch: `size` bytes from `start + lane * lane_stride`.
#[derive(Clone, Copy)]
struct BatchBounds {
    start: Value,
    size: Value,
    lane_stride: i64,
    /// If this flag is true at run time, the cached bounds are each lane's private frame, one frame stride apart.
    is_frame: Option<Value>,
}

/// An access whose operands are still being computed.
struct PendingAccess {
    access: VectorAccess,
    /// Range analysis proves that all active lanes are in bounds.
    is_proven: bool,
    /// The index counts from the start of the bounds, and those are so small that a wrapped index is out of bounds.
    wrap_is_out_of_bounds: bool,
}

impl Vectoriser<'_, '_> {
    pub fn access(&mut self, inst: &InstData) -> Values {
        let (function, plan) = (&self.body.function, self.input.given.plan);
        let (kind, moved) = match inst.op {
            Op::Store { .. } | Op::StoreElement(_) => (AccessKind::Write, &inst.args[1..]),
            Op::Atomic(kind) => (AccessKind::Atomic(kind), &inst.results[..]),
            _ => (AccessKind::Read, &inst.results[..]),
        };
        let array =
            if let Op::LoadElement(slot) | Op::StoreElement(slot) = inst.op { Some(slot) } else { None };
        let origin = array.map_or_else(|| self.facts.origins.of(inst.args[0]), Origin::Slot);
        let bound = plan.bound_of(origin, self.body.routine);
        let access = VectorAccess {
            kind,
            element: function.type_of(moved[0]),
            count: moved.len(),
            is_packed: false,
            extension: Extension::None,
            scale: 1,
            bound,
            is_element: array.is_some(),
            is_exclusive: plan.is_exclusive(bound),
            may_read_idle: true,
            bounds: None,
        };
        if inst.op == (Op::Load { volatile: true }) && !access.is_exclusive {
            self.b.emit(VectorOp::Fence { is_shared: false }, &[], &[]);
        }
        let mut pending = PendingAccess { access, is_proven: false, wrap_is_out_of_bounds: false };
        let (addresses, bounds) = match array {
            Some(_) => self.element_addresses(&mut pending, inst.args[0]),
            None => self.memory_addresses(&mut pending, inst.args[0], origin),
        };
        let mut operands = match addresses {
            Some(addresses) if matches!(addresses.index, LaneIndex::Vector { .. }) => {
                self.scattered(&mut pending, &addresses, bounds)
            }
            Some(addresses) => self.regular(&mut pending, &addresses, bounds),
            None => self.full_addresses(&mut pending, inst.args[0], bounds),
        };
        let is_shared = self.b.lanes_of(operands.index) == 1
            && [operands.offsets, operands.steps]
                .iter()
                .all(|&it| self.b.function.as_constant(it) == Some(0));
        let values: Values = inst.args[1..]
            .iter()
            .map(|&value| match kind {
                AccessKind::Write if is_shared => self.last_lane(value),
                _ => self.vector(value),
            })
            .collect();
        if let AccessKind::Atomic(_) = kind {
            let is_aligned = self.is_aligned(&pending.access, &operands);
            operands.guard = self.b.and(operands.guard, is_aligned);
        }
        let lanes = if is_shared && kind == AccessKind::Read { 1 } else { self.lanes() };
        let types = vec![Ty::new(access.element, lanes); inst.results.len()];
        let results = self.b.emit(
            VectorOp::Access(pending.access),
            &AccessOperands { values: &values, ..operands }.list(),
            &types,
        );
        let spread = |(result, &old): (Value, &Value)| {
            let wanted = self.held_type(access.element, self.uniformity(old)).lanes;
            if lanes <= wanted {
                return self.b.splat(result, wanted / lanes);
            }
            let [first, _] = self.b.ends(self.mask);
            self.b.extract(result, first)
        };
        results.into_iter().zip(&inst.results).map(spread).collect()
    }

    /// Of lanes that store at one address, the last one wins.
    fn last_lane(&mut self, value: Value) -> Value {
        let (held, uniformity) = (self.held(value), self.uniformity(value));
        if uniformity.is_uniform() {
            return held;
        }
        let [_, last] = self.b.ends(self.mask);
        self.lane_of(held, uniformity, last)
    }

    /// A row of an interleaved array holds one element for all lanes.
    fn element_addresses(
        &mut self,
        pending: &mut PendingAccess,
        index: Value,
    ) -> (Option<Addresses>, BatchBounds) {
        let Bound::Slot(slot) = pending.access.bound else { unreachable!("an array is a slot") };
        let (size, width) = (pending.access.bytes(), self.layout.width as u64);
        let (length, range) = (slot.size / size, self.facts.ranges.at(index, self.block));
        let start =
            self.in_private_memory(self.input.given.plan.private_memory.array_offset(&slot, width), size);
        let bounds_size = self.b.word((length * size * width).saturating_sub(size * (width - 1)));
        (pending.is_proven, pending.wrap_is_out_of_bounds) =
            (range.is_within(Interval(0, length as i64 - 1)), true);
        let index = match self.uniformity(index).pattern().filter(|&pattern| pattern == Pattern::FLAT) {
            Some(pattern) => LaneIndex::Affine(self.held(index), self.steps_of(pattern, 1)),
            None => LaneIndex::Vector { lanes: self.vector(index), range: Some(range), leaf: None },
        };
        let offsets = (0..self.lanes() as i64).map(|lane| lane * size as i64).collect();
        let addresses = Addresses {
            root: start,
            shared: None,
            constant: 0,
            offsets,
            index,
            extension: Extension::Unsigned,
            scale: (size * width) as i64,
        };
        (Some(addresses), BatchBounds { start, size: bounds_size, lane_stride: size as i64, is_frame: None })
    }

    fn memory_addresses(
        &mut self,
        pending: &mut PendingAccess,
        address: Value,
        origin: Origin,
    ) -> (Option<Addresses>, BatchBounds) {
        let (facts, bytes, is_write) = (self.facts, pending.access.bytes(), pending.access.is_write());
        let mut sum = self.sum_of(address, true);
        let is_proven_apart = sum
            .offsets(&facts.ranges, self.block)
            .is_some_and(|it| facts.has_room(sum.root, it, bytes, is_write));
        if !is_proven_apart {
            sum = self.sum_of(address, false);
        }
        pending.is_proven = is_proven_apart || facts.is_allowed(address, self.block, bytes, is_write);
        let mut addresses = self.addresses(&sum);
        let stride = self.input.given.plan.private_memory.frame_stride() as i64;
        let follows_frames = self.lanes() > 1
            && self
                .uniformity(sum.root)
                .pattern()
                .is_some_and(|it| self.steps_of(it, 1)[1] == stride && stride > 0);
        let bounds = self.bounds(&mut pending.access, origin, follows_frames);
        if let Some(found) = &mut addresses {
            let own = |(lane, offset): (i64, &i64)| offset.wrapping_sub(lane * bounds.lane_stride);
            let is_usable = match &mut found.index {
                LaneIndex::Vector { range, .. } => {
                    *range = range.filter(|range| is_proven_apart && range.0 >= LOWEST_INDEX);
                    (0..).zip(&found.offsets).map(own).all(|offset| offset == 0)
                }
                LaneIndex::Affine(_, steps)
                    if steps.iter().any(|step| step.unsigned_abs() > 1 << 20)
                        || found.scale.unsigned_abs() > 1 << 20 =>
                {
                    false
                }
                _ => found.offsets.iter().all(|offset| (-MAX_REACH..MAX_REACH).contains(offset)),
            };
            pending.wrap_is_out_of_bounds = facts.launches.has_small_objects()
                && facts.is_start(sum.root)
                && pending.access.bound != Bound::Unknown
                && !pending
                    .access
                    .bound
                    .object()
                    .is_some_and(|object| self.input.given.may_point_inside(object))
                && found.shared.is_none()
                && found.scale > 0
                && (0..1 << 20).contains(&found.constant)
                && (found.extension == Extension::Signed || found.constant < found.scale)
                && found.offsets.iter().all(|&offset| offset == 0);
            addresses = addresses.filter(|_| is_usable);
        }
        (addresses, bounds)
    }

    fn bounds(&mut self, access: &mut VectorAccess, origin: Origin, follows_frames: bool) -> BatchBounds {
        let (given, is_write) = (self.input.given, access.is_write());
        let stride = given.plan.private_memory.frame_stride();
        let (start, size, lane_stride) = match (access.bound, origin) {
            (Bound::Slot(place), Origin::Slot(slot)) => {
                (self.slot_address(slot), self.b.word(place.size), stride)
            }
            (Bound::Object(object), _) if given.may_point_inside(object) => {
                let start = self.b.entry(FrameEntry::ReachStart(object));
                (start, self.b.entry(FrameEntry::ReachSize { object, is_write }), 0)
            }
            (Bound::Object(object), _) => {
                let is_pointer = self.is_kernel() && matches!(origin, Origin::Parameter(_));
                let start = self.b.entry(if is_pointer {
                    FrameEntry::Word(object)
                } else {
                    FrameEntry::Address(object)
                });
                let size = given.room_in(object, is_write).map(|size| self.b.word(size));
                (start, size.unwrap_or_else(|| self.b.entry(FrameEntry::Room { object, is_write })), 0)
            }
            _ if follows_frames => {
                access.is_exclusive = true;
                (self.in_private_memory(0, stride), self.b.word(stride), stride)
            }
            _ => {
                *self.cached_bounds += 1;
                access.bounds = Some(*self.cached_bounds);
                let [start, size, is_frame] =
                    [BoundsPart::Start, BoundsPart::Size, BoundsPart::IsFrame].map(|part| {
                        let address = self.b.emit_one(
                            VectorOp::EntryAddress(FrameEntry::Bounds(*self.cached_bounds, part)),
                            &[],
                            Type::I64,
                        );
                        self.b.load(address, Type::I64)
                    });
                return BatchBounds {
                    start,
                    size,
                    lane_stride: 0,
                    is_frame: (stride > 0).then(|| self.b.with_constant(Ne, is_frame, 0)),
                };
            }
        };
        BatchBounds { start, size, lane_stride: lane_stride as i64, is_frame: None }
    }

    /// The first lane's bounds, whether the driver cached an object or the private frames.
    fn first_bounds(&mut self, bounds: BatchBounds) -> BatchBounds {
        let Some(is_frame) = bounds.is_frame else { return bounds };
        let stride = self.input.given.plan.private_memory.frame_stride();
        let (start, size) = (self.in_private_memory(0, stride), self.b.word(stride));
        BatchBounds {
            start: self.b.select(is_frame, start, bounds.start),
            size: self.b.select(is_frame, size, bounds.size),
            ..bounds
        }
    }

    /// The base, and its distance from the start of the bounds.
    fn base_of(&mut self, addresses: &Addresses, bounds: BatchBounds) -> [Value; 2] {
        [addresses.root, self.b.arith(Sub, &[addresses.root, bounds.start])].map(|start| {
            let moved = addresses.shared.map_or(start, |shared| self.b.arith(Add, &[start, shared]));
            self.b.plus(moved, addresses.constant)
        })
    }

    fn operands(
        &mut self,
        guard: Value,
        base: Value,
        offsets: &[i64],
        index: Value,
    ) -> AccessOperands<'static> {
        let (is_dense, offsets) = (self.b.flag(false), self.b.numbers(Type::I64, offsets));
        AccessOperands {
            guard,
            is_dense,
            mask: self.mask,
            base,
            offsets,
            index,
            steps: self.b.constant(self.b.type_of(offsets), 0),
            values: &[],
        }
    }

    /// Builds the operands of an access whose lanes are at constant distances from each other.
    fn regular(
        &mut self,
        pending: &mut PendingAccess,
        addresses: &Addresses,
        bounds: BatchBounds,
    ) -> AccessOperands<'static> {
        let bounds = if self.lanes() == 1 { self.first_bounds(bounds) } else { bounds };
        let (access, [base, distance]) = (&mut pending.access, self.base_of(addresses, bounds));
        (access.extension, access.scale) = (addresses.extension, addresses.scale);
        let (index, steps) = match &addresses.index {
            LaneIndex::Affine(first, steps) => (*first, steps.clone()),
            _ => (self.b.constant(Type::I32, 0), vec![0; self.lanes()]),
        };
        let (offset, bytes) = (self.b.indexed(distance, index, access.scale), access.bytes() as i64);
        let pattern: Vec<i64> =
            addresses.offsets.iter().zip(&steps).map(|(offset, step)| offset + step * access.scale).collect();
        let own: Vec<i64> =
            (0..).zip(&pattern).map(|(lane, offset)| offset - lane * bounds.lane_stride).collect();
        let ends =
            |list: &[i64]| (list.iter().copied().min().unwrap_or(0), list.iter().copied().max().unwrap_or(0));
        let ((from, to), slope) = (ends(&own), own.get(1).copied().unwrap_or(0));

        // Idle lanes matter only where they would be read, and the margins of exclusive memory make up for that.
        let all_are_active = self.b.is_true(self.mask) || from == to;
        let has_margin = access.is_exclusive && to - from + bytes <= MARGIN as i64;
        let is_dense = pattern.iter().copied().eq((0..).step_by(bytes as usize).take(pattern.len()));
        let can_mask = access.kind != AccessKind::Read || is_dense && access.element.bytes() >= 4;
        let is_straight = own.iter().zip(0..).all(|(&offset, lane)| offset == lane * slope);
        let is_sure = !matches!(addresses.index, LaneIndex::Affine(..))
            || access.is_element
            || pending.wrap_is_out_of_bounds;
        let mut guard =
            if pending.is_proven && (all_are_active || has_margin || can_mask) && (is_sure || all_are_active)
            {
                access.may_read_idle = all_are_active || has_margin;
                self.b.flag(true)
            } else if !all_are_active && has_margin && is_straight && is_sure {
                let [first, last] = self.b.ends(self.mask).map(|lane| {
                    let own = self.b.indexed(offset, lane, slope);
                    self.b.check(own, bounds.size, 0, bytes)
                });
                self.b.and(first, last)
            } else {
                self.b.check(offset, bounds.size, from, to + bytes)
            };
        if !is_sure {
            let lowest = if access.extension == Extension::Signed { i64::from(i32::MIN) } else { 0 };
            let (wide, count, (from, to)) = (
                self.b.resize(index, Type::I64, true),
                self.b.word(((1 << 31) - lowest) as u64),
                ends(&steps),
            );
            let stays_in_order = self.b.check(wide, count, from - lowest, to + 1 - lowest);
            guard = self.b.and(guard, stays_in_order);
        }
        AccessOperands {
            steps: self.b.numbers(Type::I64, &steps),
            ..self.operands(guard, base, &addresses.offsets, index)
        }
    }

    /// Builds the operands of a gather or scatter. The indices are compared, in their own width, with the range of
    /// valid ones.
    fn scattered(
        &mut self,
        pending: &mut PendingAccess,
        addresses: &Addresses,
        bounds: BatchBounds,
    ) -> AccessOperands<'static> {
        let LaneIndex::Vector { lanes: mut index, range, leaf } = addresses.index else {
            unreachable!("it was matched")
        };
        let (access, [base, distance], lanes) =
            (&mut pending.access, self.base_of(addresses, bounds), self.lanes());
        (access.extension, access.scale) = (addresses.extension, addresses.scale);
        let ends = Ends::of(&mut self.b, index);
        let (lowest, guard) = match (range.filter(|_| pending.is_proven), &ends) {
            (Some(range), _) => {
                (Some(self.b.constant(Ty::new(Type::I32, lanes), range.0 as u64)), self.b.flag(true))
            }
            // This covers idle lanes too.
            (None, Some(ends)) => {
                let valid = self.valid_indices(access, distance, bounds.size);
                (None, ends.are_within(&mut self.b, valid))
            }
            (None, None) => {
                let [lowest, count] =
                    self.valid_indices(access, distance, bounds.size).map(|it| self.b.splat(it, lanes));
                let above = self.b.arith(Sub, &[index, lowest]);
                let is_inside = self.b.arith(ULt, &[above, count]);
                (Some(lowest), self.b.all_within(self.mask, is_inside))
            }
        };
        if let Some(lowest) = lowest.filter(|_| access.kind == AccessKind::Read) {
            index = self.b.blend(self.mask, index, lowest);
        }
        let mut operands = self.operands(guard, base, &addresses.offsets, index);
        let may_be_dense = access.scale == access.bytes() as i64
            && bounds.lane_stride == 0
            && !matches!(access.kind, AccessKind::Atomic(_));
        if let Some(ends) = ends.filter(|_| may_be_dense) {
            let (are_active, are_dense) = (self.b.all(self.mask), ends.are_dense(&mut self.b, lanes));
            operands.is_dense = self.b.and(are_active, are_dense);
        } else if let Some(leaf) = leaf.filter(|_| may_be_dense) {
            let leaf = self.vector(leaf);
            let leaf = self.b.resize(leaf, Type::I32, false);
            let (first, ramp) = (self.b.shuffle(leaf, leaf, vec![0; lanes]), self.b.ramp(Type::I32, lanes));
            let expected = self.b.arith(Add, &[first, ramp]);
            let is_expected = self.b.arith(Eq, &[leaf, expected]);
            let is_ready = self.b.and(self.mask, is_expected);
            operands.is_dense = self.b.all(is_ready);
        }
        operands
    }

    /// The lowest index that is valid from a base at `distance`, and how many are, as `I32`s.
    fn valid_indices(&mut self, access: &VectorAccess, distance: Value, size: Value) -> [Value; 2] {
        let (b, scale) = (&mut self.b, access.scale as u64);
        let near = b.with_constant(SMax, distance, (-1i64 << 60) as u64);
        let near = b.with_constant(SMin, near, 1 << 60);
        let last = b.plus(size, -(access.bytes() as i64));
        let [below, highest] = [near, b.arith(Sub, &[last, near])].map(|bytes| {
            // A bias makes the division round down.
            let whole = (1 << 62) / scale;
            let biased = b.with_constant(Add, bytes, whole * scale);
            let quotient = b.with_constant(UDiv, biased, scale);
            b.with_constant(Sub, quotient, whole)
        });
        let zero = b.word(0);
        let lowest = b.arith(Sub, &[zero, below]);
        let lowest = b.with_constant(
            SMax,
            lowest,
            if access.extension == Extension::Signed { LOWEST_INDEX as u64 } else { 0 },
        );
        let highest = b.with_constant(SMin, highest, i32::MAX as u64);
        let count = b.arith(Sub, &[highest, lowest]);
        let count = b.plus(count, 1);
        [lowest, b.with_constant(SMax, count, 0)].map(|wide| b.resize(wide, Type::I32, false))
    }

    /// Builds the operands of an access in which each lane has a full 64-bit address.
    fn full_addresses(
        &mut self,
        pending: &mut PendingAccess,
        address: Value,
        bounds: BatchBounds,
    ) -> AccessOperands<'static> {
        let (bounds, lanes, mut addresses) = (self.first_bounds(bounds), self.lanes(), self.vector(address));
        let frames = self.input.given.plan.private_memory.frame_stride() as i64;
        let stride = if bounds.is_frame.is_some() { frames } else { bounds.lane_stride };
        let mut apart =
            self.b.numbers(Type::I64, &(0..lanes as i64).map(|lane| lane * stride).collect::<Vec<_>>());
        if let Some(is_frame) = bounds.is_frame {
            let (is_frame, none) = (self.b.splat(is_frame, lanes), self.b.constant(self.b.type_of(apart), 0));
            apart = self.b.select(is_frame, apart, none);
        }
        let first = self.b.splat(bounds.start, lanes);
        let starts = self.b.arith(Add, &[first, apart]);
        let places = self.b.plus(bounds.size, 1 - pending.access.bytes() as i64);
        let places = self.b.with_constant(SMax, places, 0);
        let (offsets, places) = (self.b.arith(Sub, &[addresses, starts]), self.b.splat(places, lanes));
        let is_inside = self.b.arith(ULt, &[offsets, places]);
        let guard =
            if pending.is_proven { self.b.flag(true) } else { self.b.all_within(self.mask, is_inside) };
        if pending.access.kind == AccessKind::Read {
            addresses = self.b.blend(self.mask, addresses, starts);
        }
        let base = self.b.word(0);
        self.operands(guard, base, &vec![0; lanes], addresses)
    }

    fn is_aligned(&mut self, access: &VectorAccess, operands: &AccessOperands) -> Value {
        let (low_bits, lanes) = (access.bytes() - 1, self.lanes());
        let is_multiple = |this: &mut Self, value: Value| {
            let rest = this.b.with_constant(And, value, low_bits);
            this.b.with_constant(Eq, rest, 0)
        };
        let (base, offsets) = (is_multiple(self, operands.base), is_multiple(self, operands.offsets));
        let offsets = self.b.all(offsets);
        let mut is_aligned = self.b.and(base, offsets);
        if access.scale as u64 & low_bits != 0 {
            let has_indices = self.b.lanes_of(operands.index) == lanes;
            let indices = if has_indices {
                is_multiple(self, operands.index)
            } else {
                self.b.constant(Ty::new(Type::Bool, lanes), 0)
            };
            let indices = self.b.all_within(self.mask, indices);
            is_aligned = self.b.and(is_aligned, indices);
        }
        is_aligned
    }
}
