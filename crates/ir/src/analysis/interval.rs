//! Implements interval arithmetic on integers.

use crate::{Arith, Type};

/// The least and the greatest value, read as signed numbers. A `Bool` is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval(pub i64, pub i64);

impl Interval {
    pub fn of_type(ty: Type) -> Interval {
        let highest = (ty.all_ones() >> 1) as i64;
        if ty == Type::Bool { Interval(0, 1) } else { Interval(-highest - 1, highest) }
    }

    pub fn of_constant(ty: Type, bits: u64) -> Interval {
        let number = if ty == Type::Bool { bits as i64 } else { ty.sign_extend(bits) };
        Interval(number, number)
    }

    /// The interval that holds only this number, if it fits an `i64`.
    pub fn exactly(number: impl TryInto<i64>) -> Option<Interval> {
        number.try_into().ok().map(|number| Interval(number, number))
    }

    pub fn as_constant(self) -> Option<i64> {
        (self.0 == self.1).then_some(self.0)
    }

    pub fn is_within(self, other: Interval) -> bool {
        self.0 >= other.0 && self.1 <= other.1
    }

    pub fn fits(self, ty: Type) -> bool {
        self.is_within(Interval::of_type(ty))
    }

    pub fn union(self, other: Interval) -> Interval {
        Interval(self.0.min(other.0), self.1.max(other.1))
    }

    /// The intersection. If that is empty, the code is unreachable and `self` is returned.
    pub fn narrowed_to(self, other: Interval) -> Interval {
        Some(Interval(self.0.max(other.0), self.1.min(other.1)))
            .filter(|both| both.0 <= both.1)
            .unwrap_or(self)
    }

    pub fn plus(self, other: Interval) -> Option<Interval> {
        Some(Interval(self.0.checked_add(other.0)?, self.1.checked_add(other.1)?))
    }

    pub fn times(self, other: Interval) -> Option<Interval> {
        let scaled = |factor: i64| {
            let (a, b) = (self.0.checked_mul(factor)?, self.1.checked_mul(factor)?);
            Some(Interval(a.min(b), a.max(b)))
        };
        Some(scaled(other.0)?.union(scaled(other.1)?))
    }

    pub fn scaled(self, factor: i64) -> Option<Interval> {
        self.times(Interval(factor, factor))
    }

    /// What an operation on integers of type `ty` gives if it does not wrap. Missing operands are ignored.
    pub fn apply(op: Arith, ty: Type, [a, b, c]: [Interval; 3]) -> Option<Interval> {
        use Arith::*;
        let count = || b.as_constant().map(|count| count & i64::from(ty.bits() - 1));
        let are_natural = a.0 >= 0 && b.0 >= 0;
        let natural_top = || [a, b].into_iter().filter(|range| range.0 >= 0).map(|range| range.1).min();
        let truth = |surely: bool, never: bool| Some(Interval(surely.into(), (!never).into()));
        // The remainders, if all of `a` lies in one period.
        let modulo = |period: i64| {
            (a.0.div_euclid(period) == a.1.div_euclid(period))
                .then(|| Interval(a.0.rem_euclid(period), a.1.rem_euclid(period)))
        };
        let mask_period =
            || b.as_constant()?.checked_add(1).filter(|&period| period > 0 && period & (period - 1) == 0);
        match op {
            Add | Offset => a.plus(b),
            Sub => a.plus(b.scaled(-1)?),
            Mul => a.times(b),
            Shl => a.scaled(Some(1 << count()?).filter(|&factor| factor > 0)?),
            SShr | UShr if op == SShr || a.0 >= 0 => Some(match count() {
                Some(count) => Interval(a.0 >> count, a.1 >> count),
                None => a.union(Interval(0, 0)),
            }),
            UShr => Some(Interval(0, i64::try_from(ty.all_ones() >> count()?).ok()?)),
            And if ty == Type::Bool => Some(Interval(a.0 & b.0, a.1 & b.1)),
            Or if ty == Type::Bool => Some(Interval(a.0 | b.0, a.1 | b.1)),
            And => mask_period().and_then(modulo).or_else(|| natural_top().map(|most| Interval(0, most))),
            Or | Xor if are_natural => Some(Interval(0, i64::MAX >> ((a.1 | b.1).leading_zeros() - 1))),
            URem | SRem if a.0 >= 0 && b.0 > 0 => {
                b.as_constant().and_then(modulo).or(Some(Interval(0, a.1.min(b.1 - 1))))
            }
            URem if b.0 > 0 => Some(Interval(0, b.1 - 1)),
            SRem if b.0 > 0 => Some(Interval(1 - b.1, b.1 - 1)),
            UDiv | SDiv if a.0 >= 0 && b.0 > 0 => Some(Interval(a.0 / b.1, a.1 / b.0)),
            SDiv if b.0 > 0 => Some(Interval(a.0 / b.0, a.1.max(0) / b.0)),
            SMin | UMin if op == SMin || are_natural => Some(Interval(a.0.min(b.0), a.1.min(b.1))),
            SMax | UMax if op == SMax || are_natural => Some(Interval(a.0.max(b.0), a.1.max(b.1))),
            UMin => natural_top().map(|most| Interval(0, most)),
            LeadingZeros | TrailingZeros | CountOnes => Some(Interval(0, ty.bits().into())),
            Select => Some(a.as_constant().map_or(b.union(c), |chosen| if chosen != 0 { b } else { c })),
            SExtend | Truncate => Some(a),
            UExtend => Some(if a.0 >= 0 { a } else { Interval(0, ty.all_ones() as i64) }),
            SLt | ULt if op == SLt || are_natural => truth(a.1 < b.0, a.0 >= b.1),
            SLe | ULe if op == SLe || are_natural => truth(a.1 <= b.0, a.0 > b.1),
            Eq => truth(a.0 == a.1 && a == b, a.1 < b.0 || b.1 < a.0),
            Ne => truth(a.1 < b.0 || b.1 < a.0, a.0 == a.1 && a == b),
            _ => None,
        }
    }

