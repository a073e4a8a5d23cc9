//! Recorded launches, and cl_khr_command_buffer_mutable_dispatch, which changes them.

use std::collections::BTreeMap;

use weftcl_runtime::{CommandBuffer, Dispatch, Geometry, MutableCommand, RecordingState};

use super::record::RecordPosition;
use super::{check_asserts, command_of, shifted};
use crate::api::device_info::MUTABLE_FIELDS;
use crate::api::kernel::{argument, set_exec_info, svm_argument};
use crate::api::launch::{Sizes, kernel_in};
use crate::api::prelude::*;

/// `cl_mutable_dispatch_arg_khr`, and `cl_mutable_dispatch_exec_info_khr`.
#[repr(C)]
struct NewValue {
    index: cl_uint,
    size: usize,
    value: In<u8>,
}

impl NewValue {
    fn bytes(&self) -> SizeThenBytes<'_> {
        // SAFETY: only the application makes one of these, and gives its value's size.
        unsafe { List::new(&self.value, self.size) }
    }
}

/// `cl_mutable_dispatch_config_khr`
#[repr(C)]
pub struct Config {
    command: Handle<MutableCommand>,
    argument_count: cl_uint,
    svm_argument_count: cl_uint,
    exec_info_count: cl_uint,
    dimensions: cl_uint,
    arguments: In<NewValue>,
    svm_arguments: In<NewValue>,
    exec_infos: In<NewValue>,
    offset: In<usize>,
    global: In<usize>,
    local: In<usize>,
}

#[entry_point(unexported)]
fn clCommandNDRangeKernelKHR(
    buffer: Handle<CommandBuffer>,
    queue: Handle<Queue>,
    properties: In<u64>,
    kernel: Handle<Kernel>,
    sizes: Sizes,
    wait_list: List<cl_uint>,
    point: Out<cl_uint>,
    mutable: Out<Handle<MutableCommand>>,
) -> Result<()> {
    let RecordPosition { buffer, queue, sync_points } = RecordPosition::new(buffer, queue, wait_list)?;
    let properties = properties.properties(
        &[CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR, CL_MUTABLE_DISPATCH_ASSERTS_KHR],
        CL_INVALID_VALUE,
    )?;
    let updatable = properties.get(CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR).unwrap_or(MUTABLE_FIELDS);
    ensure!(
        updatable & !MUTABLE_FIELDS == 0,
        CL_INVALID_VALUE,
        "{updatable:#x} are not fields that can be updated"
    );
    let asserts = check_asserts(properties.get(CL_MUTABLE_DISPATCH_ASSERTS_KHR))? | buffer.asserts;
    ensure!(
        asserts == 0 || !sizes.local.is_null(),
        CL_INVALID_VALUE,
        "an assertion about the number of work-groups needs a local size"
    );
    let kernel = kernel_in(buffer.context(), kernel)?;
    let geometry = sizes.geometry()?;
    let arguments = kernel.arguments.lock().clone();
    let updatable = if buffer.flags & CL_COMMAND_BUFFER_MUTABLE_KHR == 0 { 0 } else { updatable };
    let device = buffer.queues[queue].device.clone();
    let dispatch = Dispatch { kernel, device, arguments, geometry, updatable, properties: properties.0 };
    let (new_point, command) =
        buffer.record_dispatch(queue, dispatch, &Vec::from_iter(sync_points.iter()), !mutable.is_null())?;
    point.set(new_point);
    command.map_or(Ok(()), |command| command.name().map(|handle| mutable.set(handle)))
}

/// The count is a `cl_uint`. All of its register is taken, because the old form has a pointer there.
#[entry_point(unexported)]
fn clUpdateMutableCommandsKHR(
    buffer: Handle<CommandBuffer>,
    count: usize,
    types: In<cl_uint>,
    configs: In<In<Config>>,
) -> Result<()> {
    let (count, buffer) = (shifted::checked_count(count)?, buffer.get()?);
    ensure!(
        buffer.stage() != RecordingState::Recording,
        CL_INVALID_OPERATION,
        "the command buffer is not finalized"
    );
    ensure!(
        buffer.flags & CL_COMMAND_BUFFER_MUTABLE_KHR != 0,
        CL_INVALID_OPERATION,
        "the command buffer was not created as mutable"
    );
    let mut changed = BTreeMap::new();
    // SAFETY: the application passes that many of each.
    let (types, configs) =
        unsafe { (List::after_count(&count, &types), List::after_count(&count, &configs)) };
    for (kind, config) in
        types.optional(CL_INVALID_VALUE, "config_types")?.zip(configs.optional(CL_INVALID_VALUE, "configs")?)
    {
        ensure!(
            kind == CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR,
            CL_INVALID_VALUE,
            "{kind} is not a type of update"
        );
        let config = config.require("an element of configs")?;
        let command = command_of(&buffer, config.command, CL_INVALID_MUTABLE_COMMAND_KHR)?;
        config.apply(changed.entry(command.step).or_insert_with(|| buffer.dispatch(&command).0))?;
    }
    buffer.update(changed)
}

