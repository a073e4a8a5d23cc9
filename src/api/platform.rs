//! The platform, and the entry points of cl_khr_icd.

use once_cell::sync::OnceCell;
use weftcl_frontend::features;
use weftcl_frontend::features::Versioned;
use weftcl_host::config::settings;
use weftcl_host::os;
use weftcl_profile::profile;
use weftcl_runtime::Identity;

use super::prelude::*;
use super::{dispatch, handle, leaks};

pub const NAME: &str = "WeftCL";
pub const DRIVER_VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct Platform {
    pub identity: Identity,
    /// There is none if the profile cannot be used.
    pub devices: Vec<Arc<Device>>,
}

pub fn platform() -> Result<&'static Arc<Platform>> {
    static PLATFORM: OnceCell<Arc<Platform>> = OnceCell::new();
    PLATFORM.get_or_try_init(|| {
        weftcl_diagnose::install();
        os::at_exit(leaks::report);
        let count = if weftcl_profile::problem().is_some() { 0 } else { settings().devices };
        let devices = (0..count).map(|_| Arc::new(Device::whole())).collect();
        let platform = Arc::new(Platform { identity: Identity::default(), devices });
        platform.name()?;
        platform.devices.iter().try_for_each(|device| device.name().map(drop))?;
        Ok(platform)
    })
}

/// Null stands for the only platform there is.
pub fn platform_or_default(handle: Handle<Platform>) -> Result<Arc<Platform>> {
    if handle.is_null() { platform().cloned() } else { handle.get() }
}

pub fn version_text() -> String {
    format!("OpenCL {}.{} {NAME} {DRIVER_VERSION}", profile().version.0, profile().version.1)
}

pub fn numeric_version() -> cl_uint {
    make_version(profile().version.0, profile().version.1, 0)
}

/// The extensions of the platform and of its device.
pub fn extensions() -> impl Iterator<Item = Versioned> {
    const FIRST: cl_uint = make_version(1, 0, 0);
    const OF_THE_API: &[Versioned] = &[
        ("cl_ext_buffer_device_address", make_version(1, 0, 2)),
        ("cl_ext_immutable_memory_objects", FIRST),
        ("cl_intel_devicelib_assert", FIRST),
        ("cl_intel_global_variable_access", make_version(0, 9, 0)),
        ("cl_intel_spirv_subgroups", FIRST),
        ("cl_intel_unified_shared_memory", make_version(1, 2, 0)),
        ("cl_khr_create_command_queue", FIRST),
        ("cl_khr_device_uuid", FIRST),
        ("cl_khr_extended_versioning", FIRST),
        ("cl_khr_icd", make_version(2, 0, 1)),
        ("cl_khr_il_program", FIRST),
        ("cl_khr_priority_hints", FIRST),
        ("cl_khr_semaphore", FIRST),
        ("cl_khr_spirv_linkonce_odr", FIRST),
        ("cl_khr_spirv_no_integer_wrap_decoration", FIRST),
        ("cl_khr_spirv_queries", FIRST),
        ("cl_khr_suggested_local_work_size", FIRST),
    ];
    const LAYERED: &[Versioned] = &[
        ("cl_khr_command_buffer_multi_device", make_version(0, 9, 2)),
        ("cl_khr_command_buffer_mutable_dispatch", make_version(0, 9, 5)),
    ];
    let (major, minor, patch) = settings().command_buffer_version;
    let command_buffers = [("cl_khr_command_buffer", make_version(major, minor, patch))];
    let layered = if settings().old_command_buffers() { &[] } else { LAYERED };
    let of_the_api = OF_THE_API.iter().copied().chain(command_buffers).chain(layered.iter().copied());
    // The loader needs cl_khr_icd.
    features::extensions()
        .chain(of_the_api.filter(|(name, _)| *name == "cl_khr_icd" || profile().offers(name)))
}

#[entry_point]
fn clGetPlatformIDs(room: cl_uint, platforms: Out<Handle<Platform>>, count: Out<cl_uint>) -> Result<()> {
    check_listing(room, platforms.is_null(), count.is_null())?;
    platforms.set(platform()?.handle());
    count.set(1);
    Ok(())
}

