//! Image reads, writes and queries, which all become services.

use smallvec::smallvec;
use spirv::Op;
use weftcl_ir as ir;
use weftcl_ir::Type::{F32, I32};
use weftcl_ir::{Arith, ImageQuery, ImageShape, Service, Value, Values};

use super::{LoweredValue, Lowerer};
use crate::binary::{Id, Words};
use crate::error::{Result, refuse};
use crate::types::{Type, TypeKind};

/// Unnormalised coordinates, no addressing and the nearest pixel.
const NO_SAMPLER: u64 = 0x10;
/// The bit of a sampler that rounds the weights of a linear filter to eight bits.
const COARSE_WEIGHTS: u64 = 0x100;
/// SPIR-V counts channel orders and types from zero, and the API from these.
pub const FIRST_CHANNEL_ORDER: u64 = 0x10B0;
pub const FIRST_CHANNEL_TYPE: u64 = 0x10D0;

/// Which of x, y and z each of an image's coordinates is.
fn axes(image: &Type) -> Result<&'static [u8]> {
    let TypeKind::Image(shape, ..) = image.kind else { refuse!("an image is needed") };
    Ok(match shape {
        ImageShape::Line | ImageShape::Buffer => &[0],
        ImageShape::LineArray => &[0, 2],
        ImageShape::Plane => &[0, 1],
        ImageShape::PlaneArray | ImageShape::Volume => &[0, 1, 2],
    })
}

impl<'m> Lowerer<'_, 'm> {
    pub(super) fn image(&mut self, op: Op, ty: &Type, words: Words<'m>) -> Result<Values> {
        let LoweredValue { ty: mut image, mut parts } = self.operand(words.get(0)?)?;
        if matches!(op, Op::Image | Op::ImageSampleExplicitLod) {
            image = image.member(0)?.ty;
        }
        let (axes, element) = (axes(&image)?, ty.element()?);
        let mut query = |query, first| {
            let answer = self.b.emit_one(ir::Op::Service(Service::ImageQuery(query)), &parts[..1], I32);
            let answer = if first == 0 { answer } else { self.b.with_constant(Arith::Sub, answer, first) };
            self.b.resize(answer, element, false)
        };
        match op {
            Op::Image => Ok(parts[..1].into()),
            Op::ImageQueryOrder => Ok(smallvec![query(ImageQuery::ChannelOrder, FIRST_CHANNEL_ORDER)]),
            Op::ImageQueryFormat => Ok(smallvec![query(ImageQuery::ChannelType, FIRST_CHANNEL_TYPE)]),
            Op::ImageQuerySize | Op::ImageQuerySizeLod => {
                Ok(axes.iter().map(|&axis| query(ImageQuery::Extent(axis), 0)).collect())
            }
            _ => {
                if op == Op::ImageRead {
                    parts.push(self.b.constant(I32, NO_SAMPLER));
                }
                parts.extend(self.coordinates(words.get(1)?, axes)?);
                let channel = if ty.is_half { F32 } else { element };
                self.probe_channel_type(parts[0], channel);
                self.probe_sampler(parts[1], parts[2], channel);
                if self.program.options.device.is_loose {
                    parts[1] = self.b.with_constant(Arith::Or, parts[1], COARSE_WEIGHTS);
                }
                let mut color = self.b.emit(ir::Op::Service(Service::ReadImage), &parts, &[channel; 4]);
                color.truncate(ty.scalars as usize);
                Ok(self.narrowed(ty, color))
            }
        }
    }

    pub(super) fn write_image(&mut self, words: Words<'m>) -> Result<()> {
        let [image, place, color] = words.first()?;
        let LoweredValue { ty, parts: mut args } = self.operand(image)?;
        args.extend(self.coordinates(place, axes(&ty)?)?);
        args.extend(self.widened(color)?.iter().copied().cycle().take(4));
        self.probe_channel_type(args[0], self.b.type_of(args[args.len() - 1]));
        self.b.emit(ir::Op::Service(Service::WriteImage), &args, &[]);
        Ok(())
    }

    fn coordinates(&mut self, id: Id, axes: &[u8]) -> Result<[Value; 3]> {
        let given = self.widened(id)?;
        if given.len() < axes.len() {
            refuse!("the image needs {} coordinates", axes.len());
        }
        let mut place = [self.b.constant(self.b.type_of(given[0]), 0); 3];
        axes.iter().zip(given).for_each(|(&axis, coordinate)| place[usize::from(axis)] = coordinate);
        Ok(place)
    }
}
