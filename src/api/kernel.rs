//! Kernel objects and their arguments.

use weftcl_host::config::SYSTEM_SVM_HINT;
use weftcl_ir::{AddressSpace, HandleKind, ImageAccess, Parameter, ParameterKind};
use weftcl_profile::profile;
use weftcl_runtime::{ArgumentValue, Arguments, PointerRule, SamplerObject};

use super::prelude::*;

#[entry_point]
fn clCreateKernel(program: Handle<Program>, name: In<u8>) -> Result<Kernel> {
    let program = program.get()?;
    let name =
        String::from_utf8_lossy(name.text().ok_or_else(|| error!(CL_INVALID_VALUE, "kernel_name is null"))?);
    let kernel = program.kernels(|known| known == name)?.pop();
    kernel.ok_or_else(|| error!(CL_INVALID_KERNEL_NAME, "the program has no kernel named {name}"))?
}

#[entry_point]
fn clCreateKernelsInProgram(
    program: Handle<Program>,
    room: cl_uint,
    kernels: Out<Handle<Kernel>>,
    count: Out<cl_uint>,
) -> Result<()> {
    let all: Vec<_> = program.get()?.kernels(|_| true)?.into_iter().flatten().collect();
    ensure!(
        kernels.is_null() || room as usize >= all.len(),
        CL_INVALID_VALUE,
        "there is room for {room} of {} kernels",
        all.len()
    );
    count.set(all.len() as cl_uint);
    if !kernels.is_null() {
        let handles = all.into_iter().map(|kernel| Arc::new(kernel).publish()).collect::<Result<Vec<_>>>()?;
        // SAFETY: the room has been checked.
        unsafe { kernels.set_all(handles) };
    }
    Ok(())
}

#[entry_point]
fn clCloneKernel(kernel: Handle<Kernel>) -> Result<Kernel> {
    Ok(kernel.get()?.duplicate())
}

#[entry_point]
fn clRetainKernel(kernel: Handle<Kernel>) -> Result<()> {
    kernel.retain()
}

#[entry_point]
fn clReleaseKernel(kernel: Handle<Kernel>) -> Result<()> {
    kernel.release()
}

pub fn parameter(kernel: &Kernel, index: cl_uint) -> Result<&Parameter> {
    let info = kernel.info();
    let parameter = info.parameters.get(index as usize);
    parameter.ok_or_else(|| {
        error!(
            CL_INVALID_ARG_INDEX,
            "{} has {} arguments, so none with index {index}",
            info.name,
            info.parameters.len()
        )
    })
}