impl Config {
    fn apply(&self, dispatch: &mut Dispatch) -> Result<()> {
        let fields = [
            (!self.offset.is_null(), CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR, "global offset"),
            (!self.global.is_null(), CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR, "global size"),
            (!self.local.is_null(), CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR, "local size"),
            (
                self.argument_count > 0 || self.svm_argument_count > 0,
                CL_MUTABLE_DISPATCH_ARGUMENTS_KHR,
                "arguments",
            ),
            (self.exec_info_count > 0, CL_MUTABLE_DISPATCH_EXEC_INFO_KHR, "execution information"),
        ];
        for (is_given, field, name) in fields {
            ensure!(
                !is_given || dispatch.updatable & field != 0,
                CL_INVALID_OPERATION,
                "the command's {name} was not recorded as updatable"
            );
        }
        let (dimensions, old) = (self.dimensions, dispatch.geometry);
        ensure!(
            [0, old.dimensions].contains(&dimensions),
            CL_INVALID_OPERATION,
            "the command has {} dimensions, not {dimensions}",
            old.dimensions
        );
        // SAFETY: the application passes a size for each dimension, and lists of the counts that it gives.
        let (sizes, arguments, svm_arguments, exec_infos) = unsafe {
            (
                Sizes::new(&old.dimensions, &self.offset, &self.global, &self.local),
                List::after_count(&self.argument_count, &self.arguments),
                List::after_count(&self.svm_argument_count, &self.svm_arguments),
                List::after_count(&self.exec_info_count, &self.exec_infos),
            )
        };
        dispatch.geometry = sizes.applied_to(old);
        dispatch.kernel.on(&dispatch.device)?.range(&dispatch.geometry)?;
        ensure!(
            is_uniform(&old) == is_uniform(&dispatch.geometry),
            CL_INVALID_OPERATION,
            "the update changes whether the local size divides the global size"
        );

        for new in arguments.optional(CL_INVALID_VALUE, "arg_list")? {
            dispatch.arguments.set(new.index as usize, argument(&dispatch.kernel, new.index, new.bytes())?);
        }
        for new in svm_arguments.optional(CL_INVALID_VALUE, "arg_svm_list")? {
            dispatch
                .arguments
                .set(new.index as usize, svm_argument(&dispatch.kernel, new.index, new.value.address())?);
        }
        let mut exec_infos = exec_infos.optional(CL_INVALID_VALUE, "exec_info_list")?;
        exec_infos.try_for_each(|new| {
            set_exec_info(&dispatch.kernel, &mut dispatch.arguments, new.index, new.bytes())
        })
    }
}

fn is_uniform(geometry: &Geometry) -> bool {
    geometry.local.is_none_or(|local| (0..3).all(|d| geometry.global[d].is_multiple_of(local[d])))
}

#[entry_point(unexported)]
fn clGetMutableCommandInfoKHR(command: Handle<MutableCommand>, name: cl_uint, reply: Reply) -> Result<()> {
    let command = command.get()?;
    let buffer = command
        .buffer
        .upgrade()
        .ok_or_else(|| error!(CL_INVALID_MUTABLE_COMMAND_KHR, "the command buffer is gone"))?;
    let (Dispatch { kernel, geometry, properties, .. }, queue) = buffer.dispatch(&command);
    let dimensions = geometry.dimensions as usize;
    match name {
        CL_MUTABLE_COMMAND_COMMAND_QUEUE_KHR => reply.value(queue.handle()),
        CL_MUTABLE_COMMAND_COMMAND_BUFFER_KHR => reply.value(buffer.handle()),
        CL_MUTABLE_COMMAND_COMMAND_TYPE_KHR => reply.uint(CL_COMMAND_NDRANGE_KERNEL),
        CL_MUTABLE_COMMAND_PROPERTIES_ARRAY_KHR => reply.list(&properties),
        CL_MUTABLE_DISPATCH_KERNEL_KHR => reply.value(kernel.handle()),
        CL_MUTABLE_DISPATCH_DIMENSIONS_KHR => reply.uint(geometry.dimensions),
        CL_MUTABLE_DISPATCH_GLOBAL_WORK_OFFSET_KHR => reply.list(&geometry.offset[..dimensions]),
        CL_MUTABLE_DISPATCH_GLOBAL_WORK_SIZE_KHR => reply.list(&geometry.global[..dimensions]),
        CL_MUTABLE_DISPATCH_LOCAL_WORK_SIZE_KHR => {
            reply.list(&geometry.local.unwrap_or_default()[..dimensions])
        }
        _ => reply.unknown(name),
    }
}
