//! Analyses a function for the passes and the executors.

mod address;
mod cache;
mod counters;
mod ids;
mod interval;
mod loops;
mod memory;
mod origin;
mod range;
mod schedule;
mod sites;
mod slice;
mod strides;
mod sum;

pub use address::{Address, Extension, Index, reads};
pub(crate) use cache::AnalysisCache;
pub use counters::{CounterTest, LoopCounters, Recurrence};
pub use ids::AxisBounds;
pub use interval::Interval;
pub use loops::{LoopId, LoopNest, Loops};
pub use memory::{AnyLaunch, Launches, MemoryEffect, MemoryFacts, PlainAccess, SMALL};
pub use origin::{Origin, Origins};
pub use range::ValueRanges;
pub use schedule::Schedule;
pub use sites::{MemorySite, sites};
pub use slice::integer_slice;
pub use strides::{cost_along, shares_loads_along};
pub use sum::{Sum, Term};
