//! `SPV_INTEL_subgroups`: shuffles of two sources, and blocks of memory that a sub-group moves together.

use spirv::Op;
use weftcl_ir as ir;
use weftcl_ir::Type::I32;
use weftcl_ir::{Arith, ImageShape, Service, SubGroup, Value, Values};

use super::probes::Style;
use super::{LoweredValue, Lowerer};
use crate::binary::Words;
use crate::error::{Result, refuse};
use crate::expand::Emit;
use crate::types::{ScalarRun, Type, TypeKind};

impl<'m> Lowerer<'_, 'm> {
    pub(super) fn intel_shuffle(&mut self, op: Op, words: Words<'m>) -> Result<Values> {
        let has_two_sources = matches!(op, Op::SubgroupShuffleDownINTEL | Op::SubgroupShuffleUpINTEL);
        let given = self.integer(words.get(1 + usize::from(has_two_sources))?, I32, false)?;
        let (lane, size) = (self.lane(), self.lanes());
        // A place in the first source followed by the second.
        let place = match op {
            Op::SubgroupShuffleXorINTEL => self.b.arith(Arith::Xor, &[lane, given]),
            Op::SubgroupShuffleDownINTEL => self.b.arith(Arith::Add, &[lane, given]),
            Op::SubgroupShuffleUpINTEL => {
                let own = self.b.with_constant(Arith::Add, lane, size);
                self.b.arith(Arith::Sub, &[own, given])
            }
            _ => given,
        };
        let mut shuffled = |index: usize| -> Result<Values> {
            let parts = self.parts(words.get(index)?)?;
            Ok(parts.iter().map(|&part| self.sub_group(SubGroup::Shuffle, &[part, place])).collect())
        };
        let first = shuffled(0)?;
        if !has_two_sources {
            return Ok(first);
        }
        let (second, is_first) = (shuffled(1)?, self.b.with_constant(Arith::ULt, place, size));
        if first.len() != second.len() {
            refuse!("the two sources have different types");
        }
        Ok(first.iter().zip(&second).map(|(&one, &other)| self.b.select(is_first, one, other)).collect())
    }

    pub(super) fn read_block(&mut self, ty: &Type, words: Words<'m>) -> Result<Values> {
        let (run, places) = self.places_in_block(ty, words)?;
        Ok(places.into_iter().flat_map(|at| self.load_runs(at, &[run], Style::PLAIN)).collect())
    }

    pub(super) fn write_block(&mut self, words: Words<'m>) -> Result<()> {
        let LoweredValue { ty, parts } = self.operand(words.get(1)?)?;
        let (run, places) = self.places_in_block(&ty, words)?;
        places
            .into_iter()
            .zip(parts)
            .for_each(|(at, part)| self.store_runs(at, &[run], &[part], Style::PLAIN));
        Ok(())
    }

    /// One component, and where each of this work-item's is. They lie a sub-group apart.
    fn places_in_block(&mut self, ty: &Type, words: Words<'m>) -> Result<(ScalarRun, Values)> {
        let (element, (start, _), lane) = (ty.element()?, self.pointer(words.get(0)?)?, self.lane());
        let (first, step) =
            (self.b.element_address(start, lane, element.bytes()), self.lanes() * element.bytes());
        let places = (0..ty.scalars).map(|component| self.b.offset_by(first, component * step));
        Ok((ScalarRun { offset: 0, element, count: 1 }, places.collect()))
    }

    pub(super) fn read_image_block(&mut self, ty: &Type, words: Words<'m>) -> Result<Values> {
        let (element, places) = (ty.element()?, self.places_in_image(ty, words)?);
        let read =
            |place: &[Value; 3]| self.b.emit_one(ir::Op::Service(Service::ReadImageBytes), place, element);
        Ok(places.iter().map(read).collect())
    }

    pub(super) fn write_image_block(&mut self, words: Words<'m>) -> Result<()> {
        let LoweredValue { ty, parts } = self.operand(words.get(2)?)?;
        for ([image, x, y], part) in self.places_in_image(&ty, words)?.into_iter().zip(parts) {
            self.b.emit(ir::Op::Service(Service::WriteImageBytes), &[image, x, y, part], &[]);
        }
        Ok(())
    }

    /// The image, the byte and the row of each of this work-item's components. They lie a row apart.
    fn places_in_image(&mut self, ty: &Type, words: Words<'m>) -> Result<Vec<[Value; 3]>> {
        let (image, corner, lane) = (self.operand(words.get(0)?)?, self.parts(words.get(1)?)?, self.lane());
        let (TypeKind::Image(ImageShape::Plane, ..), &[left, top]) = (&image.ty.kind, &corner[..]) else {
            refuse!("a block needs a 2D image and two coordinates");
        };
        let own = self.b.with_constant(Arith::Mul, lane, ty.element()?.bytes());
        let x = self.b.arith(Arith::Add, &[left, own]);
        Ok((0..ty.scalars)
            .map(|row| [image.parts[0], x, self.b.with_constant(Arith::Add, top, row)])
            .collect())
    }
}
