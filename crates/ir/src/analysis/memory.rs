//! Tells the passes that move or drop accesses which accesses may alias, and which are surely in bounds.

use super::{Interval, Origin, Origins, Schedule, Sum, ValueRanges};
use crate::{Block, Function, InstData, Location, MemoryAccess, MemoryUse, Op, Type, Value, Visibility};

/// A size or id up to this value still fits an `int` after a small addition.
pub const SMALL: u64 = 1 << 30;

/// What is known of the launches that a function will run in.
pub trait Launches {
    /// Bounds on what an operation without operands gives.
    fn range_of(&self, op: Op) -> Option<Interval>;
    /// The number of bytes from the origin's address that are known to be readable, or writable.
    fn size_of(&self, origin: Origin, is_write: bool) -> Option<u64>;
    /// Whether a write through one of two different origins may be seen through the other. `are_in_bounds` says that
    /// both accesses stay inside their own objects.
    fn may_overlap(&self, a: Origin, b: Origin, are_in_bounds: bool) -> bool;
    /// Whether no object is larger than [`SMALL`] bytes, so that an index near a wrap is outside of it.
    fn has_small_objects(&self) -> bool;
}

/// Nothing is known of the launches.
pub struct AnyLaunch;

impl Launches for AnyLaunch {
    fn range_of(&self, _: Op) -> Option<Interval> {
        None
    }

    fn size_of(&self, _: Origin, _: bool) -> Option<u64> {
        None
    }

    fn may_overlap(&self, _: Origin, _: Origin, _: bool) -> bool {
        true
    }

    fn has_small_objects(&self) -> bool {
        false
    }
}

/// A load or store that is neither atomic nor volatile.
#[derive(Clone, Debug)]
pub struct PlainAccess {
    pub origin: Origin,
    pub address: Sum,
    pub element: Type,
    pub count: usize,
    pub is_write: bool,
    /// It is sure to be inside its object.
    pub is_allowed: bool,
}

impl PlainAccess {
    pub fn bytes(&self) -> u64 {
        self.element.bytes() * self.count as u64
    }

    /// Whether the two move the same values at the same address.
    pub fn matches(&self, other: &PlainAccess) -> bool {
        (self.element, self.count) == (other.element, other.count) && self.address == other.address
    }
}

/// How an instruction affects memory, for reordering the accesses around it.
#[derive(Clone, Debug)]
pub enum MemoryEffect {
    Nothing,
    Plain(PlainAccess),
    /// It may read or write any memory, or let other work-items do so.
    Anything,
}

pub struct MemoryFacts<'f> {
    function: &'f Function,
    pub launches: &'f dyn Launches,
    pub ranges: ValueRanges<'f>,
    pub origins: Origins,
}

impl<'f> MemoryFacts<'f> {
    pub fn new(
        function: &'f Function,
        schedule: &'f Schedule,
        launches: &'f dyn Launches,
    ) -> MemoryFacts<'f> {
        let ranges = ValueRanges::new(function, schedule, &|op| launches.range_of(op));
        MemoryFacts { function, launches, ranges, origins: Origins::new(function, &schedule.cfg) }
    }

    pub fn touch(&self, inst: &InstData, block: Block) -> MemoryEffect {
        let is_write = match inst.op.memory_use() {
            MemoryUse::None(_) | MemoryUse::Access(MemoryAccess { location: Location::Element, .. }) => {
                return MemoryEffect::Nothing;
            }
            MemoryUse::Access(MemoryAccess {
                location: Location::Address,
                visibility: Visibility::Plain,
                is_write,
            }) => is_write,
            MemoryUse::Access(_) | MemoryUse::Indirect | MemoryUse::Orders | MemoryUse::Call => {
                return MemoryEffect::Anything;
            }
        };
        let values = if is_write { &inst.args[1..] } else { &inst.results[..] };
        let (address, element) = (inst.args[0], self.function.type_of(values[0]));
        MemoryEffect::Plain(PlainAccess {
            origin: self.origins.of(address),
            address: Sum::of(self.function, &self.ranges, (address, block), &|_| true),
            element,
            count: values.len(),
            is_write,
            is_allowed: self.is_allowed(address, block, element.bytes() * values.len() as u64, is_write),
        })
    }

    /// Whether an access of this size is inside its object wherever `block` is reached.
    pub fn is_allowed(&self, address: Value, block: Block, bytes: u64, is_write: bool) -> bool {
        let (root, offsets) = self.ranges.offset_at(address, block);
        offsets.is_some_and(|offsets| self.has_room(root, offsets, bytes, is_write))
    }

    /// Whether an access at these offsets from `root` is inside its object.
    pub fn has_room(&self, root: Value, offsets: Interval, bytes: u64, is_write: bool) -> bool {
        let size = match self.origins.of(root) {
            _ if !self.is_start(root) => None,
            Origin::Slot(slot) => Some(self.function.slots[slot].size),
            origin => self.launches.size_of(origin, is_write),
        };
        let last = size.and_then(|size| i64::try_from(size.checked_sub(bytes)?).ok());
        last.is_some_and(|last| offsets.is_within(Interval(0, last)))
    }

    /// Whether the value is the very address that its origin names.
    pub fn is_start(&self, value: Value) -> bool {
        let op = self.function.producer(value).map(|inst| inst.op);
        matches!(op, Some(Op::SlotAddress(_) | Op::GlobalAddress(_) | Op::Pixels(_)))
            || self.function.params().contains(&value)
    }

    /// Whether two accesses may overlap when they run at different times, such as in different iterations.
    pub fn may_share(&self, a: &PlainAccess, b: &PlainAccess) -> bool {
        match (a.origin, b.origin) {
            _ if a.origin == b.origin => true,
            (Origin::Unknown, _) | (_, Origin::Unknown) => true,
            (Origin::Slot(_) | Origin::Global(_), Origin::Slot(_) | Origin::Global(_)) => false,
            _ => self.launches.may_overlap(a.origin, b.origin, a.is_allowed && b.is_allowed),
        }
    }

    /// Whether two accesses may overlap when their addresses are computed from the same values.
    pub fn may_meet(&self, a: &PlainAccess, b: &PlainAccess) -> bool {
        match a.address.distance_to(&b.address) {
            Some(distance) => distance < a.bytes() as i64 && distance > -(b.bytes() as i64),
            None => self.may_share(a, b),
        }
    }
}
