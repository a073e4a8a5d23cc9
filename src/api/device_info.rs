//! What the device says of itself.

use std::ffi::CString;

use once_cell::sync::Lazy;
use weftcl_frontend::features;
use weftcl_host::config::settings;
use weftcl_profile::{Answer, profile};
use weftcl_runtime::machine;
use weftcl_spirv as spirv;

use super::device::device_type;
use super::platform;
use super::platform::{DRIVER_VERSION, NAME};
use super::prelude::*;
use super::queue::QUEUE_FLAGS;

pub const PIPES: &str = "__opencl_c_pipes";
pub const DEVICE_ENQUEUE: &str = "__opencl_c_device_enqueue";

pub const MUTABLE_FIELDS: cl_bitfield = CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR
    | CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR
    | CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR
    | CL_MUTABLE_DISPATCH_ARGUMENTS_KHR
    | CL_MUTABLE_DISPATCH_EXEC_INFO_KHR;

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

/// The profile has all answers that are plain values, apart from the lists that depend on what the driver implements.
fn describe(device: &Device, name: cl_uint, reply: Reply) -> Result<()> {
    match (name, profile().answers.to_query(name)) {
        (CL_DEVICE_TYPE, _) => reply.ulong(device_type()),
        (CL_DEVICE_VERSION, _) if !profile().is_stand_in() => reply.text(platform::version_text()),
        (CL_DEVICE_EXTENSIONS, _) => reply.names(platform::extensions()),
        (CL_DEVICE_MAX_PIPE_ARGS..=CL_DEVICE_PIPE_MAX_PACKET_SIZE, _) if !profile().offers(PIPES) => {
            reply.uint(0)
        }
        (CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE..=CL_DEVICE_MAX_ON_DEVICE_EVENTS, _)
            if !profile().offers(DEVICE_ENQUEUE) =>
        {
            reply.uint(0)
        }
        (_, Some(&Answer::Uint(number))) => reply.uint(number),
        (_, Some(&Answer::Ulong(number))) => reply.ulong(number),
        (_, Some(Answer::Sizes(sizes))) => reply.list(sizes),
        (_, Some(Answer::Text(text))) => reply.text(text),
        (_, Some(Answer::Names(_)) | None) => derive(device, name, reply),
    }
}

