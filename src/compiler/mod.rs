//! From OpenCL C to SPIR-V, and the program binaries that hold the result.

mod binary;
mod clang;
pub mod features;
mod headers;
mod options;
mod wire;

pub use binary::{Binary, BinaryKind, Unit};
pub use clang::{Header, compile};
pub use options::{Options, Stage};
