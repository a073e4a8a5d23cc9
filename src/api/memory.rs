//! What buffers and images have in common: flags, queries, maps and migration.

use weftcl_profile::profile;
use weftcl_runtime::{Backing, machine};

use super::context::{ObjectCallback, add_destructor};
use super::pointer::Properties;
use super::prelude::*;
use super::transfer::{Area, unmap};

pub const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: cl_mem_flags = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const HOST_POINTER: cl_mem_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;
const WRITING: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_HOST_WRITE_ONLY;

pub fn check_flags(flags: cl_mem_flags) -> Result<()> {
    let exclusive = [
        KERNEL_ACCESS,
        HOST_ACCESS,
        HOST_POINTER & !CL_MEM_COPY_HOST_PTR,
        HOST_POINTER & !CL_MEM_ALLOC_HOST_PTR,
    ];
    let is_valid = flags & !(KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER | CL_MEM_IMMUTABLE_EXT) == 0
        && (flags & CL_MEM_IMMUTABLE_EXT == 0 || flags & WRITING == 0)
        && exclusive.iter().all(|group| (flags & group).count_ones() <= 1);
    ensure!(is_valid, CL_INVALID_VALUE, "the memory flags {flags:#x} are unknown or contradict each other");
    Ok(())
}

pub fn check_size(size: usize) -> Result<()> {
    let limit = machine().max_allocation();
    ensure!(
        (1..=limit).contains(&size),
        CL_INVALID_BUFFER_SIZE,
        "the size {size} is not from 1 to the {limit} that {} allows",
        profile()
    );
    Ok(())
}

pub fn check_host_pointer(flags: cl_mem_flags, host: In<u8>) -> Result<()> {
    let is_needed = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
    ensure!(
        is_needed || flags & CL_MEM_IMMUTABLE_EXT == 0,
        CL_INVALID_VALUE,
        "an immutable object needs its contents from host_ptr"
    );
    ensure!(
        is_needed != host.is_null(),
        CL_INVALID_HOST_PTR,
        "host_ptr is {:#x}, which does not suit the flags {flags:#x}",
        host.address()
    );
    Ok(())
}

/// The flags of an object that is part of `parent`: it may restrict access, and inherits the rest.
pub fn inherit_flags(flags: cl_mem_flags, parent: &Memory) -> Result<cl_mem_flags> {
    let immutable = (flags | parent.flags) & CL_MEM_IMMUTABLE_EXT;
    check_flags(flags | immutable)?;
    ensure!(
        flags & HOST_POINTER == 0,
        CL_INVALID_VALUE,
        "the flags {flags:#x} name a host pointer, which comes from the parent"
    );
    let inherit = |group: cl_mem_flags, widest: cl_mem_flags, narrowest: cl_mem_flags| {
        let (own, theirs) = (flags & group, parent.flags & group);
        let is_allowed = [0, theirs, narrowest].contains(&own) || [0, widest].contains(&theirs);
        ensure!(
            is_allowed,
            CL_INVALID_VALUE,
            "the flags {flags:#x} allow more than the parent's {:#x}",
            parent.flags
        );
        Ok(if own == 0 { theirs } else { own })
    };
    let access =
        inherit(KERNEL_ACCESS, CL_MEM_READ_WRITE, 0)? | inherit(HOST_ACCESS, 0, CL_MEM_HOST_NO_ACCESS)?;
    Ok((if immutable == 0 { access } else { access & !CL_MEM_READ_WRITE | immutable })
        | parent.flags & HOST_POINTER)
}

/// The application's memory if the flags say so, or else new memory. `code` is for too little SVM at `host`.
pub fn backing(
    context: &Context,
    flags: cl_mem_flags,
    host: In<u8>,
    size: usize,
    code: cl_int,
) -> Result<Backing> {
    let address = host.address();
    let shared = (!host.is_null()).then(|| context.allocations.shared_at(address)).flatten();
    let fits = shared.as_ref().is_none_or(|memory| size <= memory.left_from(address));
    ensure!(fits, code, "{size} bytes do not fit in the allocation at host_ptr");
    Backing::new(context, size, (flags & CL_MEM_USE_HOST_PTR != 0).then_some(address), shared)
}

pub fn memory_in(operands: &mut MemoryHolder<'_>, handle: Handle<Memory>) -> Result<HeldMemory> {
    operands.admit(handle.get()?)
}

/// `access` is made of `CL_MAP_*` flags.
pub fn check_host_access(memory: &Memory, access: cl_map_flags) -> Result<()> {
    let reading = if access & CL_MAP_READ != 0 { HOST_ACCESS & !CL_MEM_HOST_READ_ONLY } else { 0 };
    let writing = if access & !CL_MAP_READ != 0 { HOST_ACCESS & !CL_MEM_HOST_WRITE_ONLY } else { 0 };
    ensure!(
        memory.flags & (reading | writing) == 0,
        CL_INVALID_OPERATION,
        "the flags {:#x} deny the host this access",
        memory.flags
    );
    Ok(())
}

