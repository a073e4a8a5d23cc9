//! Addresses and bounds checks.
//!
//! Code checks a whole batch at once and handles only the case in which all is well. Anything else goes
//! to the driver, which looks at each lane.

use super::Emitter;
use super::lanes::{Rep, truth};
use crate::device::native::frame::{
    AccessKind, AccessSite, BASE_SPILL, Entry, INDEX_SPILL, MAX_STRIDE, Task,
};
use crate::device::native::llvm::{Code, Ty, Val, int};
use crate::device::native::shape::Shape;
use crate::device::plan::Bound;
use crate::ir::analysis::{Address, Extension, Index, Interval, Origin};
use crate::ir::{
    AddressSpace, Arith, Definition, Function, InstData, Op, ParameterKind, SourceLine, Type, Value,
};

/// The addresses that an access may touch: `size` bytes from `start + lane * lane_stride`.
#[derive(Clone, Copy)]
struct Window {
    start: Val,
    size: Val,
    lane_stride: i64,
    /// The prologue knows `size`.
    is_invariant: bool,
}

#[derive(Clone, Copy)]
pub struct Place {
    /// Its kind is set when the driver is called.
    pub site: AccessSite,
    line: SourceLine,
    base: Rep,
    base_value: Option<Value>,
    index: Option<Index>,
    window: Window,
    /// The base is the start of the window, and the displacement is small and not negative.
    is_from_start: bool,
    /// No lane can be outside, whether it is active or not.
    is_proven: bool,
    /// No other thread sees the memory.
    pub is_exclusive: bool,
}

/// Addresses that are `first + lane * stride`, and allowed in all lanes if `is_valid`.
#[derive(Clone, Copy)]
pub struct Regular {
    pub first: Val,
    pub stride: i64,
    pub is_valid: Val,
    holds: Val,
}

/// Addresses that are `base + indices * scale`, with signed indices. If `is_valid`, all are allowed,
/// because those of idle lanes have been replaced.
#[derive(Clone, Copy)]
pub struct Scattered {
    pub base: Val,
    pub indices: Val,
    pub scale: u64,
    pub is_valid: Val,
}

impl Place {
    pub fn is_indexed_by_a_counter(&self, function: &Function) -> bool {
        let is_carried = |value| matches!(function.values[value].definition, Definition::Parameter(block) if block != function.entry());
        self.index.is_some_and(|index| {
            is_carried(index.value) || matches!(function.as_arith(index.value), Some((Arith::Add, args)) if args.iter().any(|&arg| is_carried(arg)))
        })
    }

    pub fn bytes(&self) -> u64 {
        self.site.bytes()
    }
}

impl Scattered {
    pub fn address(&self, code: &mut Code, index: Val) -> Val {
        let index = code.convert("zext", index, Type::I64);
        let offset = code.with_constant("mul", index, self.scale);
        code.binary("add", self.base, offset)
    }
}

