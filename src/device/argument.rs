//! The values that a kernel is launched with.

use smallvec::SmallVec;

use super::Region;
use crate::ir::ImageShape;

#[derive(Clone, Debug)]
pub enum Argument {
    /// A scalar, vector or struct.
    Bytes(SmallVec<[u8; 16]>),
    /// An address, and the memory that may be reached from it. Null has [`Region::EMPTY`].
    Pointer {
        address: u64,
        region: Region,
    },
    /// This many bytes of local memory.
    Local(usize),
    Image(Box<Image>),
    Sampler(Sampler),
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

/// A sampler as OpenCL C's `CLK_*` bits: normalised coordinates 1; addressing none 0, clamp to edge 2,
/// clamp 4, repeat 6, mirrored repeat 8; filter nearest 0x10, linear 0x20.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampler(pub u32);
