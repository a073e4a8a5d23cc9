//! OpenCL's types and constants: those of `opencl-sys`, and those that it lacks, has wrong, or gives an awkward type.

#![allow(non_camel_case_types, non_upper_case_globals)]

pub use std::ffi::c_void;

pub use opencl_sys::*;
pub use weftcl_frontend::features::make_version;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct cl_name_version {
    pub version: cl_uint,
    pub name: [u8; 64],
}

// cl_amd_device_attribute_query
pub const CL_DEVICE_TOPOLOGY_AMD: cl_uint = 0x4037;

// cl_ext_buffer_device_address
pub const CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT: cl_uint = 0x5000;

// cl_intel_global_variable_access
pub const CL_COMMAND_READ_GLOBAL_VARIABLE_INTEL: cl_uint = 0x418E;
pub const CL_COMMAND_WRITE_GLOBAL_VARIABLE_INTEL: cl_uint = 0x418F;

// cl_intel_unified_shared_memory
pub const CL_MEM_ALLOC_FLAGS_INTEL: cl_uint = 0x4195;
pub const CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL: cl_bitfield = 1 << 0;
pub const CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL: cl_bitfield = 1 << 1;
pub const CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL: cl_bitfield = 1 << 2;
pub const CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL: cl_bitfield = 1 << 3;

// cl_khr_icd
pub const CL_ICD2_TAG_KHR: usize = 0x4F50_454E_434C_3331;

// cl_khr_priority_hints
pub const CL_QUEUE_PRIORITY_KHR: cl_uint = 0x1096;
pub const CL_QUEUE_PRIORITY_HIGH_KHR: cl_bitfield = 1 << 0;
pub const CL_QUEUE_PRIORITY_MED_KHR: cl_bitfield = 1 << 1;
pub const CL_QUEUE_PRIORITY_LOW_KHR: cl_bitfield = 1 << 2;

// cl_ext_float_atomics
pub const CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT: cl_uint = 0x4231;
pub const CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT: cl_uint = 0x4232;
pub const CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT: cl_uint = 0x4233;
pub const CL_DEVICE_GLOBAL_FP_ATOMIC_ADD_EXT: cl_bitfield = 1 << 1;
pub const CL_DEVICE_GLOBAL_FP_ATOMIC_MIN_MAX_EXT: cl_bitfield = 1 << 2;
pub const CL_DEVICE_LOCAL_FP_ATOMIC_ADD_EXT: cl_bitfield = 1 << 17;
pub const CL_DEVICE_LOCAL_FP_ATOMIC_MIN_MAX_EXT: cl_bitfield = 1 << 18;

// cl_khr_command_buffer and its layered extensions
pub const CL_COMMAND_BUFFER_FLAGS_KHR: cl_uint = 0x1293;
pub const CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR: cl_uint = 0x12B1;
pub const CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR: cl_uint = 0x12B7;
pub const CL_MUTABLE_DISPATCH_ASSERTS_KHR: cl_uint = 0x12B8;
pub const CL_COMMAND_BUFFER_CAPABILITY_KERNEL_PRINTF_KHR: cl_bitfield = 1 << 0;
pub const CL_COMMAND_BUFFER_CAPABILITY_SIMULTANEOUS_USE_KHR: cl_bitfield = 1 << 2;
pub const CL_COMMAND_BUFFER_CAPABILITY_MULTIPLE_QUEUE_KHR: cl_bitfield = 1 << 4;
pub const CL_COMMAND_BUFFER_PLATFORM_UNIVERSAL_SYNC_KHR: cl_bitfield = 1 << 0;
pub const CL_COMMAND_BUFFER_PLATFORM_AUTOMATIC_REMAP_KHR: cl_bitfield = 1 << 2;
pub const CL_MUTABLE_DISPATCH_ASSERT_NO_ADDITIONAL_WORK_GROUPS_KHR: cl_bitfield = 1 << 0;

// Only in cl_khr_command_buffer up to 0.9.4
pub const CL_COMMAND_BUFFER_STATE_PENDING_KHR: cl_uint = 2;
pub const CL_COMMAND_BUFFER_CAPABILITY_OUT_OF_ORDER_KHR: cl_bitfield = 1 << 3;
