//! Finding and running clang and llvm-spirv, and the disk cache for what they make.

pub mod cache;
mod find;
mod process;

pub use find::{Tool, clang, llvm_spirv};
pub use process::{Failure, MemoryFile, Output};
