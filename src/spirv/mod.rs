//! Decodes SPIR-V modules, links them, and lowers them to the IR.

use crate::ir;

/// The versions that are accepted, as (major, minor).
pub const VERSIONS: &[(u8, u8)] = &[(1, 0), (1, 1), (1, 2), (1, 3), (1, 4)];
/// The numbers of the supported capabilities.
pub const CAPABILITIES: &[u32] = &[4, 5, 6, 7, 8, 9, 10, 11, 12, 22, 38, 39];
pub const EXTENSIONS: &[&str] = &[
    "SPV_KHR_no_integer_wrap_decoration",
    "SPV_KHR_linkonce_odr",
    "SPV_KHR_expect_assume",
    "SPV_KHR_bit_instructions",
    "SPV_KHR_integer_dot_product",
    "SPV_KHR_subgroup_rotate",
    "SPV_KHR_uniform_group_instructions",
    "SPV_EXT_shader_atomic_float_add",
    "SPV_EXT_shader_atomic_float_min_max",
];
pub const INSTRUCTION_SETS: &[&str] = &["OpenCL.std"];

/// Why a module was refused, in words fit for a build log.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

pub struct Module {}

impl Module {
    pub fn decode(_bytes: &[u8]) -> Result<Module, Error> {
        Err(Error("SPIR-V cannot be decoded yet".into()))
    }

    /// The size in bytes of the specialisation constant with this `SpecId`.
    pub fn specialization_constant_size(&self, _id: u32) -> Option<usize> {
        None
    }
}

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

pub fn link(_units: &[Unit<'_>], _options: &LinkOptions) -> Result<ir::Module, Error> {
    Err(Error("SPIR-V cannot be linked yet".into()))
}
