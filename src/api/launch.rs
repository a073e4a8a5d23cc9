//! Launching kernels.

use weftcl_profile::profile;
use weftcl_runtime::{ALIGNMENT, Allocation, Geometry};

use super::call::check_room;
use super::prelude::*;
use super::transfer::buffer_in;

/// The sizes of a launch, as the application passes them.
#[derive(Clone, Copy)]
pub struct Sizes<'call> {
    dimensions: cl_uint,
    offset: List<'call, usize>,
    global: List<'call, usize>,
    pub local: List<'call, usize>,
}

impl<'call> Sizes<'call> {
    /// # Safety
    /// Each pointer must be null, or have a size for each dimension.
    pub unsafe fn new(
        dimensions: &cl_uint,
        offset: &'call In<usize>,
        global: &'call In<usize>,
        local: &'call In<usize>,
    ) -> Self {
        // SAFETY: as the caller promises.
        let [offset, global, local] =
            [offset, global, local].map(|sizes| unsafe { List::after_count(dimensions, sizes) });
        Sizes { dimensions: *dimensions, offset, global, local }
    }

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
        let read = |sizes: List<usize>, unused| {
            let mut items = sizes.iter();
            (!sizes.is_null()).then(|| [(); 3].map(|()| items.next().unwrap_or(unused)))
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

#[entry_point]
fn clEnqueueNDRangeKernel(
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    sizes: Sizes,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    launch(&Enqueue::new(queue, wait_list, event)?, CL_COMMAND_NDRANGE_KERNEL, kernel, sizes.geometry())
}

#[entry_point]
fn clEnqueueTask(
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let geometry = Geometry { dimensions: 1, offset: [0; 3], global: [1; 3], local: Some([1; 3]) };
    launch(&Enqueue::new(queue, wait_list, event)?, CL_COMMAND_TASK, kernel, Ok(geometry))
}

#[entry_point]
fn clGetKernelSuggestedLocalWorkSize(
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    dimensions: cl_uint,
    offset: In<usize>,
    global: In<usize>,
    suggested: Out<usize>,
) -> Result<()> {
    let queue = queue.get()?;
    let kernel = kernel_in(&queue.context, kernel)?;
    let code = kernel.on(&queue.device)?;
    // SAFETY: the application passes a size for each dimension.
    let geometry = unsafe { Sizes::new(&dimensions, &offset, &global, &In::NULL) }.geometry()?;
    ensure!(
        !geometry.global.contains(&0),
        CL_INVALID_GLOBAL_WORK_SIZE,
        "the global size is null or has a zero"
    );
    ensure!(!suggested.is_null(), CL_INVALID_VALUE, "suggested_local_work_size is null");
    kernel.check_arguments()?;
    let local = code.range(&geometry)?.local;
    // SAFETY: the application has room for a size in each dimension.
    unsafe { suggested.set_all(local.into_iter().take(dimensions as usize)) };
    Ok(())
}

#[entry_point]
fn clEnqueueNativeKernel(
    queue: Handle<Queue>,
    function: Option<extern "C" fn(usize)>,
    arguments: BytesThenSize,
    buffers: List<Handle<Memory>>,
    locations: In<usize>,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    Enqueue::new(queue, wait_list, event)?.run(CL_COMMAND_NATIVE_KERNEL, |operands| {
        let capabilities = profile().answers.number("CL_DEVICE_EXECUTION_CAPABILITIES");
        ensure!(
            capabilities & CL_EXEC_NATIVE_KERNEL != 0,
            CL_INVALID_OPERATION,
            "{} runs no native kernels",
            profile()
        );
        let size = arguments.count();
        let function = function.ok_or_else(|| error!(CL_INVALID_VALUE, "user_func is null"))?;
        ensure!(
            arguments.is_null() == (size == 0),
            CL_INVALID_VALUE,
            "args does not agree with its size {size}"
        );
        check_room(size)?;
        let mut block = arguments.bytes().unwrap_or_default().to_vec();
        // SAFETY: the application passes a location for each buffer.
        let locations =
            unsafe { List::new(&locations, buffers.count()) }.optional(CL_INVALID_VALUE, "args_mem_loc")?;
        for (buffer, location) in buffers.optional(CL_INVALID_VALUE, "mem_list")?.zip(locations) {
            let field = block
                .get_mut(location.wrapping_sub(arguments.start().address())..)
                .and_then(<[u8]>::first_chunk_mut);
            let field = field
                .ok_or_else(|| error!(CL_INVALID_VALUE, "the location {location:#x} is not inside args"))?;
            let buffer = (!buffer.is_null()).then(|| buffer_in(operands, buffer)).transpose()?;
            *field = buffer.as_ref().map_or(0, |buffer| buffer.lend()).to_ne_bytes();
        }
        let copy = Allocation::new(size, ALIGNMENT, &operands.context().pool)?;
        // SAFETY: the new allocation has the block's size.
        unsafe { block.as_ptr().copy_to(std::ptr::with_exposed_provenance_mut(copy.address()), block.len()) };
        Ok(Action::Call(Arc::new(move || {
            function(if size == 0 { 0 } else { copy.address() });
        })))
    })
}
