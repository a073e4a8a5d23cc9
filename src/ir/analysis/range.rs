//! Bounds on integers that follow from the operations alone, whatever memory and arguments hold.

use cranelift_entity::SecondaryMap;

use crate::ir::{Arith, Block, Function, InstData, Op, Type, Value, WorkItem};

/// The least and the greatest value, read as signed numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval(pub i64, pub i64);

impl Interval {
    pub fn of_type(ty: Type) -> Interval {
        let highest = (ty.all_ones() >> 1) as i64;
        Interval(-highest - 1, highest)
    }

    pub fn is_within(self, other: Interval) -> bool {
        self.0 >= other.0 && self.1 <= other.1
    }

    fn plus(self, other: Interval) -> Option<Interval> {
        Some(Interval(self.0.checked_add(other.0)?, self.1.checked_add(other.1)?))
    }

    fn times(self, factor: i64) -> Option<Interval> {
        let (a, b) = (self.0.checked_mul(factor)?, self.1.checked_mul(factor)?);
        Some(Interval(a.min(b), a.max(b)))
    }
}

pub struct Ranges {
    values: SecondaryMap<Value, Option<Interval>>,
    /// For an address made from a variable's by `Offset` alone: its distance from the variable's start.
    offsets: SecondaryMap<Value, Option<Interval>>,
}

impl Ranges {
    pub fn new(
        function: &Function,
        order: &[Block],
        work_item: impl Fn(WorkItem) -> Option<Interval>,
    ) -> Ranges {
        let mut ranges = Ranges { values: SecondaryMap::new(), offsets: SecondaryMap::new() };
        for value in function.values.keys() {
            let constant = function.as_constant(value).map(|bits| function.type_of(value).sign_extend(bits));
            ranges.values[value] = constant.map(|number| Interval(number, number));
        }
        for inst in order.iter().flat_map(|&block| function.insts_of(block)) {
            let Some(&result) = inst.results.first() else { continue };
            let ty = function.type_of(result);
            match inst.op {
                Op::WorkItem(query) => ranges.values[result] = work_item(query),
                Op::GlobalAddress(_) | Op::SlotAddress(_) => ranges.offsets[result] = Some(Interval(0, 0)),
                Op::Arith(Arith::Offset) => {
                    let step = ranges.of(function, inst.args[1]);
                    ranges.offsets[result] =
                        ranges.offsets[inst.args[0]].and_then(|offset| offset.plus(step));
                }
                Op::Arith(op)
                    if ty.is_integer() && function.type_of(inst.args[inst.args.len() - 1]).is_integer() =>
                {
                    // A result that may wrap could be anything.
                    ranges.values[result] = ranges
                        .unwrapped(function, op, inst)
                        .filter(|range| range.is_within(Interval::of_type(ty)));
                }
                _ => {}
            }
        }
        ranges
    }

    fn unwrapped(&self, function: &Function, op: Arith, inst: &InstData) -> Option<Interval> {
        use Arith::*;
        let operand = |index: usize| self.of(function, inst.args[index.min(inst.args.len() - 1)]);
        let (a, b, ty) = (operand(0), operand(1), function.type_of(inst.args[0]));
        let constant = (b.0 == b.1).then_some(b.0);
        let count = || constant.map(|count| count & i64::from(ty.bits() - 1));
        match op {
            Add => a.plus(b),
            Sub => a.plus(b.times(-1)?),
            Mul => a.times(constant?),
            Shl => a.times(Some(1 << count()?).filter(|&factor| factor > 0)?),
            SShr => Some(Interval(a.0 >> count()?, a.1 >> count()?)),
            UShr if a.0 >= 0 => Some(Interval(a.0 >> count()?, a.1 >> count()?)),
            UShr => Some(Interval(0, i64::try_from(ty.all_ones() >> count()?).ok()?)),
            And | UMin => [a, b]
                .into_iter()
                .filter(|range| range.0 >= 0)
                .map(|range| range.1)
                .min()
                .map(|most| Interval(0, most)),
            URem if b.0 > 0 => Some(Interval(0, b.1 - 1)),
            SRem if a.0 >= 0 && b.0 > 0 => Some(Interval(0, b.1 - 1)),
            UDiv | SDiv if a.0 >= 0 && b.0 > 0 => Some(Interval(a.0 / b.1, a.1 / b.0)),
            SMin => Some(Interval(a.0.min(b.0), a.1.min(b.1))),
            SMax => Some(Interval(a.0.max(b.0), a.1.max(b.1))),
            Select => Some(Interval(b.0.min(operand(2).0), b.1.max(operand(2).1))),
            SExtend | Truncate => Some(a),
            UExtend => Some(if a.0 >= 0 { a } else { Interval(0, ty.all_ones() as i64) }),
            _ => None,
        }
    }

    pub fn of(&self, function: &Function, value: Value) -> Interval {
        self.values[value].unwrap_or(Interval::of_type(function.type_of(value)))
    }

    pub fn offset_of(&self, address: Value) -> Option<Interval> {
        self.offsets[address]
    }
}