impl Emitter<'_, '_> {
    /// `values` are what is loaded or stored.
    pub fn place(&mut self, inst: &InstData, values: &[Value], is_write: bool) -> Place {
        let (function, ranges) = (&self.body.function, &self.body.ranges);
        let (element, count) = (function.type_of(values[0]), values.len());
        let array =
            if let Op::LoadElement(slot) | Op::StoreElement(slot) = inst.op { Some(slot) } else { None };
        let origin = array.map_or_else(|| self.body.origins.of(inst.args[0]), Origin::Slot);
        let bound = self.shared.plan.bound_of(origin, self.body.routine);
        let mut window = self.window(origin, bound, is_write);
        let (base, base_value, index, displacement, offsets) = match array {
            // A row holds one element for all lanes.
            Some(_) => {
                let (size, row) = (element.bytes(), element.bytes() * self.width as u64);
                let length = window.size.as_constant().unwrap_or(0) / size;
                (window.size, window.lane_stride) =
                    (int((length * row).saturating_sub(row - size)), size as i64);
                let index = Index { value: inst.args[0], extension: Extension::Unsigned, scale: row };
                let Interval(low, high) = ranges.of(function, index.value);
                (
                    Rep::affine(window.start, size as i64),
                    None,
                    Some(index),
                    0,
                    Some(Interval(low * row as i64, high * row as i64)),
                )
            }
            None => {
                let Address { base, index, displacement } = Address::of(function, inst.args[0]);
                (self.rep(base), Some(base), index, displacement, ranges.offset_of(inst.args[0]))
            }
        };
        let room = window
            .size
            .as_constant()
            .map(|size| Interval(0, size as i64 - (element.bytes() * count as u64) as i64));
        let cache = matches!(bound, Bound::Unknown)
            .then(|| self.cache_entries().map(|entry| self.table_index(entry)));
        let stride_of = |rep: Rep| rep.as_sure_formula().map(|(_, stride)| stride);
        let site = AccessSite {
            kind: AccessKind::Store,
            base_stride: stride_of(base),
            index_stride: index.map_or(Some(0), |index| stride_of(self.rep(index.value))),
            extension: index.map_or(Extension::None, |index| index.extension),
            scale: index.map_or(0, |index| index.scale),
            displacement,
            element,
            count,
            bound,
            is_element: array.is_some(),
            cache,
        };
        Place {
            site,
            line: inst.line,
            base,
            base_value,
            index,
            window,
            is_from_start: base.as_sure_formula() == Some((window.start, window.lane_stride))
                && displacement <= u32::MAX.into(),
            is_proven: offsets.zip(room).is_some_and(|(offsets, room)| offsets.is_within(room)),
            is_exclusive: matches!(
                self.space_of(origin, bound),
                Some(AddressSpace::Local | AddressSpace::Private)
            ),
        }
    }

    fn space_of(&self, origin: Origin, bound: Bound) -> Option<AddressSpace> {
        let (module, plan) = (&self.shared.program.module, self.shared.plan);
        match (origin, bound) {
            (Origin::Slot(_), _) => Some(AddressSpace::Private),
            (Origin::Global(id), _) => Some(module.globals[id].space),
            (_, Bound::Object(object)) => match plan.parameter_kinds[plan.pointer_parameters[object]?] {
                ParameterKind::Pointer(space) => Some(space),
                _ => None,
            },
            _ => None,
        }
    }

    /// The table's entries for the site that is being made.
    fn cache_entries(&self) -> [Entry; 2] {
        let site = self.shared.layout.sites.len();
        [Entry::CachedStart(site), Entry::CachedSize(site)]
    }

    fn window(&mut self, origin: Origin, bound: Bound, is_write: bool) -> Window {
        let (start, size, lane_stride) = match (origin, bound) {
            (Origin::Slot(slot), Bound::Slot(place)) => {
                (self.slot_start(slot), int(place.size), place.stride as i64)
            }
            (Origin::Global(id), Bound::Object(object)) => {
                let global = &self.shared.program.module.globals[id];
                let is_allowed =
                    !is_write || matches!(global.space, AddressSpace::Global | AddressSpace::Local);
                (self.invariant_entry(Entry::Word(object)), int(if is_allowed { global.size } else { 0 }), 0)
            }
            // What lies before a pointer into the middle of an allocation is left to the driver.
            (_, Bound::Object(object)) => (
                self.invariant_entry(Entry::Word(object)),
                self.invariant_entry(Entry::Size { object, is_write }),
                0,
            ),
            _ => {
                let [start, size] = self.cache_entries().map(|entry| self.load_entry(entry));
                return Window { start, size, lane_stride: 0, is_invariant: false };
            }
        };
        Window { start, size, lane_stride, is_invariant: true }
    }

