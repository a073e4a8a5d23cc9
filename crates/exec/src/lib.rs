//! What a running kernel has in both tiers: its arguments and index space, the memory that it may reach, and a place
//! for its output and faults.

mod allocation;
mod argument;
mod atomic;
mod bindings;
mod bitmap;
mod environment;
mod footprint;
mod frames;
mod grid;
mod invocation;
mod output;
mod partial;
mod permutation;
mod program;
mod range;
mod ranges;
mod reach;
mod reserve;
mod undo;
mod workspace;

pub use self::allocation::KernelAllocation;
pub use self::argument::Argument;
pub use self::atomic::{AtomicOperation, AtomicWord};
pub use self::bindings::Bindings;
pub use self::environment::{Environment, FaultSite, ItemAccess, ServiceCaller, printable, variable_name};
pub use self::footprint::{Footprint, Marker, ThreadFootprint, Use};
pub use self::frames::Frames;
pub use self::grid::{Grid, WorkUnit, suggest_local_size};
pub use self::invocation::Invocation;
pub use self::output::{CitedLine, Fault, FaultKind, FaultSource, LaunchOutput, PRINTF_BUFFER_SIZE};
pub use self::partial::PartialAccess;
pub use self::permutation::Permutation;
pub use self::program::LoadedProgram;
pub use self::range::NdRange;
pub use self::ranges::RangeSet;
pub use self::reach::{ArgumentsFirst, Directory, Lease, Reach};
pub use self::reserve::{Spare, empty_reserve};
pub use self::undo::UndoLog;
pub use self::workspace::WorkspacePool;
