//! Queries about kernels.

use weftcl_ir::{AddressSpace, HandleKind, ImageAccess, ParameterKind};
use weftcl_runtime::Error;

use super::kernel::parameter;
use super::prelude::*;

#[entry_point]
fn clGetKernelInfo(handle: Handle<Kernel>, name: cl_uint, reply: Reply) -> Result<()> {
    let kernel = handle.get()?;
    match name {
        CL_KERNEL_FUNCTION_NAME => reply.text(&kernel.info().name),
        CL_KERNEL_NUM_ARGS => reply.uint(kernel.info().parameters.len() as cl_uint),
        CL_KERNEL_REFERENCE_COUNT => reply.uint(handle.references()?),
        CL_KERNEL_CONTEXT => reply.value(kernel.program.context.handle()),
        CL_KERNEL_PROGRAM => reply.value(kernel.program.handle()),
        CL_KERNEL_ATTRIBUTES if kernel.program.has_source() => reply.text(&kernel.info().attributes),
        CL_KERNEL_ATTRIBUTES => reply.text(""),
        _ => reply.unknown(name),
    }
}

#[entry_point]
fn clGetKernelArgInfo(kernel: Handle<Kernel>, index: cl_uint, name: cl_uint, reply: Reply) -> Result<()> {
    let kernel = kernel.get()?;
    let parameter = parameter(&kernel, index)?;
    ensure!(
        kernel.any_code().has_argument_info,
        CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
        "the source was built without -cl-kernel-arg-info"
    );
    let pipe = if let Some(HandleKind::Pipe { is_write }) = parameter.handle { Some(is_write) } else { None };
    let flag = |is_set, flag| if is_set { cl_ulong::from(flag) } else { 0 };
    match name {
        CL_KERNEL_ARG_ADDRESS_QUALIFIER => reply.uint(match parameter.kind {
            _ if pipe.is_some() => CL_KERNEL_ARG_ADDRESS_PRIVATE,
            ParameterKind::Pointer(AddressSpace::Global) | ParameterKind::Image { .. } => {
                CL_KERNEL_ARG_ADDRESS_GLOBAL
            }
            ParameterKind::Pointer(AddressSpace::Constant) => CL_KERNEL_ARG_ADDRESS_CONSTANT,
            ParameterKind::Pointer(AddressSpace::Local) => CL_KERNEL_ARG_ADDRESS_LOCAL,
            _ => CL_KERNEL_ARG_ADDRESS_PRIVATE,
        }),
        CL_KERNEL_ARG_ACCESS_QUALIFIER => reply.uint(match parameter.kind {
            _ if pipe == Some(false) => CL_KERNEL_ARG_ACCESS_READ_ONLY,
            _ if pipe == Some(true) => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
            ParameterKind::Image { access: ImageAccess::ReadOnly, .. } => CL_KERNEL_ARG_ACCESS_READ_ONLY,
            ParameterKind::Image { access: ImageAccess::WriteOnly, .. } => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
            ParameterKind::Image { access: ImageAccess::ReadWrite, .. } => CL_KERNEL_ARG_ACCESS_READ_WRITE,
            _ => CL_KERNEL_ARG_ACCESS_NONE,
        }),
        CL_KERNEL_ARG_TYPE_QUALIFIER => reply.ulong(
            flag(parameter.qualifiers.is_const, CL_KERNEL_ARG_TYPE_CONST)
                | flag(parameter.qualifiers.is_restrict, CL_KERNEL_ARG_TYPE_RESTRICT)
                | flag(parameter.qualifiers.is_volatile, CL_KERNEL_ARG_TYPE_VOLATILE)
                | flag(pipe.is_some(), CL_KERNEL_ARG_TYPE_PIPE),
        ),
        CL_KERNEL_ARG_TYPE_NAME => reply.text(if_known(&parameter.type_name)?),
        CL_KERNEL_ARG_NAME => reply.text(if_known(&parameter.name)?),
        _ => reply.unknown(name),
    }
}

