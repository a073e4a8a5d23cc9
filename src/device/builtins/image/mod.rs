//! Image reads, writes and queries. Modes and formats are looked at once for a block of lanes, and all
//! the arithmetic in between is on whole blocks.

mod format;
mod pixels;
mod sampling;

use multiversion::multiversion;

pub use self::format::PixelFormat;
use self::format::Quad;
use self::pixels::{Pixels, Places};
use self::sampling::{Addressing, Mode, Taps, layers};
use super::{Call, LANES, lanes_of, mask_where};
use crate::device::{Argument, Image, Sampler};
use crate::ir::{ImageQuery, ImageShape, Type};

const BLOCK: usize = 16;

/// Like `array::from_fn`, but sure to be inlined, and so compiled for its caller's CPU.
#[inline(always)]
fn each<T: Copy + Default, const N: usize>(lane_value: impl Fn(usize) -> T) -> [T; N] {
    let mut values = [T::default(); N];
    for (lane, value) in values.iter_mut().enumerate() {
        *value = lane_value(lane);
    }
    values
}

fn image_at(call: Call<'_>, index: u64) -> Option<&Image> {
    if let Argument::Image(image) = call.0.surroundings.argument(index)? { Some(image) } else { None }
}

/// How many axes are filtered, and whether the last coordinate is a layer.
fn dimensions(shape: ImageShape) -> (usize, bool) {
    match shape {
        ImageShape::Line | ImageShape::Buffer => (1, false),
        ImageShape::LineArray => (1, true),
        ImageShape::Plane => (2, false),
        ImageShape::PlaneArray => (2, true),
        ImageShape::Volume => (3, false),
    }
}

pub fn query(query: ImageQuery, call: Call<'_>) {
    let answer = |image: &Image| match query {
        ImageQuery::Extent(axis) => image.extent[usize::from(axis)] as u32,
        ImageQuery::ChannelOrder => image.channel_order,
        ImageQuery::ChannelType => image.channel_type,
    };
    let (indices, mut last) = (call.operand::<u64>(0), None);
    let answers = indices.map(|index| {
        last = last.filter(|&(known, _)| known == index);
        last.get_or_insert_with(|| (index, image_at(call, index).map_or(0, answer))).1
    });
    call.set_result(0, answers);
}

/// The blocks that have a lane in a mask: the index of each, and its part of the mask.
#[inline(always)]
fn blocks_of(mask: u32) -> impl Iterator<Item = (usize, u32)> {
    let part = move |block| (block, (mask >> (block * BLOCK)) & ((1 << BLOCK) - 1));
    (0..LANES / BLOCK).map(part).filter(|&(_, lanes)| lanes != 0)
}

#[inline(always)]
fn block_of(call: Call<'_>, operand: usize, block: usize) -> [u32; BLOCK] {
    call.operand::<u32>(operand).as_chunks().0[block]
}

