//! Facts about a function, for the passes and the executors.

mod address;
mod loops;
mod origin;
mod polling;
mod range;
mod schedule;

pub use address::{Address, Extension, Index, reads};
pub use loops::{Loop, LoopId, Loops};
pub use origin::{Origin, Origins};
pub use polling::polling_loops;
pub use range::{Interval, Ranges};
pub use schedule::Schedule;
