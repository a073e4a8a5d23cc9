//! Command queues.

use weftcl_profile::profile;
use weftcl_runtime::Priority;

use super::context::device_in;
use super::prelude::*;

pub const QUEUE_FLAGS: cl_bitfield = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

fn check_flags(flags: cl_bitfield) -> Result<()> {
    ensure!(flags & !QUEUE_FLAGS == 0, CL_INVALID_VALUE, "{flags:#x} are not valid queue properties");
    let lacking = flags & !profile().answers.number("CL_DEVICE_QUEUE_ON_HOST_PROPERTIES");
    ensure!(
        lacking == 0,
        CL_INVALID_QUEUE_PROPERTIES,
        "{} has no queues with the property {lacking:#x}",
        profile()
    );
    Ok(())
}

#[entry_point]
fn clCreateCommandQueue(
    context: Handle<Context>,
    device: Handle<Device>,
    flags: cl_bitfield,
) -> Result<Queue> {
    let context = context.get()?;
    let device = device_in(&context, device)?;
    check_flags(flags)?;
    Ok(Queue::new(context, device, flags, Priority::Medium, Vec::new()))
}

#[entry_point]
fn clCreateCommandQueueWithProperties(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: In<u64>,
) -> Result<Queue> {
    let context = context.get()?;
    let device = device_in(&context, device)?;
    let properties = properties
        .properties(&[CL_QUEUE_PROPERTIES, CL_QUEUE_SIZE, CL_QUEUE_PRIORITY_KHR], CL_INVALID_VALUE)?;
    let flags = properties.get(CL_QUEUE_PROPERTIES).unwrap_or(0);
    let on_device = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    let is_on_device = flags & !(CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE_DEFAULT) == on_device;
    ensure!(!is_on_device, CL_INVALID_QUEUE_PROPERTIES, "the device has no device-side queues");
    check_flags(flags)?;
    ensure!(properties.get(CL_QUEUE_SIZE).is_none(), CL_INVALID_VALUE, "only a device-side queue has a size");
    let priority = match properties.get(CL_QUEUE_PRIORITY_KHR) {
        Some(CL_QUEUE_PRIORITY_HIGH_KHR) => Priority::High,
        Some(CL_QUEUE_PRIORITY_MED_KHR) | None => Priority::Medium,
        Some(CL_QUEUE_PRIORITY_LOW_KHR) => Priority::Low,
        Some(other) => bail!(CL_INVALID_VALUE, "{other:#x} is not a priority"),
    };
    Ok(Queue::new(context, device, flags, priority, properties.0))
}

#[entry_point]
fn clRetainCommandQueue(queue: Handle<Queue>) -> Result<()> {
    queue.retain()
}

#[entry_point]
fn clReleaseCommandQueue(queue: Handle<Queue>) -> Result<()> {
    clFlush(queue).and_then(|()| queue.release())
}

#[entry_point]
fn clGetCommandQueueInfo(handle: Handle<Queue>, name: cl_uint, reply: Reply) -> Result<()> {
    let queue = handle.get()?;
    match name {
        CL_QUEUE_CONTEXT => reply.value(queue.context.handle()),
        CL_QUEUE_DEVICE => reply.value(queue.device.handle()),
        CL_QUEUE_REFERENCE_COUNT => reply.uint(handle.references()?),
        CL_QUEUE_PROPERTIES => reply.ulong(queue.flags),
        CL_QUEUE_PROPERTIES_ARRAY => reply.list(&queue.properties),
        CL_QUEUE_DEVICE_DEFAULT => reply.value(Handle::<Queue>::NULL),
        CL_QUEUE_SIZE => bail!(CL_INVALID_COMMAND_QUEUE, "only a device-side queue has a size"),
        _ => reply.unknown(name),
    }
}

#[entry_point]
fn clFlush(queue: Handle<Queue>) -> Result<()> {
    queue.get().map(|queue| queue.flush())
}

#[entry_point]
fn clFinish(queue: Handle<Queue>) -> Result<()> {
    queue.get()?.finish()
}
