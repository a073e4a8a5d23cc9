//! Facts about a function, for the passes and the executors.

mod address;
mod interval;
mod loops;
mod memory;
mod origin;
mod range;
mod schedule;
mod sites;
mod strides;
mod sum;

pub use address::{Address, Extension, Index, reads};
pub use interval::Interval;
pub use loops::{LoopId, Loops};
pub use memory::{AnyLaunch, Launches, MemoryFacts, PlainAccess, SMALL, Touch};
pub use origin::{Origin, Origins};
pub use range::Ranges;
pub use schedule::Schedule;
pub use sites::{Site, sites, steering_parameters};
pub use strides::cost_along;
pub use sum::{Sum, Term};
