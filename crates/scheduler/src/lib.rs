//! The graph of commands, and the threads that run it. It knows work only through the [`Work`] trait.

mod agenda;
mod chain;
mod chunks;
mod followers;
mod graph;
mod job;
mod order;
mod portions;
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
pub use self::graph::{Doom, Edge, NodeId};
pub use self::job::{Cut, Job, SMALL_NANOS, Size, TURN_NANOS, Territory, Work};
pub use self::order::{Fence, Order};
pub use self::ready::{Priority, Route, Share};
pub use self::scheduler::Scheduler;
#[cfg(all(not(test), feature = "count-sharing"))]
pub use self::sync::{SharingCounts, take_sharing_counts};
pub use self::window::{Obstacle, Piece, Trail};
