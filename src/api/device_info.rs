//! What the device says of itself.

use std::ffi::CString;

use once_cell::sync::Lazy;
use weftcl_exec::PRINTF_BUFFER_SIZE;
use weftcl_frontend::features;
use weftcl_frontend::features::has;
use weftcl_host::config::settings;
use weftcl_ir::{DEFAULT_SUB_GROUP_SIZE, SUB_GROUP_SIZES};
use weftcl_plan::{LOCAL_MEMORY_SIZE, MAX_GROUP_SIZE};
use weftcl_runtime::{ALIGNMENT, machine};
use weftcl_spirv as spirv;

use super::device::device_type;
use super::platform::{self, DRIVER_VERSION, NAME, NUMERIC_VERSION};
use super::prelude::*;
use super::queue::QUEUE_FLAGS;

pub const MAX_IMAGE_2D_SIZE: usize = 16384;
pub const MAX_IMAGE_3D_SIZE: usize = 2048;
pub const MAX_IMAGE_LAYERS: usize = 2048;
pub const MAX_IMAGE_BUFFER_PIXELS: usize = 1 << 27;
pub const MUTABLE_FIELDS: cl_bitfield = CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR
    | CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR
    | CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR
    | CL_MUTABLE_DISPATCH_ARGUMENTS_KHR
    | CL_MUTABLE_DISPATCH_EXEC_INFO_KHR;

const IEEE: cl_bitfield = CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_FMA;
const ALL_ROUNDINGS: cl_bitfield = CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF;
const ATOMICS: cl_bitfield = CL_DEVICE_ATOMIC_ORDER_RELAXED
    | CL_DEVICE_ATOMIC_ORDER_ACQ_REL
    | CL_DEVICE_ATOMIC_ORDER_SEQ_CST
    | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
    | CL_DEVICE_ATOMIC_SCOPE_DEVICE
    | CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES;
const UNIFIED_ACCESS: cl_bitfield = CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL
    | CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL
    | CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL
    | CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL;
const FLOAT_ATOMICS: cl_bitfield = CL_DEVICE_GLOBAL_FP_ATOMIC_ADD_EXT
    | CL_DEVICE_GLOBAL_FP_ATOMIC_MIN_MAX_EXT
    | CL_DEVICE_LOCAL_FP_ATOMIC_ADD_EXT
    | CL_DEVICE_LOCAL_FP_ATOMIC_MIN_MAX_EXT;

#[entry_point]
fn clGetDeviceInfo(device: Handle<Device>, name: cl_uint, reply: Reply) -> Result<()> {
    describe(&*device.get()?, name, reply)
}

