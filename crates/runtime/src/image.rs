//! Image formats and layouts, and samplers.

use std::sync::Arc;

use once_cell::sync::Lazy;
use weftcl_ir::ImageShape;
use weftcl_profile::profile;

use super::{Context, Identity};
use crate::sys::*;

pub const IMAGE_TYPES: [(cl_mem_object_type, ImageShape); 6] = [
    (CL_MEM_OBJECT_IMAGE1D, ImageShape::Line),
    (CL_MEM_OBJECT_IMAGE1D_BUFFER, ImageShape::Buffer),
    (CL_MEM_OBJECT_IMAGE1D_ARRAY, ImageShape::LineArray),
    (CL_MEM_OBJECT_IMAGE2D, ImageShape::Plane),
    (CL_MEM_OBJECT_IMAGE2D_ARRAY, ImageShape::PlaneArray),
    (CL_MEM_OBJECT_IMAGE3D, ImageShape::Volume),
];

/// Laid out as `cl_image_format`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageFormat {
    pub order: cl_channel_order,
    pub channel_type: cl_channel_type,
}

const CHANNEL_TYPES: [cl_channel_type; 12] = [
    CL_SNORM_INT8,
    CL_SNORM_INT16,
    CL_UNORM_INT8,
    CL_UNORM_INT16,
    CL_SIGNED_INT8,
    CL_SIGNED_INT16,
    CL_SIGNED_INT32,
    CL_UNSIGNED_INT8,
    CL_UNSIGNED_INT16,
    CL_UNSIGNED_INT32,
    CL_HALF_FLOAT,
    CL_FLOAT,
];

/// Every format that some kind of image supports.
pub static FORMATS: Lazy<Vec<ImageFormat>> = Lazy::new(|| {
    let pairs = |orders: &'static [cl_channel_order], types: &'static [cl_channel_type]| {
        orders.iter().flat_map(move |&order| {
            types.iter().map(move |&channel_type| ImageFormat { order, channel_type })
        })
    };
    pairs(&[CL_R, CL_RG, CL_RGBA, CL_A], &CHANNEL_TYPES)
        .chain(pairs(&[CL_BGRA, CL_ARGB], &[CL_UNORM_INT8, CL_SNORM_INT8, CL_SIGNED_INT8, CL_UNSIGNED_INT8]))
        .chain(pairs(&[CL_sRGBA], &[CL_UNORM_INT8]))
        .chain(pairs(&[CL_DEPTH], &[CL_UNORM_INT16, CL_FLOAT]))
        .collect()
});

#[allow(non_upper_case_globals)]
impl ImageFormat {
    /// The bytes of a pixel, if the specification allows the format.
    pub fn pixel_size(self) -> Option<usize> {
        let channel = match self.channel_type {
            CL_UNORM_SHORT_565 | CL_UNORM_SHORT_555 => {
                return matches!(self.order, CL_RGB | CL_RGBx).then_some(2);
            }
            CL_UNORM_INT_101010 => return matches!(self.order, CL_RGB | CL_RGBx).then_some(4),
            CL_UNORM_INT_101010_2 => return (self.order == CL_RGBA).then_some(4),
            CL_SNORM_INT8 | CL_UNORM_INT8 | CL_SIGNED_INT8 | CL_UNSIGNED_INT8 => 1,
            CL_SNORM_INT16 | CL_UNORM_INT16 | CL_SIGNED_INT16 | CL_UNSIGNED_INT16 | CL_HALF_FLOAT => 2,
            CL_SIGNED_INT32 | CL_UNSIGNED_INT32 | CL_FLOAT => 4,
            _ => return None,
        };
        let channels = match self.order {
            CL_R | CL_A | CL_INTENSITY | CL_LUMINANCE | CL_DEPTH => 1,
            CL_RG | CL_RA | CL_Rx => 2,
            CL_RGx | CL_sRGB => 3,
            CL_RGBA | CL_BGRA | CL_ARGB | CL_ABGR | CL_sRGBA | CL_sBGRA | CL_sRGBx => 4,
            _ => return None,
        };
        Some(channel * channels)
    }

    fn is_offered(self) -> bool {
        let behaviour = &profile().behaviour;
        profile().offers("__opencl_c_images")
            && match (self.order, self.channel_type) {
                (CL_RGBA, CL_SNORM_INT8 | CL_SNORM_INT16) => !behaviour.only_required_formats,
                (CL_RGBA, _) | (CL_BGRA, CL_UNORM_INT8) => true,
                (CL_DEPTH, _) => profile().offers("cl_khr_depth_images"),
                (CL_sRGBA, _) => behaviour.srgb_images,
                _ => !behaviour.only_required_formats,
            }
    }

    pub fn is_supported(self, shape: ImageShape, flags: cl_mem_flags) -> bool {
        FORMATS.contains(&self)
            && self.is_offered()
            && match self.order {
                CL_DEPTH => matches!(shape, ImageShape::Plane | ImageShape::PlaneArray),
                // Kernels may not write sRGB images.
                CL_sRGBA => {
                    flags & (CL_MEM_WRITE_ONLY | CL_MEM_READ_WRITE | CL_MEM_KERNEL_READ_AND_WRITE) == 0
                }
                _ => true,
            }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ImageLayout {
    pub format: ImageFormat,
    pub shape: ImageShape,
    pub pixel_size: usize,
    /// Width, height and depth, with 1 for an unused one. An array's layers count as its depth.
    pub extent: [usize; 3],
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl ImageLayout {
    pub fn has_slices(&self) -> bool {
        matches!(self.shape, ImageShape::LineArray | ImageShape::PlaneArray | ImageShape::Volume)
    }
}

pub struct SamplerObject {
    pub identity: Identity,
    pub context: Arc<Context>,
    pub is_normalized: bool,
    pub addressing: cl_addressing_mode,
    pub filter: cl_filter_mode,
    /// As the application gave them.
    pub properties: Vec<u64>,
}

impl SamplerObject {
    pub fn for_device(&self) -> weftcl_builtins::Sampler {
        let filter = if self.filter == CL_FILTER_LINEAR { 0x20 } else { 0x10 };
        weftcl_builtins::Sampler(
            u32::from(self.is_normalized) | (self.addressing - CL_ADDRESS_NONE) << 1 | filter,
        )
    }
}
