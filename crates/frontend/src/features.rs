//! What the device offers to kernels. The device's queries and clang's macros both come from here.

pub type Versioned = (&'static str, u32);

/// A version as OpenCL packs it.
pub const fn make_version(major: u32, minor: u32, patch: u32) -> u32 {
    major << 22 | minor << 12 | patch
}

const FIRST: u32 = make_version(1, 0, 0);

/// The major and minor version of OpenCL.
pub const VERSION: (u32, u32) = (3, 1);

/// The versions of OpenCL C that are reported. 2.0 builds too, but lacks pipes and device-side enqueue.
pub const LANGUAGE_VERSIONS: &[(u32, u32)] = &[(1, 0), (1, 1), (1, 2), (3, 0), (3, 1)];

/// The extensions that kernels can see.
pub const EXTENSIONS: &[Versioned] = &[
    ("cl_khr_3d_image_writes", FIRST),
    ("cl_khr_byte_addressable_store", FIRST),
    ("cl_khr_depth_images", FIRST),
    ("cl_khr_expect_assume", FIRST),
    ("cl_khr_extended_bit_ops", FIRST),
    ("cl_khr_fp16", FIRST),
    ("cl_khr_fp64", FIRST),
    ("cl_khr_global_int32_base_atomics", FIRST),
    ("cl_khr_global_int32_extended_atomics", FIRST),
    ("cl_khr_image2d_from_buffer", FIRST),
    ("cl_khr_int64_base_atomics", FIRST),
    ("cl_khr_int64_extended_atomics", FIRST),
    ("cl_khr_integer_dot_product", make_version(2, 0, 0)),
    ("cl_khr_kernel_clock", FIRST),
    ("cl_khr_local_int32_base_atomics", FIRST),
    ("cl_khr_local_int32_extended_atomics", FIRST),
    ("cl_khr_subgroup_ballot", FIRST),
    ("cl_khr_subgroup_clustered_reduce", FIRST),
    ("cl_khr_subgroup_extended_types", FIRST),
    ("cl_khr_subgroup_non_uniform_arithmetic", FIRST),
    ("cl_khr_subgroup_non_uniform_vote", FIRST),
    ("cl_khr_subgroup_rotate", FIRST),
    ("cl_khr_subgroup_shuffle", FIRST),
    ("cl_khr_subgroup_shuffle_relative", FIRST),
    ("cl_khr_subgroups", FIRST),
    ("cl_ext_float_atomics", FIRST),
    ("cl_intel_required_subgroup_size", FIRST),
    ("cl_intel_subgroups", FIRST),
    ("cl_intel_subgroups_char", FIRST),
    ("cl_intel_subgroups_long", FIRST),
    ("cl_intel_subgroups_short", FIRST),
];

/// The optional features of OpenCL C 3.0.
pub const FEATURES: &[&str] = &[
    "__opencl_c_3d_image_writes",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_ext_fp32_global_atomic_add",
    "__opencl_c_ext_fp32_global_atomic_min_max",
    "__opencl_c_ext_fp32_local_atomic_add",
    "__opencl_c_ext_fp32_local_atomic_min_max",
    "__opencl_c_ext_fp64_global_atomic_add",
    "__opencl_c_ext_fp64_global_atomic_min_max",
    "__opencl_c_ext_fp64_local_atomic_add",
    "__opencl_c_ext_fp64_local_atomic_min_max",
    "__opencl_c_fp64",
    "__opencl_c_generic_address_space",
    "__opencl_c_images",
    "__opencl_c_int64",
    "__opencl_c_integer_dot_product_input_4x8bit",
    "__opencl_c_integer_dot_product_input_4x8bit_packed",
    "__opencl_c_kernel_clock_scope_device",
    "__opencl_c_kernel_clock_scope_sub_group",
    "__opencl_c_kernel_clock_scope_work_group",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_read_write_images",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
];

/// Whether an extension or feature is offered.
pub fn has(name: &str) -> bool {
    FEATURES.contains(&name) || EXTENSIONS.iter().any(|extension| extension.0 == name)
}
