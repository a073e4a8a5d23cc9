//! Pipes.

use weftcl_profile::profile;
use weftcl_runtime::{PipeShape, machine};

use super::device_info::PIPES;
use super::prelude::*;

#[entry_point]
fn clCreatePipe(
    context: Handle<Context>,
    flags: cl_mem_flags,
    packet_size: cl_uint,
    capacity: cl_uint,
    properties: In<u64>,
) -> Result<Memory> {
    const FLAGS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_HOST_NO_ACCESS;
    let (context, shape) = (context.get()?, PipeShape { packet_size, capacity });
    ensure!(profile().offers(PIPES), CL_INVALID_OPERATION, "{} has no pipes", profile());
    ensure!(flags & !FLAGS == 0, CL_INVALID_VALUE, "{flags:#x} are not valid flags for a pipe");
    let properties = properties.properties(&[], CL_INVALID_VALUE)?;
    let largest = profile().answers.number("CL_DEVICE_PIPE_MAX_PACKET_SIZE");
    ensure!(
        (1..=largest).contains(&packet_size.into()) && capacity > 0,
        CL_INVALID_PIPE_SIZE,
        "a pipe cannot have {capacity} packets of {packet_size} bytes; {} allows packets of up to {largest}",
        profile()
    );
    ensure!(
        shape.bytes() <= machine().max_allocation(),
        CL_MEM_OBJECT_ALLOCATION_FAILURE,
        "the pipe would take {} bytes, which is more than a memory object may",
        shape.bytes()
    );
    let mut pipe = Memory::new_pipe(context, if flags == 0 { FLAGS } else { flags }, shape)?;
    pipe.properties = properties.0;
    Ok(pipe)
}

#[entry_point]
fn clGetPipeInfo(pipe: Handle<Memory>, name: cl_uint, reply: Reply) -> Result<()> {
    let pipe = pipe.get()?;
    let shape = pipe.pipe.ok_or_else(|| error!(CL_INVALID_MEM_OBJECT, "the memory object is no pipe"))?;
    match name {
        CL_PIPE_PACKET_SIZE => reply.uint(shape.packet_size),
        CL_PIPE_MAX_PACKETS => reply.uint(shape.capacity),
        CL_PIPE_PROPERTIES => reply.list(&pipe.properties),
        _ => reply.unknown(name),
    }
}
