//! Computes the ranges of a function's integers, whatever memory holds.
//!
//! They follow from the operations, from the conditions of the branches that lead to a block, and from how loops count.
//! They hold for a work-item that reaches the block, and so not for a batch's idle lanes.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::{Interval, LoopCounters, LoopId, Schedule};
use crate::{Arith, Block, Function, Op, Terminator, Value};

/// How many operations a query looks back through, and how many conditions on one value it considers.
const DEPTH: u32 = 6;
const MAX_CONDITIONS: usize = 12;
/// Loops that have not converged after this many sweeps get no bounds on their parameters.
const MAX_SWEEPS: usize = 12;

/// A comparison of a value with `other` that holds in `block` and in all blocks that it dominates.
#[derive(Clone, Copy)]
struct Condition {
    block: Block,
    test: Arith,
    is_right: bool,
    other: Value,
}

pub struct ValueRanges<'f> {
    function: &'f Function,
    schedule: &'f Schedule,
    /// The range of each value at its definition.
    defined: SecondaryMap<Value, Option<Interval>>,
    conditions: SecondaryMap<Value, SmallVec<[Condition; 1]>>,
    /// A condition bears on the value or on one that it is computed from.
    is_conditional: SecondaryMap<Value, bool>,
}

#[derive(Clone, Copy, PartialEq)]
enum Fixpoint {
    /// A bound that a loop's parameter exceeds is widened.
    Widen,
    GiveUp,
    /// All bounds hold, and each is computed again from the others.
    Tighten,
}

