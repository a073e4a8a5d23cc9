//! The graph of commands, and the threads that run it. It knows work only through the [`Work`] trait.

mod agenda;
mod chain;
mod chunks;
mod followers;
mod graph;
mod job;
mod order;
mod partitions;
mod ready;
mod scheduler;
#[cfg_attr(test, path = "sync/shuttle.rs")]
#[cfg_attr(all(not(test), feature = "count-sharing"), path = "sync/counted.rs")]
#[cfg_attr(not(any(test, feature = "count-sharing")), path = "sync/system.rs")]
mod sync;
#[cfg(test)]
mod tests;
mod window;

pub use self::agenda::{COMPLETE, Editor, PREDECESSOR_BROKE, PREDECESSOR_FAILED};
pub use self::graph::{Dependency, NodeId, SkipCause};
pub use self::job::{AccessSet, Job, Partitioning, SMALL_NANOS, Size, TURN_NANOS, Work};
pub use self::order::{QueueFence, QueueOrder};
pub use self::ready::{Priority, Route, Share};
pub use self::scheduler::Scheduler;
#[cfg(all(not(test), feature = "count-sharing"))]
pub use self::sync::{SharingCounts, take_sharing_counts, worker_place};
pub use self::window::{AccessWindow, ChunkBytes, Obstacle};
