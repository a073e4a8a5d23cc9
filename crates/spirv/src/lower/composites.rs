//! Instructions that take vectors and aggregates apart, or see all of their parts at once.

use std::ops::Range;

use smallvec::smallvec;
use spirv::Op;
use weftcl_ir as ir;
use weftcl_ir::{Arith, Value, Values, WorkItem};

use super::{LoweredValue, Lowerer};
use crate::binary::{Id, Words};
use crate::error::{Result, refuse};
use crate::expand;
use crate::expand::Emit;
use crate::types::{Type, TypeKind};

impl<'m> Lowerer<'_, 'm> {
    pub(super) fn composite(&mut self, op: Op, ty: &Type, words: Words<'m>) -> Result<Values> {
        let LoweredValue { ty: first_type, parts: first } = self.operand(words.get(0)?)?;
        let is_vector = matches!(first_type.kind, TypeKind::Vector(_));
        Ok(match op {
            Op::CompositeExtract if is_vector && words.get(1)? as usize >= first.len() => {
                smallvec![self.beyond_last_lane(first[0])]
            }
            Op::CompositeExtract => first[scalars_at(&first_type, words.skip(1))?].into(),
            Op::CompositeInsert => {
                let LoweredValue { ty, mut parts } = self.operand(words.get(1)?)?;
                let place = &mut parts[scalars_at(&ty, words.skip(2))?];
                if place.len() != first.len() {
                    refuse!("the object does not have the member's type");
                }
                place.copy_from_slice(&first);
                parts
            }
            Op::VectorExtractDynamic if is_vector => {
                let (index, beyond) = (self.scalar(words.get(1)?)?, self.beyond_last_lane(first[0]));
                smallvec![self.b.pick(index, &first, beyond)]
            }
            Op::VectorInsertDynamic if is_vector => {
                let (new, index) = (self.scalar(words.get(1)?)?, self.scalar(words.get(2)?)?);
                let insert = |(&old, lane)| {
                    let is_chosen = self.b.with_constant(Arith::Eq, index, lane);
                    self.b.select(is_chosen, new, old)
                };
                first.iter().zip(0..).map(insert).collect()
            }
            Op::VectorShuffle => {
                let both = self.concatenate(&words.first::<2>()?)?;
                let undefined = self.b.constant(ty.element()?, 0);
                words.skip(2).0.iter().map(|&lane| *both.get(lane as usize).unwrap_or(&undefined)).collect()
            }
            Op::Select if !first.is_empty() => {
                let (taken, other) = (self.parts(words.get(1)?)?, self.parts(words.get(2)?)?);
                let lanes = first.iter().cycle().zip(taken).zip(other);
                lanes.map(|((&condition, taken), other)| self.b.select(condition, taken, other)).collect()
            }
            Op::Any | Op::All => {
                let op = if op == Op::Any { Arith::Or } else { Arith::And };
                first.into_iter().reduce(|a, b| self.b.arith(op, &[a, b])).into_iter().collect()
            }
            Op::Dot => {
                let [a, b] = self.float_vectors(words)?;
                let sum = expand::dot(&mut self.b, &a, &b, self.program.options.has_fma);
                self.narrowed(ty, smallvec![sum])
            }
            _ => refuse!("the first operand has the wrong type"),
        })
    }

    /// Operands with the same number of lanes, at least one, and with halves widened.
    pub(super) fn float_vectors<const N: usize>(&mut self, words: Words<'_>) -> Result<[Values; N]> {
        let mut vectors: [Values; N] = std::array::from_fn(|_| Values::new());
        for (vector, id) in vectors.iter_mut().zip(words.first::<N>()?) {
            *vector = self.widened(id)?;
        }
        if vectors.iter().any(|vector| vector.is_empty() || vector.len() != vectors[0].len()) {
            refuse!("the operands are not vectors of one length");
        }
        Ok(vectors)
    }

    /// What a lane outside a vector reads as. `get_global_size(3)` comes to this, and must give one.
    fn beyond_last_lane(&mut self, first_lane: Value) -> Value {
        use WorkItem::*;
        let is_size = matches!(
            self.b.function.producer(first_lane).map(|inst| inst.op),
            Some(ir::Op::WorkItem(GlobalSize(_) | LocalSize(_) | EnqueuedLocalSize(_) | GroupCount(_)))
        );
        self.b.constant(self.b.type_of(first_lane), is_size.into())
    }

    pub(super) fn bitcast(&mut self, id: Id, ty: &Type, source: Id) -> Result<Values> {
        let operand = self.operand(source)?;
        if let TypeKind::Pointer(class, pointee) = operand.ty.kind {
            let named = Some(class).filter(|&class| class != spirv::StorageClass::Generic);
            self.named_classes
                .extend(named.or(self.named_classes.get(&source).copied()).map(|class| (id, class)));
            let pointee = self.scope.ty(pointee)?;
            let earlier = self.uncast.get(&source).filter(|earlier| earlier.size > pointee.size);
            self.uncast.insert(id, earlier.cloned().unwrap_or(pointee));
        }
        let (from, to) = (operand.ty.element()?, ty.element()?);
        let is_bool = from == ir::Type::Bool || to == ir::Type::Bool;
        if is_bool || from.bytes() * operand.ty.scalars != to.bytes() * ty.scalars {
            refuse!("the two types differ in size");
        }
        Ok(expand::regroup(&mut self.b, &operand.parts, to))
    }

    /// Arithmetic that gives a struct of low and high halves.
    pub(super) fn two_results(&mut self, op: Op, words: Words<'m>) -> Result<Values> {
        let (left, right) = (self.parts(words.get(0)?)?, self.parts(words.get(1)?)?);
        let pairs = left.iter().zip(&right).map(|(&x, &y)| expand::with_high_half(&mut self.b, op, x, y));
        let (mut low, high): (Values, Values) = pairs.unzip();
        low.extend(high);
        Ok(low)
    }

    pub(super) fn integer_dot(&mut self, op: Op, ty: &Type, words: Words<'m>) -> Result<Values> {
        use Op::*;
        let signs = [!matches!(op, UDot | UDotAccSat), matches!(op, SDot | SDotAccSat)];
        self.dot_product(signs, matches!(op, SDotAccSat | UDotAccSat | SUDotAccSat), ty, words)
    }

    /// A scalar operand stands for four packed bytes.
    pub(super) fn dot_product(
        &mut self,
        signs: [bool; 2],
        accumulates: bool,
        ty: &Type,
        words: Words<'m>,
    ) -> Result<Values> {
        let to = ty.element()?;
        let mut factors = |index: usize| -> Result<Values> {
            let mut parts = self.parts(words.get(index)?)?;
            if parts.len() == 1 && self.b.type_of(parts[0]) == ir::Type::I32 {
                parts = expand::regroup(&mut self.b, &parts, ir::Type::I8);
            }
            Ok(parts.iter().map(|&part| self.b.resize(part, to, signs[index])).collect())
        };
        let (left, right) = (factors(0)?, factors(1)?);
        let mut sum = self.b.constant(to, 0);
        for (x, y) in left.into_iter().zip(right) {
            let product = self.b.arith(Arith::Mul, &[x, y]);
            sum = self.b.arith(Arith::Add, &[sum, product]);
        }
        if accumulates {
            let start = self.scalar(words.get(2)?)?;
            sum = expand::add_saturating(&mut self.b, sum, start, signs != [false; 2]);
        }
        Ok(smallvec![sum])
    }
}

/// Which of a value's scalars make up the member that a path of indices leads to.
fn scalars_at(ty: &Type, path: Words<'_>) -> Result<Range<usize>> {
    let mut member = ty.member(path.get(0)?.into())?;
    let mut start = member.first_scalar;
    for &index in path.skip(1).0 {
        member = member.ty.member(index.into())?;
        start += member.first_scalar;
    }
    Ok(start as usize..(start + member.ty.scalars) as usize)
}
