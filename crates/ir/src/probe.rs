//! Defines probes, the operations that only the checks and other tools observe. Only a program built for those has them.
//!
//! The front end puts a probe wherever a check has something to learn. `passes::instrument` drops those that no check
//! wants, and gives the others the *shadows* of their values: a mask of the bits that were never written, and an `I64`
//! *source* that tells where those came from. A source is zero exactly if the mask is.

use weftcl_macros::FromText;

use super::{Service, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText)]
pub enum Probe {
    /// `(address)`: comes just before a load, store or atomic. With shadows:
    ///
    /// | For a | Operands after the address | Results |
    /// |---|---|---|
    /// | load | | a mask and a source for each value |
    /// | store | the values, their masks, their source, and the source of those that are due | |
    /// | atomic | its operands' source | the old value's mask and source |
    Access(ProbedAccess),
    /// Comes just before an image access, and has its operands. With shadows, a read's probe gives the source of the
    /// pixels.
    Image(ImageUse),
    /// `(address)`: comes before a read of a word that a loop does nothing but wait for.
    Spin,
    /// The work-item has left such a loop.
    SpinEnds,
    /// `(address)`: comes just after an atomic whose result is used.
    Observed(Ordering),
    /// `(address, size, name)`: a private variable begins. The constant `name` indexes [`super::Module::names`].
    Declare,
    /// `(name) -> T`: the initial, unwritten value of a variable that was promoted to SSA values.
    Unwritten,
    /// `(source) -> I64`: notes that the value was read here, unless it has been read before.
    Read,
    /// `(T)`: a value that must have been written. With shadows, its source.
    Use(Purpose),
    /// `(T)`
    Divisor,
    /// `(index: I64, length: I64)`: an element of an array is accessed.
    Subscript,
    /// `(Bool)`: where it is true, the kernel does something on which devices differ.
    Unportable(Unportable),
    /// `(Bool, result, operands...)`: where the first is true, these finite floats gave a NaN or an infinity.
    NotFinite,
    /// `(Bool, T, T)`: where the first is true, the operation on these signed integers overflows.
    Overflow(SignedOperation),
    Fence(Fence),
    /// Comes before the barrier itself.
    GroupBarrier(Fence),
    /// Comes after the sub-group has regrouped.
    SubGroupBarrier(Fence),
    /// `(event) -> I64`: an asynchronous copy starts, under this event or else a new one.
    CopyStarts,
    /// `(event)`: the next barrier ends the copies of this event.
    CopyAwaited,
    /// Tells where the work-item is in the source.
    Source(SourceProbe),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText)]
pub enum SourceProbe {
    /// The work-item comes to the probe's line from another one. For the debugger, the operand is its
    /// [scope](crate::debug::DebugInfo).
    Line,
    /// The work-item takes one way out of a branch. A line's branches count from zero within their function. Way 0 is
    /// that of a true condition, or the default of a switch.
    Way { branch: u8, way: u16 },
    /// Comes at the head of each loop, so that the debugger can stop any. The probes from here on are only for that.
    Iteration,
    /// The kernel's own function begins.
    Start,
    /// `(scope)`: comes before a call.
    Call,
    /// `(T...)`: the function returns these values.
    Return,
    /// `(variable, address)`: from here on, a variable can be read at this address.
    Variable,
    /// Comes before a barrier.
    Wait,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText)]
pub struct ProbedAccess {
    pub writes: bool,
    pub size: u8,
    /// What the address must be a multiple of.
    pub alignment: u8,
    pub role: AccessRole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText)]
pub struct ImageUse {
    pub service: Service,
    /// The type of what is read or written.
    pub element: Type,
    pub writes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText)]
pub enum AccessRole {
    Plain,
    /// A member of a struct that is being copied.
    Member,
    /// Bytes of a copy that may be padding.
    Filler,
    /// A load of a whole vector, only to store it again with some components replaced.
    Update,
    /// A load whose value nothing uses, so that only its probe is left.
    Unused,
    /// An element of an asynchronous copy. The fourth component of a three-vector is padding.
    Async {
        is_padded: bool,
    },
    /// An access that the driver generated, to memory that the program cannot name.
    Internal,
    Atomic(Ordering),
    /// An atomic that does not depend on the old value.
    Exchange(Ordering),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText)]
pub enum Unportable {
    Mul24,
    Conversion,
    Shuffle,
    Sampler,
    ChannelType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText)]
pub enum SignedOperation {
    Add,
    Subtract,
    Multiply,
    Divide,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText)]
pub enum Purpose {
    Branch,
    Address,
    Pixel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText)]
pub struct Ordering {
    pub order: MemoryOrder,
    /// Its scope goes beyond the work-group.
    pub is_wide: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText)]
pub enum MemoryOrder {
    /// An atomic of OpenCL 1, which has no way to state an order or a scope.
    Unstated,
    Relaxed,
    Acquire,
    Release,
    Both,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText)]
pub struct Fence {
    pub ordering: Ordering,
    pub local: bool,
    pub global: bool,
}

impl MemoryOrder {
    pub fn acquires(self) -> bool {
        matches!(self, MemoryOrder::Acquire | MemoryOrder::Both)
    }

    pub fn releases(self) -> bool {
        matches!(self, MemoryOrder::Release | MemoryOrder::Both)
    }
}

impl AccessRole {
    /// The memory ordering, if the access is atomic.
    pub fn ordering(self) -> Option<Ordering> {
        if let AccessRole::Atomic(ordering) | AccessRole::Exchange(ordering) = self {
            Some(ordering)
        } else {
            None
        }
    }
}

impl Probe {
    /// Whether the first operand is an address that the work-item uses.
    pub fn has_address(self) -> bool {
        matches!(self, Probe::Access(_) | Probe::Observed(_) | Probe::Spin)
    }

    /// The access that it announces. Only a launch knows the size of a pixel, so an image's has one byte.
    pub fn access(self) -> Option<ProbedAccess> {
        match self {
            Probe::Access(touch) => Some(touch),
            Probe::Image(ImageUse { writes, .. }) => {
                Some(ProbedAccess { writes, size: 1, alignment: 1, role: AccessRole::Plain })
            }
            _ => None,
        }
    }

    /// Whether it exists with these types, before it has shadows.
    pub fn accepts(self, operands: &[Type], results: &[Type]) -> bool {
        use Probe::*;
        use Type::I64;
        matches!(
            (self, operands, results),
            (Access(_) | Observed(_) | CopyAwaited, [I64], [])
                | (Declare, [I64, I64, I64], [])
                | (Unwritten, [I64], [_])
                | (Use(_) | Divisor, [_], [])
                | (Unportable(_), [Type::Bool], [])
                | (NotFinite | Overflow(_), [Type::Bool, _, _, ..], [])
                | (Subscript, [I64, I64], [])
                | (Fence(_) | GroupBarrier(_) | SubGroupBarrier(_), [], [])
                | (Source(_), _, [])
                | (CopyStarts, [I64], [I64])
        )
    }
}
