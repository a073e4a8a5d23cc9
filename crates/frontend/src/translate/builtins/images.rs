//! Image reads, writes and queries.

use spirv::Op::*;
use spirv::{Dim, ImageOperands};
use weftcl_spirv::{FIRST_CHANNEL_ORDER, FIRST_CHANNEL_TYPE};

use super::BuiltinCall;
use crate::llvm::{LlvmKind, Type};
use crate::translate::{Id, Section, Translated, Writer};

impl Writer<'_> {
    /// The type that OpenCL C spells as, for example, `read_only image2d_array_t`.
    pub fn image_type(&self, spelling: &str) -> Option<Id> {
        let (access, name) = spelling.split_once(" image")?;
        let access = ["read_only", "write_only", "read_write"].iter().position(|&it| it == access)? as u32;
        let dimension = match name.strip_suffix("_t")?.get(..2)? {
            _ if name.contains("buffer") => Dim::DimBuffer,
            "1d" => Dim::Dim1D,
            "2d" => Dim::Dim2D,
            _ => Dim::Dim3D,
        };
        let [depth, array] = ["depth", "array"].map(|word| name.contains(word).into());
        Some(self.declare(TypeImage, &[self.ty(Type::VOID), dimension as u32, depth, array, 0, 0, 0, access]))
    }

    pub(super) fn image_function(&self, call: BuiltinCall<'_>) -> Option<Translated> {
        let (spelling, ty) = (call.types.first()?, call.result);
        let image_type = self.image_type(spelling)?;
        let image = self.put_result(Section::Body, Bitcast, image_type, &[call.arguments[0].id]);
        let code = |op, first: u64| self.op(IAdd, &[self.emit(op, ty, &[image]), self.constant(ty, first)]);
        Some(match (call.name, &call.arguments[1..]) {
            ("get_image_channel_order", []) => code(ImageQueryOrder, FIRST_CHANNEL_ORDER),
            ("get_image_channel_data_type", []) => code(ImageQueryFormat, FIRST_CHANNEL_TYPE),
            (name, []) => {
                let sides = ["1d", "2d", "3d"].iter().position(|it| spelling.contains(it))? + 1;
                let count = sides as u32 + u32::from(spelling.contains("array"));
                let extents = if count == 1 { ty.element() } else { ty.times(count) };
                let mut extents = self.components(self.emit(ImageQuerySize, extents, &[image]));
                match name {
                    "get_image_width" => extents[0],
                    "get_image_height" => *extents.get(1)?,
                    "get_image_dim" => {
                        extents.resize(ty.lanes? as usize, self.zero(ty.element()));
                        self.construct(ty, &extents)
                    }
                    _ => *extents.last()?,
                }
            }
            (_, [place]) => self.emit(ImageRead, ty, &[image, place.id]),
            (name, [place, color]) if name.starts_with("write") => {
                self.perform(ImageWrite, &[image, place.id, color.id])
            }
            (_, [sampler, place]) => {
                let bits = self.emit(ConvertPtrToU, Type::INT, &[sampler.id]);
                let sampler =
                    self.put_result(Section::Body, Bitcast, self.declare(TypeSampler, &[]), &[bits.id]);
                let pair_type = self.declare(TypeSampledImage, &[image_type]);
                let pair = self.put_result(Section::Body, SampledImage, pair_type, &[image, sampler]);
                let level = self.zero(Type::scalar(LlvmKind::Float(32)));
                self.emit(ImageSampleExplicitLod, ty, &[pair, place.id, ImageOperands::LOD.bits(), level.id])
            }
            _ => return None,
        })
    }
}
