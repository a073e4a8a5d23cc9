//! Describes the memory that native code shares with the driver.
//!
//! Code gets one pointer, to its frame: a table of words. The code itself holds no absolute address, so it can be
//! cached.

use serde::{Deserialize, Serialize};
use weftcl_ir::passes::Wait;
use weftcl_ir::{ImageQuery, Math, Service, SourceLine, Type, WorkItem};

use weftcl_plan::Combinable;

use crate::VectorAccess;
use crate::specialise::{RowSpacing, line_and_row};

/// Where things are in the scratch memory that code passes to the driver.
pub mod scratch {
    use crate::MOST_LANES;

    /// A `u64` with a bit for each active lane, and the base of an access.
    pub const ACTIVE: u64 = 0;
    pub const BASE: u64 = 8;
    /// A slot holds one value for all lanes.
    pub const SLOT_BYTES: u64 = (MOST_LANES * size_of::<u64>()) as u64;
    /// An access has its index in the first slot, and all its values from the second on.
    pub const INDEX: u64 = slot(0);
    pub const VALUES: u64 = slot(1);

    pub const fn slot(number: usize) -> u64 {
        64 + number as u64 * SLOT_BYTES
    }
}

/// Identifies one word of the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FrameEntry {
    /// The driver's own record of the running launch.
    Host,
    /// The unit's place in the range, its size, and its work-group's id.
    Start(u8),
    Size(u8),
    Group(u8),
    /// How many work-groups to run, from that one on along the first dimension.
    Groups,
    /// The private memory and cells of all batches.
    Arena,
    /// Rows of the driver's tables of waiting lanes: the running phase's row, and the starts of the tables for
    /// before and after the next barrier.
    Due,
    ThisRound,
    NextRound,
    /// Set by the code: the running batch's position, work-group and private memory, and the current lane of a serial
    /// loop.
    Position(u8),
    RunningGroup,
    Private,
    Lane,
    /// One of the launch's words.
    Word(usize),
    /// The address of one of the launch's objects, and the number of bytes from there that may be read or written.
    Address(usize),
    Room {
        object: usize,
        is_write: bool,
    },
    /// The same for all the memory around that address that the object's pointer may reach.
    ReachStart(usize),
    ReachSize {
        object: usize,
        is_write: bool,
    },
    /// The bytes from an object to this thread's copy of it.
    CopyDistance(usize),
    /// A work-item function that is the same for the whole launch.
    Query(WorkItem),
    Image(usize, ImageQuery),
    /// The routine for a function whose first operand has this type.
    Routine(Math, Type),
    /// The driver's entry point, which carries out the task of a `HelperSite`.
    Helper,
    /// The cached bounds of the memory that an indirect access touched last.
    Bounds(u32, BoundsPart),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BoundsPart {
    Start,
    Size,
    /// The memory was each work-item's private frame. `Start` and `Size` are then zero.
    IsFrame,
}

impl FrameEntry {
    /// The number of words that every frame starts with.
    pub const FIXED: usize = 21;

    #[inline]
    pub const fn fixed_index(self) -> Option<usize> {
        use FrameEntry::*;
        Some(match self {
            Host => 0,
            Start(d) => 1 + d as usize,
            Size(d) => 4 + d as usize,
            Group(d) => 7 + d as usize,
            Position(d) => 10 + d as usize,
            Groups => 13,
            Arena => 14,
            Due => 15,
            ThisRound => 16,
            NextRound => 17,
            RunningGroup => 18,
            Private => 19,
            Lane => 20,
            _ => return None,
        })
    }
}

/// A place where native code calls the driver.
#[derive(Serialize, Deserialize)]
pub struct HelperSite {
    pub task: HelperTask,
    pub line: SourceLine,
    /// How far its work-items are from the running batch's position, in a later row of a tile.
    pub displacement: [u64; 3],
}

#[derive(Serialize, Deserialize)]
pub enum HelperTask {
    Access(AccessSite),
    /// The operands are in the first slots, and the results go in the next ones.
    Service {
        service: Service,
        operands: Vec<Type>,
        results: Vec<Type>,
    },
    /// The operands are in the first slots, and the result goes in the third.
    Math {
        math: Math,
        /// The type of its first operand.
        ty: Type,
        lanes: usize,
    },
}

#[derive(Serialize, Deserialize)]
pub struct AccessSite {
    pub access: VectorAccess,
    /// Offsets and steps have one entry for each lane, or a single entry inside a serial loop.
    pub offsets: Vec<i64>,
    pub steps: Vec<i64>,
    /// Whether each lane has an index, and values, of its own.
    pub has_indices: bool,
    pub has_values: bool,
}

/// What the driver needs to run a kernel's code.
#[derive(Serialize, Deserialize)]
pub struct CodeLayout {
    pub item_order: ItemOrder,
    pub width: usize,
    /// The rows of work-items that each lane does, if there are several.
    pub tile: Option<RowSpacing>,
    /// The objects whose atomics go to a copy that the driver merges afterwards.
    pub combined: Vec<Combinable>,
    /// For each phase but the first, the barrier, yield or regroup operation that it follows.
    pub waits: Vec<Wait>,
    /// The most batches that a unit with several phases has.
    pub batches: usize,
    /// The bytes of private memory and cells of one batch.
    pub batch_bytes: u64,
    /// The words after the fixed ones, and where in the frame each is.
    pub table: Vec<FrameEntry>,
    pub indices: rustc_hash::FxHashMap<FrameEntry, usize>,
    pub sites: Vec<HelperSite>,
}

impl CodeLayout {
    pub fn rows(&self) -> usize {
        self.tile.map_or(1, |tile| tile.rows)
    }

    pub fn index_of(&mut self, entry: FrameEntry) -> usize {
        entry.fixed_index().unwrap_or_else(|| {
            *self.indices.entry(entry).or_insert_with(|| {
                self.table.push(entry);
                FrameEntry::FIXED + self.table.len() - 1
            })
        })
    }

    pub fn add_site(&mut self, task: HelperTask, line: SourceLine) -> u32 {
        let ((line, row), mut displacement) = (line_and_row(line), [0; 3]);
        self.tile.inspect(|tile| displacement[usize::from(tile.dimension)] = row * tile.stride);
        self.sites.push(HelperSite { task, line, displacement });
        self.sites.len() as u32 - 1
    }

    /// A table of waiting lanes is made of `u64`s. It starts with a bit for each phase, which says whether any lane waits
    /// to run it. Then comes a row for each phase, with the mask of those lanes in each batch. Returns where one starts.
    #[inline]
    pub fn row_start(&self, phase: usize) -> usize {
        self.flag_words() + phase * self.batches
    }

    #[inline]
    pub fn flag_words(&self) -> usize {
        (self.waits.len() + 1).div_ceil(64)
    }
}

/// The coordinates that native code loops over, called positions. Lanes run along the first dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ItemOrder {
    /// Coordinates in the whole range. A unit may be any tile of it.
    Range,
    /// Local ids in a work-group.
    Rows,
    /// A work-group's work-items in their linear order, so that a batch may span several short rows.
    Linear,
}
