//! cl_khr_command_buffer with its layered extensions. No loader knows these functions, so handles arrive
//! unchecked, and the application finds them by name.

mod header;
mod mutable;
mod old;
mod record;
mod shifted;

use weftcl_host::config::settings;
use weftcl_runtime::{CommandBuffer, Custodian, MutableCommand, RecordingState, UnifiedUse};

use super::dispatch::{NamedFunction, functions};
use super::prelude::*;

/// In the order of [`header::weftcl_command_buffer_functions`].
const CURRENT: &[NamedFunction] = functions![
    self::clCreateCommandBufferKHR,
    self::clRetainCommandBufferKHR,
    self::clReleaseCommandBufferKHR,
    self::clFinalizeCommandBufferKHR,
    self::clEnqueueCommandBufferKHR,
    self::clGetCommandBufferInfoKHR,
    record::clCommandBarrierWithWaitListKHR,
    record::clCommandCopyBufferKHR,
    record::clCommandCopyBufferRectKHR,
    record::clCommandCopyBufferToImageKHR,
    record::clCommandCopyImageKHR,
    record::clCommandCopyImageToBufferKHR,
    record::clCommandFillBufferKHR,
    record::clCommandFillImageKHR,
    record::clCommandSVMMemcpyKHR,
    record::clCommandSVMMemFillKHR,
    mutable::clCommandNDRangeKernelKHR,
    mutable::clUpdateMutableCommandsKHR,
    mutable::clGetMutableCommandInfoKHR,
    self::clRemapCommandBufferKHR,
];
const _: () =
    assert!(size_of::<header::weftcl_command_buffer_functions>() == CURRENT.len() * size_of::<usize>());

/// The functions in the form that the settings ask for.
pub fn entry_points() -> impl Iterator<Item = &'static NamedFunction> {
    const OWN: &[NamedFunction] = functions![self::clGetCommandBufferFunctionsWEFT,];
    OWN.iter().chain(if settings().old_command_buffers() { old::FUNCTIONS } else { CURRENT })
}

/// Fills the table of `weftcl.h`, always with the current form.
#[entry_point(unexported)]
fn clGetCommandBufferFunctionsWEFT(size: usize, table: Out<*const c_void>) -> Result<()> {
    let count = size / size_of::<usize>();
    ensure!(
        !table.is_null() && count <= CURRENT.len(),
        CL_INVALID_VALUE,
        "the table is null, or from a newer weftcl.h"
    );
    // SAFETY: the table has `size` bytes.
    unsafe { table.set_all(CURRENT[..count].iter().map(|&(_, address)| address)) };
    Ok(())
}

fn queues_of_one_context(handles: impl Iterator<Item = Handle<Queue>>) -> Result<Vec<Arc<Queue>>> {
    let queues = handles.map(crate::api::queue::on_host).collect::<Result<Vec<_>>>()?;
    queues.iter().try_for_each(|queue| check_context(queue, &queues[0].context))?;
    Ok(queues)
}

fn check_asserts(asserts: Option<u64>) -> Result<cl_bitfield> {
    let asserts = asserts.unwrap_or(0);
    ensure!(
        asserts & !CL_MUTABLE_DISPATCH_ASSERT_NO_ADDITIONAL_WORK_GROUPS_KHR == 0,
        CL_INVALID_VALUE,
        "{asserts:#x} are not valid assertions"
    );
    Ok(asserts)
}

#[entry_point(unexported)]
fn clCreateCommandBufferKHR(queues: List<Handle<Queue>>, properties: In<u64>) -> Result<CommandBuffer> {
    let queues = queues_of_one_context(queues.required("queues")?)?;
    let properties = properties.properties(
        &[CL_COMMAND_BUFFER_FLAGS_KHR, CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR],
        CL_INVALID_VALUE,
    )?;
    let flags = properties.get(CL_COMMAND_BUFFER_FLAGS_KHR).unwrap_or(0);
    let known = CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR
        | CL_COMMAND_BUFFER_MUTABLE_KHR
        | CL_COMMAND_BUFFER_DEVICE_SIDE_SYNC_KHR;
    ensure!(flags & !known == 0, CL_INVALID_VALUE, "{flags:#x} are not valid command-buffer flags");
    let asserts = check_asserts(properties.get(CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR))?;
    Ok(CommandBuffer::new(queues, flags, asserts, properties.0))
}

#[entry_point(unexported)]
fn clRetainCommandBufferKHR(buffer: Handle<CommandBuffer>) -> Result<()> {
    buffer.retain()
}

#[entry_point(unexported)]
fn clReleaseCommandBufferKHR(buffer: Handle<CommandBuffer>) -> Result<()> {
    buffer.release()
}

#[entry_point(unexported)]
fn clFinalizeCommandBufferKHR(buffer: Handle<CommandBuffer>) -> Result<()> {
    buffer.get()?.finalize()
}

