//! Decodes SPIR-V modules, links them, and lowers them to the IR.
//!
//! Decoding only indexes a module. Linking evaluates each unit's types, constants and variables, and
//! then lowers the functions that kernels reach. Any bytes are safe: see `limits`.

mod binary;
mod constants;
mod decode;
mod decorations;
mod error;
mod expand;
mod kernel;
mod limits;
mod link;
mod lower;
mod nesting;
mod scope;
mod support;
mod types;
mod variables;

pub use binary::is_framed;
pub use decode::Module;
pub use error::Error;
pub use limits::{MAX_PROGRAM_BYTES, MAX_SUB_GROUPS, check_size};
pub use link::link;
pub use support::{CAPABILITIES, EXTENSIONS, INSTRUCTION_SETS, VERSIONS};

/// A module, with the bits given to its specialisation constants by `SpecId`.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    pub module: &'a Module,
    pub specializations: &'a [(u32, u64)],
}

#[derive(Clone, Copy, Debug, Default)]
pub struct LinkOptions {
    /// Allows the approximations of `-cl-fast-relaxed-math`.
    pub fast_math: bool,
}
