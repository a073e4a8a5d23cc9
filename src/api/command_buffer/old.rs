//! cl_khr_command_buffer 0.9.4, for programs built against headers from before May 2024.
//!
//! Its recording calls have no properties, and it has a pending state, in which a command buffer can be
//! enqueued again only if it was created for simultaneous use.

use weftcl_runtime::CommandBuffer;

use super::mutable;
use super::record::without_properties;
use crate::api::dispatch::{NamedFunction, functions};
use crate::api::prelude::*;

pub const FUNCTIONS: &[NamedFunction] = functions![
    super::clCreateCommandBufferKHR,
    super::clRetainCommandBufferKHR,
    super::clReleaseCommandBufferKHR,
    super::clFinalizeCommandBufferKHR,
    self::clEnqueueCommandBufferKHR,
    self::clGetCommandBufferInfoKHR,
    without_properties::clCommandBarrierWithWaitListKHR,
    without_properties::clCommandCopyBufferKHR,
    without_properties::clCommandCopyBufferRectKHR,
    without_properties::clCommandCopyBufferToImageKHR,
    without_properties::clCommandCopyImageKHR,
    without_properties::clCommandCopyImageToBufferKHR,
    without_properties::clCommandFillBufferKHR,
    without_properties::clCommandFillImageKHR,
    without_properties::clCommandSVMMemcpyKHR,
    without_properties::clCommandSVMMemFillKHR,
    mutable::clCommandNDRangeKernelKHR,
];

#[entry_point(unexported)]
fn clEnqueueCommandBufferKHR(
    queues: List<Handle<Queue>>,
    buffer: Handle<CommandBuffer>,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let is_busy = |buffer: Arc<CommandBuffer>| {
        buffer.flags & CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR == 0 && buffer.is_pending()
    };
    ensure!(
        !buffer.get().is_ok_and(is_busy),
        CL_INVALID_OPERATION,
        "the command buffer is pending, and not for simultaneous use"
    );
    super::clEnqueueCommandBufferKHR(queues, buffer, wait_list, event)
}

#[entry_point(unexported)]
fn clGetCommandBufferInfoKHR(buffer: Handle<CommandBuffer>, name: cl_uint, reply: Reply) -> Result<()> {
    if name == CL_COMMAND_BUFFER_STATE_KHR && buffer.get().is_ok_and(|buffer| buffer.is_pending()) {
        return reply.uint(CL_COMMAND_BUFFER_STATE_PENDING_KHR);
    }
    super::clGetCommandBufferInfoKHR(buffer, name, reply)
}