#[entry_point(unexported)]
fn clEnqueueCommandBufferKHR(
    queues: List<Handle<Queue>>,
    buffer: Handle<CommandBuffer>,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let buffer = buffer.get()?;
    let substitutes = queues_of_one_context(queues.optional(CL_INVALID_VALUE, "queues")?)?;
    let queues = if substitutes.is_empty() { &buffer.queues } else { &substitutes };
    ensure!(
        queues.len() == buffer.queues.len(),
        CL_INVALID_VALUE,
        "the command buffer has {} queues, not {}",
        buffer.queues.len(),
        queues.len()
    );
    for (queue, recorded) in substitutes.iter().zip(&buffer.queues) {
        check_context(queue, &recorded.context)?;
        ensure!(
            Arc::ptr_eq(&queue.device, &recorded.device),
            CL_INVALID_DEVICE,
            "a queue has another device than the one it replaces"
        );
    }
    // The event has profiling times only if all queues ask for them.
    let owner = queues.iter().find(|queue| !queue.is_profiled()).unwrap_or(&queues[0]);
    let is_tracked = settings().old_command_buffers();
    let mut enqueue = Enqueue::new(owner.handle(), wait_list, event)?;
    enqueue.has_several_queues = queues.len() > 1;
    let unified = UnifiedUse::Anywhere(&owner.context.allocations);
    let _enqueuing = Custodian::is_needed().then(|| Custodian::admit(&owner.context, (Vec::new(), true)));
    enqueue.submit(CL_COMMAND_COMMAND_BUFFER_KHR, is_tracked, unified, |request| {
        request.event.filter(|_| is_tracked).inspect(|event| buffer.track(event));
        buffer.submit(queues, request)
    })
}

#[entry_point(unexported)]
fn clGetCommandBufferInfoKHR(handle: Handle<CommandBuffer>, name: cl_uint, reply: Reply) -> Result<()> {
    let buffer = handle.get()?;
    match name {
        CL_COMMAND_BUFFER_NUM_QUEUES_KHR => reply.uint(buffer.queues.len() as cl_uint),
        CL_COMMAND_BUFFER_QUEUES_KHR => reply.handles(&buffer.queues),
        CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR => reply.uint(handle.references()?),
        CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR => reply.list(&buffer.properties),
        CL_COMMAND_BUFFER_CONTEXT_KHR => reply.value(buffer.context().handle()),
        CL_COMMAND_BUFFER_STATE_KHR => reply.uint(match buffer.stage() {
            RecordingState::Recording => CL_COMMAND_BUFFER_STATE_RECORDING_KHR,
            RecordingState::Incomplete => CL_COMMAND_BUFFER_STATE_FINALIZED_KHR,
            RecordingState::Executable => CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR,
        }),
        _ => reply.unknown(name),
    }
}

fn command_of(
    buffer: &Arc<CommandBuffer>,
    handle: Handle<MutableCommand>,
    code: cl_int,
) -> Result<Arc<MutableCommand>> {
    let command = handle.get_or(code)?;
    ensure!(
        command.buffer.as_ptr() == Arc::as_ptr(buffer),
        code,
        "the command belongs to another command buffer"
    );
    Ok(command)
}

#[entry_point(unexported)]
fn clRemapCommandBufferKHR(
    buffer: Handle<CommandBuffer>,
    automatic: cl_bool,
    queues: List<Handle<Queue>>,
    handles: List<Handle<MutableCommand>>,
    new_handles: Out<Handle<MutableCommand>>,
) -> Result<Handle<CommandBuffer>> {
    let buffer = buffer.get()?;
    let queues = queues_of_one_context(queues.required("queues")?)?;
    check_context(&queues[0], buffer.context())?;
    ensure!(
        automatic != CL_FALSE || queues.len() == buffer.queues.len(),
        CL_INVALID_VALUE,
        "the command buffer has {} queues, not {}",
        buffer.queues.len(),
        queues.len()
    );
    ensure!(
        new_handles.is_null() == (handles.count() == 0),
        CL_INVALID_VALUE,
        "handles_ret does not agree with its count {}",
        handles.count()
    );
    let handles = handles.optional(CL_INVALID_VALUE, "handles")?;
    let commands =
        handles.map(|handle| command_of(&buffer, handle, CL_INVALID_VALUE)).collect::<Result<Vec<_>>>()?;
    let (copy, commands) = buffer.remap(queues, &commands)?;
    let name = |command: &Arc<MutableCommand>| {
        if command.handle().is_null() { command.name() } else { Ok(command.handle()) }
    };
    let named = commands.iter().map(name).collect::<Result<Vec<_>>>()?;
    // SAFETY: the application has room for as many handles as it gave.
    unsafe { new_handles.set_all(named) };
    copy.publish()
}
