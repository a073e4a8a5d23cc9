//! Runs a case through the OpenCL API, where builds have logs and the checks report.

use std::ptr::null_mut;

use opencl3::kernel::Kernel;
use opencl3::memory::*;
use opencl3::program::{CL_PROGRAM_BINARIES, Program, get_program_info, link_program};

use super::Case;
use crate::support::api::Cl;
use crate::support::tiers::Input;

fn build(cl: &Cl, source: &str, options: &str) -> Result<Program, String> {
    let sources: Vec<_> = source.split("//! unit\n").collect();
    if sources.len() == 1 {
        return cl.build(source, options);
    }
    let compile = |source| {
        let mut unit = Program::create_from_source(&cl.context, source).unwrap();
        let compiled = unit.compile(cl.context.devices(), options, &[], &[]);
        compiled.unwrap_or_else(|_| panic!("{}", unit.get_build_log(cl.device.id()).unwrap()));
        unit
    };
    let units: Vec<_> = sources.into_iter().map(compile).collect();
    let handles: Vec<_> = units.iter().map(Program::get).collect();
    // SAFETY: the handles are alive, and there is no callback.
    let linked =
        unsafe { link_program(cl.context.get(), cl.context.devices(), c"", &handles, None, null_mut()) };
    let binaries = Vec::<Vec<u8>>::from(get_program_info(linked.unwrap(), CL_PROGRAM_BINARIES).unwrap());
    Ok(Program::create_and_build_from_binary(&cl.context, &[&binaries[0]], "").unwrap())
}

/// Checks the build's error or the kernel's results.
pub fn check(cl: &Cl, case: &Case) {
    let built = build(cl, &case.source, &case.options);
    if let Some(text) = &case.error {
        let log = built.expect_err("the build should fail");
        return assert!(log.contains(text) && log.matches("error: ").count() == 1, "{log}");
    }
    let kernel = Kernel::create(&built.unwrap_or_else(|log| panic!("{log}")), "k").unwrap();
    case.check_outputs(&launch(cl, &kernel, case).expect("the launch should succeed"), "the API");
}

/// Builds with further options and launches. Gives the arguments afterwards, unless `clFinish` fails.
pub fn run(cl: &Cl, case: &Case, options: &str) -> Option<Vec<Input>> {
    launch(cl, &cl.kernel(&case.source, &format!("{} {options}", case.options)), case)
}

fn launch(cl: &Cl, kernel: &Kernel, case: &Case) -> Option<Vec<Input>> {
    let (mut buffers, mut images, mut samplers) = (Vec::new(), Vec::new(), Vec::new());
    for (place, input) in case.inputs.iter().enumerate() {
        let qualifier = case.qualifiers.iter().find(|(other, _)| *other == place).map(|(_, word)| &**word);
        let index = place as u32;
        // SAFETY: the driver checks the size and kind of each argument, and only reads a value during the call.
        let set = unsafe {
            match input {
                Input::Buffer(bytes) => {
                    buffers.push((place, buffer(cl, bytes, qualifier)));
                    kernel.set_arg(index, &buffers.last().unwrap().1.get())
                }
                Input::Image(pixels, _, [width, ..], format) => {
                    images.push(image(cl, qualifier.is_none().then_some(pixels), *width, *format));
                    kernel.set_arg(index, &images.last().unwrap().get())
                }
                Input::Sampler(_) => {
                    samplers
                        .push(Sampler::create(&cl.context, 0, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST).unwrap());
                    kernel.set_arg(index, &samplers.last().unwrap().get())
                }
                Input::Value(bytes) => {
                    opencl3::kernel::set_kernel_arg(kernel.get(), index, bytes.len(), bytes.as_ptr().cast())
                        .map_err(Into::into)
                }
                Input::Local(size) => kernel.set_arg_local_buffer(index, *size),
                Input::Same(_) => unreachable!(),
            }
        };
        set.unwrap();
    }
    let range = case.range();
    let (offset, global, local) = (range.offset.as_ptr(), range.global.as_ptr(), range.local.as_ptr());
    // SAFETY: the three lists have a number for each dimension.
    unsafe { cl.queue.enqueue_nd_range_kernel(kernel.get(), range.dimensions, offset, global, local, &[]) }
        .unwrap();
    cl.queue.finish().ok()?;
    let mut outputs = case.inputs.clone();
    for (place, buffer) in buffers {
        outputs[place] = Input::Buffer(cl.read(&buffer, buffer.size().unwrap()));
    }
    Some(outputs)
}

fn buffer(cl: &Cl, bytes: &[u8], qualifier: Option<&str>) -> Buffer<u8> {
    let contents = bytes.as_ptr().cast_mut();
    let (flags, host) = match qualifier {
        Some("unwritten") => (0, null_mut()),
        Some("read-only") => (CL_MEM_COPY_HOST_PTR | CL_MEM_READ_ONLY, contents),
        Some("write-only") => (CL_MEM_COPY_HOST_PTR | CL_MEM_WRITE_ONLY, contents),
        _ => (CL_MEM_COPY_HOST_PTR, contents),
    };
    // SAFETY: the driver only reads the bytes, during the call.
    unsafe { Buffer::create(&cl.context, flags, bytes.len(), host.cast()) }.unwrap()
}

fn image(cl: &Cl, pixels: Option<&Vec<u8>>, width: usize, [order, data_type]: [u32; 2]) -> Image {
    let format = cl_image_format { image_channel_order: order, image_channel_data_type: data_type };
    let (flags, host) = pixels.map_or((0, null_mut()), |it| (CL_MEM_COPY_HOST_PTR, it.as_ptr().cast_mut()));
    // SAFETY: zero is a valid description, and the driver only reads the pixels, which fit the image.
    unsafe {
        let shape = cl_image_desc {
            image_type: CL_MEM_OBJECT_IMAGE2D,
            image_width: width,
            image_height: 1,
            ..std::mem::zeroed()
        };
        Image::create(&cl.context, flags, &format, &shape, host.cast()).unwrap()
    }
}
