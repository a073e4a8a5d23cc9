//! Facts about a function, for the passes and the executors.

mod address;
mod loops;
mod origin;
mod polling;
mod schedule;

pub use address::{Address, Extension, Index};
pub use loops::{Loop, LoopId, Loops};
pub use origin::{Origin, Origins};
pub use polling::polling_loops;
pub use schedule::Schedule;