    /// The number of multiples of `step`, up to `cap`, at which `bytes` fit in the window.
    fn places(&mut self, window: Window, bytes: u64, step: u64, cap: u64) -> Val {
        let compute = |code: &mut Code| {
            let padded = code.with_constant("add", window.size, step);
            let room = code.intrinsic("usub.sat", padded.ty, &[padded, int(bytes)]);
            let count = code.with_constant("udiv", room, step);
            if cap == u64::MAX { count } else { code.intrinsic("umin", count.ty, &[count, int(cap)]) }
        };
        match window.size.as_constant() {
            Some(size) => int(((size + step).saturating_sub(bytes) / step).min(cap)),
            None if window.is_invariant => *self
                .limits
                .entry((window.size, [bytes, step, cap]))
                .or_insert_with(|| self.code.in_prologue(compute)),
            None => compute(&mut self.code),
        }
    }

    /// The number of offsets at which one lane's access fits in the window.
    fn limit(&mut self, place: &Place) -> Val {
        self.places(place.window, place.bytes(), 1, u64::MAX)
    }

    /// `base + displacement - window.start`.
    fn distance(&mut self, place: &Place, base: Val) -> Val {
        let from_start = if base == place.window.start {
            int(0)
        } else {
            self.code.binary("sub", base, place.window.start)
        };
        self.code.with_constant("add", from_start, place.site.displacement)
    }

    fn widen(&mut self, index: Val, extension: Extension) -> Val {
        self.code.convert(if extension == Extension::Signed { "sext" } else { "zext" }, index, Type::I64)
    }

    pub fn regular(&mut self, place: &Place) -> Option<Regular> {
        let Rep::Formula { first: base, stride: base_stride, holds: base_holds } = place.base else {
            return None;
        };
        let index = place.index.map_or(Rep::affine(int(0), 0), |index| self.rep(index.value));
        let Rep::Formula { first: index, stride: index_stride, holds: index_holds } = index else {
            return None;
        };
        let AccessSite { extension, scale, .. } = place.site;
        let stride = base_stride.wrapping_add(index_stride.wrapping_mul(scale as i64));
        let is_mirrored = stride == 0 || (place.bytes()..=MAX_STRIDE).contains(&stride.unsigned_abs());
        if !is_mirrored || index_stride.unsigned_abs() > MAX_STRIDE {
            return None;
        }
        let wide = self.widen(index, extension);
        let scaled = self.code.with_constant("mul", wide, scale);
        let displaced = self.code.with_constant("add", base, place.site.displacement);
        let first = self.code.binary("add", displaced, scaled);

        let span = (stride - place.window.lane_stride) * (self.width as i64 - 1);
        let (mut holds, reach) =
            (self.code.binary("and", base_holds, index_holds), place.bytes() + span.unsigned_abs());
        // The usual `array[index]` needs one comparison, which an index that is about to wrap fails too.
        if place.is_from_start && !place.is_proven && span >= 0 && (1..=u32::MAX.into()).contains(&scale) {
            let cap = if extension == Extension::None {
                u64::MAX
            } else {
                (1 << 31) - MAX_STRIDE * self.width as u64
            };
            let count = self.places(place.window, reach + place.site.displacement, scale, cap);
            let is_inside = self.code.compare("icmp ult", wide, count);
            return Some(Regular {
                first,
                stride,
                is_valid: self.code.binary("and", holds, is_inside),
                holds,
            });
        }
        if let Some(narrow) = place.index.filter(|_| extension != Extension::None) {
            let in_order = self.stays_in_order(narrow.value, extension == Extension::Signed);
            holds = self.code.binary("and", holds, in_order);
        }
        if place.is_proven {
            return Some(Regular { first, stride, is_valid: holds, holds });
        }
        let distance = self.distance(place, base);
        let offset = self.code.binary("add", distance, scaled);
        let lowest = self.code.with_constant("add", offset, span.min(0) as u64);
        let limit = self.places(place.window, reach, 1, u64::MAX);
        let is_inside = self.code.compare("icmp ult", lowest, limit);
        Some(Regular { first, stride, is_valid: self.code.binary("and", holds, is_inside), holds })
    }

