//! Runs a captured launch through OpenCL's API alone, so that any driver can.

use std::borrow::Cow;
use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};
use std::time::Duration;

use cl3::command_queue::*;
use cl3::event::{
    CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_START, get_event_profiling_info, wait_for_events,
};
use cl3::kernel::*;
use cl3::memory::*;
use weftcl_capture::{Capture, CapturedImage, CapturedValue, ImageType};

use super::platform::{Platform, failed};
use crate::Result;

/// The bytes that a memory should have, and those that it has.
type MemoryResult<'a> = (Cow<'a, [u8]>, Vec<u8>);

pub struct Replay<'a> {
    capture: &'a Capture,
    context: cl_context,
    queue: cl_command_queue,
    kernel: cl_kernel,
    /// One for each memory of the capture. One that only images use has none.
    memories: Vec<Option<DeviceMemory>>,
    images: Vec<(CapturedImage, cl_mem)>,
}

#[derive(Clone, Copy)]
enum DeviceMemory {
    Buffer(cl_mem),
    /// For a launch that needs addresses.
    Shared(*mut c_void),
}

/// The size of an image as the API counts it, and its pitches.
fn geometry(image: &CapturedImage) -> ([usize; 3], usize, usize) {
    let ([width, height, depth], row) = (image.extent, if image.extent[1] > 1 { image.row_pitch } else { 0 });
    let slice = if depth > 1 { image.slice_pitch } else { 0 };
    match image.image_type {
        // Drivers differ in which of the two pitches they take for the layers.
        ImageType::Image1dArray => ([width, depth, 1], slice, slice),
        _ => ([width, height, depth], row, slice),
    }
}

