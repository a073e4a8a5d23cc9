//! Buffers and the commands on them.

use weftcl_profile::profile;
use weftcl_runtime::Backing;

use super::memory::{self, check_flags, check_host_pointer, check_size, inherit_flags};
use super::prelude::*;
use super::transfer::{self, Area, Rect, Triple, buffer_in};

#[entry_point]
fn clCreateBuffer(
    context: Handle<Context>,
    flags: cl_mem_flags,
    size: usize,
    host: In<u8>,
) -> Result<Handle<Memory>> {
    clCreateBufferWithProperties(context, In::NULL, flags, size, host)
}

#[entry_point]
fn clCreateBufferWithProperties(
    context: Handle<Context>,
    properties: In<u64>,
    flags: cl_mem_flags,
    size: usize,
    host: In<u8>,
) -> Result<Handle<Memory>> {
    let context = context.get()?;
    let properties = properties.properties(&[CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT], CL_INVALID_PROPERTY)?;
    let is_flag =
        properties.get(CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT).is_none_or(|value| value <= CL_TRUE.into());
    ensure!(is_flag, CL_INVALID_PROPERTY, "CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT is neither true nor false");
    check_flags(flags)?;
    check_size(size)?;
    check_host_pointer(flags, host)?;
    let backing = memory::backing(&context, flags, host, size, CL_INVALID_BUFFER_SIZE)?;
    // SAFETY: the backing was allocated with this size, or the application vouches for it.
    let mut buffer = unsafe { Memory::new(context.clone(), flags, backing, size, None) };
    buffer.properties = properties.0;
    let buffer = Arc::new(buffer);
    if flags & CL_MEM_COPY_HOST_PTR != 0 {
        Area::initialize(&buffer, |operands, buffer| {
            Ok([Area::linear_at_pointer(operands, host, size)?, Area::linear(buffer, 0, size)?])
        })?;
    }
    context.allocations.add_buffer(&buffer);
    buffer.publish()
}

#[entry_point]
fn clCreateSubBuffer(
    parent: Handle<Memory>,
    flags: cl_mem_flags,
    kind: cl_buffer_create_type,
    region: In<cl_buffer_region>,
) -> Result<Memory> {
    let parent = parent.get()?;
    ensure!(
        parent.is_buffer() && parent.parent().is_none(),
        CL_INVALID_MEM_OBJECT,
        "the parent is an image, a pipe or a sub-buffer"
    );
    let flags = inherit_flags(flags, &parent)?;
    ensure!(
        kind == CL_BUFFER_CREATE_TYPE_REGION,
        CL_INVALID_VALUE,
        "{kind:#x} is not a way to make a sub-buffer"
    );
    let cl_buffer_region { origin: offset, size } = region.require("buffer_create_info")?;
    ensure!(size > 0, CL_INVALID_BUFFER_SIZE, "the size is zero");
    ensure!(
        offset.saturating_add(size) <= parent.size(),
        CL_INVALID_VALUE,
        "{size} bytes at {offset} do not fit in the buffer's {}",
        parent.size()
    );
    let alignment = profile().limits.sub_buffer_alignment;
    ensure!(
        offset.is_multiple_of(alignment),
        CL_MISALIGNED_SUB_BUFFER_OFFSET,
        "the origin {offset} is no multiple of the {alignment} that {} needs",
        profile()
    );
    // SAFETY: the region lies in the parent, which the view holds.
    Ok(unsafe { Memory::new(parent.context.clone(), flags, Backing::View { parent, offset }, size, None) })
}

#[entry_point]
fn clEnqueueReadBuffer(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: cl_bool,
    offset: usize,
    size: usize,
    host: In<u8>,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?.blocking(blocking);
    enqueue.run(CL_COMMAND_READ_BUFFER, |operands| {
        transfer::exchange(operands, CL_MAP_READ, buffer, offset, size, host)
    })
}

#[entry_point]
fn clEnqueueWriteBuffer(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: cl_bool,
    offset: usize,
    size: usize,
    host: In<u8>,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?.blocking(blocking);
    enqueue.run(CL_COMMAND_WRITE_BUFFER, |operands| {
        transfer::exchange(operands, CL_MAP_WRITE, buffer, offset, size, host)
    })
}

#[entry_point]
fn clEnqueueReadBufferRect(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: cl_bool,
    origin: Triple,
    host_origin: Triple,
    region: Triple,
    row_pitch: usize,
    slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    host: In<u8>,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let source = (buffer, Rect(origin, row_pitch, slice_pitch));
    let target = (host, Rect(host_origin, host_row_pitch, host_slice_pitch));
    let enqueue = Enqueue::new(queue, wait_list, event)?.blocking(blocking);
    enqueue.run(CL_COMMAND_READ_BUFFER_RECT, |operands| {
        transfer::exchange_rect(operands, CL_MAP_READ, source, target, region)
    })
}

#[entry_point]
fn clEnqueueWriteBufferRect(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: cl_bool,
    origin: Triple,
    host_origin: Triple,
    region: Triple,
    row_pitch: usize,
    slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    host: In<u8>,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let target = (buffer, Rect(origin, row_pitch, slice_pitch));
    let source = (host, Rect(host_origin, host_row_pitch, host_slice_pitch));
    let enqueue = Enqueue::new(queue, wait_list, event)?.blocking(blocking);
    enqueue.run(CL_COMMAND_WRITE_BUFFER_RECT, |operands| {
        transfer::exchange_rect(operands, CL_MAP_WRITE, target, source, region)
    })
}

#[entry_point]
fn clEnqueueCopyBuffer(
    queue: Handle<Queue>,
    source: Handle<Memory>,
    target: Handle<Memory>,
    source_offset: usize,
    target_offset: usize,
    size: usize,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    enqueue.run(CL_COMMAND_COPY_BUFFER, |operands| {
        transfer::copy(operands, (source, source_offset), (target, target_offset), size)
    })
}

#[entry_point]
fn clEnqueueCopyBufferRect(
    queue: Handle<Queue>,
    source: Handle<Memory>,
    target: Handle<Memory>,
    source_origin: Triple,
    target_origin: Triple,
    region: Triple,
    source_row_pitch: usize,
    source_slice_pitch: usize,
    target_row_pitch: usize,
    target_slice_pitch: usize,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let source = (source, Rect(source_origin, source_row_pitch, source_slice_pitch));
    let target = (target, Rect(target_origin, target_row_pitch, target_slice_pitch));
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    enqueue.run(CL_COMMAND_COPY_BUFFER_RECT, |operands| transfer::copy_rect(operands, source, target, region))
}

#[entry_point]
fn clEnqueueFillBuffer(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    pattern: BytesThenSize,
    offset: usize,
    size: usize,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    enqueue.run(CL_COMMAND_FILL_BUFFER, |operands| transfer::fill(operands, buffer, pattern, offset, size))
}

#[entry_point]
fn clEnqueueMapBuffer(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: cl_bool,
    flags: cl_map_flags,
    offset: usize,
    size: usize,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<usize> {
    let enqueue = Enqueue::new(queue, wait_list, event)?.blocking(blocking);
    memory::map(&enqueue, CL_COMMAND_MAP_BUFFER, flags, |operands| {
        let buffer = buffer_in(operands, buffer)?;
        ensure!(size > 0, CL_INVALID_VALUE, "the size is zero");
        let area = Area::linear(&buffer, offset, size)?;
        memory::check_map(&buffer, flags, &area)?;
        Ok((buffer, area))
    })
}
