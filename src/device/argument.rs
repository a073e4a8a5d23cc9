//! The values that a kernel is launched with.

use smallvec::SmallVec;

use super::{Reach, Region};
use crate::ir::{ImageQuery, ImageShape, Type};

#[derive(Clone, Debug)]
pub enum Argument {
    /// A scalar, vector or struct.
    Bytes(SmallVec<[u8; 16]>),
    /// An address, and the object that it points into. Null has [`Region::EMPTY`].
    Pointer {
        address: u64,
        region: Region,
        reach: Reach,
    },
    /// This many bytes of local memory.
    Local(usize),
    Image(Box<Image>),
    Sampler(Sampler),
}

impl Argument {
    /// A pointer to the start of an object, which leads nowhere else.
    pub fn pointer_to(region: Region) -> Argument {
        Argument::Pointer { address: region.start(), region, reach: Reach::Object }
    }

    /// The buffer, allocation or pixels that it gives a kernel.
    pub fn region(&self) -> Option<Region> {
        match self {
            Argument::Pointer { region, .. } => Some(*region),
            Argument::Image(image) => Some(image.pixels),
            _ => None,
        }
    }

    pub fn reach(&self) -> Reach {
        if let Argument::Pointer { reach, .. } = self { *reach } else { Reach::Object }
    }

    /// An element of a scalar or vector, or a sampler's bits.
    pub fn bits(&self, ty: Type, element: usize) -> u64 {
        match self {
            Argument::Bytes(bytes) => {
                let bytes = bytes.chunks_exact(ty.bytes() as usize).nth(element).unwrap_or_default();
                bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)) & ty.all_ones()
            }
            Argument::Sampler(sampler) => sampler.0.into(),
            _ => 0,
        }
    }
}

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
/// clamp 4, repeat 6, mirrored repeat 8; filter nearest 0x10, linear 0x20.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampler(pub u32);
