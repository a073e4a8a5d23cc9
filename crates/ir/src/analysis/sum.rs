//! Reads an address as a root plus multiples of integers plus a constant, so that addresses can be compared
//! and their parts computed apart.

use smallvec::SmallVec;

use super::{Extension, Interval, ValueRanges};
use crate::{Arith, Block, Builder, Function, Type, Value};

const MAX_STEPS: u32 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    pub value: Value,
    pub extension: Extension,
    pub scale: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sum {
    pub root: Value,
    /// In the order of their values, with each value once.
    pub terms: SmallVec<[Term; 3]>,
    pub constant: i64,
}

struct SumBuilder<'a> {
    function: &'a Function,
    ranges: &'a ValueRanges<'a>,
    block: Block,
    may_split: &'a dyn Fn(Value) -> bool,
    steps: u32,
    sum: Sum,
}

impl Sum {
    /// Decomposes an address. The sum is valid only where `block` is reached, because it looks into 32-bit arithmetic
    /// that cannot wrap there, as far as `may_split` allows.
    pub fn of(
        function: &Function,
        ranges: &ValueRanges,
        (address, block): (Value, Block),
        may_split: &dyn Fn(Value) -> bool,
    ) -> Sum {
        let sum = Sum { root: address, terms: SmallVec::new(), constant: 0 };
        let mut reader = SumBuilder { function, ranges, block, may_split, steps: 0, sum };
        while let Some((Arith::Offset, &[base, offset])) = function.as_arith(reader.sum.root) {
            reader.sum.root = base;
            reader.add(Term { value: offset, extension: Extension::None, scale: 1 });
        }
        reader.sum.terms.retain(|term| term.scale != 0);
        reader.sum.terms.sort_unstable_by_key(|term| term.value);
        reader.sum
    }

    /// The bytes from `self` to `other`, if that is a constant.
    pub fn distance_to(&self, other: &Sum) -> Option<i64> {
        (self.root == other.root && self.terms == other.terms)
            .then(|| other.constant.checked_sub(self.constant))?
    }

    /// The bounds of the distance from the root.
    pub fn offsets(&self, ranges: &ValueRanges, block: Block) -> Option<Interval> {
        let add = |sum: Interval, term: &Term| sum.plus(term.range(ranges, block).scaled(term.scale)?);
        self.terms.iter().try_fold(Interval(self.constant, self.constant), add)
    }

    pub fn emit(&self, builder: &mut Builder) -> Value {
        let moved = self.terms.iter().fold(self.root, |address, term| {
            let wide = builder.resize(term.value, Type::I64, term.extension == Extension::Signed);
            let offset = builder.with_constant(Arith::Mul, wide, term.scale as u64);
            builder.arith(Arith::Offset, &[address, offset])
        });
        builder.with_constant(Arith::Offset, moved, self.constant as u64)
    }
}

impl Term {
    /// The bounds of the extended value, before it is scaled.
    pub fn range(&self, ranges: &ValueRanges, block: Block) -> Interval {
        let range = ranges.at(self.value, block);
        if self.extension == Extension::Unsigned && range.0 < 0 {
            Interval(0, u32::MAX.into())
        } else {
            range
        }
    }
}

impl SumBuilder<'_> {
    /// Recurses no deeper than [`MAX_STEPS`].
    fn add(&mut self, mut term: Term) {
        let Term { value, scale, .. } = term;
        if term.extension == Extension::Unsigned && self.ranges.at(value, self.block).0 >= 0 {
            term.extension = Extension::Signed;
        }
        if let Some(bits) = self.function.as_constant(value) {
            let number = if term.extension == Extension::Signed { bits as i32 as i64 } else { bits as i64 };
            self.sum.constant = self.sum.constant.wrapping_add(number.wrapping_mul(scale));
            return;
        }
        self.steps += 1;
        if let Some(parts) = self.parts(term).filter(|_| self.steps <= MAX_STEPS) {
            return parts.into_iter().for_each(|part| self.add(part));
        }
        match self
            .sum
            .terms
            .iter_mut()
            .find(|known| (known.value, known.extension) == (value, term.extension))
        {
            Some(known) => known.scale = known.scale.wrapping_add(scale),
            None => self.sum.terms.push(term),
        }
    }

    fn parts(&self, term: Term) -> Option<SmallVec<[Term; 2]>> {
        use Arith::*;
        let (op, args) = self.function.as_arith(term.value)?;
        let part = |index: usize, factor: i64| Term {
            value: args[index],
            scale: term.scale.wrapping_mul(factor),
            ..term
        };
        let ty = self.function.type_of(args[0]);
        let constant = || Some(ty.sign_extend(self.function.as_constant(args[1])?));
        let parts = match op {
            Add => SmallVec::from([part(0, 1), part(1, 1)]),
            Sub => SmallVec::from([part(0, 1), part(1, -1)]),
            Mul => SmallVec::from_elem(part(0, constant()?), 1),
            Shl => SmallVec::from_elem(part(0, 1 << (constant()? & i64::from(ty.bits() - 1))), 1),
            SExtend | UExtend if ty == Type::I32 => {
                let extension = if op == SExtend { Extension::Signed } else { Extension::Unsigned };
                return Some(SmallVec::from_elem(Term { extension, ..part(0, 1) }, 1));
            }
            _ => return None,
        };
        let is_exact = match term.extension {
            Extension::None => true,
            Extension::Signed => self.ranges.unwrapped_at(term.value, self.block).is_some(),
            Extension::Unsigned => false,
        };
        (is_exact && (self.may_split)(term.value)).then_some(parts)
    }
}