fn describe(device: &Device, name: cl_uint, reply: Reply) -> Result<()> {
    let machine = machine();
    let lanes = |bytes: u32| machine.vector_bytes() / bytes;
    let given = |feature, value: u64| if has(feature) { value } else { 0 };
    let il_versions = || spirv::VERSIONS.iter().map(|&(major, minor)| (u32::from(major), u32::from(minor)));
    let versioned = |name| move |(major, minor)| (name, make_version(major, minor, 0));
    let can_split = device.compute_units > 1;
    match name {
        CL_DEVICE_TYPE => reply.ulong(device_type()),
        CL_DEVICE_NAME => reply.text(format!("{NAME} on {}", machine.cpu_name())),
        CL_DEVICE_VENDOR => reply.text(NAME),
        CL_DEVICE_VENDOR_ID => reply.uint(machine.vendor_id()),
        CL_DEVICE_PLATFORM => reply.value(platform::platform()?.handle()),
        CL_DEVICE_PROFILE => reply.text("FULL_PROFILE"),
        CL_DEVICE_VERSION => reply.text(platform::version_text()),
        CL_DEVICE_NUMERIC_VERSION => reply.uint(NUMERIC_VERSION),
        CL_DRIVER_VERSION => reply.text(DRIVER_VERSION),
        CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => reply.text("v0000-01-01-00"),
        CL_DEVICE_EXTENSIONS => reply.names(platform::extensions()),
        CL_DEVICE_EXTENSIONS_WITH_VERSION => reply.versioned(platform::extensions()),
        CL_DEVICE_UUID => reply.list(&uuid(machine.cpu_name())),
        CL_DRIVER_UUID => reply.list(&uuid(DRIVER_VERSION)),
        CL_DEVICE_LUID_VALID => reply.flag(false),
        CL_DEVICE_LUID => reply.list(&[0u8; 8]),
        CL_DEVICE_NODE_MASK => reply.uint(0),
        CL_DEVICE_AVAILABLE | CL_DEVICE_COMPILER_AVAILABLE | CL_DEVICE_LINKER_AVAILABLE => reply.flag(true),

        CL_DEVICE_OPENCL_C_VERSION => reply.text(format!("OpenCL C 1.2 {NAME}")),
        CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR => reply.uint(make_version(1, 2, 0)),
        CL_DEVICE_OPENCL_C_ALL_VERSIONS => {
            reply.versioned(features::LANGUAGE_VERSIONS.iter().copied().map(versioned("OpenCL C")))
        }
        CL_DEVICE_OPENCL_C_FEATURES => {
            reply.versioned(features::FEATURES.iter().map(|&name| (name, make_version(3, 0, 0))))
        }
        CL_DEVICE_IL_VERSION => reply.text(
            Vec::from_iter(il_versions().map(|(major, minor)| format!("SPIR-V_{major}.{minor}"))).join(" "),
        ),
        CL_DEVICE_ILS_WITH_VERSION => reply.versioned(il_versions().map(versioned("SPIR-V"))),
        CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS => reply.list(&addresses(&SPIRV_INSTRUCTION_SETS)),
        CL_DEVICE_SPIRV_EXTENSIONS => reply.list(&addresses(&SPIRV_EXTENSIONS)),
        CL_DEVICE_SPIRV_CAPABILITIES => reply.list(spirv::CAPABILITIES),
        CL_DEVICE_BUILT_IN_KERNELS => reply.text(""),
        CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => reply.empty(),

        CL_DEVICE_MAX_COMPUTE_UNITS => reply.uint(device.compute_units as cl_uint),
        CL_DEVICE_MAX_CLOCK_FREQUENCY => reply.uint(machine.megahertz()),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => reply.uint(3),
        CL_DEVICE_MAX_WORK_ITEM_SIZES => reply.list(&[MAX_GROUP_SIZE; 3]),
        CL_DEVICE_MAX_WORK_GROUP_SIZE => reply.size(MAX_GROUP_SIZE),
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => reply.size(DEFAULT_SUB_GROUP_SIZE),
        CL_DEVICE_MAX_NUM_SUB_GROUPS => {
            reply.uint(given("__opencl_c_subgroups", (MAX_GROUP_SIZE / SUB_GROUP_SIZES[0]) as u64) as cl_uint)
        }
        CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => reply.flag(has("cl_khr_subgroups")),
        CL_DEVICE_SUB_GROUP_SIZES_INTEL => reply.list(&SUB_GROUP_SIZES),
        CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR => reply.ulong(
            CL_DEVICE_KERNEL_CLOCK_SCOPE_DEVICE_KHR
                | CL_DEVICE_KERNEL_CLOCK_SCOPE_WORK_GROUP_KHR
                | CL_DEVICE_KERNEL_CLOCK_SCOPE_SUB_GROUP_KHR,
        ),
        CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT => reply.flag(true),
        CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT => {
            reply.flag(has("__opencl_c_work_group_collective_functions"))
        }
        CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => reply.flag(has("__opencl_c_generic_address_space")),
        CL_DEVICE_EXECUTION_CAPABILITIES => reply.ulong(CL_EXEC_KERNEL | CL_EXEC_NATIVE_KERNEL),
        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => reply.ulong(QUEUE_FLAGS),
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => reply.size(weftcl_host::os::CLOCK_RESOLUTION as usize),
        CL_DEVICE_PRINTF_BUFFER_SIZE => reply.size(PRINTF_BUFFER_SIZE),
        CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => reply.flag(true),

        // The driver vectorises across work-items, so it prefers scalar code.
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR..=CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT => reply.uint(1),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE => reply.uint(has("cl_khr_fp64").into()),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => {
            reply.uint(has("cl_khr_fp16").into())
        }
        CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR => reply.uint(lanes(1).min(16)),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT => reply.uint(lanes(2).min(16)),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_INT | CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => reply.uint(lanes(4)),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG => reply.uint(lanes(8)),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => reply.uint(given("cl_khr_fp64", lanes(8).into()) as cl_uint),
        CL_DEVICE_HALF_FP_CONFIG => reply.ulong(given("cl_khr_fp16", IEEE)),
        CL_DEVICE_SINGLE_FP_CONFIG => reply.ulong(IEEE | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT),
        CL_DEVICE_DOUBLE_FP_CONFIG => reply.ulong(given("cl_khr_fp64", IEEE | ALL_ROUNDINGS)),
        CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES => reply.ulong(
            CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT | CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED,
        ),
        CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT
        | CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED => reply.list(&[CL_FALSE; 6]),
        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => reply.ulong(ATOMICS),
        CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => reply.ulong(ATOMICS | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM),
        CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT | CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT => {
            reply.ulong(given("cl_ext_float_atomics", FLOAT_ATOMICS))
        }
        CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT => reply.ulong(0),

        CL_DEVICE_ADDRESS_BITS => reply.uint(64),
        CL_DEVICE_ENDIAN_LITTLE | CL_DEVICE_HOST_UNIFIED_MEMORY => reply.flag(true),
        CL_DEVICE_ERROR_CORRECTION_SUPPORT => reply.flag(false),
        CL_DEVICE_GLOBAL_MEM_SIZE => reply.ulong(machine.memory_bytes),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => reply.ulong(machine.max_allocation() as u64),
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => reply.uint(CL_READ_WRITE_CACHE),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => reply.ulong(machine.cache_bytes()),
        CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => reply.uint(64),
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => reply.uint(8 * ALIGNMENT as cl_uint),
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => reply.uint(ALIGNMENT as cl_uint),
        CL_DEVICE_LOCAL_MEM_TYPE => reply.uint(CL_GLOBAL),
        CL_DEVICE_LOCAL_MEM_SIZE => reply.ulong(LOCAL_MEMORY_SIZE as u64),
        CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => reply.ulong(4 << 20),
        CL_DEVICE_MAX_CONSTANT_ARGS => reply.uint(64),
        CL_DEVICE_MAX_PARAMETER_SIZE => reply.size(4096),
        CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
            reply.size(given("__opencl_c_program_scope_global_variables", 16 << 20) as usize)
        }
        CL_DEVICE_SVM_CAPABILITIES => reply.ulong(
            CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | CL_DEVICE_SVM_FINE_GRAIN_BUFFER | CL_DEVICE_SVM_ATOMICS,
        ),
        CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL
        | CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL
        | CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL
        | CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL => reply.ulong(UNIFIED_ACCESS),
        CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => reply.ulong(0),
        CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT..=CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => {
            reply.uint(0)
        }

        CL_DEVICE_IMAGE_SUPPORT => reply.flag(has("__opencl_c_images")),
        CL_DEVICE_MAX_READ_IMAGE_ARGS => reply.uint(128),
        CL_DEVICE_MAX_WRITE_IMAGE_ARGS => reply.uint(64),
        CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => {
            reply.uint(given("__opencl_c_read_write_images", 64) as cl_uint)
        }
        CL_DEVICE_MAX_SAMPLERS => reply.uint(32),
        CL_DEVICE_IMAGE2D_MAX_WIDTH | CL_DEVICE_IMAGE2D_MAX_HEIGHT => reply.size(MAX_IMAGE_2D_SIZE),
        CL_DEVICE_IMAGE3D_MAX_WIDTH..=CL_DEVICE_IMAGE3D_MAX_DEPTH => reply.size(MAX_IMAGE_3D_SIZE),
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => reply.size(MAX_IMAGE_BUFFER_PIXELS),
        CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => reply.size(MAX_IMAGE_LAYERS),
        CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => reply.uint(1),

        CL_DEVICE_PARENT_DEVICE => reply.value(Handle::of(device.parent.as_ref())),
        CL_DEVICE_REFERENCE_COUNT => reply.uint(device.handle().references()?),
        CL_DEVICE_PARTITION_MAX_SUB_DEVICES => {
            reply.uint(if can_split { device.compute_units as cl_uint } else { 0 })
        }
        CL_DEVICE_PARTITION_PROPERTIES if can_split => reply
            .list(&[CL_DEVICE_PARTITION_EQUALLY, CL_DEVICE_PARTITION_BY_COUNTS].map(isize::cast_unsigned)),
        CL_DEVICE_PARTITION_PROPERTIES | CL_DEVICE_PARTITION_AFFINITY_DOMAIN => reply.ulong(0),
        CL_DEVICE_PARTITION_TYPE => reply.list(&device.partition),

        CL_DEVICE_PIPE_SUPPORT => reply.flag(false),
        CL_DEVICE_MAX_PIPE_ARGS..=CL_DEVICE_PIPE_MAX_PACKET_SIZE => reply.uint(0),
        CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES | CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => reply.ulong(0),
        CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE..=CL_DEVICE_MAX_ON_DEVICE_EVENTS => reply.uint(0),

        _ => describe_command_buffers(device, name, reply),
    }
}