    /// Whether a 32-bit index can count through all values of the access without wrapping.
    pub fn index_has_room(&mut self, place: &Place) -> Val {
        let Some(index) = place.index.filter(|index| index.extension != Extension::None) else {
            return truth();
        };
        let (test, highest) = match index.extension {
            Extension::Signed => ("icmp sle", i32::MAX as u64),
            _ => ("icmp ule", u32::MAX.into()),
        };
        let indices = self.rep(index.value).as_uniform().unwrap_or_else(|| self.vector(index.value));
        let has_room = self.test(test, indices, indices.ty.constant(highest - place.bytes()));
        if indices.ty.lanes == 0 { has_room } else { self.all_active(has_room) }
    }

    /// Whether the active lanes of a regular access are allowed, though others are not.
    pub fn active_lanes_are_valid(&mut self, place: &Place, regular: &Regular) -> Val {
        let mut is_valid = regular.holds;
        if let Some(narrow) = place.index.filter(|index| index.extension != Extension::None) {
            let in_order = self.stays_in_order(narrow.value, narrow.extension == Extension::Signed);
            is_valid = self.code.binary("and", is_valid, in_order);
        }
        let (offset, limit) = (self.code.binary("sub", regular.first, place.window.start), self.limit(place));
        for lane in self.active_ends() {
            let along =
                self.code.with_constant("mul", lane, (regular.stride - place.window.lane_stride) as u64);
            let end = self.code.binary("add", offset, along);
            let is_inside = self.code.compare("icmp ult", end, limit);
            is_valid = self.code.binary("and", is_valid, is_inside);
        }
        is_valid
    }

    fn base_vector(&mut self, place: &Place) -> Val {
        match place.base_value {
            Some(base) => self.vector(base),
            None => self.spread(place.base),
        }
    }

    pub fn scattered(&mut self, place: &Place) -> Scattered {
        let AccessSite { extension, scale, displacement, .. } = place.site;
        let lane_stride = place.window.lane_stride;
        let base = place.base.as_sure_formula().filter(|&(_, stride)| stride == lane_stride);
        let (base, mut indices, mut scale, is_inside) = match (base, place.index) {
            (Some((base, _)), Some(index))
                if (1..=MAX_STRIDE / 16).contains(&scale) || place.site.is_element =>
            {
                let indices = self.vector(index.value);
                let (base, indices, is_inside) = self.check_indices(place, base, indices);
                (self.code.with_constant("add", base, displacement), indices, scale, is_inside)
            }
            _ => {
                let (bases, start) =
                    (self.base_vector(place), self.spread(Rep::affine(place.window.start, lane_stride)));
                let indices = place.index.map_or(bases.ty.constant(0), |index| self.vector(index.value));
                let wide = self.widen(indices, extension);
                let scaled = self.code.with_constant("mul", wide, scale);
                let addresses = self.code.binary("add", bases, scaled);
                let start = self.code.with_constant("sub", start, displacement);
                let offsets = self.code.binary("sub", addresses, start);
                let limit = self.limit(place);
                let limit = self.code.splat(limit, self.width);
                (place.window.start, offsets, 1, self.test("icmp ult", offsets, limit))
            }
        };
        let is_valid = if place.is_proven { truth() } else { self.all_active(is_inside) };
        if !place.is_proven {
            indices = self.blend(self.mask, indices, indices.ty.constant(0));
        }
        if lane_stride != 0 {
            let scaled = self.code.with_constant("mul", indices, std::mem::replace(&mut scale, 1));
            indices = self.code.binary("add", scaled, scaled.ty.ramp(0, lane_stride as u64));
        }
        Scattered { base, indices, scale, is_valid }
    }