impl<'a> Replay<'a> {
    pub fn prepare(capture: &'a Capture, platform: &Platform) -> Result<Replay<'a>> {
        let name =
            CString::new(capture.kernel.as_str()).map_err(|_| "the kernel's name holds a zero byte")?;
        let (kernel, context) = (
            create_kernel(platform.build(capture)?, &name).map_err(failed("clCreateKernel"))?,
            platform.context,
        );
        // SAFETY: the device is the context's.
        let queue = unsafe { create_command_queue(context, platform.device, CL_QUEUE_PROFILING_ENABLE) }
            .map_err(failed("clCreateCommandQueue"))?;
        let mut replay = Replay { capture, context, queue, kernel, memories: Vec::new(), images: Vec::new() };
        let values = || capture.arguments.iter().map(|argument| &argument.value);
        let needs_addresses = capture.holds_addresses
            || values().any(|it| matches!(it, CapturedValue::Pointer { offset: 1.., .. }));
        for (index, size) in capture.memories.iter().map(|memory| memory.before.len()).enumerate() {
            let is_pointed_to =
                values().any(|it| matches!(*it, CapturedValue::Pointer { memory, .. } if memory == index));
            let is_image =
                values().any(|it| matches!(it, CapturedValue::Image(image) if image.memory == index));
            // SAFETY: there is no host pointer.
            let memory = (is_pointed_to || !is_image).then(|| unsafe {
                match needs_addresses {
                    true => svm_alloc(context, CL_MEM_READ_WRITE, size, 0)
                        .map(DeviceMemory::Shared)
                        .map_err(failed("the launch needs SVM, and clSVMAlloc")),
                    false => create_buffer(context, CL_MEM_READ_WRITE, size, null_mut())
                        .map(DeviceMemory::Buffer)
                        .map_err(failed("clCreateBuffer")),
                }
            });
            replay.memories.push(memory.transpose()?);
        }
        for (index, value) in (0..).zip(values()) {
            replay
                .set_argument(index, value)
                .map_err(|problem| format!("for argument {index}, {problem}"))?;
        }
        let shared = Vec::from_iter((0..replay.memories.len()).filter_map(|index| replay.address_of(index)));
        if !shared.is_empty() {
            // SAFETY: the list has as many bytes as are named.
            unsafe {
                set_kernel_exec_info(
                    kernel,
                    CL_KERNEL_EXEC_INFO_SVM_PTRS,
                    size_of_val(&shared[..]),
                    shared.as_ptr().cast(),
                )
            }
            .map_err(failed("clSetKernelExecInfo"))?;
        }
        Ok(replay)
    }

    fn address_of(&self, memory: usize) -> Option<usize> {
        if let Some(DeviceMemory::Shared(start)) = self.memories[memory] { Some(start.addr()) } else { None }
    }

    /// The bytes, in which each address of a captured memory has become one of this replay's.
    fn relocated<'b>(&self, bytes: &'b [u8]) -> Cow<'b, [u8]> {
        let mut bytes = Cow::from(bytes);
        if self.capture.holds_addresses {
            for word in bytes.to_mut().as_chunks_mut().0 {
                let moved = self
                    .capture
                    .locate(u64::from_le_bytes(*word))
                    .and_then(|(memory, offset)| Some(self.address_of(memory)? + offset));
                *word = moved.map_or(*word, |address| (address as u64).to_le_bytes());
            }
        }
        bytes
    }

    fn set_argument(&mut self, index: cl_uint, value: &CapturedValue) -> Result<()> {
        let kernel = self.kernel;
        let set = |size, value: *const c_void| {
            // SAFETY: the value has as many bytes as are named, or is null for local memory.
            unsafe { set_kernel_arg(kernel, index, size, value) }.map_err(failed("clSetKernelArg"))
        };
        let handle = match *value {
            CapturedValue::Bytes(ref bytes) => {
                return set(bytes.len(), self.relocated(bytes).as_ptr().cast());
            }
            CapturedValue::Local(size) => return set(size, null()),
            CapturedValue::Null => null_mut(),
            CapturedValue::Pointer { memory, start, size, offset } => match self.memories[memory]
                .ok_or("there is no memory")?
            {
                DeviceMemory::Shared(base) => {
                    // SAFETY: the pointer leads into an allocation of the context.
                    return unsafe {
                        set_kernel_arg_svm_pointer(kernel, index, base.wrapping_byte_add(start + offset))
                    }
                    .map_err(failed("clSetKernelArgSVMPointer"));
                }
                DeviceMemory::Buffer(whole) if size == self.capture.memories[memory].before.len() => whole,
                // SAFETY: a region is an origin and a size.
                DeviceMemory::Buffer(whole) => unsafe {
                    create_sub_buffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, [start, size].as_ptr().cast())
                        .map_err(failed("clCreateSubBuffer"))?
                },
            },
            CapturedValue::Image(image) => self.image(image)?,
            CapturedValue::Sampler(bits) => {
                let (addressing, filter) = (
                    cl3::memory::CL_ADDRESS_NONE + (bits >> 1 & 7),
                    if bits & 0x20 == 0 { CL_FILTER_NEAREST } else { CL_FILTER_LINEAR },
                );
                cl3::sampler::create_sampler(self.context, bits & 1, addressing, filter)
                    .map_err(failed("clCreateSampler"))?
            }
        };
        set(size_of_val(&handle), (&raw const handle).cast())
    }

    fn image(&mut self, image: CapturedImage) -> Result<cl_mem> {
        if let Some(&(_, known)) = self.images.iter().find(|it| it.0 == image) {
            return Ok(known);
        }
        let (image_type, buffer) = match image.image_type {
            ImageType::Image1d => (CL_MEM_OBJECT_IMAGE1D, Ok(null_mut())),
            // SAFETY: there is no host pointer.
            ImageType::Image1dBuffer => (CL_MEM_OBJECT_IMAGE1D_BUFFER, unsafe {
                create_buffer(self.context, 0, image.span().unwrap_or(0), null_mut())
            }),
            ImageType::Image1dArray => (CL_MEM_OBJECT_IMAGE1D_ARRAY, Ok(null_mut())),
            ImageType::Image2d => (CL_MEM_OBJECT_IMAGE2D, Ok(null_mut())),
            ImageType::Image2dArray => (CL_MEM_OBJECT_IMAGE2D_ARRAY, Ok(null_mut())),
            ImageType::Image3d => (CL_MEM_OBJECT_IMAGE3D, Ok(null_mut())),
        };
        let [image_width, image_height, image_depth] = image.extent;
        let description = cl_image_desc {
            image_type,
            image_width,
            image_height,
            image_depth,
            image_array_size: image_depth,
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: buffer.map_err(failed("clCreateBuffer"))?,
        };
        let format = cl_image_format {
            image_channel_order: image.channel_order,
            image_channel_data_type: image.channel_type,
        };
        // SAFETY: there is no host pointer.
        let handle =
            unsafe { create_image(self.context, CL_MEM_READ_WRITE, &format, &description, null_mut()) }
                .map_err(failed("clCreateImage"))?;
        self.images.push((image, handle));
        Ok(handle)
    }

    /// Fills the memories as they were, launches the kernel, and gives the time that the device says it took.
    pub fn run(&self) -> Result<Duration> {
        let (queue, range) = (self.queue, &self.capture.range);
        for (memory, own) in self.memories.iter().zip(&self.capture.memories) {
            let bytes = self.relocated(&own.before);
            let (size, source) = (bytes.len(), bytes.as_ptr().cast());
            // SAFETY: the memory has as many bytes as the captured one, and the call blocks.
            unsafe {
                match *memory {
                    Some(DeviceMemory::Buffer(buffer)) => {
                        enqueue_write_buffer(queue, buffer, CL_BLOCKING, 0, size, source, 0, null())
                    }
                    Some(DeviceMemory::Shared(start)) => {
                        enqueue_svm_mem_cpy(queue, CL_BLOCKING, start, source, size, 0, null())
                    }
                    None => continue,
                }
            }
            .map_err(failed("filling a memory"))?;
        }
        for (image, handle) in &self.images {
            let (source, (size, row, slice)) =
                (self.capture.memories[image.memory].before[image.start..].as_ptr(), geometry(image));
            // SAFETY: a capture's image lies inside its memory, and the call blocks and only reads.
            unsafe {
                enqueue_write_image(
                    queue,
                    *handle,
                    CL_BLOCKING,
                    [0; 3].as_ptr(),
                    size.as_ptr(),
                    row,
                    slice,
                    source.cast_mut().cast(),
                    0,
                    null(),
                )
            }
            .map_err(failed("clEnqueueWriteImage"))?;
        }
        let [offset, global, local] =
            [&range.offset, &range.global, &range.local].map(|sizes| sizes.as_ptr());
        // SAFETY: each list has a number for each dimension.
        let event = unsafe {
            enqueue_nd_range_kernel(
                queue,
                self.kernel,
                range.global.len() as cl_uint,
                offset,
                global,
                local,
                0,
                null(),
            )
        }
        .map_err(failed("clEnqueueNDRangeKernel"))?;
        wait_for_events(&[event]).map_err(failed("the launch"))?;
        let [start, end] = [CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END]
            .map(|query| get_event_profiling_info(event, query).map_or(0, u64::from));
        Ok(Duration::from_nanos(end.saturating_sub(start)))
    }

    pub fn results(&self) -> Result<Vec<MemoryResult<'a>>> {
        let mut results = Vec::new();
        for (memory, own) in self.memories.iter().zip(&self.capture.memories) {
            let mut bytes = own.result().to_vec();
            let (size, target) = (bytes.len(), bytes.as_mut_ptr().cast());
            // SAFETY: the memory has as many bytes as the captured one, and the call blocks.
            unsafe {
                match *memory {
                    Some(DeviceMemory::Buffer(buffer)) => {
                        enqueue_read_buffer(self.queue, buffer, CL_BLOCKING, 0, size, target, 0, null())
                    }
                    Some(DeviceMemory::Shared(start)) => {
                        enqueue_svm_mem_cpy(self.queue, CL_BLOCKING, target, start, size, 0, null())
                    }
                    None => Ok(null_mut()),
                }
            }
            .map_err(failed("reading a memory"))?;
            results.push((
                if memory.is_some() { self.relocated(own.result()) } else { own.result().into() },
                bytes,
            ));
        }
        for (image, handle) in &self.images {
            let (target, (size, row, slice)) =
                (results[image.memory].1[image.start..].as_mut_ptr(), geometry(image));
            // SAFETY: a capture's image lies inside its memory, and the call blocks.
            unsafe {
                enqueue_read_image(
                    self.queue,
                    *handle,
                    CL_BLOCKING,
                    [0; 3].as_ptr(),
                    size.as_ptr(),
                    row,
                    slice,
                    target.cast(),
                    0,
                    null(),
                )
            }
            .map_err(failed("clEnqueueReadImage"))?;
        }
        Ok(results)
    }
}