fn describe_command_buffers(device: &Device, name: cl_uint, reply: Reply) -> Result<()> {
    let always =
        CL_COMMAND_BUFFER_CAPABILITY_KERNEL_PRINTF_KHR | CL_COMMAND_BUFFER_CAPABILITY_SIMULTANEOUS_USE_KHR;
    // Every device can synchronise with every other, but sub-devices come and go, so only the root is listed.
    let partners = || Vec::from_iter(device.ancestry().skip(1).last().map(Object::handle));
    match (name, settings().old_command_buffers()) {
        (CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR, true) => {
            reply.ulong(always | CL_COMMAND_BUFFER_CAPABILITY_OUT_OF_ORDER_KHR)
        }
        (CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR, false) => {
            reply.ulong(always | CL_COMMAND_BUFFER_CAPABILITY_MULTIPLE_QUEUE_KHR)
        }
        (CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR, _) => reply.ulong(0),
        (CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR, false) => reply.ulong(QUEUE_FLAGS),
        (CL_DEVICE_COMMAND_BUFFER_NUM_SYNC_DEVICES_KHR, false) => reply.uint(partners().len() as cl_uint),
        (CL_DEVICE_COMMAND_BUFFER_SYNC_DEVICES_KHR, false) => reply.list(&partners()),
        (CL_DEVICE_MUTABLE_DISPATCH_CAPABILITIES_KHR, false) => reply.ulong(MUTABLE_FIELDS),
        _ => reply.unknown(name),
    }
}

fn uuid(subject: &str) -> [u8; 16] {
    let hash = blake3::derive_key(NAME, subject.as_bytes());
    std::array::from_fn(|index| hash[index])
}

static SPIRV_INSTRUCTION_SETS: Lazy<Vec<CString>> = Lazy::new(|| c_strings(spirv::INSTRUCTION_SETS));
static SPIRV_EXTENSIONS: Lazy<Vec<CString>> = Lazy::new(|| c_strings(spirv::EXTENSIONS));

fn c_strings(names: &[&str]) -> Vec<CString> {
    names.iter().filter_map(|&name| CString::new(name).ok()).collect()
}

fn addresses(strings: &'static [CString]) -> Vec<usize> {
    strings.iter().map(|string| string.as_ptr().expose_provenance()).collect()
}