/// The rules of a call that lists objects or counts them.
pub fn check_listing(room: cl_uint, list_is_null: bool, count_is_null: bool) -> Result<()> {
    ensure!(list_is_null || room > 0, CL_INVALID_VALUE, "num_entries is zero");
    ensure!(!(list_is_null && count_is_null), CL_INVALID_VALUE, "neither a list nor a count is asked for");
    Ok(())
}

#[entry_point]
fn clIcdGetPlatformIDsKHR(
    room: cl_uint,
    platforms: Out<Handle<Platform>>,
    count: Out<cl_uint>,
) -> Result<()> {
    clGetPlatformIDs(room, platforms, count)
}

#[entry_point]
fn clGetPlatformInfo(platform: Handle<Platform>, name: cl_uint, reply: Reply) -> Result<()> {
    platform_or_default(platform)?;
    match name {
        CL_PLATFORM_PROFILE => reply.text("FULL_PROFILE"),
        CL_PLATFORM_VERSION => reply.text(version_text()),
        CL_PLATFORM_NUMERIC_VERSION => reply.uint(numeric_version()),
        CL_PLATFORM_NAME | CL_PLATFORM_VENDOR => reply.text(NAME),
        CL_PLATFORM_EXTENSIONS => reply.names(extensions()),
        CL_PLATFORM_EXTENSIONS_WITH_VERSION => reply.versioned(extensions()),
        CL_PLATFORM_HOST_TIMER_RESOLUTION => reply.ulong(os::CLOCK_RESOLUTION),
        CL_PLATFORM_ICD_SUFFIX_KHR => reply.text("WEFT"),
        CL_PLATFORM_SEMAPHORE_TYPES_KHR if profile().offers("cl_khr_semaphore") => {
            reply.uint(CL_SEMAPHORE_TYPE_BINARY_KHR)
        }
        CL_PLATFORM_COMMAND_BUFFER_CAPABILITIES_KHR if !settings().old_command_buffers() => reply.ulong(
            CL_COMMAND_BUFFER_PLATFORM_UNIVERSAL_SYNC_KHR
                | CL_COMMAND_BUFFER_PLATFORM_REMAP_QUEUES_KHR
                | CL_COMMAND_BUFFER_PLATFORM_AUTOMATIC_REMAP_KHR,
        ),
        _ => reply.unknown(name),
    }
}

/// The compiler is another process, so there is nothing to unload.
#[entry_point]
fn clUnloadPlatformCompiler(platform: Handle<Platform>) -> Result<()> {
    platform.get().map(drop)
}

#[entry_point]
fn clUnloadCompiler() -> Result<()> {
    Ok(())
}

#[entry_point]
fn clGetExtensionFunctionAddress(name: In<u8>) -> *const c_void {
    name.text().and_then(dispatch::find).unwrap_or(std::ptr::null())
}

#[entry_point]
fn clGetExtensionFunctionAddressForPlatform(platform: Handle<Platform>, name: In<u8>) -> *const c_void {
    platform.get().map_or(std::ptr::null(), |_| clGetExtensionFunctionAddress(name))
}

/// For the pytest plugin, which judges a test only when its launches have run.
#[entry_point(unexported)]
fn clWaitForLaunchesWEFT() -> Result<()> {
    weftcl_diagnose::wait_for_launches();
    Ok(())
}

#[entry_point(unexported)]
fn clIcdGetFunctionAddressForPlatformKHR(platform: Handle<Platform>, name: In<u8>) -> *const c_void {
    clGetExtensionFunctionAddressForPlatform(platform, name)
}

#[entry_point(unexported)]
fn clIcdSetPlatformDispatchDataKHR(platform: Handle<Platform>, data: usize) -> Result<()> {
    let platform = platform.get()?;
    handle::set_dispatch_data(
        data,
        platform.devices.iter().map(|device| &device.identity).chain([&platform.identity]),
    );
    Ok(())
}
