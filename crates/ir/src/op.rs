//! Defines the operations of the scalar IR.

use serde::{Deserialize, Serialize};
use weftcl_macros::FromText;

use super::{Arith, Dialect, Effect, FunctionId, GlobalId, Math, Probe, Service, Slot, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText)]
pub enum Op {
    Arith(Arith),
    /// A function of each lane's operands alone, computed by a routine that both tiers share.
    Math(Math),
    /// A routine that also sees the launch, or the other lanes.
    Service(Service),
    /// `() -> I64`
    WorkItem(WorkItem),
    /// `() -> I64`: where this work-item's copy of a private variable is.
    SlotAddress(Slot),
    /// `() -> I64`
    GlobalAddress(GlobalId),
    /// `(address) -> T...`: one to sixteen adjacent values, at any alignment.
    Load {
        volatile: bool,
    },
    /// `(address, T...)`
    Store {
        volatile: bool,
    },
    /// `(index: I32) -> T`: reads a private array whose address is never taken, so that an executor
    /// may interleave it by lane. `T` is an integer as large as the slot's alignment.
    LoadElement(Slot),
    /// `(index: I32, T)`
    StoreElement(Slot),
    /// Sequentially consistent, on 16, 32 or 64 bits. An update needs at least 32. See [`Atomic`] for the operands.
    Atomic(Atomic),
    /// Orders this work-item's memory accesses for other work-groups and the host.
    Fence,
    /// Waits for the whole work-group.
    Barrier,
    /// A yield point: lets the group's other work-items run now and then. It is put in loops that may be waiting for
    /// them.
    Yield,
    /// Waits for the sub-group's work-items that have yielded, so that they continue together. Without yields a
    /// sub-group runs in lockstep.
    Regroup,
    /// Reports something to the checks. Only the interpreter runs a kernel that has probes.
    Probe(Probe),
    /// Marks a block that seldom runs.
    Rare,
    /// `() -> I64`: the first pixel of the image that is this parameter. Only native code reads pixels itself.
    Pixels(u32),
    Call(FunctionId),
    /// Only in a kernel that has been cut at its barriers, whose phases pass values to each other in numbered cells.
    Phase(PhaseOp),
}

const _: () = assert!(size_of::<Op>() == 8, "an instruction should fit a cache line");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText)]
#[repr(u8)]
pub enum PhaseOp {
    /// `(T)`
    Keep(u32),
    /// `() -> T`
    Restore(u32),
    /// Names the phase that goes on after the barrier. The function then returns.
    Suspend(u32),
}

/// A work-item function. The number is a dimension below three.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText, Serialize, Deserialize)]
pub enum WorkItem {
    Dimensions,
    GlobalId(u8),
    GlobalSize(u8),
    GlobalOffset(u8),
    LocalId(u8),
    LocalSize(u8),
    EnqueuedLocalSize(u8),
    GroupId(u8),
    GroupCount(u8),
    /// Only in native code: the counter of a loop over work-items, from which the ids are computed.
    Position(u8),
}

impl WorkItem {
    /// Whether the answer depends on how the range is cut into work-groups.
    pub fn observes_groups(self) -> bool {
        use WorkItem::*;
        !matches!(self, Dimensions | GlobalId(_) | GlobalSize(_) | GlobalOffset(_))
    }

    /// The same function in an index space whose first dimension has changed places with `axis`.
    #[inline(always)]
    pub fn with_first_axis(mut self, axis: u8) -> WorkItem {
        if let Some(d) = self.dimension_mut().filter(|d| [0, axis].contains(d)) {
            *d = axis - *d;
        }
        self
    }

    #[inline]
    pub fn dimension_mut(&mut self) -> Option<&mut u8> {
        use WorkItem::*;
        match self {
            Dimensions => None,
            GlobalId(d) | GlobalSize(d) | GlobalOffset(d) | Position(d) => Some(d),
            LocalId(d) | LocalSize(d) | EnqueuedLocalSize(d) | GroupId(d) | GroupCount(d) => Some(d),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText, Serialize, Deserialize)]
pub enum Atomic {
    /// `(address) -> T`
    Load,
    /// `(address, T) -> T`: gives the old value. An atomic store is an exchange.
    Exchange,
    /// `(address, expected: T, new: T) -> T`: gives the old value.
    CompareExchange,
    /// `(address, T) -> T`: stores `op(old, operand)` and gives the old value. `T` may be a float.
    Update(Arith),
}

impl Op {
    /// Whether a work-item may stop here while others go on. Only a kernel's own body can do that.
    pub fn suspends(self) -> bool {
        matches!(self, Op::Barrier | Op::Yield | Op::Regroup)
    }
}

impl Dialect for Op {
    type Type = Type;

    const RARE: Op = Op::Rare;

    fn element(ty: Type) -> Type {
        ty
    }

    fn with_element(_: Type, element: Type) -> Type {
        element
    }

    fn arith(op: Arith) -> Op {
        Op::Arith(op)
    }

    fn as_arith(self) -> Option<Arith> {
        if let Op::Arith(op) = self { Some(op) } else { None }
    }

    fn effect(self) -> Effect {
        Op::effect(self)
    }

    fn is_plain_read(self) -> bool {
        self.access().is_some() && self.image_access().is_none() && self.effect() == Effect::Reads
    }

    fn slot_mut(&mut self) -> Option<&mut Slot> {
        match self {
            Op::SlotAddress(slot) | Op::LoadElement(slot) | Op::StoreElement(slot) => Some(slot),
            _ => None,
        }
    }

    fn mnemonic(self) -> String {
        match self {
            Op::Arith(op) => format!("{op:?}"),
            Op::Math(math) => format!("{math:?}"),
            Op::Service(service) => format!("{service:?}"),
            Op::Probe(probe) => format!("{probe:?}"),
            Op::WorkItem(query) => format!("{query:?}"),
            Op::Load { volatile } => format!("{}Load", if volatile { "Volatile" } else { "" }),
            Op::Store { volatile } => format!("{}Store", if volatile { "Volatile" } else { "" }),
            other => format!("{other:?}"),
        }
    }
}
