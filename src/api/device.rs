//! Finding and partitioning the device, and its timers.

use weftcl_host::config::settings;
use weftcl_host::os;
use weftcl_profile::profile;

use super::platform::{Platform, check_listing, platform_or_default};
use super::prelude::*;

pub fn device_type() -> cl_device_type {
    match profile().answers.number("CL_DEVICE_TYPE") & !CL_DEVICE_TYPE_DEFAULT {
        _ if settings().poses_as_gpu => CL_DEVICE_TYPE_GPU,
        0 => CL_DEVICE_TYPE_CPU,
        kind => kind,
    }
}

pub fn devices_of_type(platform: &Platform, kind: cl_device_type) -> Result<&[Arc<Device>]> {
    let known = CL_DEVICE_TYPE_DEFAULT
        | CL_DEVICE_TYPE_CPU
        | CL_DEVICE_TYPE_GPU
        | CL_DEVICE_TYPE_ACCELERATOR
        | CL_DEVICE_TYPE_CUSTOM;
    let is_valid = kind == CL_DEVICE_TYPE_ALL || (kind != 0 && kind & !known == 0);
    ensure!(is_valid, CL_INVALID_DEVICE_TYPE, "{kind:#x} is not a device type");
    ensure!(
        kind & (CL_DEVICE_TYPE_DEFAULT | device_type()) != 0,
        CL_DEVICE_NOT_FOUND,
        "the only device is a {}; WEFTCL_DEVICE_TYPE chooses that",
        if device_type() == CL_DEVICE_TYPE_CPU { "CPU" } else { "GPU" }
    );
    if let Some(problem) = weftcl_profile::problem() {
        bail!(CL_DEVICE_NOT_FOUND, "{problem}");
    }
    Ok(if kind & device_type() == 0 { &platform.devices[..1] } else { &platform.devices })
}

#[entry_point]
fn clGetDeviceIDs(
    platform: Handle<Platform>,
    kind: cl_device_type,
    room: cl_uint,
    devices: Out<Handle<Device>>,
    count: Out<cl_uint>,
) -> Result<()> {
    let platform = platform_or_default(platform)?;
    check_listing(room, devices.is_null(), count.is_null())?;
    count.set(0);
    let found = devices_of_type(&platform, kind)?;
    // SAFETY: there is room for that many.
    unsafe { devices.set_all(found.iter().take(room as usize).map(|device| device.handle())) };
    count.set(found.len() as cl_uint);
    Ok(())
}

#[entry_point]
fn clRetainDevice(device: Handle<Device>) -> Result<()> {
    if device.get()?.parent.is_some() { device.retain() } else { Ok(()) }
}

#[entry_point]
fn clReleaseDevice(device: Handle<Device>) -> Result<()> {
    if device.get()?.parent.is_some() { device.release() } else { Ok(()) }
}

#[entry_point]
fn clCreateSubDevices(
    device: Handle<Device>,
    properties: In<u64>,
    room: cl_uint,
    devices: Out<Handle<Device>>,
    count: Out<cl_uint>,
) -> Result<()> {
    let device = device.get()?;
    let (partition, sizes) = partition(properties, device.compute_units)?;
    ensure!(
        devices.is_null() || room as usize >= sizes.len(),
        CL_INVALID_VALUE,
        "there is room for {room} of {} sub-devices",
        sizes.len()
    );
    count.set(sizes.len() as cl_uint);
    if !devices.is_null() {
        let parts = sizes.into_iter().map(|size| Arc::new(device.part(size, partition.clone())).publish());
        let parts = parts.collect::<Result<Vec<_>>>()?;
        // SAFETY: the room has been checked.
        unsafe { devices.set_all(parts) };
    }
    Ok(())
}

/// The properties in full, and the size of each part.
fn partition(properties: In<u64>, units: usize) -> Result<(Vec<u64>, Vec<usize>)> {
    let mut words = properties.terminated(1);
    let scheme = words.first().copied().unwrap_or(0);
    ensure!(!profile().is_stand_in(), CL_INVALID_VALUE, "{} cannot be partitioned", profile());
    ensure!(units > 1, CL_INVALID_VALUE, "a device of one compute unit cannot be partitioned");
    let sizes = if scheme == CL_DEVICE_PARTITION_EQUALLY as u64 {
        ensure!(words.len() == 3, CL_INVALID_VALUE, "CL_DEVICE_PARTITION_EQUALLY takes one size above zero");
        let size = words[1] as usize;
        ensure!(
            size <= units,
            CL_INVALID_DEVICE_PARTITION_COUNT,
            "the device has {units} compute units, not {size}"
        );
        ensure!(
            size < units,
            CL_DEVICE_PARTITION_FAILED,
            "a part of {size} compute units would be the whole device"
        );
        vec![size; units / size]
    } else if scheme == CL_DEVICE_PARTITION_BY_COUNTS as u64 {
        let sizes: Vec<usize> = words[1..words.len() - 1].iter().map(|&size| size as usize).collect();
        let total = sizes.iter().copied().fold(0, usize::saturating_add);
        ensure!(
            (1..=units).contains(&total),
            CL_INVALID_DEVICE_PARTITION_COUNT,
            "the counts {sizes:?} do not fit {units} compute units"
        );
        words.push(0);
        sizes
    } else {
        bail!(CL_INVALID_VALUE, "{scheme:#x} is not a supported way to partition");
    };
    Ok((words, sizes))
}

#[entry_point]
fn clGetDeviceAndHostTimer(device: Handle<Device>, device_time: Out<u64>, host_time: Out<u64>) -> Result<()> {
    device.get()?;
    ensure!(
        !device_time.is_null() && !host_time.is_null(),
        CL_INVALID_VALUE,
        "a timestamp's pointer is null"
    );
    let now = os::now();
    device_time.set(now);
    host_time.set(now);
    Ok(())
}

#[entry_point]
fn clGetHostTimer(device: Handle<Device>, host_time: Out<u64>) -> Result<()> {
    clGetDeviceAndHostTimer(device, host_time, host_time)
}