    /// Compares the indices in their own width with the number of valid ones. First the base moves down to
    /// the start of the window, so that no valid index is negative.
    fn check_indices(&mut self, place: &Place, mut base: Val, mut indices: Val) -> (Val, Val, Val) {
        let (scale, ty) = (place.site.scale, Ty::scalar(indices.ty.element));
        let most = int(1 << 30);
        let cap = if ty.element == Type::I32 { i32::MAX as u64 } else { u64::MAX };
        if place.is_from_start {
            let count = self.places(place.window, place.bytes() + place.site.displacement, scale, cap);
            return (base, indices, self.are_below(indices, count));
        }
        let (mut distance, limit) = (self.distance(place, base), self.limit(place));
        let starts_inside = self.code.compare("icmp ult", distance, limit);
        if place.site.extension != Extension::Unsigned {
            let below = self.code.with_constant("udiv", distance, scale);
            let below = self.code.intrinsic("umin", below.ty, &[below, most]);
            let below = self.code.select(starts_inside, below, int(0));
            let bytes = self.code.with_constant("mul", below, scale);
            (base, distance) =
                (self.code.binary("sub", base, bytes), self.code.binary("sub", distance, bytes));
            let below = self.code.cast("trunc", below, ty);
            let below = self.code.splat(below, self.width);
            indices = self.code.binary("add", indices, below);
        }
        let room = self.code.binary("sub", limit, distance);
        let room = self.code.with_constant("add", room, scale - 1);
        let count = self.code.with_constant("udiv", room, scale);
        let count = self.code.intrinsic("umin", count.ty, &[count, int(cap)]);
        let count = self.code.select(starts_inside, count, int(0));
        (base, indices, self.are_below(indices, count))
    }

    fn are_below(&mut self, indices: Val, count: Val) -> Val {
        let count = self.code.convert("trunc", count, indices.ty.element);
        let count = self.code.splat(count, self.width);
        self.test("icmp ult", indices, count)
    }

    /// Whether the indices rise by one, if the way they were computed makes that likely.
    pub fn are_consecutive(&mut self, place: &Place, scattered: &Scattered) -> Option<Val> {
        let index = place.index.filter(|_| place.site.count <= 2 && place.window.lane_stride == 0)?;
        if scattered.scale != place.bytes() || !self.follows_the_lanes(index.value, 6) {
            return None;
        }
        let first = self.code.shuffle(scattered.indices, scattered.indices, vec![0; self.width]);
        let expected = self.code.binary("add", first, first.ty.ramp(0, 1));
        let is_expected = self.test("icmp eq", scattered.indices, expected);
        Some(self.all(is_expected))
    }

    /// Whether the value is made from the lane's number by clamping, wrapping and the like.
    fn follows_the_lanes(&self, value: Value, depth: u32) -> bool {
        use Arith::*;
        let function = &self.body.function;
        match (self.shapes.of(value), function.as_arith(value)) {
            (Shape::Affine { stride, .. }, _) => stride == 1,
            (Shape::Varying, Some((op, args))) if depth > 0 => {
                matches!(
                    op,
                    Add | Sub
                        | SMin
                        | SMax
                        | UMin
                        | UMax
                        | Select
                        | And
                        | URem
                        | SRem
                        | SExtend
                        | UExtend
                        | Truncate
                ) && args.iter().any(|&arg| self.follows_the_lanes(arg, depth - 1))
            }
            (Shape::Varying, None) => {
                function.producer(value).is_none_or(|inst| matches!(inst.op, Op::Region(_)))
            }
            _ => false,
        }
    }

    /// Leaves the whole access to the driver. What is stored must be in the spill slots already.
    pub fn leave_to_driver(&mut self, place: &Place, kind: AccessKind) {
        let index = place.index.map_or(Rep::affine(int(0), 0), |index| self.rep(index.value));
        if place.site.base_stride.is_none() {
            let bases = self.base_vector(place);
            self.spill(BASE_SPILL, bases);
        }
        if let Some(index) = place.index.filter(|_| place.site.index_stride.is_none()) {
            let indices = self.vector(index.value);
            self.spill(INDEX_SPILL, indices);
        }
        let words = [place.base, index].map(|rep| {
            rep.as_sure_formula().map_or(int(0), |(first, _)| self.code.convert("zext", first, Type::I64))
        });
        self.call_driver(Task::Access(AccessSite { kind, ..place.site }), place.line, words);
    }
}