pub fn check_map_flags(flags: cl_map_flags) -> Result<()> {
    let is_valid = flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0 || flags == CL_MAP_WRITE_INVALIDATE_REGION;
    ensure!(is_valid, CL_INVALID_VALUE, "{flags:#x} are not valid map flags");
    Ok(())
}

pub fn check_map(memory: &Memory, flags: cl_map_flags, area: &Area) -> Result<()> {
    check_map_flags(flags)?;
    check_host_access(memory, flags)?;
    if flags & !CL_MAP_READ == 0 { Ok(()) } else { area.check_mutable() }
}

/// Gives the address of the object's own bytes, or of the host's copy where memory is separate. `find` calls [`check_map`].
pub fn map(
    enqueue: &Enqueue,
    command_type: cl_command_type,
    flags: cl_map_flags,
    find: impl FnOnce(&mut MemoryHolder<'_>) -> Result<(HeldMemory, Area)>,
) -> Result<usize> {
    let mut mapped = None;
    let result = enqueue.run(command_type, |operands| {
        let (memory, area) = find(operands)?;
        let shown = memory.shown_at(area.address())?;
        // A blocking map returns to the host at once, which must then have its right.
        memory.note_map(shown, area.opened_with(flags));
        mapped = Some((memory, shown));
        Ok(area.map(flags, shown))
    });
    if let (Err(_), Some((memory, shown))) = (&result, &mapped) {
        memory.note_unmap(*shown)?;
    }
    result.map(|()| mapped.expect("the command was made").1)
}

#[entry_point]
fn clEnqueueUnmapMemObject(
    queue: Handle<Queue>,
    memory: Handle<Memory>,
    mapped: usize,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    Enqueue::new(queue, wait_list, event)?
        .run(CL_COMMAND_UNMAP_MEM_OBJECT, |operands| unmap(&memory_in(operands, memory)?, mapped))
}

/// All devices share one copy of an object, so a migration moves nothing.
pub fn migration(flags: cl_mem_migration_flags) -> Result<Action> {
    let known = CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    ensure!(flags & !known == 0, CL_INVALID_VALUE, "{flags:#x} are not valid migration flags");
    Ok(Action::Nothing)
}

#[entry_point]
fn clEnqueueMigrateMemObjects(
    queue: Handle<Queue>,
    objects: List<Handle<Memory>>,
    flags: cl_mem_migration_flags,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    Enqueue::new(queue, wait_list, event)?.run(CL_COMMAND_MIGRATE_MEM_OBJECTS, |operands| {
        for object in objects.required("mem_objects")? {
            memory_in(operands, object)?;
        }
        migration(flags)
    })
}

#[entry_point]
fn clRetainMemObject(memory: Handle<Memory>) -> Result<()> {
    memory.retain()
}

#[entry_point]
fn clReleaseMemObject(memory: Handle<Memory>) -> Result<()> {
    memory.release()
}

#[entry_point]
fn clSetMemObjectDestructorCallback(
    memory: Handle<Memory>,
    callback: ObjectCallback<Memory>,
    data: UserData,
) -> Result<()> {
    add_destructor(&memory.get()?.destructors, memory, callback, data)
}

#[entry_point]
fn clGetMemObjectInfo(handle: Handle<Memory>, name: cl_uint, reply: Reply) -> Result<()> {
    let memory = handle.get()?;
    match name {
        CL_MEM_TYPE => reply.uint(memory.object_type()),
        CL_MEM_FLAGS => reply.ulong(memory.flags),
        CL_MEM_SIZE => reply.size(memory.size()),
        CL_MEM_HOST_PTR => reply.size(
            memory.backing.host_address().filter(|_| memory.flags & CL_MEM_USE_HOST_PTR != 0).unwrap_or(0),
        ),
        CL_MEM_MAP_COUNT => reply.uint(memory.map_count() as cl_uint),
        CL_MEM_REFERENCE_COUNT => reply.uint(handle.references()?),
        CL_MEM_CONTEXT => reply.value(memory.context.handle()),
        CL_MEM_ASSOCIATED_MEMOBJECT => reply.value(Handle::of(memory.parent())),
        CL_MEM_OFFSET => reply.size(memory.parent().map_or(0, |parent| memory.address() - parent.address())),
        CL_MEM_USES_SVM_POINTER => reply.flag(memory.is_in_svm()),
        CL_MEM_PROPERTIES => reply.list(&memory.properties),
        CL_MEM_DEVICE_ADDRESS_EXT => {
            reply.list(&vec![device_address(&memory)?; memory.context.devices.len()])
        }
        _ => reply.unknown(name),
    }
}

/// Every buffer has a fixed address, but only one that asked for it, or a part of that, may tell.
fn device_address(memory: &Arc<Memory>) -> Result<usize> {
    let properties = Properties(memory.parent().unwrap_or(memory).properties.clone());
    ensure!(
        memory.image.is_none() && properties.get(CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT) == Some(CL_TRUE.into()),
        CL_INVALID_OPERATION,
        "the object is no buffer that was made with CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT"
    );
    Ok(memory.address())
}
