//! From OpenCL C to SPIR-V, and the program binaries that hold the result.

mod attempts;
mod binary;
mod clang;
mod error;
mod excerpt;
pub mod features;
mod given;
mod included;
mod inline;
mod library;
mod llvm;
mod options;
mod portable;
mod source;
mod struct_arguments;
mod tokens;
mod translate;
mod wire;

pub use binary::{Binary, BinaryKind, Unit, link_options};
pub use error::InvalidInput;
pub use given::Header;
pub use llvm::Error as TranslationError;
pub use options::{BuildStage, Options};
pub use portable::PortableSource;
pub use source::{compile, llvm_text, translate_llvm};
