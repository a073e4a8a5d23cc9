//! Unified shared memory (cl_intel_unified_shared_memory). Host, device and shared allocations are all alike.

use weftcl_runtime::observer::Storage;
use weftcl_runtime::{Allocation, Error, SharedMemory, Unified};

use super::memory::{check_size, migration};
use super::prelude::*;
use super::svm;
use super::transfer::Area;

const PLACEMENTS: cl_bitfield =
    CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;

/// The arguments of the three calls that allocate.
struct UnifiedRequest {
    kind: cl_uint,
    context: Handle<Context>,
    device: Option<Handle<Device>>,
    properties: In<u64>,
    size: usize,
    alignment: cl_uint,
}

impl UnifiedRequest {
    fn allocate(&self) -> Result<usize> {
        let (context, alignment) = (self.context.get()?, self.alignment as usize);
        let device = self.device.map(|device| device.get()).transpose()?;
        ensure!(
            device.as_ref().is_none_or(|device| device.is_within(&context.devices)),
            CL_INVALID_DEVICE,
            "the device is not one of the context's"
        );
        // The extension stops at the largest type's size, but SYCL passes on whatever its programs ask for.
        svm::check_alignment(alignment)?;
        let flags = self.flags()?;
        check_size(self.size)?;
        let bytes = Allocation::new(self.size, alignment, &context.pool);
        let devices = device.as_ref().map_or(&context.devices[..], std::slice::from_ref);
        let is_on_device = self.kind != CL_MEM_TYPE_HOST_INTEL;
        let bytes = bytes.and_then(|bytes| if is_on_device { bytes.charged_to(devices) } else { Ok(bytes) });
        let bytes = bytes.map_err(|error| Error { code: CL_OUT_OF_RESOURCES, ..error })?;
        Ok(context
            .allocations
            .add_shared(SharedMemory::unified(bytes, Unified::new(self.kind, device, flags))))
    }

    fn flags(&self) -> Result<cl_bitfield> {
        let properties = self.properties.properties(&[CL_MEM_ALLOC_FLAGS_INTEL], CL_INVALID_PROPERTY)?;
        let flags = properties.get(CL_MEM_ALLOC_FLAGS_INTEL).unwrap_or(0);
        let placements = if self.kind == CL_MEM_TYPE_SHARED_INTEL { PLACEMENTS } else { 0 };
        ensure!(
            flags & !(CL_MEM_ALLOC_WRITE_COMBINED_INTEL | placements) == 0
                && flags & PLACEMENTS != PLACEMENTS,
            CL_INVALID_PROPERTY,
            "the flags {flags:#x} are unknown, contradict each other, or do not suit this kind of allocation"
        );
        Ok(flags)
    }
}

#[entry_point(unexported)]
fn clHostMemAllocINTEL(
    context: Handle<Context>,
    properties: In<u64>,
    size: usize,
    alignment: cl_uint,
) -> Result<usize> {
    let order =
        UnifiedRequest { kind: CL_MEM_TYPE_HOST_INTEL, context, device: None, properties, size, alignment };
    order.allocate()
}

#[entry_point(unexported)]
fn clDeviceMemAllocINTEL(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: In<u64>,
    size: usize,
    alignment: cl_uint,
) -> Result<usize> {
    let order = UnifiedRequest {
        kind: CL_MEM_TYPE_DEVICE_INTEL,
        context,
        device: Some(device),
        properties,
        size,
        alignment,
    };
    order.allocate()
}

#[entry_point(unexported)]
fn clSharedMemAllocINTEL(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: In<u64>,
    size: usize,
    alignment: cl_uint,
) -> Result<usize> {
    let device = Some(device).filter(|device| !device.is_null());
    let order =
        UnifiedRequest { kind: CL_MEM_TYPE_SHARED_INTEL, context, device, properties, size, alignment };
    order.allocate()
}

