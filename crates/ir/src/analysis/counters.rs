//! Finds a loop's induction variables, the test that ends it, and how many iterations it makes. It serves both IRs.

use rustc_hash::FxHashMap;

use super::{Interval, LoopId, LoopNest, Schedule, ValueRanges};
use crate::{Arith, Block, Dialect, Function, Op, Ssa, Terminator, Value};

/// Larger trip counts are treated as unknown.
const MAX_KNOWN_ITERATIONS: u64 = 1 << 20;

/// A parameter of a loop's header: a value that each iteration hands to the next.
#[derive(Clone, Copy)]
pub struct Recurrence {
    pub value: Value,
    /// What it is in the first iteration.
    pub start: Value,
    /// What it will be in the next one.
    pub next: Value,
    /// What each iteration adds to it, if `next` is such a sum. That need not be the same in all iterations.
    pub increment: Option<Value>,
    /// The bits of the increment, if that is a constant. The value is then an induction variable.
    pub step: Option<u64>,
}

/// The comparison `counter < bound` of an induction variable.
#[derive(Clone, Copy)]
pub struct CounterTest {
    pub counter: Recurrence,
    pub step: u64,
    /// `SLt` or `ULt`.
    pub comparison: Arith,
    pub bound: Value,
}

/// The recurrences of one loop. A loop with several entries or latches has none.
pub struct LoopCounters {
    id: LoopId,
    pub recurrences: Vec<Recurrence>,
}

impl LoopCounters {
    pub fn new(function: &Ssa<impl Dialect>, nest: &LoopNest, id: LoopId) -> LoopCounters {
        let header = nest.loops.all[id].header;
        let &[preheader, latch] = nest.cfg.predecessors(header) else {
            return LoopCounters { id, recurrences: Vec::new() };
        };
        let passed_by = |from: Block| {
            let edges = function.blocks[from].terminator.edges().iter();
            edges.filter(|edge| edge.target == header).flat_map(|edge| edge.args.iter().copied())
        };
        let recurrence = |((&value, start), next): ((&Value, Value), Value)| {
            let increment = match function.as_arith(next) {
                Some((Arith::Add, &[own, other] | &[other, own])) if own == value => Some(other),
                _ => None,
            };
            Recurrence {
                value,
                start,
                next,
                increment,
                step: increment.and_then(|it| function.as_constant(it)),
            }
        };
        let params = function.blocks[header].params.iter();
        let recurrences = params.zip(passed_by(preheader)).zip(passed_by(latch)).map(recurrence).collect();
        LoopCounters { id, recurrences }
    }

    pub fn get(&self, value: Value) -> Option<Recurrence> {
        self.recurrences.iter().copied().find(|recurrence| recurrence.value == value)
    }

    /// The constant that each iteration adds to an induction variable.
    pub fn step_of(&self, value: Value) -> Option<u64> {
        self.get(value)?.step
    }

    pub fn as_counter_test(&self, function: &Ssa<impl Dialect>, condition: Value) -> Option<CounterTest> {
        let (comparison @ (Arith::SLt | Arith::ULt), &[counter, bound]) = function.as_arith(condition)?
        else {
            return None;
        };
        let counter = self.get(counter)?;
        Some(CounterTest { counter, step: counter.step?, comparison, bound })
    }

    /// Returns the header's test for staying in the loop, and the exit block that is taken when it fails.
    pub fn header_test(&self, function: &Ssa<impl Dialect>, nest: &LoopNest) -> Option<(CounterTest, Block)> {
        let header = &function.blocks[nest.loops.all[self.id].header];
        let Terminator::Branch(condition, [_, exit]) = &header.terminator else { return None };
        let test = self.as_counter_test(function, *condition)?;
        (!nest.loops.contains(self.id, exit.target)).then_some((test, exit.target))
    }

    /// The most iterations that the ranges of the induction variables allow.
    pub fn max_iterations(
        &self,
        function: &Function,
        schedule: &Schedule,
        ranges: &ValueRanges,
    ) -> Option<u64> {
        let bound = |&Recurrence { value, step, .. }: &Recurrence| {
            let Interval(low, high) = ranges.at(value, schedule.latch(self.id));
            let steps =
                high.abs_diff(low).checked_div(function.type_of(value).sign_extend(step?).unsigned_abs())?;
            (steps < MAX_KNOWN_ITERATIONS).then(|| steps + 1)
        };
        self.recurrences.iter().filter_map(bound).min()
    }

    /// Evaluates the loop on its constants alone, and counts its iterations if it must end after at most `most`.
    pub fn constant_iterations(
        &self,
        function: &Function,
        schedule: &Schedule,
        most: usize,
    ) -> Option<usize> {
        let mut known: FxHashMap<Value, u64> = FxHashMap::default();
        let lookup =
            |known: &FxHashMap<Value, u64>, value| function.as_constant(value).or(known.get(&value).copied());
        for iterations in 0..=most {
            let passed = |it: &Recurrence| lookup(&known, if iterations == 0 { it.start } else { it.next });
            known = self.recurrences.iter().filter_map(|it| Some((it.value, passed(it)?))).collect();
            if known.is_empty() {
                return None;
            }
            for &block in &schedule.loops.all[self.id].blocks {
                for inst in function.insts_of(block) {
                    let mut words = [0; 3];
                    let mut operands = inst.args.iter().zip(&mut words);
                    if let Op::Arith(op) = inst.op
                        && operands.all(|(&arg, word)| lookup(&known, arg).map(|bits| *word = bits).is_some())
                    {
                        let (last, result) = (function.type_of(*inst.args.last()?), inst.results[0]);
                        known.insert(result, op.evaluate(last, function.type_of(result), words)?);
                    }
                }
                if let Terminator::Branch(condition, edges) = &function.blocks[block].terminator
                    && let Some(bits) = lookup(&known, *condition)
                    && Some(edges[usize::from(bits == 0)].target) == schedule.exit(self.id)
                    && schedule.dominators.dominates(block, schedule.latch(self.id))
                {
                    return Some(iterations);
                }
            }
        }
        None
    }
}
