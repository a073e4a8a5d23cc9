//! Finding and running clang, and the disk cache for what it makes.

pub mod cache;
mod find;
mod process;

pub use find::{NO_CLANG, Tool, clang, driver_fingerprint};
pub use process::{Failure, Output};
