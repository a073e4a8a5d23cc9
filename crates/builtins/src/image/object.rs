//! Describes images and samplers as a kernel receives them.

use weftcl_ir::{ImageQuery, ImageShape};

use crate::Region;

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
