//! Describes a vector access to memory, for the code that makes it and for the driver, which takes over if its guard fails.

use serde::{Deserialize, Serialize};
use weftcl_ir::analysis::Extension;
use weftcl_ir::{Atomic, Type};
use weftcl_plan::Bound;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AccessKind {
    Read,
    Write,
    Atomic(Atomic),
}

/// Moves `count` values of each active lane. Scalar values stand for all lanes, which then share their address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct VectorAccess {
    pub kind: AccessKind,
    pub element: Type,
    pub count: usize,
    /// The values are one pack.
    pub is_packed: bool,
    pub extension: Extension,
    pub scale: i64,
    pub bound: Bound,
    /// The slot is an interleaved array, and the index picks an element.
    pub is_element: bool,
    /// No other thread sees the memory.
    pub is_exclusive: bool,
    /// Where the guard holds, the addresses of idle lanes may be read too.
    pub may_read_idle: bool,
    /// For an indirect access, the number of the cached bounds where the driver records the memory that it reached.
    pub bounds: Option<u32>,
}

impl VectorAccess {
    /// The number of bytes that one lane touches.
    pub fn bytes(&self) -> u64 {
        self.element.bytes() * self.count as u64
    }

    pub fn is_write(&self) -> bool {
        !matches!(self.kind, AccessKind::Read | AccessKind::Atomic(Atomic::Load))
    }
}
