//! Shared virtual memory. It is plain memory of the process, though a stand-in conceals what is coarse-grained.

use weftcl_profile::profile;
use weftcl_runtime::observer::Storage;
use weftcl_runtime::{Allocation, SharedMemory};

use super::memory::{KERNEL_ACCESS, check_flags, check_map_flags, check_size, migration};
use super::prelude::*;
use super::transfer::{Area, pattern_at, unmap_in_place};

const LARGEST_ALIGNMENT: usize = 4096;

type FreeCallback = Option<extern "C" fn(Handle<Queue>, cl_uint, *mut usize, UserData)>;

pub fn check_alignment(alignment: usize) -> Result<()> {
    ensure!(
        alignment.max(1).is_power_of_two() && alignment <= LARGEST_ALIGNMENT,
        CL_INVALID_VALUE,
        "the alignment {alignment} is no power of two up to {LARGEST_ALIGNMENT}"
    );
    Ok(())
}

#[entry_point(no_errcode)]
fn clSVMAlloc(
    context: Handle<Context>,
    flags: cl_svm_mem_flags,
    size: usize,
    alignment: cl_uint,
) -> Result<usize> {
    let context = context.get()?;
    check_flags(flags & KERNEL_ACCESS)?;
    let grains = [0, CL_MEM_SVM_FINE_GRAIN_BUFFER, CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS];
    ensure!(
        grains.contains(&(flags & !KERNEL_ACCESS)),
        CL_INVALID_VALUE,
        "{flags:#x} are not valid SVM flags"
    );
    let optional = [
        (CL_MEM_SVM_FINE_GRAIN_BUFFER, CL_DEVICE_SVM_FINE_GRAIN_BUFFER),
        (CL_MEM_SVM_ATOMICS, CL_DEVICE_SVM_ATOMICS),
    ];
    let needed = optional
        .iter()
        .filter(|(flag, _)| flags & flag != 0)
        .fold(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, |all, it| all | it.1);
    ensure!(
        needed & !profile().answers.number("CL_DEVICE_SVM_CAPABILITIES") == 0,
        CL_INVALID_OPERATION,
        "{} has no SVM with the flags {flags:#x}",
        profile()
    );
    check_size(size)?;
    check_alignment(alignment as usize)?;
    // With a pool of its own, which ends here, clSVMFree gives the memory back to the system.
    let bytes = Allocation::new(size, alignment as usize, &Arc::default())?.charged_to(&context.devices)?;
    Ok(context.allocations.add_shared(SharedMemory::svm(bytes, flags)))
}

#[entry_point]
fn clSVMFree(context: Handle<Context>, address: usize) -> Result<()> {
    ensure!(
        address == 0 || context.get()?.allocations.free(address, Storage::Svm),
        CL_INVALID_VALUE,
        "{address:#x} is not an SVM allocation"
    );
    Ok(())
}

#[entry_point]
fn clEnqueueSVMFree(
    queue: Handle<Queue>,
    addresses: List<usize>,
    callback: FreeCallback,
    data: UserData,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    Enqueue::new(queue, wait_list, event)?.run(CL_COMMAND_SVM_FREE, |operands| {
        let (addresses, context) = (
            addresses.optional(CL_INVALID_VALUE, "svm_pointers")?.collect::<Vec<_>>(),
            operands.context().clone(),
        );
        Ok(Action::Call(Arc::new(move || match callback {
            Some(callback) => {
                callback(queue, addresses.len() as cl_uint, addresses.clone().as_mut_ptr(), data)
            }
            None => addresses.iter().for_each(|&address| _ = context.allocations.free(address, Storage::Svm)),
        })))
    })
}

pub fn copy(operands: &mut MemoryHolder<'_>, target: In<u8>, source: In<u8>, size: usize) -> Result<Action> {
    Area::linear_at_pointer(operands, source, size)?.copy_to(Area::linear_at_pointer(operands, target, size)?)
}

pub fn fill(
    operands: &mut MemoryHolder<'_>,
    target: In<u8>,
    pattern: BytesThenSize,
    size: usize,
) -> Result<Action> {
    Area::linear_at_pointer(operands, target, size)?.fill(pattern_at(pattern, target.address())?)
}

#[entry_point]
fn clEnqueueSVMMemcpy(
    queue: Handle<Queue>,
    blocking: cl_bool,
    target: In<u8>,
    source: In<u8>,
    size: usize,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?.blocking(blocking);
    enqueue.run(CL_COMMAND_SVM_MEMCPY, |operands| copy(operands, target, source, size))
}

#[entry_point]
fn clEnqueueSVMMemFill(
    queue: Handle<Queue>,
    target: In<u8>,
    pattern: BytesThenSize,
    size: usize,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    enqueue.run(CL_COMMAND_SVM_MEMFILL, |operands| fill(operands, target, pattern, size))
}

#[entry_point]
fn clEnqueueSVMMap(
    queue: Handle<Queue>,
    blocking: cl_bool,
    flags: cl_map_flags,
    pointer: In<u8>,
    size: usize,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    Enqueue::new(queue, wait_list, event)?.blocking(blocking).run(CL_COMMAND_SVM_MAP, |operands| {
        check_map_flags(flags)?;
        ensure!(size > 0, CL_INVALID_VALUE, "the size is zero");
        let (area, start) = (Area::linear_at_pointer(operands, pointer, size)?, pointer.address());
        let memory = operands.context().allocations.shared_at(start);
        memory
            .as_ref()
            .and_then(SharedMemory::custody)
            .inspect(|custody| custody.note_map(start..start + size));
        Ok(area.map(flags, start))
    })
}

#[entry_point]
fn clEnqueueSVMUnmap(
    queue: Handle<Queue>,
    pointer: In<u8>,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    enqueue.run(CL_COMMAND_SVM_UNMAP, |operands| {
        let start = Area::linear_at_pointer(operands, pointer, 0)?.address();
        let memory = operands.context().allocations.shared_at(start);
        memory.as_ref().and_then(SharedMemory::custody).inspect(|custody| custody.note_unmap(start));
        Ok(unmap_in_place(start))
    })
}

#[entry_point]
fn clEnqueueSVMMigrateMem(
    queue: Handle<Queue>,
    pointers: List<In<u8>>,
    sizes: In<usize>,
    flags: cl_mem_migration_flags,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    Enqueue::new(queue, wait_list, event)?.run(CL_COMMAND_SVM_MIGRATE_MEM, |operands| {
        // SAFETY: the application passes no sizes, or one for each pointer.
        let mut sizes = unsafe { List::new(&sizes, pointers.count()) }.iter();
        for (index, pointer) in pointers.required("svm_pointers")?.enumerate() {
            ensure!(
                operands.context().allocations.shared_around(pointer.address()).is_some()
                    || profile().limits.has_system_svm,
                CL_INVALID_VALUE,
                "pointer {index} is not in SVM"
            );
            Area::linear_at_pointer(operands, pointer, sizes.next().unwrap_or(0))?;
        }
        migration(flags)
    })
}
