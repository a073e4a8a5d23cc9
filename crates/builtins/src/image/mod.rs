//! Runs image reads, writes and queries. Modes and formats are looked at once for a block of lanes, and all the
//! arithmetic in between is on whole blocks.

pub(super) mod bytes;
mod format;
mod inline;
mod object;
mod pixels;
mod sampling;
mod touched;

use weftcl_host::cpu::vectorised;
use weftcl_ir::{ImageQuery, ImageShape, Lane, Type};

pub use self::format::PixelFormat;
use self::format::Quad;
pub use self::inline::InlineImage;
pub use self::object::{Image, Sampler};
use self::pixels::{PixelOffsets, Pixels};
use self::sampling::{Addressing, Mode, Taps, find_taps, layers};
pub use self::touched::{ByteRecorder, PixelAccess, note_pixels};
use super::{LANES, ValidCall, each, lanes_of, mask_where};

const BLOCK: usize = 8;

/// A fully unrolled loop, so that the arrays that it indexes can stay in registers.
macro_rules! repeat {
    ($index:ident in [$($value:literal)*] below $end:expr => $body:expr) => {$({
        let $index: usize = $value;
        if $index < $end {
            $body
        }
    })*};
}
use repeat;

/// Returns `$body` early if the pixels have a common format. Each such format gets its own specialised copy of it.
macro_rules! return_if_plain {
    ($pixels:ident => $body:expr) => {
        return_if_plain!($pixels => $body, (4, false) (4, true) (1, false) (1, true))
    };
    ($pixels:ident => $body:expr, $(($channels:literal, $of_floats:literal))*) => {{$(
        if let Some($pixels) = $pixels.plain($channels, $of_floats) {
            return $body;
        }
    )*}};
}

fn image_at(call: ValidCall<'_>, index: u64) -> Option<&Image> {
    call.0.context.image(index)
}

/// How many axes are filtered, and whether the last coordinate is a layer.
#[inline(always)]
fn dimensions(shape: ImageShape) -> (usize, bool) {
    match shape {
        ImageShape::Line | ImageShape::Buffer => (1, false),
        ImageShape::LineArray => (1, true),
        ImageShape::Plane => (2, false),
        ImageShape::PlaneArray => (2, true),
        ImageShape::Volume => (3, false),
    }
}

pub fn query(query: ImageQuery, call: ValidCall<'_>) {
    let (indices, mut last) = (call.operand::<u64>(0), None);
    let answers = indices.map(|index| {
        last = last.filter(|&(known, _)| known == index);
        last.get_or_insert_with(|| (index, image_at(call, index).map_or(0, |image| image.answer(query)))).1
    });
    call.set_result(0, answers);
}

/// The blocks that have a lane in a mask: the first lane of each, and its part of the mask.
#[inline(always)]
fn blocks_of(mask: u32) -> impl Iterator<Item = (usize, u32)> {
    let part = move |block| (block * BLOCK, (mask >> (block * BLOCK)) & ((1 << BLOCK) - 1));
    (0..LANES / BLOCK).map(part).filter(|&(_, lanes)| lanes != 0)
}

/// The lanes whose operand is the same as in lane `model`. Nearly always that is all of them.
#[inline(always)]
fn alike<T: Lane>(call: ValidCall<'_>, operand: usize, model: usize) -> (T, u32) {
    let values = call.operand::<T>(operand);
    let wanted = values[model].to_word();
    let all_are = values.iter().fold(true, |all, value| all & (value.to_word() == wanted));
    (values[model], if all_are { u32::MAX } else { mask_where(&values, |value| value.to_word() == wanted) })
}

fn report_outside(call: ValidCall<'_>, index: u64, outside: u32, is_write: bool) {
    if let Some(lane) = lanes_of(outside).next() {
        call.0.context.report_out_of_bounds_pixel(index, lane, is_write);
    }
}

/// The lanes of a read that have one image and one sampler.
#[derive(Clone, Copy)]
struct Read<'a> {
    call: ValidCall<'a>,
    lanes: u32,
    /// No earlier lanes have results to keep.
    is_first: bool,
    mode: Mode,
    are_floats: bool,
}

