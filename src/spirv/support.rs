//! What the front end accepts. The device reports these lists, and the compiler keeps to them.

use spirv::Capability;

/// As (major, minor).
pub const VERSIONS: &[(u8, u8)] = &[(1, 0), (1, 1), (1, 2), (1, 3), (1, 4), (1, 5), (1, 6)];

macro_rules! numbers {
    ($($name:ident)*) => { &[$(Capability::$name as u32),*] };
}

pub const CAPABILITIES: &[u32] = numbers! {
    Addresses Linkage Kernel GenericPointer UniformDecoration
    Int8 Int16 Int64 Int64Atomics Float16 Float16Buffer Float64 Vector16
    ImageBasic ImageReadWrite LiteralSampler Sampled1D Image1D SampledBuffer ImageBuffer
    Groups SubgroupDispatch GroupNonUniform GroupNonUniformVote GroupNonUniformArithmetic GroupNonUniformBallot
    GroupNonUniformShuffle GroupNonUniformShuffleRelative GroupNonUniformClustered
    GroupNonUniformRotateKHR GroupUniformArithmeticKHR
    DotProduct DotProductInput4x8Bit DotProductInput4x8BitPacked BitInstructions ExpectAssumeKHR
    AtomicFloat32AddEXT AtomicFloat64AddEXT AtomicFloat32MinMaxEXT AtomicFloat64MinMaxEXT
};

/// Capabilities that compilers declare for modules which need nothing of them that is missing here.
pub(super) const TOLERATED_CAPABILITIES: &[u32] = numbers! {
    DotProductInputAll ImageMipmap
};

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

/// Sets that only carry debug information are accepted too, and skipped.
pub const INSTRUCTION_SETS: &[&str] = &["OpenCL.std"];