/// The answers that come from the machine, from the device's handle, or from other answers.
fn derive(device: &Device, name: cl_uint, reply: Reply) -> Result<()> {
    let (machine, has) = (machine(), |name| profile().offers(name));
    let lanes = |bytes: u32| machine.vector_bytes() / bytes;
    let versioned = |name| move |(major, minor)| (name, make_version(major, minor, 0));
    let can_split = device.compute_units > 1 && !profile().is_stand_in();
    match name {
        CL_DEVICE_NAME => reply.text(format!("{NAME} on {}", machine.cpu_name())),
        CL_DEVICE_VENDOR_ID => reply.uint(machine.vendor_id()),
        CL_DEVICE_PLATFORM => reply.value(platform::platform()?.handle()),
        CL_DEVICE_NUMERIC_VERSION => reply.uint(platform::numeric_version()),
        CL_DRIVER_VERSION => reply.text(format!("{DRIVER_VERSION}{}", settings().binary_variant())),
        CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => reply.text("v0000-01-01-00"),
        CL_DEVICE_EXTENSIONS_WITH_VERSION => reply.versioned(platform::extensions()),
        CL_DEVICE_UUID => reply.list(&device_uuid(device)?),
        CL_DRIVER_UUID => reply.list(&uuid(DRIVER_VERSION)),
        CL_DEVICE_LUID_VALID => reply.flag(false),
        CL_DEVICE_LUID => reply.list(&[0u8; 8]),
        CL_DEVICE_NODE_MASK => reply.uint(0),
        CL_DEVICE_AVAILABLE | CL_DEVICE_COMPILER_AVAILABLE | CL_DEVICE_LINKER_AVAILABLE => reply.flag(true),

        CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR => reply.uint(versioned("")(profile().language_version()).1),
        CL_DEVICE_OPENCL_C_ALL_VERSIONS => reply.versioned(features::languages().map(versioned("OpenCL C"))),
        CL_DEVICE_OPENCL_C_FEATURES => {
            reply.versioned(features::language_features().map(|name| (name, make_version(3, 0, 0))))
        }
        CL_DEVICE_ILS_WITH_VERSION => {
            let listed = profile().answers.text("CL_DEVICE_IL_VERSION");
            let known = spirv::VERSIONS.iter().map(|&(major, minor)| (u32::from(major), u32::from(minor)));
            reply.versioned(
                known
                    .filter(|(major, minor)| listed.contains(&format!("SPIR-V_{major}.{minor}")))
                    .map(versioned("SPIR-V")),
            )
        }
        CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS => reply.list(&addresses(&SPIRV_INSTRUCTION_SETS)),
        CL_DEVICE_SPIRV_EXTENSIONS => reply.list(&addresses(&SPIRV_EXTENSIONS)),
        CL_DEVICE_SPIRV_CAPABILITIES => reply.list(spirv::CAPABILITIES),
        CL_DEVICE_BUILT_IN_KERNELS => reply.text(""),
        CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => reply.empty(),

        CL_DEVICE_MAX_COMPUTE_UNITS => reply.uint(device.compute_units as cl_uint),
        CL_DEVICE_MAX_CLOCK_FREQUENCY => reply.uint(machine.megahertz()),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => reply.uint(3),
        CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR if has("cl_khr_kernel_clock") => reply.ulong(
            CL_DEVICE_KERNEL_CLOCK_SCOPE_DEVICE_KHR
                | CL_DEVICE_KERNEL_CLOCK_SCOPE_WORK_GROUP_KHR
                | CL_DEVICE_KERNEL_CLOCK_SCOPE_SUB_GROUP_KHR,
        ),
        CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT => {
            reply.flag(has("__opencl_c_work_group_collective_functions"))
        }
        CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => reply.flag(has("__opencl_c_generic_address_space")),
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => reply.size(weftcl_host::os::CLOCK_RESOLUTION as usize),

        CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR => reply.uint(lanes(1).min(16)),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT => reply.uint(lanes(2).min(16)),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_INT | CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => reply.uint(lanes(4)),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => reply.uint(lanes(8)),
        CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES if has("cl_khr_integer_dot_product") => reply.ulong(
            CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT | CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED,
        ),
        CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT
        | CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED => reply.list(&[CL_FALSE; 6]),
        CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT | CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT => {
            let has_type = name == CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT || has("cl_khr_fp64");
            reply.ulong(if has_type && has("cl_ext_float_atomics") { FLOAT_ATOMICS } else { 0 })
        }
        CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT => reply.ulong(0),

        CL_DEVICE_ADDRESS_BITS => reply.uint(64),
        CL_DEVICE_ENDIAN_LITTLE => reply.flag(true),
        CL_DEVICE_GLOBAL_MEM_SIZE => reply.ulong(machine.memory_bytes),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => reply.ulong(machine.max_allocation() as u64),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => reply.ulong(machine.cache_bytes()),
        CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL..=CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL
            if has("cl_intel_unified_shared_memory") =>
        {
            reply.ulong(
                if name == CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL && !profile().limits.has_system_svm
                {
                    0
                } else {
                    UNIFIED_ACCESS
                },
            )
        }

        // The first word says that the last three bytes are a bus, a device and a function of PCI Express.
        CL_DEVICE_TOPOLOGY_AMD if profile().is_stand_in() && has("cl_amd_device_attribute_query") => {
            reply.list(&[1, 0, 0, 0, 0, u32::from_le_bytes([0, 1 + root_number(device)?, 0, 0])])
        }

        CL_DEVICE_PARENT_DEVICE => reply.value(Handle::of(device.parent.as_ref())),
        CL_DEVICE_REFERENCE_COUNT => reply.uint(device.handle().references()?),
        CL_DEVICE_PARTITION_MAX_SUB_DEVICES => {
            reply.uint(if can_split { device.compute_units as cl_uint } else { 0 })
        }
        CL_DEVICE_PARTITION_PROPERTIES if can_split => reply
            .list(&[CL_DEVICE_PARTITION_EQUALLY, CL_DEVICE_PARTITION_BY_COUNTS].map(isize::cast_unsigned)),
        CL_DEVICE_PARTITION_PROPERTIES | CL_DEVICE_PARTITION_AFFINITY_DOMAIN => reply.ulong(0),
        CL_DEVICE_PARTITION_TYPE => reply.list(&device.partition),

        CL_DEVICE_PIPE_SUPPORT => reply.flag(has(PIPES)),
        CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES | CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES
            if !has(DEVICE_ENQUEUE) =>
        {
            reply.ulong(0)
        }
        CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES => {
            reply.ulong(CL_DEVICE_QUEUE_SUPPORTED | CL_DEVICE_QUEUE_REPLACEABLE_DEFAULT)
        }
        CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => reply.ulong(QUEUE_FLAGS),
        CL_DEVICE_SEMAPHORE_TYPES_KHR if has("cl_khr_semaphore") => reply.uint(CL_SEMAPHORE_TYPE_BINARY_KHR),
        CL_DEVICE_CXX_FOR_OPENCL_NUMERIC_VERSION_EXT if has("cl_ext_cxx_for_opencl") => {
            reply.uint(make_version(1, 0, 0))
        }

        _ if has("cl_khr_command_buffer") => describe_command_buffers(device, name, reply),
        _ => reply.unknown(name),
    }
}

/// The place among the platform's devices of this one, or of the one that it is a part of.
fn root_number(device: &Device) -> Result<u8> {
    let mut roots = platform::platform()?.devices.iter();
    Ok(roots.position(|root| device.is_within(std::slice::from_ref(root))).unwrap_or(0) as u8)
}

fn device_uuid(device: &Device) -> Result<[u8; 16]> {
    let mut uuid = uuid(machine().cpu_name());
    uuid[15] ^= root_number(device)?;
    Ok(uuid)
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
