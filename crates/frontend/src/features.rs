//! What the device offers to kernels. The device's queries and clang's macros both come from here.

use weftcl_profile::profile;

pub type Versioned = (&'static str, u32);

/// A version as OpenCL packs it.
pub const fn make_version(major: u32, minor: u32, patch: u32) -> u32 {
    major << 22 | minor << 12 | patch
}

const FIRST: u32 = make_version(1, 0, 0);

/// The versions of OpenCL C that the driver builds.
pub(crate) const LANGUAGES: [(u32, u32); 6] = [(1, 0), (1, 1), (1, 2), (2, 0), (3, 0), (3, 1)];

/// The extensions that kernels can see, where the profile offers them.
const EXTENSIONS: &[Versioned] = &[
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
    ("cl_ext_cxx_for_opencl", FIRST),
    ("cl_ext_float_atomics", FIRST),
    ("cl_intel_required_subgroup_size", FIRST),
    ("cl_intel_subgroups", FIRST),
    ("cl_intel_subgroups_char", FIRST),
    ("cl_intel_subgroups_long", FIRST),
    ("cl_intel_subgroups_short", FIRST),
];

/// These only bring queries, options and hints, so a stand-in for a device that has them can have them too.
const OF_MAKERS: &[Versioned] = &[
    ("cl_amd_device_attribute_query", FIRST),
    ("cl_intel_device_attribute_query", FIRST),
    ("cl_nv_compiler_options", FIRST),
    ("cl_nv_device_attribute_query", FIRST),
    ("cl_nv_pragma_unroll", FIRST),
];

/// The optional features of OpenCL C 3.0.
const FEATURES: &[&str] = &[
    "__opencl_c_3d_image_writes",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_device_enqueue",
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
    "__opencl_c_pipes",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_read_write_images",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
];

pub fn extensions() -> impl Iterator<Item = Versioned> {
    let of_makers = OF_MAKERS.iter().filter(|_| profile().is_stand_in());
    EXTENSIONS.iter().chain(of_makers).copied().filter(|extension| profile().offers(extension.0))
}

pub fn language_features() -> impl Iterator<Item = &'static str> {
    FEATURES.iter().copied().filter(|name| profile().offers(name))
}

/// The versions of OpenCL C that are reported.
pub fn languages() -> impl Iterator<Item = (u32, u32)> {
    LANGUAGES.into_iter().filter(|&language| profile().has_language(language))
}

/// What the profile lacks for a built-in function, if it does.
pub(crate) fn lacking_for(function: &str) -> Option<&'static str> {
    const NEEDS: &[(&str, &[&str])] = &[
        ("intel_sub_group_", &["cl_intel_subgroups"]),
        ("sub_group_shuffle_up sub_group_shuffle_down", &["cl_khr_subgroup_shuffle_relative"]),
        ("sub_group_shuffle", &["cl_khr_subgroup_shuffle"]),
        ("sub_group_rotate sub_group_clustered_rotate", &["cl_khr_subgroup_rotate"]),
        ("sub_group_clustered_", &["cl_khr_subgroup_clustered_reduce"]),
        (
            "sub_group_non_uniform_reduce sub_group_non_uniform_scan",
            &["cl_khr_subgroup_non_uniform_arithmetic"],
        ),
        ("sub_group_elect sub_group_non_uniform_a", &["cl_khr_subgroup_non_uniform_vote"]),
        (
            "sub_group_ballot sub_group_inverse sub_group_non_uniform_b sub_group_broadcast_first",
            &["cl_khr_subgroup_ballot"],
        ),
        (
            "sub_group_ get_sub_group_ get_num_sub_groups get_max_sub_group_ get_enqueued_num_sub_groups",
            &["__opencl_c_subgroups", "cl_khr_subgroups", "cl_intel_subgroups"],
        ),
        (
            "work_group_a work_group_broadcast work_group_reduce work_group_scan",
            &["__opencl_c_work_group_collective_functions"],
        ),
        ("bitfield_ bit_reverse", &["cl_khr_extended_bit_ops"]),
        ("dot_acc_sat dot_4x8packed", &["cl_khr_integer_dot_product"]),
        ("clock_read_", &["cl_khr_kernel_clock"]),
        ("read_image write_image get_image_", &["__opencl_c_images"]),
    ];
    let (_, any_of) =
        NEEDS.iter().find(|(starts, _)| starts.split(' ').any(|start| function.starts_with(start)))?;
    (!any_of.iter().any(|name| profile().offers(name))).then_some(any_of[0])
}
