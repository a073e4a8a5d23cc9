//! Finds the integers that are linear in a work-item's ids, exactly and with no wrap in any work-item.

use cranelift_entity::SecondaryMap;

use super::IdRange;
use crate::analysis::Interval;
use crate::{Arith, Builder, Function, InstData, Op, Type, Value, WorkItem};

/// `constant` plus, for each dimension, multiples of the local id and of the group's id.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Linear {
    pub constant: i64,
    factors: [[i64; 2]; 3],
}

impl Linear {
    fn plus(mut self, other: Linear, times: i64) -> Option<Linear> {
        let others = [&other.constant].into_iter().chain(other.factors.as_flattened());
        for (own, other) in
            [&mut self.constant].into_iter().chain(self.factors.as_flattened_mut()).zip(others)
        {
            *own = own.checked_add(other.checked_mul(times)?)?;
        }
        Some(self)
    }

    fn as_constant(self) -> Option<i64> {
        (self.factors == [[0; 2]; 3]).then_some(self.constant)
    }
}

pub struct LinearValues {
    range: IdRange,
    values: SecondaryMap<Value, Option<Linear>>,
}

impl LinearValues {
    pub fn new(function: &Function, range: IdRange) -> LinearValues {
        let mut this = LinearValues { range, values: SecondaryMap::new() };
        for value in function.values.keys().filter(|&value| function.type_of(value).is_integer()) {
            let constant = function.as_constant(value).map(|bits| function.type_of(value).sign_extend(bits));
            this.values[value] = constant.map(|constant| Linear { constant, ..Linear::default() });
        }
        for inst in function.cfg().order.iter().flat_map(|&block| function.insts_of(block)) {
            if let [result] = inst.results[..] {
                let fits = |it: &Linear| this.bounds(*it).is_some_and(|it| it.fits(function.type_of(result)));
                this.values[result] = this.evaluate(function, inst).filter(fits);
            }
        }
        this
    }

    fn evaluate(&self, function: &Function, inst: &InstData) -> Option<Linear> {
        let (operand, zero) = (|index: usize| self.values[inst.args[index]], Linear::default());
        let id = |d: u8, factors: [i64; 2]| {
            let mut id = zero;
            id.factors[usize::from(d)] = factors;
            Some(id)
        };
        match inst.op {
            Op::WorkItem(WorkItem::LocalId(d)) => id(d, [1, 0]),
            Op::WorkItem(WorkItem::GroupId(d)) => id(d, [0, 1]),
            Op::WorkItem(WorkItem::GlobalId(d)) => id(d, [1, self.range.local[usize::from(d)]]),
            Op::Arith(_) if function.type_of(inst.args[0]).bits() < 8 => None,
            Op::Arith(Arith::Add) => operand(0)?.plus(operand(1)?, 1),
            Op::Arith(Arith::Sub) => operand(0)?.plus(operand(1)?, -1),
            Op::Arith(Arith::Mul) => zero.plus(operand(0)?, operand(1)?.as_constant()?),
            Op::Arith(Arith::Shl) => zero
                .plus(operand(0)?, 1 << operand(1)?.as_constant().filter(|count| (0..31).contains(count))?)
                .filter(|_| function.type_of(inst.args[0]).bits() >= 32),
            Op::Arith(Arith::Truncate | Arith::SExtend) => operand(0),
            Op::Arith(Arith::UExtend) => operand(0).filter(|&it| self.bounds(it).is_some_and(|it| it.0 >= 0)),
            _ => None,
        }
    }

    fn bounds(&self, linear: Linear) -> Option<Interval> {
        (0..3).try_fold(Interval(linear.constant, linear.constant), |sum, d| {
            let (size, [local, group]) = (self.range.local[d], linear.factors[d]);
            let groups = Interval(0, self.range.global[d] / size - 1).scaled(group)?;
            sum.plus(Interval(0, size - 1).scaled(local)?)?.plus(groups)
        })
    }

    /// The constant and a factor for each global id, if the value depends on the groups in no other way.
    pub fn in_global_ids(&self, value: Value) -> Option<(i64, [i64; 3])> {
        self.factors_of(self.values[value]?)
    }

    /// The same for the distance of an address from the pointer that it was made from.
    pub fn offset_of(&self, function: &Function, mut address: Value) -> Option<(i64, [i64; 3])> {
        let mut sum = Linear::default();
        while let Some((Arith::Offset, &[base, offset])) = function.as_arith(address) {
            (sum, address) = (sum.plus(self.values[offset]?, 1)?, base);
        }
        self.factors_of(sum)
    }

    fn factors_of(&self, Linear { constant, factors }: Linear) -> Option<(i64, [i64; 3])> {
        let factor = |d: usize| match (self.range.local[d], factors[d]) {
            _ if self.range.global[d] == 1 => Some(0),
            (1, [_, group]) => Some(group),
            (size, [local, group]) => {
                (size == self.range.global[d] || local.checked_mul(size) == Some(group)).then_some(local)
            }
        };
        Some((constant, [factor(0)?, factor(1)?, factor(2)?]))
    }
}

/// A global id, which fits an `I32`.
pub fn global_id(b: &mut Builder, dimension: u8) -> Value {
    let wide = b.emit_one(Op::WorkItem(WorkItem::GlobalId(dimension)), &[], Type::I64);
    b.resize(wide, Type::I32, true)
}

pub fn emit_sum(b: &mut Builder, ty: Type, (constant, factors): (i64, [i64; 3])) -> Value {
    let first = b.constant(ty, constant as u64);
    (0..3).zip(factors).filter(|&(_, factor)| factor != 0).fold(first, |sum, (d, factor)| {
        let id = global_id(b, d);
        let id = b.resize(id, ty, true);
        let term = b.with_constant(Arith::Mul, id, factor as u64);
        b.arith(Arith::Add, &[term, sum])
    })
}
