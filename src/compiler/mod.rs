//! From OpenCL C to SPIR-V, and the program binaries that hold the result.

mod binary;
mod clang;
pub mod features;
mod given;
mod included;
mod options;
mod wire;

pub use binary::{Binary, BinaryKind, Unit};
pub use clang::compile;
pub use given::Header;
pub use options::{Options, Stage};
