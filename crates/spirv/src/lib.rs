//! Decodes SPIR-V modules, links them, and lowers them to the IR.
//!
//! Decoding only indexes a module. Linking evaluates each unit's types, constants and variables, and
//! then lowers the functions that kernels reach. Any bytes are safe: see `limits`.

mod binary;
mod constants;
mod debug_info;
mod declarations;
mod decode;
mod decorations;
mod error;
mod expand;
mod kernel;
mod limits;
mod link;
mod linker;
mod listing;
mod lower;
mod names;
mod nesting;
mod options;
mod passing;
mod scope;
mod support;
mod types;
mod undefined;
mod variables;

pub use self::options::{DeviceTraits, LinkOptions, MathOptions, SourceProbes};
pub use binary::is_framed;
pub use debug_info::{DEBUG_INFO_SET, DebugOp};
pub use decode::Module;
pub use error::Error;
pub use limits::{
    MAX_ALIGNMENT, MAX_INITIALIZED_BYTES, MAX_INTEGER_BITS, MAX_PROGRAM_BYTES, MAX_SUB_GROUPS,
    MAX_TYPE_BYTES, MAX_TYPE_DEPTH, MAX_VALUE_SCALARS, check_size,
};
pub use link::link;
pub use listing::listing;
pub use lower::{FIRST_CHANNEL_ORDER, FIRST_CHANNEL_TYPE};
pub use names::{UNSUPPORTED, plain_name, split_mangled_name, standard_by_name};
pub use support::{CAPABILITIES, EXTENSIONS, INSTRUCTION_SETS, VERSIONS, WIDE_INTEGER_EXTENSION};

/// A module, with the bits given to its specialisation constants by `SpecId`.
#[derive(Clone, Copy)]
pub struct LinkUnit<'a> {
    pub module: &'a Module,
    pub specializations: &'a [(u32, u64)],
}
