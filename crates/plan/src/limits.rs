//! Defines the device's limits on a kernel.

/// The most work-items in a work-group: as on GPUs, since programs tend to use the most they are offered.
pub const MAX_GROUP_SIZE: usize = 1024;
/// The bytes of local memory that a work-group may use. It fits the second-level cache.
pub const LOCAL_MEMORY_SIZE: usize = 256 << 10;
/// The bytes of private memory that a work-item may use.
pub const PRIVATE_MEMORY_SIZE: usize = 16 << 20;
/// A limit of the device was exceeded, or memory ran out. The text says which.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct OutOfResources(pub String);

/// The most rows of work-items that native code runs side by side.
pub const MAX_TILE_ROWS: usize = 4;
