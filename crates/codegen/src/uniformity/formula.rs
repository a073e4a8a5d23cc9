//! Defines uniformity (uniform, affine or varying), and how arithmetic propagates it.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use weftcl_ir::analysis::Interval;
use weftcl_ir::{Arith, Type};

/// A constant offset for each lane, relative to the first lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern(u32);

pub struct Patterns {
    pub width: usize,
    lists: Vec<Rc<[i64]>>,
    known: FxHashMap<Rc<[i64]>, Pattern>,
}

/// The known lowest `count` bits of the first lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LowBits {
    count: u32,
    bits: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uniformity {
    /// Uniform or affine: the lanes are the first one plus a pattern, and wrap as their type does. This holds for idle
    /// lanes too.
    Affine(Pattern, LowBits),
    Varying,
}

impl Pattern {
    pub const FLAT: Pattern = Pattern(0);
}

impl LowBits {
    pub const UNKNOWN: LowBits = LowBits { count: 0, bits: 0 };

    pub fn new(count: u32, bits: u64) -> LowBits {
        let count = count.min(64);
        LowBits { count, bits: bits & u64::MAX.checked_shr(64 - count).unwrap_or(0) }
    }

    fn zeros(self) -> u32 {
        self.bits.trailing_zeros().min(self.count)
    }
}

impl Uniformity {
    pub const UNIFORM: Uniformity = Uniformity::Affine(Pattern::FLAT, LowBits::UNKNOWN);

    pub fn of_constant(bits: u64) -> Uniformity {
        Uniformity::Affine(Pattern::FLAT, LowBits::new(64, bits))
    }

    pub fn pattern(self) -> Option<Pattern> {
        if let Uniformity::Affine(pattern, _) = self { Some(pattern) } else { None }
    }

    pub fn is_uniform(self) -> bool {
        self.pattern() == Some(Pattern::FLAT)
    }

    pub fn union(self, other: Uniformity) -> Uniformity {
        match (self, other) {
            (Uniformity::Affine(pattern, a), Uniformity::Affine(same, b)) if pattern == same => {
                Uniformity::Affine(
                    pattern,
                    LowBits::new(a.count.min(b.count).min((a.bits ^ b.bits).trailing_zeros()), a.bits),
                )
            }
            _ => Uniformity::Varying,
        }
    }

    /// Widens the uniformity of a parameter or cell to take this one too. Returns whether it changed.
    pub fn merge_into(self, place: &mut Option<Uniformity>) -> bool {
        let merged = place.map_or(self, |known| known.union(self));
        place.replace(merged) != Some(merged)
    }
}

/// An operand that is uniform or affine.
#[derive(Clone, Copy)]
struct AffineOperand {
    pattern: Pattern,
    low: LowBits,
    ty: Type,
}

impl AffineOperand {
    fn first(self) -> Option<u64> {
        (self.low.count >= self.ty.bits()).then_some(self.low.bits & self.ty.all_ones())
    }

    fn as_constant(self) -> Option<u64> {
        self.first().filter(|_| self.pattern == Pattern::FLAT)
    }
}

impl Patterns {
    pub fn new(width: usize) -> Patterns {
        let mut patterns = Patterns { width, lists: Vec::new(), known: FxHashMap::default() };
        patterns.of(Type::I64, |_| 0);
        patterns
    }

    pub fn lanes(&self, pattern: Pattern) -> &Rc<[i64]> {
        &self.lists[pattern.0 as usize]
    }

    /// The pattern of these lanes.
    pub fn of(&mut self, ty: Type, lane_value: impl Fn(usize) -> u64) -> Pattern {
        let list: Rc<[i64]> = (0..self.width)
            .map(|lane| ty.sign_extend(lane_value(lane).wrapping_sub(lane_value(0))))
            .collect();
        *self.known.entry(list.clone()).or_insert_with(|| {
            self.lists.push(list);
            Pattern(self.lists.len() as u32 - 1)
        })
    }

    /// The fewest low bits in which the lanes differ, if all lanes agree in the others and those few are known.
    fn differing_bits(&self, AffineOperand { pattern, low, ty }: AffineOperand) -> Option<u32> {
        let fits = |&count: &u32| {
            let first = LowBits::new(count, low.bits).bits as i64;
            self.lanes(pattern)
                .iter()
                .all(|&step| first.checked_add(step).is_some_and(|lane| lane >> count == 0))
        };
        (0..=low.count.min(ty.bits() - 1).min(62)).find(fits)
    }

