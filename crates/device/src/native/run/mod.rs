//! Loads native code and runs it, and does for it what it cannot do itself.

mod copies;
mod frame;
mod helper;
mod loader;
mod rounds;
mod runner;

pub use loader::{LoadedCode, stack_suits_native_code};
pub use runner::Runner;
