//! Defines the types and operations of the vector IR.

use std::fmt::{self, Display, Formatter};

use weftcl_ir::{Arith, Atomic, Dialect, Effect, Type, Value};
use weftcl_plan::Bound;

use crate::layout::FrameEntry;
use crate::{AccessKind, VectorAccess};

/// A scalar has one lane. A vector of `Bool` is a mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    pub element: Type,
    pub lanes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorOp {
    /// On each lane. All operands have the same number of lanes.
    Arith(Arith),
    /// Convert between `F32` and the bits of a half, rounding to nearest.
    FromHalf,
    ToHalf,
    /// `() -> integer`: a zero that LLVM cannot see through.
    HiddenZero,
    /// `(scalar) -> vector`
    Splat,
    /// `(scalar...) -> vector`
    Build,
    /// `(vector, lane: I32) -> scalar`
    Extract,
    /// `(a, b, pick...) -> vector`: constants pick among the lanes of `a` followed by those of `b`.
    Shuffle,
    /// `(component...) -> pack`: the first lane of each component, then the second of each, and so on.
    Interleave,
    /// `(pack) -> component...`
    Deinterleave,
    /// `(mask) -> I32`: a bit for each lane.
    Bits,
    /// `(mask) -> Bool`, as is `All`.
    Any,
    All,
    /// `() -> I64`: a word of the frame that stays the same while the function runs.
    Entry(FrameEntry),
    /// `() -> I64`: the address of a word of the frame.
    EntryAddress(FrameEntry),
    /// `() -> I64`: the function's scratch memory, which has at least so many bytes.
    Scratch(u64),
    /// `(offset: I64, size: I64) -> Bool`: whether the bytes `offset + from` to `offset + to` lie in `0..size`.
    Check {
        from: i64,
        to: i64,
    },
    /// A kernel's access, before it is expanded. See [`AccessOperands`].
    Access(VectorAccess),
    /// `(private: I64) -> T`: reads the cell at this offset of a batch's private memory.
    Restore(u64),
    /// `(private: I64, T)`
    Keep(u64),
    /// `(address) -> T`, or with a mask after the address, zero for the other lanes.
    Load,
    /// `(address, T)`, or with a mask last.
    Store,
    /// As in the scalar IR, on an aligned integer.
    Atomic(Atomic),
    /// `(address)`
    Prefetch {
        is_write: bool,
    },
    /// Keeps accesses in their order, for other threads too if `is_shared`.
    Fence {
        is_shared: bool,
    },
    Rare,
    /// `(scratch)`: calls the driver for the helper site with this number. All registers are preserved.
    Driver(u32),
    /// `(routine, I64...)`: calls a routine at an address.
    Routine,
    /// `(mask, T...) -> T...`: calls the function of this number.
    Call(u32),
}

/// A lane's address is `base + offsets[lane] + (index + steps[lane]) * scale`, with the sum extended.
#[derive(Clone, Copy)]
pub struct AccessOperands<'a> {
    /// If true, all active lanes are in bounds and no `index + steps[lane]` wraps as a signed number, so the fast path
    /// runs. If false, the driver checks each lane.
    pub guard: Value,
    /// If true, all lanes are active and their values are contiguous in memory.
    pub is_dense: Value,
    pub mask: Value,
    pub base: Value,
    /// A constant, as are the steps.
    pub offsets: Value,
    /// A scalar, or else a vector without steps.
    pub index: Value,
    pub steps: Value,
    /// What is stored, or the operands of an atomic.
    pub values: &'a [Value],
}

impl Ty {
    pub fn new(element: Type, lanes: usize) -> Ty {
        Ty { element, lanes }
    }

    pub fn bytes(self) -> u64 {
        self.element.bytes() * self.lanes as u64
    }
}

impl From<Type> for Ty {
    fn from(element: Type) -> Ty {
        Ty { element, lanes: 1 }
    }
}

impl Display for Ty {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if self.lanes == 1 { self.element.fmt(out) } else { write!(out, "{}x{}", self.element, self.lanes) }
    }
}

impl<'a> AccessOperands<'a> {
    /// The number of operands before the values. The first two are `guard` and `is_dense`.
    pub const COUNT: usize = 7;

    pub fn of(args: &'a [Value]) -> AccessOperands<'a> {
        let (&[guard, is_dense, mask, base, offsets, index, steps], values) =
            args.split_first_chunk().expect("it was verified");
        AccessOperands { guard, is_dense, mask, base, offsets, index, steps, values }
    }

    pub fn list(&self) -> Vec<Value> {
        [
            &[self.guard, self.is_dense, self.mask, self.base, self.offsets, self.index, self.steps],
            self.values,
        ]
        .concat()
    }
}

impl Dialect for VectorOp {
    type Type = Ty;

    const RARE: VectorOp = VectorOp::Rare;

    fn element(ty: Ty) -> Type {
        ty.element
    }

    fn with_element(ty: Ty, element: Type) -> Ty {
        Ty { element, ..ty }
    }

    fn arith(op: Arith) -> VectorOp {
        VectorOp::Arith(op)
    }

    fn as_arith(self) -> Option<Arith> {
        if let VectorOp::Arith(op) = self { Some(op) } else { None }
    }

    fn effect(self) -> Effect {
        use VectorOp::*;
        match self {
            Load | Restore(_) | Access(self::VectorAccess { kind: AccessKind::Read, .. }) => Effect::Reads,
            Access(_) | Store | Atomic(_) | Prefetch { .. } | Fence { .. } | Rare => Effect::Writes,
            Keep(_) | Driver(_) | Routine | Call(_) => Effect::Writes,
            _ => Effect::None,
        }
    }

    fn mnemonic(self) -> String {
        match self {
            VectorOp::Arith(op) => format!("{op:?}"),
            VectorOp::Entry(entry) => format!("{entry:?}"),
            VectorOp::Check { from, to } => format!("Check({from}..{to})"),
            VectorOp::Access(VectorAccess { kind, bound, scale, is_packed, .. }) => {
                let object = match bound {
                    Bound::Object(object) => format!("object {object}"),
                    Bound::Slot(_) => "private".into(),
                    Bound::Unknown => "unknown".into(),
                };
                format!("{kind:?}{}({object}, scale {scale})", if is_packed { "Pack" } else { "" })
            }
            other => format!("{other:?}"),
        }
    }
}