impl<'f> ValueRanges<'f> {
    /// `inputs` bounds the results of operations without operands, such as ids.
    pub fn new(
        function: &'f Function,
        schedule: &'f Schedule,
        inputs: &dyn Fn(Op) -> Option<Interval>,
    ) -> ValueRanges<'f> {
        ValueRanges::given(function, schedule, &|value| inputs(function.producer(value)?.op))
    }

    /// `inputs` bounds the function's parameters, and the first results of all but arithmetic.
    pub fn given(
        function: &'f Function,
        schedule: &'f Schedule,
        inputs: &dyn Fn(Value) -> Option<Interval>,
    ) -> ValueRanges<'f> {
        let (defined, conditions, is_conditional) = Default::default();
        let mut ranges = ValueRanges { function, schedule, defined, conditions, is_conditional };
        for &block in &schedule.order {
            if let Terminator::Branch(condition, edges) = &function.blocks[block].terminator {
                let sides = edges.iter().zip([true, false]);
                for (edge, holds) in
                    sides.filter(|(edge, _)| schedule.cfg.predecessors(edge.target).len() == 1)
                {
                    ranges.learn(edge.target, *condition, holds, DEPTH);
                }
            }
        }
        for inst in schedule.order.iter().flat_map(|&block| function.insts_of(block)) {
            if let (Op::Arith(_), true) = (inst.op, inst.args.iter().any(|&arg| ranges.is_conditional[arg])) {
                ranges.is_conditional[inst.results[0]] = true;
            }
        }
        if (0..MAX_SWEEPS).all(|_| ranges.sweep(Fixpoint::Widen, inputs)) {
            ranges.sweep(Fixpoint::GiveUp, inputs);
        }
        if !schedule.loops.all.is_empty() {
            (0..2).for_each(|_| _ = ranges.sweep(Fixpoint::Tighten, inputs));
        }
        ranges
    }

    fn learn(&mut self, block: Block, condition: Value, holds: bool, depth: u32) {
        use Arith::*;
        let Some((op, &[a, b])) = self.function.as_arith(condition).filter(|_| depth > 0) else { return };
        let (test, left, right) = match (op, holds) {
            (And, true) | (Or, false) => {
                return [a, b].into_iter().for_each(|part| self.learn(block, part, holds, depth - 1));
            }
            (Xor, _) if self.function.as_constant(b) == Some(1) => {
                return self.learn(block, a, !holds, depth - 1);
            }
            (Eq | Ne | SLt | SLe | ULt | ULe, true) => (op, a, b),
            (Eq, false) => (Ne, a, b),
            (Ne, false) => (Eq, a, b),
            (SLt, false) => (SLe, b, a),
            (SLe, false) => (SLt, b, a),
            (ULt, false) => (ULe, b, a),
            (ULe, false) => (ULt, b, a),
            _ => return,
        };
        for (value, other, is_right) in [(left, right, false), (right, left, true)] {
            if self.function.as_constant(value).is_none() {
                self.conditions[value].push(Condition { block, test, is_right, other });
                self.is_conditional[value] = true;
            }
        }
    }

    /// Returns whether a loop passes a value back that its header's bounds do not cover.
    fn sweep(&mut self, phase: Fixpoint, inputs: &dyn Fn(Value) -> Option<Interval>) -> bool {
        let (function, schedule, mut changed) = (self.function, self.schedule, false);
        for &block in &schedule.order {
            let latch = schedule.loops.headed_by(block).map(|id| schedule.latch(id));
            for (index, &param) in function.blocks[block].params.iter().enumerate() {
                let sources = schedule.cfg.predecessors(block).iter().copied();
                let sources = sources.filter(|&from| phase == Fixpoint::Tighten || Some(from) != latch);
                let edges = sources.flat_map(|from| {
                    let edges = function.blocks[from].terminator.edges().iter();
                    edges.filter(|edge| edge.target == block).map(move |edge| (edge.args[index], from))
                });
                let arriving = edges.map(|(arg, from)| self.at(arg, from)).reduce(Interval::union);
                self.defined[param] = match (phase, latch, self.defined[param], arriving) {
                    (Fixpoint::Widen, Some(_), Some(known), Some(new)) => Some(known.union(new)),
                    (Fixpoint::GiveUp, Some(_), ..) => None,
                    (Fixpoint::Tighten, _, Some(known), Some(new)) => Some(known.narrowed_to(new)),
                    _ if block == function.entry() => inputs(param),
                    _ => arriving,
                };
            }
            for inst in function.insts_of(block) {
                let Some(&result) = inst.results.first() else { continue };
                self.defined[result] = match inst.op {
                    Op::Arith(_) => self.compute(result, |arg| self.look_back(arg, block, 0)),
                    _ => inputs(result),
                };
            }
            let closed = schedule.loops.innermost(block).filter(|&id| schedule.latch(id) == block);
            if closed.is_some() && phase == Fixpoint::Widen {
                changed |= self.widen(block);
            }
        }
        changed
    }

    fn widen(&mut self, latch: Block) -> bool {
        let (function, mut changed) = (self.function, false);
        let edge = &function.blocks[latch].terminator.edges()[0];
        for (&param, &arg) in function.blocks[edge.target].params.iter().zip(&edge.args) {
            let (known, next, all) = (self.of(param), self.at(arg, latch), self.unknown(param));
            let low = if next.0 < known.0 { if next.0 >= 0 { 0 } else { all.0 } } else { known.0 };
            self.defined[param] = Some(Interval(low, if next.1 > known.1 { all.1 } else { known.1 }));
            changed |= !next.is_within(known);
        }
        changed
    }

    fn unknown(&self, value: Value) -> Interval {
        Interval::of_type(self.function.type_of(value))
    }

    /// The bounds of an integer that arithmetic makes, unless that may wrap.
    fn compute(&self, value: Value, operand: impl Fn(Value) -> Interval) -> Option<Interval> {
        let (op, args) = self.function.as_arith(value)?;
        let (from, to) = (self.function.type_of(*args.last()?), self.function.type_of(value));
        if from.is_float() || to.is_float() {
            return None;
        }
        let operands = [0, 1, 2].map(|index| args.get(index).map_or(Interval(0, 0), |&arg| operand(arg)));
        Interval::apply(op, from, operands).filter(|range| range.fits(to))
    }

    /// The bounds of a value wherever it is used.
    pub fn of(&self, value: Value) -> Interval {
        match self.function.as_constant(value) {
            Some(bits) => Interval::of_constant(self.function.type_of(value), bits),
            None => self.defined[value].unwrap_or_else(|| self.unknown(value)),
        }
    }

    pub fn at(&self, value: Value, block: Block) -> Interval {
        self.look_back(value, block, DEPTH)
    }

    /// The bounds of the result of arithmetic, if it is sure not to wrap where `block` is reached.
    pub fn unwrapped_at(&self, value: Value, block: Block) -> Option<Interval> {
        self.compute(value, |arg| self.at(arg, block))
    }

    fn look_back(&self, value: Value, block: Block, depth: u32) -> Interval {
        let mut range = self.of(value);
        if !self.is_conditional[value] {
            return range;
        }
        if depth > 0 {
            let again = self.compute(value, |arg| self.look_back(arg, block, depth - 1));
            range = again.map_or(range, |again| range.narrowed_to(again));
        }
        // Conditions are in the order of their branches, and only earlier ones can hold here.
        let (all, position) = (&self.conditions[value], self.schedule.position(block));
        let branch_of = |condition: &Condition| self.schedule.cfg.predecessors(condition.block)[0];
        let earlier = &all[..all.partition_point(|it| self.schedule.position(branch_of(it)) < position)];
        for condition in earlier.iter().rev().take(MAX_CONDITIONS) {
            if self.schedule.dominators.dominates(condition.block, block) {
                range = range.given(condition.test, condition.is_right, self.of(condition.other));
            }
        }
        range
    }

    /// The value that an address was made from by offsets alone, and the address's distance from it.
    pub fn offset_at(&self, mut address: Value, block: Block) -> (Value, Option<Interval>) {
        let mut distance = Some(Interval(0, 0));
        while let Some((Arith::Offset, &[base, offset])) = self.function.as_arith(address) {
            (address, distance) = (base, distance.and_then(|distance| distance.plus(self.at(offset, block))));
        }
        (address, distance)
    }

    /// The most iterations that a loop can make, as far as these bounds tell.
    pub fn max_iterations(&self, id: LoopId) -> Option<u64> {
        LoopCounters::new(self.function, self.schedule, id).max_iterations(self.function, self.schedule, self)
    }
}