/// Checks an argument as `clSetKernelArg` takes it.
pub fn argument(kernel: &Kernel, index: cl_uint, bytes: SizeThenBytes) -> Result<ArgumentValue> {
    let (size, value) = (bytes.count(), bytes.start());
    let name = format_args!("argument {index} of {}", kernel.info().name);
    let check_size = |expected: usize| {
        ensure!(size == expected, CL_INVALID_ARG_SIZE, "{name} has {expected} bytes, not {size}");
        Ok(())
    };
    let missing = |code| error!(code, "the value of {name} is null");
    let context = &kernel.program.context;
    let memory = |handle: Handle<Memory>| {
        let memory = handle.get()?;
        check_context(&memory, context).map(|()| memory)
    };
    let parameter = parameter(kernel, index)?;
    match parameter.kind {
        _ if parameter.handle == Some(HandleKind::Queue) => {
            check_size(size_of::<cl_command_queue>())?;
            let queue =
                bytes.value::<Handle<Queue>>().unwrap_or(Handle::NULL).get_or(CL_INVALID_DEVICE_QUEUE)?;
            ensure!(
                queue.is_on_device() && Arc::ptr_eq(&queue.context, context),
                CL_INVALID_DEVICE_QUEUE,
                "{name} needs a device-side queue of its context"
            );
            Ok(ArgumentValue::Bytes(smallvec::SmallVec::from_slice(&queue.number.to_le_bytes())))
        }
        _ if parameter.handle.is_some() => {
            check_size(size_of::<cl_mem>())?;
            let pipe = memory(bytes.value().ok_or_else(|| missing(CL_INVALID_ARG_VALUE))?)?;
            ensure!(pipe.pipe.is_some(), CL_INVALID_MEM_OBJECT, "{name} needs a pipe");
            Ok(ArgumentValue::Memory(Arc::downgrade(&pipe)))
        }
        ParameterKind::Value { size: expected, .. } | ParameterKind::Struct { size: expected } => {
            let bytes = bytes.bytes().ok_or_else(|| missing(CL_INVALID_ARG_VALUE))?;
            check_size(expected)?;
            Ok(ArgumentValue::Bytes(smallvec::SmallVec::from_slice(bytes)))
        }
        ParameterKind::Pointer(AddressSpace::Local) => {
            ensure!(
                value.is_null(),
                CL_INVALID_ARG_VALUE,
                "{name} is local memory, so its value must be null"
            );
            ensure!(
                size > 0 || profile().version >= (3, 1),
                CL_INVALID_ARG_SIZE,
                "{name} is local memory of no size"
            );
            Ok(ArgumentValue::Local(size))
        }
        ParameterKind::Pointer(space) => {
            check_size(size_of::<cl_mem>())?;
            let Some(handle) = bytes.value::<Handle<Memory>>().filter(|handle| !handle.is_null()) else {
                return Ok(ArgumentValue::address(0, PointerRule::Any));
            };
            let buffer = memory(handle)?;
            ensure!(
                buffer.is_buffer(),
                CL_INVALID_MEM_OBJECT,
                "{name} is a pointer, and was given an image or a pipe"
            );
            ensure!(
                buffer.flags & CL_MEM_IMMUTABLE_EXT == 0
                    || space == AddressSpace::Constant
                    || parameter.qualifiers.is_const,
                CL_INVALID_ARG_VALUE,
                "{name} may be written through, and was given an immutable buffer"
            );
            Ok(ArgumentValue::Memory(Arc::downgrade(&buffer)))
        }
        ParameterKind::Image { shape, access, is_depth } => {
            check_size(size_of::<cl_mem>())?;
            let image = memory(bytes.value().ok_or_else(|| missing(CL_INVALID_MEM_OBJECT))?)?;
            ensure!(
                image.image.is_some_and(
                    |layout| layout.shape == shape && (!is_depth || layout.format.order == CL_DEPTH)
                ),
                CL_INVALID_MEM_OBJECT,
                "{name} needs another kind of image"
            );
            let forbidden = match access {
                ImageAccess::ReadOnly => CL_MEM_WRITE_ONLY,
                ImageAccess::WriteOnly => CL_MEM_READ_ONLY | CL_MEM_IMMUTABLE_EXT,
                ImageAccess::ReadWrite => CL_MEM_READ_ONLY | CL_MEM_IMMUTABLE_EXT | CL_MEM_WRITE_ONLY,
            };
            ensure!(
                image.flags & forbidden == 0,
                CL_INVALID_ARG_VALUE,
                "the image's flags deny the access that {name} declares"
            );
            Ok(ArgumentValue::Memory(Arc::downgrade(&image)))
        }
        ParameterKind::Sampler => {
            check_size(size_of::<cl_sampler>())?;
            let sampler = bytes.value::<Handle<SamplerObject>>().unwrap_or(Handle::NULL).get()?;
            check_context(&sampler, context)?;
            Ok(ArgumentValue::Sampler(sampler.for_device()))
        }
    }
}

fn check_is_pointer(kernel: &Kernel, index: cl_uint) -> Result<()> {
    let is_pointer = matches!(
        parameter(kernel, index)?,
        Parameter {
            kind: ParameterKind::Pointer(AddressSpace::Global | AddressSpace::Constant),
            handle: None,
            ..
        }
    );
    ensure!(
        is_pointer,
        CL_INVALID_ARG_VALUE,
        "argument {index} of {} is no global or constant pointer",
        kernel.info().name
    );
    Ok(())
}

