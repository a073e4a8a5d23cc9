//! Command queues.

use weftcl_profile::profile;
use weftcl_runtime::Priority;

use super::context::device_in;
use super::device_info::DEVICE_ENQUEUE;
use super::pointer::Properties;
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
) -> Result<Handle<Queue>> {
    let context = context.get()?;
    let device = device_in(&context, device)?;
    let properties = properties
        .properties(&[CL_QUEUE_PROPERTIES, CL_QUEUE_SIZE, CL_QUEUE_PRIORITY_KHR], CL_INVALID_VALUE)?;
    let flags = properties.get(CL_QUEUE_PROPERTIES).unwrap_or(0);
    let on_device = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    let is_on_device = flags & !(CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE_DEFAULT) == on_device;
    if is_on_device {
        return create_on_device(context, device, flags, properties);
    }
    check_flags(flags)?;
    ensure!(properties.get(CL_QUEUE_SIZE).is_none(), CL_INVALID_VALUE, "only a device-side queue has a size");
    let priority = match properties.get(CL_QUEUE_PRIORITY_KHR) {
        Some(CL_QUEUE_PRIORITY_HIGH_KHR) => Priority::High,
        Some(CL_QUEUE_PRIORITY_MED_KHR) | None => Priority::Medium,
        Some(CL_QUEUE_PRIORITY_LOW_KHR) => Priority::Low,
        Some(other) => bail!(CL_INVALID_VALUE, "{other:#x} is not a priority"),
    };
    Arc::new(Queue::new(context, device, flags, priority, properties.0)).publish()
}

fn create_on_device(
    context: Arc<Context>,
    device: Arc<Device>,
    flags: cl_bitfield,
    properties: Properties,
) -> Result<Handle<Queue>> {
    ensure!(
        profile().offers(DEVICE_ENQUEUE),
        CL_INVALID_QUEUE_PROPERTIES,
        "{} has no device-side queues",
        profile()
    );
    ensure!(
        properties.get(CL_QUEUE_PRIORITY_KHR).is_none(),
        CL_INVALID_QUEUE_PROPERTIES,
        "a device-side queue has no priority"
    );
    let [preferred, largest, most] =
        ["QUEUE_ON_DEVICE_PREFERRED_SIZE", "QUEUE_ON_DEVICE_MAX_SIZE", "MAX_ON_DEVICE_QUEUES"]
            .map(|name| profile().answers.number(&format!("CL_DEVICE_{name}")));
    let size = properties.get(CL_QUEUE_SIZE).filter(|&size| size > 0).unwrap_or(preferred);
    ensure!(
        size <= largest,
        CL_INVALID_VALUE,
        "the size {size} is above the {largest} that {} allows",
        profile()
    );
    if flags & CL_QUEUE_ON_DEVICE_DEFAULT != 0
        && let Some(default) = context.device_queues.default_of(&device)
    {
        return default.handle().retain().map(|()| default.handle());
    }
    let queue =
        Arc::new(Queue::new(context, device, flags, Priority::Medium, properties.0).with_size(size as u32));
    queue.name()?;
    queue.context.device_queues.add(&queue, most as usize)?;
    queue.handle().retain().map(|()| queue.handle())
}

#[entry_point]
fn clSetDefaultDeviceCommandQueue(
    context: Handle<Context>,
    device: Handle<Device>,
    queue: Handle<Queue>,
) -> Result<()> {
    let context = context.get()?;
    let device = device_in(&context, device)?;
    ensure!(
        profile().offers(DEVICE_ENQUEUE),
        CL_INVALID_OPERATION,
        "{} has no device-side queues",
        profile()
    );
    let queue = queue.get()?;
    ensure!(
        queue.is_on_device() && Arc::ptr_eq(&queue.device, &device) && Arc::ptr_eq(&queue.context, &context),
        CL_INVALID_COMMAND_QUEUE,
        "the queue is no device-side queue of this device and context"
    );
    context.device_queues.make_default(&queue);
    Ok(())
}

#[inline]
pub fn on_host(queue: Handle<Queue>) -> Result<Arc<Queue>> {
    let queue = queue.get()?;
    ensure!(!queue.is_on_device(), CL_INVALID_COMMAND_QUEUE, "only kernels can use a device-side queue");
    Ok(queue)
}

#[entry_point]
fn clRetainCommandQueue(queue: Handle<Queue>) -> Result<()> {
    queue.retain()
}

#[entry_point]
fn clReleaseCommandQueue(queue: Handle<Queue>) -> Result<()> {
    queue.get()?.flush();
    queue.release()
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
        CL_QUEUE_DEVICE_DEFAULT => {
            reply.value(Handle::of(queue.context.device_queues.default_of(&queue.device).as_ref()))
        }
        CL_QUEUE_SIZE if queue.is_on_device() => reply.uint(queue.size),
        CL_QUEUE_SIZE => bail!(CL_INVALID_COMMAND_QUEUE, "only a device-side queue has a size"),
        _ => reply.unknown(name),
    }
}

#[entry_point]
fn clFlush(queue: Handle<Queue>) -> Result<()> {
    on_host(queue).map(|queue| queue.flush())
}

#[entry_point]
fn clFinish(queue: Handle<Queue>) -> Result<()> {
    on_host(queue)?.finish()
}