fn note_strays(call: Call<'_>, index: u64, strays: u32, is_write: bool) {
    if let Some(lane) = lanes_of(strays).next() {
        call.0.surroundings.note_stray_pixel(index, lane, is_write);
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
pub fn read(call: Call<'_>) {
    let (indices, samplers) = (call.operand::<u64>(0), call.operand::<u32>(1));
    let are_floats = call.0.operand_types[2] == Type::F32;
    let (mut colors, mut waiting) = ([[0; LANES]; 4], call.0.active);
    // Nearly always, all lanes have the same image and sampler, and this runs once.
    while let Some(first) = lanes_of(waiting).next() {
        let (index, sampler) = (indices[first], samplers[first]);
        let alike =
            waiting & mask_where(&indices, |it| it == index) & mask_where(&samplers, |it| it == sampler);
        waiting &= !alike;
        let Some(image) = image_at(call, index) else { continue };
        let Some(pixels) = Pixels::new(image) else { continue };
        for (block, lanes) in blocks_of(alike) {
            let place = [block_of(call, 2, block), block_of(call, 3, block), block_of(call, 4, block)];
            let (stored, strays) = sample(&pixels, image.shape, Sampler(sampler).into(), &place, are_floats);
            note_strays(call, index, (strays & lanes) << (block * BLOCK), false);
            for (component, color) in colors.iter_mut().enumerate() {
                let (new, color) =
                    (pixels.format.component(&stored, component), &mut color.as_chunks_mut().0[block]);
                *color =
                    each::<_, BLOCK>(|lane| if lanes & 1 << lane != 0 { new[lane] } else { color[lane] });
            }
        }
    }
    for (component, color) in colors.into_iter().enumerate() {
        call.set_result(component, color);
    }
}

/// The decoded channels at each lane's place, and the lanes that read outside without leave to.
#[inline(always)]
fn sample(
    pixels: &Pixels,
    shape: ImageShape,
    mode: Mode,
    place: &[[u32; BLOCK]; 3],
    are_floats: bool,
) -> (Quad<BLOCK>, u32) {
    let ((axes, is_array), format) = (dimensions(shape), &pixels.format);
    let mut origin = Places::ORIGIN;
    if is_array {
        origin = pixels.along(&origin, 2, &layers(&place[2], are_floats, pixels.extent[2]));
    }
    let mut taps = [Taps::default(); 3];
    for axis in 0..axes {
        if are_floats {
            taps[axis] = mode.taps(&place[axis], pixels.extent[axis]);
        } else {
            taps[axis].indices[0] = mode.address(each(|lane| place[axis][lane] as i32), pixels.extent[axis]);
        }
    }
    let filters = mode.is_linear && are_floats && !format.holds_integers();
    let (mut raw, mut stored) = ([[0; BLOCK]; 4], [[0; BLOCK]; 4]);
    for corner in 0..if filters { 1 << axes } else { 1 } {
        let (mut places, mut weight) = (origin, [1.0; BLOCK]);
        for (axis, Taps { indices, share }) in taps[..axes].iter().enumerate() {
            let side = corner >> axis & 1;
            places = pixels.along(&places, axis, &indices[side]);
            weight = each(|lane| weight[lane] * if side == 1 { share[lane] } else { 1.0 - share[lane] });
        }
        pixels.read(&places, &mut raw);
        for (channel, sum) in stored[..format.channels].iter_mut().enumerate() {
            let new = format.decode(&raw, channel);
            let add = |lane: usize| {
                (f32::from_bits(sum[lane]) + weight[lane] * f32::from_bits(new[lane])).to_bits()
            };
            *sum = if filters { each(add) } else { new };
        }
        if mode.addressing == Addressing::None {
            return (stored, mask_where(&places.inside, |inside| inside == 0));
        }
    }
    (stored, 0)
}

#[multiversion(targets("x86_64+avx2+fma"))]
pub fn write(call: Call<'_>) {
    let (indices, mut waiting) = (call.operand::<u64>(0), call.0.active);
    while let Some(index) = lanes_of(waiting).next().map(|first| indices[first]) {
        let alike = waiting & mask_where(&indices, |it| it == index);
        waiting &= !alike;
        let Some(pixels) = image_at(call, index).and_then(Pixels::new) else { continue };
        for (block, lanes) in blocks_of(alike) {
            let (mut places, mut colors) = (Places::ORIGIN, [[0; BLOCK]; 4]);
            for axis in 0..3 {
                let coordinates = block_of(call, 1 + axis, block);
                places = pixels.along(&places, axis, &each(|lane| coordinates[lane] as i32));
            }
            for (component, color) in colors.iter_mut().enumerate() {
                *color = block_of(call, 4 + component, block);
            }
            let inside = mask_where(&places.inside, |inside| inside != 0);
            note_strays(call, index, (lanes & !inside) << (block * BLOCK), true);
            pixels.write(&places, lanes & inside, &pixels.format.encode(&colors));
        }
    }
}
