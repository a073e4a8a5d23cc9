//! Launching kernels.

use super::call::check_room;
use super::prelude::*;
use super::transfer::buffer_in;
use crate::runtime::{ALIGNMENT, Allocation, Geometry};

/// The sizes of a launch, as the application passes them.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub dimensions: cl_uint,
    pub offset: In<usize>,
    pub global: In<usize>,
    pub local: In<usize>,
}

impl Sizes {
    pub fn geometry(self) -> Result<Geometry> {
        let dimensions = self.dimensions;
        ensure!(
            (1..=3).contains(&dimensions),
            CL_INVALID_WORK_DIMENSION,
            "a launch cannot have {dimensions} dimensions"
        );
        // A null global size is zero in every dimension, which any local size divides.
        let global = std::array::from_fn(|index| usize::from(index >= dimensions as usize));
        Ok(self.applied_to(Geometry { dimensions, offset: [0; 3], global, local: None }))
    }

    /// Replaces those parts of a geometry that are not null here.
    pub fn applied_to(self, old: Geometry) -> Geometry {
        let read = |sizes: In<usize>, unused| {
            let sizes = sizes.slice(old.dimensions as usize)?;
            Some(std::array::from_fn(|index| sizes.get(index).copied().unwrap_or(unused)))
        };
        Geometry {
            dimensions: old.dimensions,
            offset: read(self.offset, 0).unwrap_or(old.offset),
            global: read(self.global, 1).unwrap_or(old.global),
            local: read(self.local, 1).or(old.local),
        }
    }
}

pub fn kernel_in(context: &Arc<Context>, kernel: Handle<Kernel>) -> Result<Arc<Kernel>> {
    let kernel = kernel.get()?;
    check_context(&kernel, context)?;
    Ok(kernel)
}

fn launch(
    enqueue: &Enqueue,
    command_type: cl_command_type,
    kernel: Handle<Kernel>,
    geometry: Result<Geometry>,
) -> Result<()> {
    let kernel = kernel_in(&enqueue.queue.context, kernel)?;
    let code = kernel.on(&enqueue.queue.device)?;
    let range = code.range(&geometry?)?;
    let command = kernel.launch(code, &mut kernel.arguments.lock(), range)?;
    enqueue.command(command_type, command)
}

#[unsafe(no_mangle)]
pub extern "C" fn clEnqueueNDRangeKernel(
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    dimensions: cl_uint,
    offset: In<usize>,
    global: In<usize>,
    local: In<usize>,
    waits: cl_uint,
    wait_list: In<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> cl_int {
    status(queue, || {
        let geometry = Sizes { dimensions, offset, global, local }.geometry();
        launch(&Enqueue::new(queue, waits, wait_list, event)?, CL_COMMAND_NDRANGE_KERNEL, kernel, geometry)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn clEnqueueTask(
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    waits: cl_uint,
    wait_list: In<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> cl_int {
    status(queue, || {
        let geometry = Geometry { dimensions: 1, offset: [0; 3], global: [1; 3], local: Some([1; 3]) };
        launch(&Enqueue::new(queue, waits, wait_list, event)?, CL_COMMAND_TASK, kernel, Ok(geometry))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn clGetKernelSuggestedLocalWorkSize(
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    dimensions: cl_uint,
    offset: In<usize>,
    global: In<usize>,
    suggested: Out<usize>,
) -> cl_int {
    status(queue, || {
        let queue = queue.get()?;
        let kernel = kernel_in(&queue.context, kernel)?;
        let code = kernel.on(&queue.device)?;
        let geometry = Sizes { dimensions, offset, global, local: In::NULL }.geometry()?;
        ensure!(
            !geometry.global.contains(&0),
            CL_INVALID_GLOBAL_WORK_SIZE,
            "the global size is null or has a zero"
        );
        ensure!(!suggested.is_null(), CL_INVALID_VALUE, "suggested_local_work_size is null");
        kernel.check_arguments()?;
        suggested.set_all(code.range(&geometry)?.local.into_iter().take(dimensions as usize));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn clEnqueueNativeKernel(
    queue: Handle<Queue>,
    function: Option<extern "C" fn(usize)>,
    arguments: In<u8>,
    size: usize,
    buffer_count: cl_uint,
    buffers: In<Handle<Memory>>,
    locations: In<usize>,
    waits: cl_uint,
    wait_list: In<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> cl_int {
    status(queue, || {
        Enqueue::new(queue, waits, wait_list, event)?.run(CL_COMMAND_NATIVE_KERNEL, |operands| {
            let function = function.ok_or_else(|| error!(CL_INVALID_VALUE, "user_func is null"))?;
            ensure!(
                arguments.is_null() == (size == 0),
                CL_INVALID_VALUE,
                "args does not agree with its size {size}"
            );
            check_room(size)?;
            let mut block = arguments.slice(size).unwrap_or_default().to_vec();
            let locations = locations.list(buffer_count, CL_INVALID_VALUE, "args_mem_loc")?;
            for (&buffer, location) in
                buffers.list(buffer_count, CL_INVALID_VALUE, "mem_list")?.iter().zip(locations)
            {
                let field = block
                    .get_mut(location.wrapping_sub(arguments.address())..)
                    .and_then(<[u8]>::first_chunk_mut);
                let field = field.ok_or_else(|| {
                    error!(CL_INVALID_VALUE, "the location {location:#x} is not inside args")
                })?;
                let buffer = (!buffer.is_null()).then(|| buffer_in(operands, buffer)).transpose()?;
                *field = buffer.as_ref().map_or(0, |buffer| buffer.lend()).to_ne_bytes();
            }
            let copy = Allocation::new(size, ALIGNMENT, &operands.context().pool)?;
            // SAFETY: the new allocation has the block's size.
            unsafe {
                block.as_ptr().copy_to(std::ptr::with_exposed_provenance_mut(copy.address()), block.len())
            };
            Ok(Action::Call(Arc::new(move || {
                function(if size == 0 { 0 } else { copy.address() });
            })))
        })
    })
}
