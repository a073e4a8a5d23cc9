//! The memory that native code and the driver share, and the records that describe its use.
//!
//! Code gets one pointer, to a [`Frame`] that is followed by a table of words. It holds no address of the
//! process itself, so it can be cached.

use super::mapping::{Mapping, WIDEST};
use crate::device::atomic::Action;
use crate::device::builtins::MathRoutine;
use crate::device::plan::Bound;
use crate::ir::analysis::Extension;
use crate::ir::{Service, SourceLine, Type};

/// The state of a batch that has reached the kernel's end.
pub const DONE: u32 = u32::MAX;
/// The most vectors that one call out of native code passes and gets back.
pub const SPILL_COUNT: usize = 64;
pub const SPILL_BYTES: usize = WIDEST * size_of::<u64>();
/// The most bytes between two lanes of a load that the stand-in can mirror.
pub const MAX_STRIDE: u64 = 1024;
const STAND_IN_BYTES: usize = 2 * (WIDEST + 1) * MAX_STRIDE as usize;

/// The spill slots of an access: its base, its index and then its values.
pub const BASE_SPILL: usize = 0;
pub const INDEX_SPILL: usize = 1;
pub const VALUE_SPILL: usize = 2;

#[repr(C, align(64))]
pub struct Frame {
    pub spills: [[u8; SPILL_BYTES]; SPILL_COUNT],
    /// When a load fails its check, the driver writes what the lanes should get here, with the same
    /// distances between lanes, and the code reads that in place of the memory. Lane 0 is in the middle.
    pub stand_in: [u8; STAND_IN_BYTES],
    /// The unit's first global id, its size and its group's id.
    pub first_id: [u64; 3],
    pub size: [u64; 3],
    pub group: [u64; 3],
    /// Set before a call to the driver: where the batch is in the unit, and its private memory.
    pub position: [u64; 3],
    pub private: u64,
    /// The private memory of all batches.
    pub arena: u64,
    /// For each batch, the region that it is to run next, as `u32`s.
    pub states: u64,
    /// The state that a batch took on last.
    pub next_region: u32,
    /// The driver's own record of the running launch.
    pub host: *const (),
}

pub const STAND_IN_OFFSET: usize = std::mem::offset_of!(Frame, stand_in) + STAND_IN_BYTES / 2;

/// A word of the table after the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Entry {
    /// One of the launch's words.
    Word(usize),
    /// The bytes from that word's address to the end of its object, as far as they may be read, or written.
    Size {
        object: usize,
        is_write: bool,
    },
    /// A work-item function that is the same for the whole launch.
    Query(crate::ir::WorkItem),
    Math(usize),
    /// The driver's routine for what a site cannot do itself.
    Helper,
    /// Start and size of the memory that a site of unknown origin touched last.
    CachedStart(usize),
    CachedSize(usize),
}

/// A place where native code calls the driver.
pub struct Site {
    pub task: Task,
    pub line: SourceLine,
}

pub enum Task {
    Access(AccessSite),
    /// The operands are in the first spill slots, and the results go in the next ones.
    Service {
        service: Service,
        operands: Vec<Type>,
        results: Vec<Type>,
    },
}

/// An access at `base + index * scale + displacement`.
#[derive(Clone, Copy)]
pub struct AccessSite {
    pub kind: AccessKind,
    /// The stride of a base that is passed as its first lane. Without one, it is in its spill slot.
    pub base_stride: Option<i64>,
    pub index_stride: Option<i64>,
    pub extension: Extension,
    pub scale: u64,
    pub displacement: u64,
    pub element: Type,
    pub count: usize,
    pub bound: Bound,
    /// The slot is an interleaved array, and the index picks an element.
    pub is_element: bool,
    /// Where in the table the window of an unknown origin is remembered.
    pub cache: Option<[usize; 2]>,
}

impl AccessSite {
    /// What one lane touches.
    pub fn bytes(&self) -> u64 {
        self.element.bytes() * self.count as u64
    }
}

#[derive(Clone, Copy)]
pub enum AccessKind {
    /// With this many bytes between lanes in the stand-in.
    Load(i64),
    Store,
    /// The result takes the place of the first operand.
    Atomic(Action),
}

/// What the driver needs to run a kernel's code.
pub struct Layout {
    pub mapping: Mapping,
    pub width: usize,
    pub region_count: usize,
    /// The bytes of private memory and cells of one batch.
    pub batch_bytes: u64,
    /// The most stack that the code could need.
    pub stack_bytes: u64,
    pub table: Vec<Entry>,
    pub routines: Vec<MathRoutine>,
    pub sites: Vec<Site>,
}
