//! The image services, called as the executors call them.

use std::cell::RefCell;

use opencl_sys::{CL_FLOAT, CL_R, CL_RGBA, CL_UNORM_INT8};
use weftcl_builtins::{Image, Region, ServiceCall, ServiceContext, run_service};
use weftcl_ir::{AddressSpace, ImageShape, Service, Type};

const NORMALIZED: u32 = 1;
const EDGE: u32 = 2;
const BORDER: u32 = 4;
const REPEAT: u32 = 6 | NORMALIZED;
const MIRROR: u32 = 8 | NORMALIZED;
const LINEAR: u32 = 0x20;

/// A launch whose only argument is an image.
struct OneImage {
    image: Image,
    strays: RefCell<Vec<(usize, bool)>>,
}

impl ServiceContext for OneImage {
    fn image(&self, index: u64) -> Option<&Image> {
        (index == 0).then_some(&self.image)
    }

    fn region_at(&self, _: u64) -> Option<(Region, AddressSpace)> {
        None
    }

    fn print(&self, _: usize, _: &[u8]) -> bool {
        false
    }

    fn report_out_of_bounds_pixel(&self, _: u64, lane: usize, is_write: bool) {
        self.strays.borrow_mut().push((lane, is_write));
    }

    fn abort(&self, _: usize, describe: &dyn Fn() -> String) {
        panic!("{}", describe());
    }

    fn device_queues(&self) -> Option<&dyn weftcl_builtins::DeviceQueues> {
        None
    }
}

impl OneImage {
    /// `pixels` must be left alone for as long as the launch is used.
    fn new<T>(pixels: &mut [T], shape: ImageShape, extent: [usize; 3], format: (u32, u32)) -> OneImage {
        // SAFETY: as the caller promises.
        let pixels = unsafe { Region::new(pixels.as_mut_ptr().cast(), size_of_val(pixels), true) };
        let (row_pitch, slice_pitch) = (extent[0] * size_of::<T>(), extent[0] * extent[1] * size_of::<T>());
        let (channel_order, channel_type) = format;
        let image = Image { pixels, shape, extent, row_pitch, slice_pitch, channel_order, channel_type };
        OneImage { image, strays: RefCell::default() }
    }

    /// Makes a call in the last lanes, with each one's operands after the image.
    fn call<const N: usize>(&self, service: Service, types: [Type; N], lanes: &[[u32; N]]) -> Vec<[f32; 4]> {
        let (first, images) = (32 - lanes.len(), [0u64; 32]);
        let (mut words, mut colors) = ([[u32::MAX; 32]; N], [[0f32; 32]; 4]);
        for (lane, operands) in (first..).zip(lanes) {
            words.iter_mut().zip(operands).for_each(|(operand, &word)| operand[lane] = word);
        }
        let operands =
            [&[images.as_ptr().cast()], &words.each_ref().map(|it| it.as_ptr().cast())[..]].concat();
        let result_count = if service == Service::ReadImage { 4 } else { 0 };
        let call = ServiceCall {
            context: self,
            active: u32::MAX << first,
            operands: &operands,
            operand_types: &[&[Type::I64], &types[..]].concat(),
            results: &colors.each_mut().map(|color| color.as_mut_ptr().cast())[..result_count],
            result_types: &[Type::F32; 4][..result_count],
        };
        assert!(service.accepts(call.operand_types, call.result_types));
        // SAFETY: every array has 32 lanes of its type.
        unsafe { run_service(service, &call) };
        (first..32).map(|lane| colors.map(|color| color[lane])).collect()
    }

    /// The red that each sampler finds at each place.
    fn reds(&self, reads: &[(u32, [f32; 3])]) -> Vec<f32> {
        let lane = |&(sampler, [x, y, z]): &(u32, [f32; 3])| [sampler, x.to_bits(), y.to_bits(), z.to_bits()];
        let lanes: Vec<_> = reads.iter().map(lane).collect();
        let colors = self.call(Service::ReadImage, [Type::I32, Type::F32, Type::F32, Type::F32], &lanes);
        colors.iter().map(|color| color[0]).collect()
    }
}

#[test]
fn each_lane_follows_its_own_addressing_and_filter() {
    let mut pixels = [10f32, 20.0, 30.0, 40.0];
    let launch = OneImage::new(&mut pixels, ImageShape::Line, [4, 1, 1], (CL_R, CL_FLOAT));
    let cases = [
        (EDGE, 9.0, 40.0),
        (BORDER, -0.1, 0.0),
        (REPEAT, 1.3, 20.0),
        (MIRROR, 1.3, 30.0),
        (EDGE | LINEAR, 1.75, 22.5),
        (EDGE | LINEAR | NORMALIZED, 0.5, 25.0),
        (BORDER | LINEAR, 4.0, 20.0),
        (REPEAT | LINEAR, 0.0, 25.0),
        (MIRROR | LINEAR, 0.0, 10.0),
        (BORDER, f32::NAN, 0.0),
        (EDGE, f32::INFINITY, 40.0),
    ];
    assert_eq!(launch.reds(&cases.map(|(sampler, x, _)| (sampler, [x, 0.0, 0.0]))), cases.map(|case| case.2));
    assert_eq!(launch.strays.take(), []);
}

#[test]
fn depth_is_filtered_but_layers_are_not() {
    let mut pixels = [0f32, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];
    let reads = [1.0, 0.4, 9.0].map(|z| (EDGE | LINEAR, [1.0, 1.0, z]));
    let mut reds = |shape| OneImage::new(&mut pixels, shape, [2; 3], (CL_R, CL_FLOAT)).reds(&reads);
    assert_eq!(reds(ImageShape::Volume), [3.5, 1.5, 5.5]);
    assert_eq!(reds(ImageShape::PlaneArray), [5.5, 1.5, 5.5]);
}

#[test]
fn pixels_outside_are_noted_and_left_alone() {
    let mut pixels = [[9u8; 4]; 5];
    let launch = OneImage::new(&mut pixels, ImageShape::Plane, [2, 2, 1], (CL_RGBA, CL_UNORM_INT8));
    let write = |[x, y]: [i32; 2]| [x as u32, y as u32, 0, 1f32.to_bits(), 0, 0, 0.2f32.to_bits()];
    let types = [Type::I32, Type::I32, Type::I32, Type::F32, Type::F32, Type::F32, Type::F32];
    launch.call(Service::WriteImage, types, &[[1, 0], [0, 2], [2, 0], [-1, 1]].map(write));
    let colors = launch.call(Service::ReadImage, [Type::I32; 4], &[[0, 1, 0, 0], [0, 0, 2, 0]]);
    assert_eq!(colors, [[1.0, 0.0, 0.0, 0.2], [0.0; 4]]);
    assert_eq!(launch.strays.take(), [(29, true), (31, false)]);
    assert_eq!(pixels, [[9; 4], [255, 0, 0, 51], [9; 4], [9; 4], [9; 4]]);
}

#[test]
fn an_image_larger_than_its_memory_is_not_read() {
    let mut pixels = [1f32; 8];
    let launch = OneImage::new(&mut pixels[..7], ImageShape::Plane, [4, 2, 1], (CL_R, CL_FLOAT));
    assert_eq!(launch.reds(&[(EDGE, [3.0, 1.0, 0.0])]), [0.0]);
}
