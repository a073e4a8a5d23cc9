//! What the front end accepts. The device reports these lists, and the compiler keeps to them.

use spirv::{Capability, Op};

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
    SubgroupShuffleINTEL SubgroupBufferBlockIOINTEL SubgroupImageBlockIOINTEL ShaderClockKHR
    DotProduct DotProductInput4x8Bit DotProductInput4x8BitPacked BitInstructions ExpectAssumeKHR
    AtomicFloat32AddEXT AtomicFloat64AddEXT AtomicFloat32MinMaxEXT AtomicFloat64MinMaxEXT
    Pipes DeviceEnqueue
};

/// What the compilers of other languages put in their modules. No extension of OpenCL announces these, so they are
/// accepted and not reported. A function's address may be taken, but not called.
pub(super) const UNREPORTED_CAPABILITIES: &[u32] = numbers! {
    ArbitraryPrecisionIntegersALTERA VariableLengthArrayINTEL AtomicFloat16AddEXT AtomicFloat16MinMaxEXT
    BFloat16ConversionINTEL BFloat16TypeKHR FunctionPointersINTEL IndirectReferencesINTEL GlobalVariableHostAccessINTEL
    LongCompositesINTEL
};

/// DPC++ emits the draft `SPV_INTEL_global_variable_decorations`, whose capability and decoration are not in the registry.
pub(super) const DRAFT_CAPABILITIES: &[u32] = &[6146];
pub(super) const DRAFT_HOST_ACCESS: u32 = 6147;

pub const WIDE_INTEGER_EXTENSION: &str = "SPV_INTEL_arbitrary_precision_integers";

pub(super) const UNREPORTED_EXTENSIONS: &[&str] = &[
    WIDE_INTEGER_EXTENSION,
    "SPV_ALTERA_arbitrary_precision_integers",
    "SPV_EXT_relaxed_printf_string_address_space",
    "SPV_EXT_shader_atomic_float16_add",
    "SPV_INTEL_bfloat16_conversion",
    "SPV_INTEL_function_pointers",
    "SPV_INTEL_global_variable_decorations",
    "SPV_INTEL_global_variable_host_access",
    "SPV_INTEL_long_composites",
    "SPV_INTEL_long_constant_composite",
    "SPV_INTEL_variable_length_array",
    "SPV_KHR_bfloat16",
];

/// Capabilities that compilers declare for modules which need nothing of them that is missing here, and those of
/// [`HINT_EXTENSIONS`].
pub(super) const TOLERATED_CAPABILITIES: &[u32] = numbers! {
    DotProductInputAll ImageMipmap
    MemoryAccessAliasingINTEL FPFastMathModeINTEL UnstructuredLoopControlsINTEL OptNoneEXT DebugInfoModuleINTEL
    CacheControlsINTEL RegisterLimitsINTEL KernelAttributesINTEL FPGAKernelAttributesINTEL ArithmeticFenceEXT
    SubgroupBufferPrefetchINTEL RuntimeAlignedAttributeINTEL LoopFuseINTEL FPGALoopControlsINTEL
    FPGAMemoryAttributesINTEL FPGAMemoryAccessesINTEL
};

pub const EXTENSIONS: &[&str] = &[
    "SPV_KHR_no_integer_wrap_decoration",
    "SPV_KHR_linkonce_odr",
    "SPV_KHR_expect_assume",
    "SPV_KHR_bit_instructions",
    "SPV_KHR_integer_dot_product",
    "SPV_KHR_shader_clock",
    "SPV_KHR_subgroup_rotate",
    "SPV_KHR_uniform_group_instructions",
    "SPV_EXT_shader_atomic_float_add",
    "SPV_EXT_shader_atomic_float_min_max",
    "SPV_INTEL_subgroups",
];

/// Extensions that change no result. They are accepted, and not reported, since the device makes no use of them.
pub(super) const HINT_EXTENSIONS: &[&str] = &[
    "SPV_KHR_non_semantic_info",
    "SPV_EXT_arithmetic_fence",
    "SPV_EXT_optnone",
    "SPV_GOOGLE_decorate_string",
    "SPV_INTEL_arithmetic_fence",
    "SPV_INTEL_cache_controls",
    "SPV_INTEL_debug_module",
    "SPV_INTEL_fp_fast_math_mode",
    "SPV_INTEL_fpga_loop_controls",
    "SPV_INTEL_fpga_memory_accesses",
    "SPV_INTEL_fpga_memory_attributes",
    "SPV_INTEL_kernel_attributes",
    "SPV_INTEL_loop_fuse",
    "SPV_INTEL_maximum_registers",
    "SPV_INTEL_memory_access_aliasing",
    "SPV_INTEL_optnone",
    "SPV_INTEL_runtime_aligned",
    "SPV_INTEL_subgroup_buffer_prefetch",
    "SPV_INTEL_unstructured_loop_controls",
];

/// The instructions of those extensions that can be skipped.
pub(super) fn is_hint(op: Op) -> bool {
    use Op::*;
    matches!(op, AliasDomainDeclINTEL | AliasScopeDeclINTEL | AliasScopeListDeclINTEL)
        || matches!(op, LoopControlINTEL | SubgroupBlockPrefetchINTEL)
}

/// The instructions that hold the members which do not fit into a declaration.
pub(super) fn is_continuation(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        TypeStructContinuedINTEL | ConstantCompositeContinuedINTEL | SpecConstantCompositeContinuedINTEL
    )
}

/// Sets that only carry debug information are accepted too, and skipped.
pub const INSTRUCTION_SETS: &[&str] = &["OpenCL.std"];