    /// Whether extending an affine value keeps its pattern, when the first lane is sign-extended. `range` bounds its
    /// active lanes.
    pub fn survives_extension(&self, pattern: Pattern, ty: Type, signed: bool, range: Interval) -> bool {
        let reach = self.lanes(pattern).iter().map(|step| step.saturating_abs()).max().unwrap_or(0);
        let margin = reach.checked_mul(2).and_then(|reach| range.plus(Interval(-reach, reach)));
        margin.is_some_and(|range| range.fits(ty)) && (signed || range.0 >= 0)
    }

    /// Whether extension keeps the pattern for any value, when the first lane is extended like the others.
    pub fn never_wraps(&self, uniformity: Uniformity, ty: Type) -> bool {
        matches!(uniformity, Uniformity::Affine(pattern, low)
            if self.differing_bits(AffineOperand { pattern, low, ty }).is_some())
    }

    /// The uniformity of an operation's result. Unless that is varying, its first lane is the operation on the
    /// operands' first lanes.
    pub fn apply(&mut self, op: Arith, operands: &[(Uniformity, Type)], result: Type) -> Uniformity {
        let formula = |&(uniformity, ty): &(Uniformity, Type)| match uniformity {
            Uniformity::Affine(pattern, low) => Some(AffineOperand { pattern, low, ty }),
            Uniformity::Varying => None,
        };
        let Some(operands) = operands.iter().map(formula).collect::<Option<smallvec::SmallVec<[_; 3]>>>()
        else {
            return Uniformity::Varying;
        };
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let is_uniform = operands.iter().all(|operand| operand.pattern == Pattern::FLAT);
        let uniformity = match op {
            _ if b.ty.is_float() || result.is_float() => None,
            Arith::Select => Some(
                Uniformity::Affine(operands[1].pattern, operands[1].low)
                    .union(Uniformity::Affine(b.pattern, b.low)),
            ),
            _ if result == Type::Bool => self.compares_alike(op, a, b).then_some(Uniformity::UNIFORM),
            _ => self
                .evaluated(op, a, b, result)
                .or_else(|| self.linear(op, a, b, result))
                .or_else(|| self.bitwise(op, a, b, result)),
        };
        uniformity.unwrap_or(if is_uniform { Uniformity::UNIFORM } else { Uniformity::Varying })
    }

    /// Evaluates any operation whose operands are known in every lane.
    fn evaluated(
        &mut self,
        op: Arith,
        a: AffineOperand,
        b: AffineOperand,
        result: Type,
    ) -> Option<Uniformity> {
        let (firsts, steps) =
            ([a.first()?, b.first()?], [a, b].map(|operand| self.lanes(operand.pattern).clone()));
        let word =
            |side: usize, lane: usize| firsts[side].wrapping_add(steps[side][lane] as u64) & b.ty.all_ones();
        let lane_value = |lane| op.evaluate(b.ty, result, [word(0, lane), word(1, lane), 0]).unwrap_or(0);
        Some(Uniformity::Affine(self.of(result, lane_value), LowBits::new(64, lane_value(0))))
    }

    fn linear(&mut self, op: Arith, a: AffineOperand, b: AffineOperand, result: Type) -> Option<Uniformity> {
        use Arith::*;
        let is_flat = |operand: AffineOperand| operand.pattern == Pattern::FLAT;
        let shared = a.low.count.min(b.low.count);
        let (factors, low) = match (op, b.as_constant()) {
            (Add | Offset, _) => ([1, 1], LowBits::new(shared, a.low.bits.wrapping_add(b.low.bits))),
            (Sub, _) => ([1, u64::MAX], LowBits::new(shared, a.low.bits.wrapping_sub(b.low.bits))),
            (Truncate, _) => ([1, 0], a.low),
            (Mul | Shl, Some(bits)) => {
                let factor = if op == Mul { bits } else { 1 << (bits % u64::from(result.bits())) };
                (
                    [factor, 0],
                    LowBits::new(a.low.count + factor.trailing_zeros(), a.low.bits.wrapping_mul(factor)),
                )
            }
            (Mul, None) if is_flat(a) && is_flat(b) => {
                ([0, 0], LowBits::new(a.low.zeros() + b.low.zeros(), 0))
            }
            _ => return None,
        };
        if is_flat(a) && is_flat(b) {
            return Some(Uniformity::Affine(Pattern::FLAT, low));
        }
        let steps = [a, b].map(|operand| self.lanes(operand.pattern).clone());
        let part = |side: usize, lane: usize| (steps[side][lane] as u64).wrapping_mul(factors[side]);
        Some(Uniformity::Affine(self.of(result, |lane| part(0, lane).wrapping_add(part(1, lane))), low))
    }