vectorised!(pub fn read(call: ValidCall<'_>) = read_lanes);

#[inline(always)]
fn read_lanes(call: ValidCall<'_>) {
    let (are_floats, mut waiting) = (call.0.operand_types[2] == Type::F32, call.0.active);
    while let Some(model) = lanes_of(waiting).next() {
        let ((index, same_image), (sampler, same_sampler)) = (alike(call, 0, model), alike(call, 1, model));
        let (lanes, is_first) = (waiting & same_image & same_sampler, waiting == call.0.active);
        waiting &= !lanes;
        let read = Read { call, lanes, is_first, mode: Sampler(sampler).into(), are_floats };
        match image_at(call, index).and_then(|image| Some((Pixels::new(image)?, image.shape))) {
            Some((pixels, shape)) => report_outside(call, index, read.sample(&pixels, shape), false),
            None => blocks_of(lanes).for_each(|(first, lanes)| read.deliver(first, lanes, [[0; BLOCK]; 4])),
        }
    }
}

impl Read<'_> {
    /// Samples the image. Returns the lanes that were out of bounds with no addressing mode.
    #[inline(always)]
    fn sample(self, pixels: &Pixels, shape: ImageShape) -> u32 {
        let mut taps = [Taps::NONE; 3];
        for (axis, taps) in taps.iter_mut().enumerate().take(dimensions(shape).0) {
            find_taps(taps, self.mode, &self.call.operand(2 + axis), self.are_floats, pixels.size(axis));
        }
        let filters = self.mode.is_linear && self.are_floats && !pixels.format().holds_integers();
        match (shape, filters) {
            (ImageShape::Plane, true) => {
                return_if_plain!(pixels => self.blocks(&pixels, &taps, ImageShape::Plane, true))
            }
            (ImageShape::Plane, false) => {
                return_if_plain!(pixels => self.blocks(&pixels, &taps, ImageShape::Plane, false))
            }
            _ => {}
        }
        self.blocks(pixels, &taps, shape, filters)
    }

    #[inline(always)]
    fn blocks(self, pixels: &Pixels, taps: &[Taps; 3], shape: ImageShape, filters: bool) -> u32 {
        let ((axes, is_array), mut outside) = (dimensions(shape), 0);
        for (first, lanes) in blocks_of(self.lanes) {
            let mut places = PixelOffsets::ORIGIN;
            if is_array {
                let layers = layers(&self.call.block(4, first), self.are_floats, pixels.size(2));
                places = pixels.along(&places, 2, &layers);
            }
            let stored = if filters {
                filtered(pixels, places, &taps[..axes], first)
            } else {
                repeat!(axis in [0 1 2] below axes =>
                    places = pixels.along(&places, axis, taps[axis].indices(0, first)));
                if self.mode.addressing == Addressing::None && places.inside != [u32::MAX; BLOCK] {
                    outside |= (lanes & mask_where(&places.inside, |inside| inside == 0)) << first;
                }
                decoded(pixels, &places)
            };
            self.deliver(first, lanes, pixels.format().colors(stored));
        }
        outside
    }

    #[inline(always)]
    fn deliver(self, first: usize, lanes: u32, colors: Quad<BLOCK>) {
        if self.is_first {
            repeat!(component in [0 1 2 3] below 4 => self.call.set_block(component, first, colors[component]));
            return;
        }
        for (component, color) in colors.into_iter().enumerate() {
            lanes_of(lanes).for_each(|lane| self.call.set_block(component, first + lane, [color[lane]]));
        }
    }
}

#[inline(always)]
fn decoded(pixels: &Pixels, places: &PixelOffsets) -> Quad<BLOCK> {
    let (format, raw, mut stored) = (pixels.format(), pixels.read(places), [[0; BLOCK]; 4]);
    repeat!(channel in [0 1 2 3] below format.channels => stored[channel] = format.decode(&raw, channel));
    stored
}

/// The weighted sum of the decoded pixels at the corners around each place.
#[inline(always)]
fn filtered(pixels: &Pixels, origin: PixelOffsets, taps: &[Taps], first: usize) -> Quad<BLOCK> {
    let (axes, mut sums) = (taps.len(), [[0; BLOCK]; 4]);
    for corner in 0..1usize << axes {
        let (mut places, mut weight) = (origin, [1.0; BLOCK]);
        repeat!(axis in [0 1 2] below axes => {
            let side = corner >> axis & 1;
            places = pixels.along(&places, axis, taps[axis].indices(side, first));
            let shares = taps[axis].shares(side, first);
            weight = each(|lane| weight[lane] * shares[lane]);
        });
        let new = decoded(pixels, &places);
        repeat!(channel in [0 1 2 3] below pixels.format().channels => {
            let [sum, new] = [sums[channel], new[channel]];
            sums[channel] = each(|at| (f32::from_bits(sum[at]) + weight[at] * f32::from_bits(new[at])).to_bits());
        });
    }
    sums
}

vectorised!(pub fn write(call: ValidCall<'_>) = write_lanes);

#[inline(always)]
fn write_lanes(call: ValidCall<'_>) {
    let mut waiting = call.0.active;
    while let Some(model) = lanes_of(waiting).next() {
        let (index, same_image) = alike(call, 0, model);
        if let Some(pixels) = image_at(call, index).and_then(Pixels::new) {
            report_outside(call, index, write_to(&pixels, call, waiting & same_image), true);
        }
        waiting &= !same_image;
    }
}

/// Writes the pixels. Returns the lanes that were out of bounds.
#[inline(always)]
fn write_to(pixels: &Pixels, call: ValidCall<'_>, lanes: u32) -> u32 {
    return_if_plain!(pixels => write_blocks(&pixels, call, lanes));
    write_blocks(pixels, call, lanes)
}

#[inline(always)]
fn write_blocks(pixels: &Pixels, call: ValidCall<'_>, lanes: u32) -> u32 {
    let mut outside = 0;
    for (first, lanes) in blocks_of(lanes) {
        let (mut places, mut colors) = (PixelOffsets::ORIGIN, [[0; BLOCK]; 4]);
        repeat!(axis in [0 1 2] below 3 => {
            let coordinates = call.block::<u32, BLOCK>(1 + axis, first);
            places = pixels.along(&places, axis, &each(|lane| coordinates[lane] as i32));
        });
        repeat!(component in [0 1 2 3] below 4 => colors[component] = call.block(4 + component, first));
        let inside = mask_where(&places.inside, |inside| inside != 0);
        outside |= (lanes & !inside) << first;
        pixels.write(&places, lanes & inside, &pixels.format().encode(&colors));
    }
    outside
}
