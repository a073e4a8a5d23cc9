//! Instructions on wide integers: those of any width that the IR lacks.
//!
//! A value's parts are the pieces that it has in memory, and its bits beyond its width may be anything. It is turned
//! into limbs for each operation, which the optimiser folds away.

use smallvec::smallvec;
use spirv::Op::{self, *};
use spirv::OpenclStd100Op as Std;
use weftcl_ir::Type::{Bool, I8, I32, I64};
use weftcl_ir::{Arith, Value, Values};

use super::{LoweredValue, Lowerer};
use crate::binary::{Id, Words};
use crate::error::{Error, Result, refuse};
use crate::expand::{self, wide};
use crate::types::Type;

fn unsupported() -> Error {
    Error::new("the instruction is not supported on an integer of this width")
}

/// The width of any scalar integer or pointer.
fn bits_of(ty: &Type) -> Result<u32> {
    match (ty.wide_bits, ty.element()) {
        (Some(bits), _) => Ok(bits),
        (None, Ok(element)) if ty.scalars == 1 && element.is_integer() => Ok(element.bits()),
        _ => refuse!("a scalar integer is needed"),
    }
}

impl<'m> Lowerer<'_, 'm> {
    pub(super) fn is_wide_integer(&self, id: Id) -> bool {
        self.type_of(id).is_some_and(|ty| ty.wide_bits.is_some())
    }

    /// Whether an instruction computes with a wide integer. Those that only move one treat it as any struct.
    pub(super) fn is_wide(&self, op: Op, ty: &Type, words: Words<'_>) -> bool {
        let computes =
            [ConvertFToU..=Bitcast, SNegate..=SMod, IEqual..=SLessThanEqual, ShiftRightLogical..=BitCount];
        match op {
            ExtInst => ty.wide_bits.is_some(),
            _ if !computes.iter().any(|ops| ops.contains(&op)) => false,
            _ => ty.wide_bits.is_some() || words.get(0).is_ok_and(|first| self.is_wide_integer(first)),
        }
    }

    /// Takes any scalar integer apart, and extends it to whole limbs.
    pub(super) fn limbs(&mut self, id: Id, signed: bool) -> Result<Values> {
        let LoweredValue { ty, parts } = self.operand(id)?;
        let bits = bits_of(&ty)?;
        let mut limbs = self.join_pieces(&parts);
        let (top, unused) = (limbs.len() - 1, u64::from(bits.wrapping_neg() % 64));
        if unused != 0 {
            let raised = self.b.with_constant(Arith::Shl, limbs[top], unused);
            limbs[top] = self.b.with_constant(if signed { Arith::SShr } else { Arith::UShr }, raised, unused);
        }
        Ok(limbs)
    }

    /// No piece crosses from one limb into the next.
    fn join_pieces(&mut self, pieces: &[Value]) -> Values {
        let (mut limbs, mut place) = (Values::new(), 0);
        for &piece in pieces {
            let extended = self.b.resize(piece, I64, false);
            match limbs.last_mut().filter(|_| place % 64 != 0) {
                Some(limb) => {
                    let raised = self.b.with_constant(Arith::Shl, extended, place % 64);
                    *limb = self.b.arith(Arith::Or, &[*limb, raised]);
                }
                None => limbs.push(extended),
            }
            place += u64::from(self.b.type_of(piece).bits());
        }
        limbs
    }

    /// Cuts or extends limbs to an integer type.
    fn pieces(&mut self, limbs: &[Value], ty: &Type, signed: bool) -> Result<Values> {
        let (_, filler) = (bits_of(ty)?, wide::filler(&mut self.b, limbs, signed));
        let piece = |run: crate::types::ScalarRun| {
            let limb = limbs.get(run.offset as usize / 8).copied().unwrap_or(filler);
            let lowered = self.b.with_constant(Arith::UShr, limb, run.offset % 8 * 8);
            self.b.resize(lowered, run.element, false)
        };
        Ok(ty.runs()?.into_iter().map(piece).collect())
    }

    /// Two operands with the limbs of the first. A shift's count may have another width.
    fn limb_pair(&mut self, words: Words<'_>, signed: bool) -> Result<[Values; 2]> {
        let (x, mut y) = (self.limbs(words.get(0)?, signed)?, self.limbs(words.get(1)?, signed)?);
        y.resize(x.len(), self.b.constant(I64, 0));
        Ok([x, y])
    }

    pub(super) fn wide(&mut self, op: Op, ty: &Type, words: Words<'m>) -> Result<Values> {
        let (first, signed) = (words.get(0)?, wide::is_signed(op));
        let limbs = match op {
            Bitcast => return self.wide_bitcast(first, ty),
            ExtInst => self.wide_standard(Std::from_u32(words.get(1)?), ty, words.skip(2))?,
            BitCount => self.wide_standard(Some(Std::popcount), ty, words)?,
            UConvert | SConvert | ConvertPtrToU | ConvertUToPtr => self.limbs(first, signed)?,
            ConvertSToF | ConvertUToF => {
                let limbs = self.limbs(first, signed)?;
                let to =
                    Some(ty.element()?).filter(|to| to.is_float() || ty.is_half).ok_or_else(unsupported)?;
                return Ok(smallvec![
                    wide::to_float(&mut self.b, &limbs, to, signed).ok_or_else(unsupported)?
                ]);
            }
            ConvertFToS | ConvertFToU => match self.widened(first)?[..] {
                [float] if bits_of(ty)? <= 128 => wide::from_float(&mut self.b, float, signed),
                _ => return Err(unsupported()),
            },
            Not => self.limbs(first, false)?.iter().map(|&limb| self.b.not(limb)).collect(),
            SNegate => {
                let limbs = self.limbs(first, false)?;
                wide::negate(&mut self.b, &limbs)
            }
            _ => {
                let [x, y] = self.limb_pair(words, signed)?;
                if (IEqual..=SLessThanEqual).contains(&op) {
                    return Ok(smallvec![wide::compare(&mut self.b, op, &x, &y).ok_or_else(unsupported)?]);
                }
                wide::binary(&mut self.b, op, &x, &y).ok_or_else(unsupported)?
            }
        };
        self.pieces(&limbs, ty, signed)
    }

    fn wide_standard(&mut self, op: Option<Std>, ty: &Type, words: Words<'m>) -> Result<Values> {
        let comparison = match op {
            Some(op @ (Std::popcount | Std::clz | Std::ctz)) => {
                let limbs = self.limbs(words.get(0)?, false)?;
                let bits = if op == Std::popcount { u32::MAX } else { bits_of(ty)? };
                return Ok(smallvec![wide::count(
                    &mut self.b,
                    op,
                    &limbs,
                    bits.min(64 * limbs.len() as u32)
                )]);
            }
            Some(Std::s_abs) => {
                let limbs = self.limbs(words.get(0)?, true)?;
                return Ok(wide::magnitude(&mut self.b, &limbs));
            }
            Some(Std::s_min) => SLessThan,
            Some(Std::s_max) => SGreaterThan,
            Some(Std::u_min) => ULessThan,
            Some(Std::u_max) => UGreaterThan,
            _ => return Err(unsupported()),
        };
        let [x, y] = self.limb_pair(words, wide::is_signed(comparison))?;
        let is_first = wide::compare(&mut self.b, comparison, &x, &y).ok_or_else(unsupported)?;
        Ok(wide::select(&mut self.b, is_first, &x, &y))
    }

    fn wide_bitcast(&mut self, source: Id, ty: &Type) -> Result<Values> {
        let (mut bytes, targets) = (Values::new(), ty.flatten()?);
        let parts = self.parts(source)?;
        let sources = self.b.function.types_of(&parts);
        let size = |types: &[weftcl_ir::Type]| types.iter().map(|ty| ty.bytes()).sum::<u64>();
        if sources.iter().chain(&targets).any(|&ty| ty == Bool) || size(&sources) != size(&targets) {
            refuse!("the two types differ in size");
        }
        for part in parts {
            bytes.extend(expand::regroup(&mut self.b, &[part], I8));
        }
        let mut rest = &bytes[..];
        let target = |ty: weftcl_ir::Type| {
            let own;
            (own, rest) = rest.split_at(ty.bytes() as usize);
            expand::regroup(&mut self.b, own, ty)[0]
        };
        Ok(targets.into_iter().map(target).collect())
    }

    /// If a switch has a wide selector, gives the number of the case that it picks, and operands that use such numbers.
    pub(super) fn wide_switch(&mut self, words: Words<'m>) -> Result<Option<(Value, Vec<u32>)>> {
        let [selector, default] = words.first()?;
        let Some(bits) = self.type_of(selector).and_then(|ty| ty.wide_bits) else { return Ok(None) };
        let (limbs, length) = (self.limbs(selector, false)?, bits.div_ceil(32) as usize);
        let (mut chosen, mut renumbered) = (self.b.constant(I32, 0), vec![selector, default]);
        for (case, number) in words.skip(2).0.chunks_exact(length + 1).zip(1..) {
            self.program.budget.spend(length)?;
            let limb = |(pair, place): (&[u32], u32)| {
                let all = pair.iter().rev().fold(0, |all, &word| all << 32 | u64::from(word));
                self.b.constant(I64, all & u64::MAX >> (64 * place).saturating_sub(bits))
            };
            let literal: Values = case[..length].chunks(2).zip(1..).map(limb).collect();
            let is_chosen = wide::compare(&mut self.b, IEqual, &limbs, &literal).ok_or_else(unsupported)?;
            let own = self.b.constant(I32, number.into());
            chosen = self.b.select(is_chosen, own, chosen);
            renumbered.extend([number, case[length]]);
        }
        Ok(Some((chosen, renumbered)))
    }
}
