//! Loads and stores the pixels of an image, with their bounds checked.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use super::BLOCK;
use super::format::{PixelFormat, Quad};
use crate::{Image, each, lanes_of};

/// An image whose every pixel is known to lie inside its region.
#[derive(Clone, Copy)]
pub struct Pixels {
    format: PixelFormat,
    extent: [i32; 3],
    start: usize,
    /// The row pitch in pixels. A pixel's index within a slice fits 32 bits.
    row_pitch: u32,
    slice_pitch: usize,
    is_writable: bool,
}

/// A pixel for each lane. One that is outside the image has the position of one inside.
#[derive(Clone, Copy)]
pub struct PixelOffsets {
    in_slice: [u32; BLOCK],
    slices: [u32; BLOCK],
    /// All ones where the pixel is inside, and else zero.
    pub inside: [u32; BLOCK],
}

impl PixelOffsets {
    pub const ORIGIN: PixelOffsets =
        PixelOffsets { in_slice: [0; BLOCK], slices: [0; BLOCK], inside: [u32::MAX; BLOCK] };
}

impl Pixels {
    #[inline(always)]
    pub fn new(image: &Image) -> Option<Pixels> {
        let format = PixelFormat::new(image.channel_order, image.channel_type)?;
        let size = |axis: usize| i32::try_from(image.extent[axis]).ok().filter(|&size| size > 0);
        let (extent, [width, height, depth]) = ([size(0)?, size(1)?, size(2)?], image.extent);
        let row_pitch = u32::try_from(image.row_pitch >> format.bytes.ilog2()).ok()?;
        let slice = u32::try_from((height - 1) * row_pitch as usize + width).ok()? as usize * format.bytes;
        let bytes = (depth - 1).checked_mul(image.slice_pitch)?.checked_add(slice)?;
        let (start, is_writable) = (image.pixels.start() as usize, image.pixels.is_writable());
        let pixels = Pixels { format, extent, start, row_pitch, slice_pitch: image.slice_pitch, is_writable };
        (bytes as u64 <= image.pixels.size()).then_some(pixels)
    }

    /// The same pixels with a format made of constants, if they have that format. See `as_plain`.
    #[inline(always)]
    pub fn plain(&self, channels: usize, of_floats: bool) -> Option<Pixels> {
        let format = self.format.as_plain(channels, of_floats);
        if self.format.is_plain(channels, of_floats) { Some(Pixels { format, ..*self }) } else { None }
    }

    #[inline(always)]
    pub fn format(&self) -> &PixelFormat {
        &self.format
    }

    #[inline(always)]
    pub fn size(&self, axis: usize) -> i32 {
        self.extent[axis]
    }

    /// Adds the offsets for one axis. `from` must not include that axis yet.
    #[inline(always)]
    pub fn along(&self, from: &PixelOffsets, axis: usize, indices: &[i32; BLOCK]) -> PixelOffsets {
        let size = self.extent[axis] as u32;
        let inside: [u32; BLOCK] = each(|lane| if (indices[lane] as u32) < size { u32::MAX } else { 0 });
        let index = |lane: usize| (indices[lane] as u32).min(size - 1);
        let mut places = PixelOffsets { inside: each(|lane| from.inside[lane] & inside[lane]), ..*from };
        match axis {
            0 => places.in_slice = each(|lane| from.in_slice[lane] + index(lane)),
            1 => places.in_slice = each(|lane| from.in_slice[lane] + index(lane) * self.row_pitch),
            _ => places.slices = each(index),
        }
        places
    }

    /// `T` is as large as a pixel, here and below.
    #[inline(always)]
    fn address<T>(&self, places: &PixelOffsets, lane: usize) -> usize {
        self.start
            + places.slices[lane] as usize * self.slice_pitch
            + places.in_slice[lane] as usize * size_of::<T>()
    }

    #[inline(always)]
    fn gather<T: Copy + Default>(&self, places: &PixelOffsets) -> [T; BLOCK] {
        // SAFETY: `along` only makes places of pixels, which `new` found to be inside the region.
        each(|lane| unsafe { with_exposed_provenance::<T>(self.address::<T>(places, lane)).read_unaligned() })
    }

    /// A pixel outside is all zeros, which in every format is the border's colour.
    #[inline(always)]
    pub fn read(&self, places: &PixelOffsets) -> Quad<BLOCK> {
        let mut pixels = [[0; BLOCK]; 4];
        macro_rules! spread {
            ($unit:ty, $count:literal: $($word:literal)*) => {{
                let gathered = self.gather::<[$unit; $count]>(places);
                $(pixels[$word] = each(|lane| u32::from(gathered[lane][$word]) & places.inside[lane]);)*
            }};
        }
        match self.format.bytes {
            1 => spread!(u8, 1: 0),
            2 => spread!(u16, 1: 0),
            4 => spread!(u32, 1: 0),
            8 => spread!(u32, 2: 0 1),
            _ => spread!(u32, 4: 0 1 2 3),
        }
        pixels
    }

    /// Writes the pixels of the lanes in a mask.
    #[inline(always)]
    fn scatter<T>(&self, places: &PixelOffsets, lanes: u32, pixel: impl Fn(usize) -> T) {
        for lane in lanes_of(if self.is_writable { lanes } else { 0 }).map(|lane| lane % BLOCK) {
            // SAFETY: as in `gather`, and the region is writable.
            unsafe {
                with_exposed_provenance_mut::<T>(self.address::<T>(places, lane)).write_unaligned(pixel(lane))
            }
        }
    }

    #[inline(always)]
    pub fn write(&self, places: &PixelOffsets, lanes: u32, pixels: &Quad<BLOCK>) {
        let [a, b, c, d] = pixels;
        match self.format.bytes {
            1 => self.scatter(places, lanes, |lane| a[lane] as u8),
            2 => self.scatter(places, lanes, |lane| a[lane] as u16),
            4 => self.scatter(places, lanes, |lane| a[lane]),
            8 => self.scatter(places, lanes, |lane| [a[lane], b[lane]]),
            _ => self.scatter(places, lanes, |lane| [a[lane], b[lane], c[lane], d[lane]]),
        }
    }
}
