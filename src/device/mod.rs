//! The device: it turns a program's IR into kernels, and runs their launches.

mod allocation;
mod argument;
mod atomic;
mod bindings;
mod bitmap;
pub mod builtins;
mod checks;
mod environment;
mod executable;
mod footprint;
mod grid;
mod interpreter;
mod kernel;
mod launch;
mod memory;
mod native;
mod outcome;
mod partial;
mod plan;
mod private;
mod program;
mod range;
mod reach;
mod remarks;
mod reserve;
mod routines;
mod survey;
mod target;
mod workspace;

pub use argument::{Argument, Image, Sampler};
pub use checks::written;
pub use executable::{Executable, Settings};
pub use footprint::{Footprint, Use};
pub use kernel::Kernel;
pub use launch::Launch;
pub use memory::{Intent, Region};
pub use native::{Assumes, stack_suits_native_code};
pub use outcome::{Fault, FaultKind, FaultSource, Outcome};
pub use range::NdRange;
pub use reach::{Directory, Lease, Reach};
pub use reserve::{Spare, empty_reserve};
pub use target::Target;

/// The most work-items in a work-group: as on GPUs, since programs tend to use the most they are offered.
pub const MAX_GROUP_SIZE: usize = 1024;
/// The bytes of local memory that a work-group may use. It fits the second-level cache.
pub const LOCAL_MEMORY_SIZE: usize = 256 << 10;
/// The bytes of private memory that a work-item may use.
pub const PRIVATE_MEMORY_SIZE: usize = 16 << 20;
/// The bytes that one launch may print.
pub const PRINTF_BUFFER_SIZE: usize = 16 << 20;

/// A limit of the device was passed, or memory ran out. The text says which.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct OutOfResources(pub String);
