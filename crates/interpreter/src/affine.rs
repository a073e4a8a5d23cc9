//! Does integer arithmetic on affine values, without computing each lane.
//!
//! Sums and products wrap exactly as the lanes would. Everything else first looks at the range of the value over the
//! active lanes: `i < n`, a clamp or a widening is usually the same for all of them.

use weftcl_ir::{Arith, Type};

use super::code::ArithStep;
use super::mask::ActiveLanes;
use super::register::Affine;

impl Affine {
    #[inline(always)]
    pub fn plus(self, other: Affine) -> Affine {
        let steps = [self.steps[0].wrapping_add(other.steps[0]), self.steps[1].wrapping_add(other.steps[1])];
        Affine { base: self.base.wrapping_add(other.base), steps }
    }

    #[inline(always)]
    pub fn times(self, factor: u64) -> Affine {
        Affine {
            base: self.base.wrapping_mul(factor),
            steps: [self.steps[0].wrapping_mul(factor as i64), self.steps[1].wrapping_mul(factor as i64)],
        }
    }

    #[inline(always)]
    pub fn is_uniform(self) -> bool {
        self.steps[0] | self.steps[1] == 0
    }

    #[inline(always)]
    pub fn at(self, place: [usize; 2]) -> u64 {
        let along = |axis: usize| (self.steps[axis] as u64).wrapping_mul(place[axis] as u64);
        self.base.wrapping_add(along(0)).wrapping_add(along(1))
    }

    /// The least and the greatest value in the active lanes, unless it wraps among them.
    #[inline(always)]
    pub fn range(self, ty: Type, signed: bool, active: &ActiveLanes) -> Option<(i64, i64)> {
        let corner = self.at(active.corner) & ty.all_ones();
        let corner = if signed { ty.sign_extend(corner) } else { corner as i64 };
        // With short steps the spans cannot overflow, and a sum that does shows as a reversed range.
        if (self.steps[0].unsigned_abs() | self.steps[1].unsigned_abs()) >> 48 != 0 {
            return None;
        }
        let (across, down) = (self.steps[0] * active.reach[0] as i64, self.steps[1] * active.reach[1] as i64);
        let (low, high) = (
            corner.wrapping_add(across.min(0) + down.min(0)),
            corner.wrapping_add(across.max(0) + down.max(0)),
        );
        let fits = match signed {
            true => ty.sign_extend(low as u64) == low && ty.sign_extend(high as u64) == high,
            false => low >= 0 && high as u64 <= ty.all_ones(),
        };
        (fits && low <= high).then_some((low, high))
    }

    /// The same values in the active lanes, as 64-bit numbers.
    #[inline(always)]
    pub fn widen(self, ty: Type, signed: bool, active: &ActiveLanes) -> Option<Affine> {
        if self.is_uniform() {
            return Some(Affine::uniform(if signed { ty.sign_extend(self.base) as u64 } else { self.base }));
        }
        self.range(ty, signed, active)?;
        let wrapped = self.at(active.corner);
        let exact = if signed { ty.sign_extend(wrapped) as u64 } else { wrapped & ty.all_ones() };
        Some(Affine { base: self.base.wrapping_add(exact.wrapping_sub(wrapped)), ..self })
    }
}

/// Returns the result if it is affine or uniform. No operand is varying, and at least one is affine.
#[inline(always)]
pub fn apply(step: &ArithStep, [a, b, c]: [Affine; 3], active: &ActiveLanes) -> Option<Affine> {
    use Arith::*;
    let ty = step.operands[0].ty;
    match step.op {
        Add | Offset => Some(a.plus(b)),
        Sub => Some(a.plus(b.times(u64::MAX))),
        Mul if b.is_uniform() => Some(a.times(b.base)),
        Mul if a.is_uniform() => Some(b.times(a.base)),
        Shl if b.is_uniform() => Some(a.times(1 << (b.base & u64::from(ty.bits() - 1)))),
        Truncate => Some(a),
        SExtend | UExtend => a.widen(ty, step.op == SExtend, active),
        // A `Bool` is never affine, so the condition is uniform.
        Select => Some(if a.base != 0 { b } else { c }),
        Eq | Ne | SLt | SLe | ULt | ULe | SMin | SMax | UMin | UMax => by_order(step.op, ty, a, b, active),
        UDiv | SDiv | URem | SRem | UShr | SShr | And if b.is_uniform() => {
            by_quotient(step.op, ty, a, b.base, active)
        }
        _ => None,
    }
}

#[inline(always)]
fn by_order(op: Arith, ty: Type, a: Affine, b: Affine, active: &ActiveLanes) -> Option<Affine> {
    use Arith::*;
    let signed = !matches!(op, ULt | ULe | UMin | UMax);
    let ((a_low, a_high), (b_low, b_high)) = (a.range(ty, signed, active)?, b.range(ty, signed, active)?);
    let decide = |always: bool, never: bool| (always || never).then_some(always);
    let truth = |holds: bool| Affine::uniform(holds.into());
    match op {
        SLt | ULt => decide(a_high < b_low, a_low >= b_high).map(truth),
        SLe | ULe => decide(a_high <= b_low, a_low > b_high).map(truth),
        Eq | Ne => decide(a_low == b_high && a_high == b_low, a_high < b_low || a_low > b_high)
            .map(|equal| truth(equal == (op == Eq))),
        _ => decide(a_high <= b_low, a_low >= b_high)
            .map(|a_is_lower| if a_is_lower == matches!(op, SMin | UMin) { a } else { b }),
    }
}

/// Handles division, remainder, right shifts and masks, where all active lanes have the same quotient.
fn by_quotient(op: Arith, ty: Type, a: Affine, operand: u64, active: &ActiveLanes) -> Option<Affine> {
    use Arith::*;
    let divisor = match op {
        UShr | SShr => 1 << (operand & u64::from(ty.bits() - 1)),
        And => operand.checked_add(1).filter(|divisor| divisor.is_power_of_two())?,
        _ => operand,
    };
    let divisor = Some(ty.sign_extend(divisor)).filter(|&signed| signed > 0)?;
    let (low, high) = a.range(ty, true, active).filter(|&(low, _)| low >= 0)?;
    let quotient = Some(low / divisor).filter(|&quotient| high - quotient * divisor < divisor)?;
    Some(match op {
        URem | SRem | And => a.plus(Affine::uniform((quotient * divisor).wrapping_neg() as u64)),
        _ => Affine::uniform(quotient as u64),
    })
}
