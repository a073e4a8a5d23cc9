//! States what each operation reads and writes. Every pass and analysis derives its answers from this one table.

use super::{AbortCause, Atomic, Op, PhaseOp, Probe, Service};

/// How freely an instruction may be moved, merged or dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// The results depend on the operands and the work-item alone.
    None,
    /// The results also depend on memory, or on which lanes are active. Unused, it may be dropped.
    Reads,
    /// It changes or orders something.
    Writes,
}

/// What an operation does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryUse {
    /// It touches no memory. It may still depend on the active lanes, or have to stay in its place.
    None(Effect),
    Access(MemoryAccess),
    /// It may read or write wherever its operands point.
    Indirect,
    /// It orders the accesses around it, or lets other work-items make theirs.
    Orders,
    /// It does whatever the called function does.
    Call,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryAccess {
    pub location: Location,
    pub is_write: bool,
    pub visibility: Visibility,
}

/// Where an access goes. The first operand is the address, the index or the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Address,
    /// An element of a private array that no address leads to.
    Element,
    Image(ImageOperands),
}

/// Which operands of an image access hold what. Those before `data` say where it goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageOperands {
    pub sampler: Option<usize>,
    pub row: usize,
    /// The slice of a volume, or the layer of an array.
    pub slice: Option<usize>,
    pub data: usize,
}

/// Whether others may be using the same bytes while the launch runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    Plain,
    Volatile,
    Atomic,
}

impl Op {
    /// The match has no catch-all arm, so a new operation does not compile until it has a row here.
    #[deny(clippy::wildcard_enum_match_arm)]
    #[inline]
    pub fn memory_use(self) -> MemoryUse {
        use Visibility::{Plain, Volatile};
        let access = |location, is_write, visibility| {
            MemoryUse::Access(MemoryAccess { location, is_write, visibility })
        };
        let visibility = |volatile| if volatile { Volatile } else { Plain };
        let image = |sampler, row, slice, data| Location::Image(ImageOperands { sampler, row, slice, data });
        match self {
            Op::Load { volatile } => access(Location::Address, false, visibility(volatile)),
            Op::Store { volatile } => access(Location::Address, true, visibility(volatile)),
            Op::Atomic(Atomic::Load) => access(Location::Address, false, Visibility::Atomic),
            Op::Atomic(Atomic::Exchange | Atomic::CompareExchange | Atomic::Update(_)) => {
                access(Location::Address, true, Visibility::Atomic)
            }
            Op::LoadElement(_) => access(Location::Element, false, Plain),
            Op::StoreElement(_) => access(Location::Element, true, Plain),
            Op::Service(Service::ReadImage) => access(image(Some(1), 3, Some(4), 5), false, Plain),
            Op::Service(Service::WriteImage) => access(image(None, 2, Some(3), 4), true, Plain),
            Op::Service(Service::ReadImageBytes) => access(image(None, 2, None, 3), false, Plain),
            Op::Service(Service::WriteImageBytes) => access(image(None, 2, None, 3), true, Plain),
            Op::Service(
                Service::Printf
                | Service::Pipe(_)
                | Service::Queue(_)
                | Service::Abort(AbortCause::Assertion),
            ) => MemoryUse::Indirect,
            Op::Fence | Op::Barrier | Op::Yield | Op::Regroup => MemoryUse::Orders,
            Op::Call(_) => MemoryUse::Call,
            Op::Arith(_)
            | Op::Math(_)
            | Op::WorkItem(_)
            | Op::SlotAddress(_)
            | Op::GlobalAddress(_)
            | Op::Pixels(_)
            | Op::Service(Service::PointsInto(_) | Service::ImageQuery(_)) => MemoryUse::None(Effect::None),
            Op::Service(Service::SubGroup(_))
            | Op::Phase(PhaseOp::Restore(_))
            | Op::Probe(Probe::Unwritten | Probe::Read) => MemoryUse::None(Effect::Reads),
            Op::Service(Service::Clock | Service::Abort(AbortCause::ArrayTooLong))
            | Op::Phase(PhaseOp::Keep(_) | PhaseOp::Suspend(_))
            | Op::Probe(_)
            | Op::Rare => MemoryUse::None(Effect::Writes),
        }
    }

    #[inline]
    pub fn access(self) -> Option<MemoryAccess> {
        if let MemoryUse::Access(access) = self.memory_use() { Some(access) } else { None }
    }

    #[inline]
    pub fn effect(self) -> Effect {
        match self.memory_use() {
            MemoryUse::None(effect) => effect,
            MemoryUse::Access(MemoryAccess { is_write: false, visibility: Visibility::Plain, .. }) => {
                Effect::Reads
            }
            MemoryUse::Access(_) | MemoryUse::Indirect | MemoryUse::Orders | MemoryUse::Call => {
                Effect::Writes
            }
        }
    }

    /// Whether the first operand is an address that the instruction reads or writes.
    pub fn accesses_memory(self) -> bool {
        self.access().is_some_and(|access| access.location == Location::Address)
    }

    /// Whether it writes at the address that is its first operand.
    pub fn writes_memory(self) -> bool {
        self.access().is_some_and(|access| access.location == Location::Address && access.is_write)
    }

    /// Whether the first operand is the address of an access, or of its probe.
    pub fn has_address(self) -> bool {
        self.accesses_memory() || matches!(self, Op::Probe(probe) if probe.has_address())
    }

    /// Whether its result may come from another work-item that is still running.
    pub fn polls(self) -> bool {
        self.access().is_some_and(|access| match access.visibility {
            Visibility::Plain => false,
            Visibility::Volatile => !access.is_write,
            Visibility::Atomic => true,
        })
    }

    /// For an image access, its operands and whether it writes.
    pub fn image_access(self) -> Option<(ImageOperands, bool)> {
        let MemoryAccess { location: Location::Image(operands), is_write, .. } = self.access()? else {
            return None;
        };
        Some((operands, is_write))
    }
}
