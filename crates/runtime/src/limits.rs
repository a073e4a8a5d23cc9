//! Holds programs and launches to the limits of the profile.

use weftcl_device::DeviceKernel;
use weftcl_exec::Argument;
use weftcl_ir::{AddressSpace, HandleKind, ImageAccess, KernelInfo, Module, ParameterKind};
use weftcl_profile::profile;

use crate::sys::CL_OUT_OF_RESOURCES;
use crate::{Error, Result};

fn within(subject: &str, needed: usize, what: &str, limit: usize) -> std::result::Result<(), String> {
    match needed <= limit {
        true => Ok(()),
        false => Err(format!("{subject} needs {needed} {what}, and {} has {limit}", profile())),
    }
}

/// The error is a sentence for the build log.
pub fn check_program(module: &Module) -> std::result::Result<(), String> {
    let limits = &profile().limits;
    let sizes_in =
        |space| module.globals.values().filter(move |it| it.space == space).map(|it| it.size as usize);
    let constants = sizes_in(AddressSpace::Constant).fold(0, usize::saturating_add);
    within("the program", constants, "bytes of constant memory", limits.constant_bytes)?;
    let largest = sizes_in(AddressSpace::Global).max().unwrap_or(0);
    within("the program", largest, "bytes for a global variable", limits.variable_bytes)?;
    if module.uses_device_queues && !profile().offers("__opencl_c_device_enqueue") {
        return Err(format!("the program needs device-side queues, and {} has none", profile()));
    }
    module.kernels.iter().try_for_each(check_parameters)
}

fn check_parameters(kernel: &KernelInfo) -> std::result::Result<(), String> {
    let (name, limits) = (&format!("kernel {}", kernel.name), &profile().limits);
    let kinds = || kernel.parameters.iter().map(|parameter| &parameter.kind);
    let bytes = kinds().map(|kind| match *kind {
        ParameterKind::Value { size, .. } | ParameterKind::Struct { size } => size,
        _ => size_of::<usize>(),
    });
    within(name, bytes.fold(0, usize::saturating_add), "bytes of arguments", limits.parameter_bytes)?;
    let constants = kinds().filter(|&kind| *kind == ParameterKind::Pointer(AddressSpace::Constant)).count();
    within(name, constants, "constant arguments", limits.constant_arguments)?;
    within(
        name,
        kinds().filter(|&kind| *kind == ParameterKind::Sampler).count(),
        "samplers",
        limits.samplers,
    )?;
    let pipes = kernel.parameters.iter().filter(|it| matches!(it.handle, Some(HandleKind::Pipe { .. })));
    within(
        name,
        pipes.count(),
        "pipes",
        if profile().offers("__opencl_c_pipes") { limits.pipe_arguments } else { 0 },
    )?;
    let accesses = [
        (ImageAccess::ReadOnly, "read-only images"),
        (ImageAccess::WriteOnly, "write-only images"),
        (ImageAccess::ReadWrite, "read-write images"),
    ];
    accesses.into_iter().zip(limits.image_arguments).try_for_each(|((wanted, what), limit)| {
        let images =
            kinds().filter(|kind| matches!(kind, ParameterKind::Image { access, .. } if *access == wanted));
        within(name, images.count(), what, limit)
    })
}

fn out_of_resources(message: String) -> Error {
    crate::error!(CL_OUT_OF_RESOURCES, "{message}")
}

pub fn check_local_memory(kernel: &KernelInfo, bytes: usize) -> Result<()> {
    within(&kernel.name, bytes, "bytes of local memory", profile().limits.local_bytes)
        .map_err(out_of_resources)
}

/// The limits that only a stand-in has.
pub fn check_launch(kernel: &DeviceKernel, arguments: &[Argument]) -> Result<()> {
    let (info, private_bytes) = (kernel.info(), profile().behaviour.private_bytes as usize);
    let constants = info.parameters.iter().zip(arguments);
    let constants =
        constants.filter(|(parameter, _)| parameter.kind == ParameterKind::Pointer(AddressSpace::Constant));
    let largest =
        constants.filter_map(|(_, argument)| Some(argument.region()?.size() as usize)).max().unwrap_or(0);
    within(&info.name, largest, "bytes for a constant argument", profile().limits.constant_bytes)
        .and_then(|()| {
            within(&info.name, kernel.private_memory_size(), "bytes of private memory", private_bytes)
        })
        .map_err(out_of_resources)
}
