//! Describes images and samplers as a kernel receives them.

use weftcl_ir::{ImageQuery, ImageShape};

use crate::{PixelFormat, Region};

#[derive(Clone, Copy, Debug)]
pub struct Image {
    pub pixels: Region,
    pub shape: ImageShape,
    /// Width, height and depth, with 1 for an unused one. An array's layers count as its depth.
    pub extent: [usize; 3],
    pub row_pitch: usize,
    /// The bytes from one slice or layer to the next.
    pub slice_pitch: usize,
    /// A `cl_channel_order`.
    pub channel_order: u32,
    /// A `cl_channel_type`.
    pub channel_type: u32,
}

impl Image {
    /// The coordinates of the pixel that holds a byte. An array's layer is the last.
    pub fn pixel_at(&self, offset: usize) -> Vec<usize> {
        let size = PixelFormat::new(self.channel_order, self.channel_type).map_or(1, |format| format.bytes);
        let (axes, is_array) = super::dimensions(self.shape);
        let (mut place, mut rest) = ([0; 3], offset);
        for (axis, pitch) in [size, self.row_pitch, self.slice_pitch].into_iter().enumerate().rev() {
            if self.extent[axis] > 1 {
                (place[axis], rest) = (rest / pitch, rest % pitch);
            }
        }
        place[..axes].iter().copied().chain(is_array.then_some(place[2])).collect()
    }

    pub fn answer(&self, query: ImageQuery) -> u32 {
        match query {
            ImageQuery::Extent(axis) => self.extent[usize::from(axis)] as u32,
            ImageQuery::ChannelOrder => self.channel_order,
            ImageQuery::ChannelType => self.channel_type,
            ImageQuery::RowPitch => self.row_pitch as u32,
            ImageQuery::SlicePitch => self.slice_pitch as u32,
        }
    }
}

/// A sampler as OpenCL C's `CLK_*` bits: normalised coordinates 1; addressing none 0, clamp to edge 2,
/// clamp 4, repeat 6, mirrored repeat 8; filter nearest 0x10, linear 0x20. The driver adds 0x100 for weights of eight bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampler(pub u32);