fn free(context: &Context, address: usize) -> Result<()> {
    ensure!(
        address == 0 || context.allocations.free(address, Storage::Unified),
        CL_INVALID_VALUE,
        "{address:#x} is not the start of a unified allocation in this context"
    );
    Ok(())
}

#[entry_point(unexported)]
fn clMemFreeINTEL(context: Handle<Context>, address: usize) -> Result<()> {
    free(&*context.get()?, address)
}

#[entry_point(unexported)]
fn clMemBlockingFreeINTEL(context: Handle<Context>, address: usize) -> Result<()> {
    let context = context.get()?;
    context.allocations.wait_for_users(address, "clMemBlockingFreeINTEL");
    free(&context, address)
}

#[entry_point(unexported)]
fn clGetMemAllocInfoINTEL(
    context: Handle<Context>,
    address: usize,
    name: cl_uint,
    reply: Reply,
) -> Result<()> {
    let memory = context.get()?.allocations.shared_at(address).filter(|memory| memory.unified.is_some());
    let unified = memory.as_ref().and_then(|it| it.unified.as_ref());
    match name {
        CL_MEM_ALLOC_TYPE_INTEL => reply.uint(unified.map_or(CL_MEM_TYPE_UNKNOWN_INTEL, |it| it.kind)),
        CL_MEM_ALLOC_BASE_PTR_INTEL => reply.size(memory.as_deref().map_or(0, SharedMemory::address)),
        CL_MEM_ALLOC_SIZE_INTEL => reply.size(memory.as_deref().map_or(0, SharedMemory::size)),
        CL_MEM_ALLOC_DEVICE_INTEL => reply.value(Handle::of(unified.and_then(|it| it.device.as_ref()))),
        CL_MEM_ALLOC_FLAGS_INTEL => reply.ulong(unified.map_or(0, |it| it.flags)),
        _ => reply.unknown(name),
    }
}

#[entry_point(unexported)]
fn clEnqueueMemFillINTEL(
    queue: Handle<Queue>,
    target: In<u8>,
    pattern: BytesThenSize,
    size: usize,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    enqueue.run(CL_COMMAND_MEMFILL_INTEL, |operands| svm::fill(operands, target, pattern, size))
}

/// The extension's first form of a fill, which Intel's headers still declare.
#[entry_point(unexported)]
fn clEnqueueMemsetINTEL(
    queue: Handle<Queue>,
    target: In<u8>,
    value: cl_int,
    size: usize,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    Enqueue::new(queue, wait_list, event)?.run(CL_COMMAND_MEMFILL_INTEL, |operands| {
        Area::linear_at_pointer(operands, target, size)?.fill(&[value as u8])
    })
}

#[entry_point(unexported)]
fn clEnqueueMemcpyINTEL(
    queue: Handle<Queue>,
    blocking: cl_bool,
    target: In<u8>,
    source: In<u8>,
    size: usize,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?.blocking(blocking);
    enqueue.run(CL_COMMAND_MEMCPY_INTEL, |operands| svm::copy(operands, target, source, size))
}

#[entry_point(unexported)]
fn clEnqueueMigrateMemINTEL(
    queue: Handle<Queue>,
    pointer: In<u8>,
    size: usize,
    flags: cl_mem_migration_flags,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    Enqueue::new(queue, wait_list, event)?.run(CL_COMMAND_MIGRATEMEM_INTEL, |operands| {
        Area::linear_at_pointer(operands, pointer, size)?;
        migration(flags)
    })
}

#[entry_point(unexported)]
fn clEnqueueMemAdviseINTEL(
    queue: Handle<Queue>,
    pointer: In<u8>,
    size: usize,
    advice: cl_uint,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    Enqueue::new(queue, wait_list, event)?.run(CL_COMMAND_MEMADVISE_INTEL, |operands| {
        Area::linear_at_pointer(operands, pointer, size)?;
        ensure!(advice == 0, CL_INVALID_VALUE, "the extension defines no advice {advice:#x}");
        Ok(Action::Nothing)
    })
}
