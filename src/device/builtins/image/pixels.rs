//! The only code that touches an image's memory.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use super::format::{PixelFormat, Quad};
use super::{BLOCK, each};
use crate::device::Image;
use crate::device::builtins::lanes_of;

/// An image whose every pixel is known to lie inside its region.
pub struct Pixels {
    pub format: PixelFormat,
    pub extent: [i32; 3],
    start: usize,
    pitches: [usize; 3],
    is_writable: bool,
}

/// A pixel for each lane. One that is outside the image has the offset of one inside.
#[derive(Clone, Copy)]
pub struct Places {
    offsets: [usize; BLOCK],
    /// All ones where the pixel is inside, and else zero.
    pub inside: [u32; BLOCK],
}

impl Places {
    pub const ORIGIN: Places = Places { offsets: [0; BLOCK], inside: [u32::MAX; BLOCK] };
}

impl Pixels {
    pub fn new(image: &Image) -> Option<Pixels> {
        let format = PixelFormat::new(image.channel_order, image.channel_type)?;
        let pitches = [format.bytes, image.row_pitch, image.slice_pitch];
        let (mut extent, mut size) = ([0; 3], format.bytes);
        for axis in 0..3 {
            extent[axis] = i32::try_from(image.extent[axis]).ok()?;
            size = size.checked_add(image.extent[axis].checked_sub(1)?.checked_mul(pitches[axis])?)?;
        }
        let (start, is_writable) = (image.pixels.start() as usize, image.pixels.is_writable());
        (size as u64 <= image.pixels.size()).then_some(Pixels { format, extent, start, pitches, is_writable })
    }

    /// Moves along an axis, from places that have not moved along it yet.
    #[inline(always)]
    pub fn along(&self, from: &Places, axis: usize, indices: &[i32; BLOCK]) -> Places {
        let (size, pitch) = (self.extent[axis] as u32, self.pitches[axis]);
        let inside: [u32; BLOCK] = each(|lane| if (indices[lane] as u32) < size { u32::MAX } else { 0 });
        Places {
            offsets: each(|lane| from.offsets[lane] + (indices[lane] as u32 & inside[lane]) as usize * pitch),
            inside: each(|lane| from.inside[lane] & inside[lane]),
        }
    }

    /// `T` must be no larger than a pixel.
    #[inline(always)]
    fn gather<T: Copy + Default>(&self, places: &Places) -> [T; BLOCK] {
        // SAFETY: `along` only makes offsets of pixels, which `new` found to be inside the region.
        each(|lane| unsafe {
            with_exposed_provenance::<T>(self.start + places.offsets[lane]).read_unaligned()
        })
    }

    /// A pixel outside is all zeros, which in every format is the border's colour.
    #[inline(always)]
    pub fn read(&self, places: &Places, pixels: &mut Quad<BLOCK>) {
        macro_rules! spread {
            ($unit:ty, $words:literal) => {{
                let gathered = self.gather::<[$unit; $words]>(places);
                for word in 0..$words {
                    pixels[word] = each(|lane| u32::from(gathered[lane][word]) & places.inside[lane]);
                }
            }};
        }
        match self.format.bytes {
            1 => spread!(u8, 1),
            2 => spread!(u16, 1),
            4 => spread!(u32, 1),
            8 => spread!(u32, 2),
            _ => spread!(u32, 4),
        }
    }

    /// Writes the pixels of the lanes in a mask. `T` must be no larger than a pixel.
    #[inline(always)]
    fn scatter<T>(&self, places: &Places, lanes: u32, pixel: impl Fn(usize) -> T) {
        for lane in lanes_of(if self.is_writable { lanes } else { 0 }) {
            let address = with_exposed_provenance_mut::<T>(self.start + places.offsets[lane]);
            // SAFETY: as in `gather`, and the region is writable.
            unsafe { address.write_unaligned(pixel(lane)) }
        }
    }

    #[inline(always)]
    pub fn write(&self, places: &Places, lanes: u32, pixels: &Quad<BLOCK>) {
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