    /// Handles bitwise operations, shifts and extensions where the lanes differ only in a few known low bits.
    fn bitwise(&mut self, op: Arith, a: AffineOperand, b: AffineOperand, result: Type) -> Option<Uniformity> {
        use Arith::*;
        let constant = if matches!(op, SExtend | UExtend) { 0 } else { b.as_constant()? };
        let first = op.evaluate(a.ty, result, [a.low.bits & a.ty.all_ones(), constant, 0])?;
        let count = match op {
            And if constant.checked_shr(a.low.count).unwrap_or(0) == 0 => {
                return self.evaluated(
                    op,
                    AffineOperand { low: LowBits::new(64, a.low.bits), ..a },
                    b,
                    result,
                );
            }
            And => a.low.count.max(constant.trailing_zeros()),
            Or | Xor | SExtend | UExtend => a.low.count,
            UShr | SShr => a.low.count.saturating_sub((constant % u64::from(a.ty.bits())) as u32),
            _ => return None,
        };
        let start = LowBits::new(self.differing_bits(a)?, a.low.bits).bits;
        let steps = self.lanes(a.pattern).clone();
        let lane_value = |lane: usize| {
            op.evaluate(a.ty, result, [start.wrapping_add(steps[lane] as u64), constant, 0]).unwrap_or(0)
        };
        Some(Uniformity::Affine(self.of(result, lane_value), LowBits::new(count, first)))
    }

    /// Whether all lanes lie on the same side of a bound, because that is a multiple of their spread.
    fn compares_alike(&self, op: Arith, a: AffineOperand, b: AffineOperand) -> bool {
        use Arith::*;
        let (lanes, bound, is_exclusive) = match op {
            SLt | ULt | SLe | ULe if b.pattern == Pattern::FLAT => (a, b, matches!(op, SLt | ULt)),
            SLt | ULt | SLe | ULe if a.pattern == Pattern::FLAT => (b, a, matches!(op, SLe | ULe)),
            _ => return false,
        };
        let edge = LowBits::new(bound.low.count, bound.low.bits.wrapping_add((!is_exclusive).into()));
        self.differing_bits(lanes).is_some_and(|count| count <= edge.zeros())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_formula_describes_its_lanes() {
        use Arith::*;
        let (mut random, mut patterns, mut formulas) = (fastrand::Rng::with_seed(1), Patterns::new(8), 0);
        let ops = [
            Add, Sub, Mul, Shl, And, Or, Xor, UShr, SShr, URem, SLt, ULt, SLe, ULe, SExtend, UExtend,
            Truncate,
        ];
        for _ in 0..100_000 {
            let (op, ty) = (random.choice(ops).unwrap(), Type::I16);
            let result = match op {
                SLt | ULt | SLe | ULe => Type::Bool,
                SExtend | UExtend => Type::I64,
                Truncate => Type::I8,
                _ => ty,
            };
            let operands = [0, 1].map(|_| {
                let first = (random.u64(..) << random.u32(..8)).wrapping_sub(random.u64(..2))
                    & ty.all_ones() >> random.u32(..14);
                let (step, row) = (
                    random.choice([0, 0, 0, 1, 1, 3, -1i64]).unwrap() as u64,
                    random.choice([8, 4]).unwrap(),
                );
                let lane_value = move |lane: usize| {
                    first.wrapping_add(step.wrapping_mul((lane % row) as u64)) & ty.all_ones()
                };
                let low = LowBits::new(random.choice([0, 2, 3, 5, 9, 64, 64]).unwrap(), first);
                (
                    (0..8).map(lane_value).collect::<Vec<_>>(),
                    (Uniformity::Affine(patterns.of(ty, lane_value), low), ty),
                )
            });
            let uniformities: Vec<_> =
                operands.iter().take(op.signature().0.len()).map(|operand| operand.1).collect();
            let Uniformity::Affine(pattern, low) = patterns.apply(op, &uniformities, result) else {
                continue;
            };
            let lane_value =
                |lane: usize| op.evaluate(ty, result, [operands[0].0[lane], operands[1].0[lane], 0]).unwrap();
            assert_eq!(patterns.of(result, lane_value), pattern, "{op:?} {operands:?}");
            let known = low.count.min(result.bits());
            assert_eq!(
                LowBits::new(known, lane_value(0)),
                LowBits::new(known, low.bits),
                "{op:?} {operands:?}"
            );
            formulas += usize::from(pattern != Pattern::FLAT);
        }
        assert!(formulas > 10_000);
    }
}