/// Checks an argument as `clSetKernelArgSVMPointer` takes it. It is the launch that refuses an address outside SVM.
pub fn svm_argument(kernel: &Kernel, index: cl_uint, address: usize) -> Result<ArgumentValue> {
    check_is_pointer(kernel, index)?;
    let is_shared = kernel.program.context.allocations.shared_around(address).is_some();
    let otherwise = if profile().limits.has_system_svm { PointerRule::Any } else { PointerRule::NotSvm };
    Ok(ArgumentValue::address(address as u64, if is_shared { PointerRule::Svm } else { otherwise }))
}

/// A launch may reach all of its context's allocations, so only the fact that some were declared is kept.
pub fn set_exec_info(
    kernel: &Kernel,
    arguments: &mut Arguments,
    name: cl_uint,
    bytes: SizeThenBytes,
) -> Result<()> {
    let (size, value) = (bytes.count(), bytes.start());
    let addresses = || {
        let is_valid = size.is_multiple_of(size_of::<usize>()) && (size == 0 || !value.is_null());
        ensure!(is_valid, CL_INVALID_VALUE, "the list of {size} bytes is null, or not made of pointers");
        Ok(bytes.bytes().unwrap_or_default().as_chunks().0.iter().copied().map(usize::from_ne_bytes))
    };
    let flag = || {
        bytes
            .value::<cl_bool>()
            .ok_or_else(|| error!(CL_INVALID_VALUE, "the value of {size} bytes is null, or no cl_bool"))
    };
    let declares_some = match name {
        CL_KERNEL_EXEC_INFO_SVM_PTRS => {
            for address in addresses()? {
                ensure!(
                    address == 0
                        || profile().limits.has_system_svm
                        || kernel.program.context.allocations.shared_around(address).is_some(),
                    CL_INVALID_VALUE,
                    "{address:#x} is not from clSVMAlloc in this context; {SYSTEM_SVM_HINT}"
                );
            }
            size > 0
        }
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM => {
            let is_used = flag()? != CL_FALSE;
            ensure!(
                !is_used || profile().limits.has_system_svm,
                CL_INVALID_OPERATION,
                "the device has no system SVM; {SYSTEM_SVM_HINT}"
            );
            is_used
        }
        CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL | CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT => addresses()?.len() > 0,
        CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL
        | CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL
        | CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL => flag()? != CL_FALSE,
        _ => bail!(CL_INVALID_VALUE, "{name:#x} is not a kind of execution information"),
    };
    if declares_some {
        arguments.declare_indirect_access();
    }
    Ok(())
}

#[entry_point]
fn clSetKernelArg(kernel: Handle<Kernel>, index: cl_uint, value: SizeThenBytes) -> Result<()> {
    let kernel = kernel.get()?;
    argument(&kernel, index, value).map(|value| kernel.arguments.lock().set(index as usize, value))
}

#[entry_point]
fn clSetKernelArgSVMPointer(kernel: Handle<Kernel>, index: cl_uint, address: usize) -> Result<()> {
    let kernel = kernel.get()?;
    svm_argument(&kernel, index, address).map(|value| kernel.arguments.lock().set(index as usize, value))
}

#[entry_point(unexported)]
fn clSetKernelArgMemPointerINTEL(kernel: Handle<Kernel>, index: cl_uint, address: u64) -> Result<()> {
    let kernel = kernel.get()?;
    check_is_pointer(&kernel, index)?;
    kernel.arguments.lock().set(index as usize, ArgumentValue::address(address, PointerRule::Any));
    Ok(())
}

#[entry_point(unexported)]
fn clSetKernelArgDevicePointerEXT(kernel: Handle<Kernel>, index: cl_uint, address: u64) -> Result<()> {
    let kernel = kernel.get()?;
    ensure!(
        parameter(&kernel, index)?.kind == ParameterKind::Pointer(AddressSpace::Global),
        CL_INVALID_ARG_INDEX,
        "argument {index} of {} is no global pointer",
        kernel.info().name
    );
    kernel.arguments.lock().set(index as usize, ArgumentValue::address(address, PointerRule::Any));
    Ok(())
}

#[entry_point]
fn clSetKernelExecInfo(kernel: Handle<Kernel>, name: cl_uint, value: SizeThenBytes) -> Result<()> {
    let kernel = kernel.get()?;
    set_exec_info(&kernel, &mut kernel.arguments.lock(), name, value)
}