fn if_known(text: &str) -> Result<&str> {
    ensure!(!text.is_empty(), CL_KERNEL_ARG_INFO_NOT_AVAILABLE, "the module does not hold this name");
    Ok(text)
}

/// The device may be null if the program has only one.
fn code_on(kernel: &Kernel, device: Handle<Device>) -> Result<&weftcl_device::DeviceKernel> {
    if device.is_null() && kernel.program.devices.len() == 1 {
        return Ok(&kernel.any_code().code);
    }
    let code = kernel.on(&*device.get()?).map_err(|error| Error { code: CL_INVALID_DEVICE, ..error })?;
    Ok(&code.code)
}

#[entry_point]
fn clGetKernelWorkGroupInfo(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    name: cl_uint,
    reply: Reply,
) -> Result<()> {
    let kernel = kernel.get()?;
    let code = code_on(&kernel, device)?;
    match name {
        CL_KERNEL_WORK_GROUP_SIZE => match weftcl_profile::profile().behaviour.reported_group_size {
            0 => reply.size(code.max_group_size()),
            most => reply.size(code.max_group_size().min(most as usize)),
        },
        CL_KERNEL_COMPILE_WORK_GROUP_SIZE => reply.list(&code.info().required_group_size.unwrap_or_default()),
        CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
            reply.size(code.info().sub_group_size.min(code.max_group_size()))
        }
        CL_KERNEL_LOCAL_MEM_SIZE => {
            reply.ulong(code.local_memory_size().saturating_add(kernel.arguments.lock().local_bytes()) as u64)
        }
        CL_KERNEL_PRIVATE_MEM_SIZE | CL_KERNEL_SPILL_MEM_SIZE_INTEL => {
            reply.ulong(code.private_memory_size() as u64)
        }
        _ => reply.unknown(name),
    }
}

#[entry_point]
fn clGetKernelSubGroupInfo(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    name: cl_uint,
    input: SizeThenBytes,
    reply: Reply,
) -> Result<()> {
    let kernel = kernel.get()?;
    let code = code_on(&kernel, device)?;
    let (lanes, input_size) = (code.info().sub_group_size, input.count());
    let dimensions = |bytes: usize| {
        ensure!([8, 16, 24].contains(&bytes), CL_INVALID_VALUE, "{bytes} bytes are not one to three sizes");
        Ok(bytes / size_of::<usize>())
    };
    let group_size = || {
        dimensions(input_size)?;
        let local = input.bytes().ok_or_else(|| error!(CL_INVALID_VALUE, "input_value is null"))?;
        Result::Ok(
            local.as_chunks().0.iter().copied().map(usize::from_ne_bytes).fold(1, usize::saturating_mul),
        )
    };
    match name {
        CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => group_size().and_then(|_| reply.size(lanes)),
        CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => reply.size(group_size()?.div_ceil(lanes)),
        CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
            let count: usize = input.value().ok_or_else(|| {
                error!(CL_INVALID_VALUE, "the input of {input_size} bytes is null, or no count")
            })?;
            let local = code.info().required_group_size.unwrap_or([count.saturating_mul(lanes), 1, 1]);
            let items: usize = local.iter().product();
            let fits = (1..=code.max_group_size()).contains(&items)
                && items.div_ceil(lanes) == count
                && code.info().required_sub_groups.is_none_or(|required| required == count);
            let wanted = reply.room().map_or(Ok(3), dimensions)?;
            reply.list(&(if fits { local } else { [0; 3] })[..wanted])
        }
        CL_KERNEL_MAX_NUM_SUB_GROUPS => reply.size(code.max_group_size().div_ceil(lanes)),
        CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => {
            reply.size(if code.info().requires_sub_group_size { lanes } else { 0 })
        }
        CL_KERNEL_COMPILE_NUM_SUB_GROUPS => reply.size(code.info().required_sub_groups.unwrap_or(0)),
        _ => reply.unknown(name),
    }
}