    /// Narrows the interval, given that `self op other` holds, or `other op self` if `is_right`.
    pub fn given(self, op: Arith, is_right: bool, other: Interval) -> Interval {
        use Arith::*;
        let gap = i64::from(matches!(op, SLt | ULt));
        let (below, above) = (other.1.saturating_sub(gap), other.0.saturating_add(gap));
        self.narrowed_to(match (op, is_right, other.as_constant()) {
            (Eq, ..) => other,
            (Ne, _, Some(excluded)) => Interval(
                self.0.saturating_add((self.0 == excluded).into()),
                self.1.saturating_sub((self.1 == excluded).into()),
            ),
            (SLt | SLe, false, _) => Interval(i64::MIN, below),
            (SLt | SLe, true, _) => Interval(above, i64::MAX),
            (ULt | ULe, false, _) if other.0 >= 0 => Interval(0, below),
            (ULt | ULe, true, _) if other.0 >= 0 && self.0 >= 0 => Interval(above, i64::MAX),
            _ => self,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Bounds checks are dropped because of these rules, so each is tested against the operation itself.
    #[test]
    fn every_result_lies_in_its_interval() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300_000 {
            let (op, ty) =
                (*random.choice(Arith::ALL).unwrap(), [Type::I8, Type::I32, Type::I64][random.usize(..3)]);
            let (roles, role) = op.signature();
            let types: Vec<Type> = roles
                .iter()
                .map(|&role| if role == crate::TypeRole::Flag { Type::Bool } else { ty })
                .collect();
            let result = match role {
                crate::TypeRole::T => ty,
                crate::TypeRole::Flag => Type::Bool,
                crate::TypeRole::R => [Type::I8, Type::I16, Type::I64][random.usize(..3)],
            };
            if !op.accepts(&types, result) {
                continue;
            }
            let samples = [0, 1, 2].map(|index| {
                let ty = *types.get(index).unwrap_or(&ty);
                let mut number =
                    || Interval::of_constant(ty, (random.i64(..) >> random.u32(..64)) as u64 & ty.all_ones());
                let (inside, others) = (number(), number().union(number()));
                (inside.0, if random.bool() { inside } else { inside.union(others) })
            });
            let words = [0, 1, 2].map(|at| samples[at].0 as u64 & types.get(at).unwrap_or(&ty).all_ones());
            let (bits, ranges) = (op.evaluate(ty, result, words).unwrap(), samples.map(|(_, range)| range));
            if let Some(range) = Interval::apply(op, ty, ranges).filter(|range| range.fits(result)) {
                assert!(Interval::of_constant(result, bits).is_within(range), "{op:?} {ty} {samples:?}");
            }
            for side in (0..2).filter(|_| result == Type::Bool && bits == 1) {
                let left = ranges[side].given(op, side == 1, ranges[1 - side]);
                assert!((left.0..=left.1).contains(&samples[side].0), "given {op:?} {ty} {samples:?}");
            }
        }
    }
}
