//! Emits the probes of the `numbers` check, after each operation that can leave the range of its type.

use spirv::{Op, OpenclStd100Op as Std};
use weftcl_ir::{Arith, Probe, SignedOperation, Value, Values};

use super::Lowerer;
use crate::binary::{Id, Words};
use crate::error::Result;
use crate::expand::Emit;
use crate::types::Type;

impl<'m> Lowerer<'_, 'm> {
    /// The instruction has been lowered to `results`, so its operands have the right types.
    pub(super) fn probe_numbers(
        &mut self,
        op: Op,
        id: Id,
        ty: &Type,
        words: Words<'m>,
        results: &[Value],
    ) -> Result<()> {
        use Op::*;
        if !self.has_probes() || !self.program.options.number_probes {
            return Ok(());
        }
        let is_signed = self.scope.module.decorations(id).has_no_signed_wrap;
        match op {
            IAdd if is_signed => self.probe_overflow(SignedOperation::Add, words.0, results),
            ISub | SNegate if is_signed => self.probe_overflow(SignedOperation::Subtract, words.0, results),
            IMul if is_signed => self.probe_overflow(SignedOperation::Multiply, words.0, results),
            SDiv | SRem | SMod => self.probe_overflow(SignedOperation::Divide, words.0, results),
            FAdd | FSub | FMul | FDiv | FRem | FMod | FConvert | VectorTimesScalar | Dot => {
                self.probe_floats(ty, words.0, results, false)
            }
            ExtInst => match Std::from_u32(words.get(1)?) {
                // These only move values, and not all of their operands are values.
                Some(Std::vloadn | Std::vload_half | Std::vload_halfn | Std::vloada_halfn)
                | Some(Std::shuffle | Std::shuffle2 | Std::bitselect | Std::select) => Ok(()),
                op => self.probe_floats(ty, words.skip(2).0, results, op == Some(Std::cross)),
            },
            _ => Ok(()),
        }
    }

    /// A result is made from its own lane of each operand, unless the operation `mixes_lanes` or gives a scalar.
    fn probe_floats(
        &mut self,
        ty: &Type,
        operands: &[Id],
        results: &[Value],
        mixes_lanes: bool,
    ) -> Result<()> {
        if !ty.is_half && !results.first().is_some_and(|&result| self.b.type_of(result).is_float()) {
            return Ok(());
        }
        let mut operands = operands.iter().map(|&id| self.widened(id)).collect::<Result<Vec<_>>>()?;
        operands.retain(|parts| parts.first().is_some_and(|&part| self.b.type_of(part).is_float()));
        for (lane, &result) in results.iter().enumerate().filter(|_| !operands.is_empty()) {
            let result = if ty.is_half { self.b.widen_half(result) } else { result };
            let inputs: Values = match mixes_lanes || results.len() == 1 {
                true => operands.iter().flatten().copied().collect(),
                false => operands.iter().map(|parts| parts[lane % parts.len()]).collect(),
            };
            let is_finite = self.is_finite(result);
            let mut is_new = self.b.not(is_finite);
            for &input in &inputs {
                let is_finite = self.is_finite(input);
                is_new = self.b.arith(Arith::And, &[is_new, is_finite]);
            }
            self.probe(Probe::NotFinite, &[&[is_new, result][..], &inputs].concat());
        }
        Ok(())
    }

    fn is_finite(&mut self, float: Value) -> Value {
        let (size, infinity) = (self.b.arith(Arith::FAbs, &[float]), self.b.like(float, f64::INFINITY));
        self.b.arith(Arith::FLt, &[size, infinity])
    }

    /// A negation has one operand, which is subtracted from zero.
    fn probe_overflow(
        &mut self,
        operation: SignedOperation,
        operands: &[Id],
        results: &[Value],
    ) -> Result<()> {
        let operands = operands.iter().map(|&id| self.parts(id)).collect::<Result<Vec<_>>>()?;
        for (lane, &result) in results.iter().enumerate() {
            let b = &mut self.b;
            let (x, y) = match Vec::from_iter(operands.iter().map(|parts| parts[lane % parts.len()]))[..] {
                [x, y] => (x, y),
                [y] => (b.like(y, 0), y),
                _ => return Ok(()),
            };
            let bits = u64::from(b.type_of(result).bits());
            let overflows = match operation {
                // The result lacks a sign that both terms have.
                SignedOperation::Add | SignedOperation::Subtract => {
                    let other = if operation == SignedOperation::Add { result } else { x };
                    let changes = [b.arith(Arith::Xor, &[x, result]), b.arith(Arith::Xor, &[y, other])];
                    let both = b.arith(Arith::And, &changes);
                    b.with_constant(Arith::SLt, both, 0)
                }
                SignedOperation::Multiply => {
                    let halves =
                        [b.arith(Arith::SMulHigh, &[x, y]), b.with_constant(Arith::SShr, result, bits - 1)];
                    b.arith(Arith::Ne, &halves)
                }
                SignedOperation::Divide => {
                    let (least, minus_one) = (1 << (bits - 1), u64::MAX >> (64 - bits));
                    let both =
                        [b.with_constant(Arith::Eq, x, least), b.with_constant(Arith::Eq, y, minus_one)];
                    b.arith(Arith::And, &both)
                }
            };
            self.probe(Probe::Overflow(operation), &[overflows, x, y]);
        }
        Ok(())
    }
}
