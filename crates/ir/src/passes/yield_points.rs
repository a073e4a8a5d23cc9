//! Adds yield points to loops that may be waiting for another work-item, which cannot run while they spin.
//!
//! Every loop that can see other work-items' writes gets one, unless it is certain to end by itself.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{Callees, canonical};
use crate::analysis::{LoopCounters, LoopId, Origin, Origins, Schedule};
use crate::{Arith, Atomic, Block, Builder, Function, InstData, Op, Terminator, Value};

/// Whether the function may see what other work-items write while it runs.
pub fn polls_memory(function: &Function, callees: &dyn Callees) -> bool {
    let origins = std::cell::LazyCell::new(|| Origins::new(function, &function.cfg()));
    function.all_insts().any(|inst| is_shared_read(inst, callees, |address| origins.of(address)))
}

fn is_shared_read(inst: &InstData, callees: &dyn Callees, origin: impl Fn(Value) -> Origin) -> bool {
    match inst.op {
        op if op.polls() => !matches!(origin(inst.args[0]), Origin::Slot(_)),
        Op::Call(callee) => callees.polls_memory(callee),
        op => op == Op::Fence,
    }
}

pub fn run(function: &mut Function, callees: &dyn Callees) {
    if !polls_memory(function, callees) {
        return;
    }
    canonical::run(function);
    let schedule = function.schedule();
    for id in waiting_loops(function, &schedule, callees) {
        let latch = schedule.latch(id);
        let blocks = schedule.loops.all[id].blocks.iter();
        let every_iteration = blocks.filter(|&&block| schedule.dominators.dominates(block, latch));
        let suspends = |inst: &InstData| matches!(inst.op, Op::Barrier | Op::Yield);
        if !every_iteration.flat_map(|&block| function.insts_of(block)).any(suspends) {
            Builder::new(function, latch).emit(Op::Yield, &[], &[]);
        }
    }
}

/// Whether a loop of the function may wait for another work-item. One with a barrier does so without a yield point.
pub fn may_wait(function: &Function, callees: &dyn Callees) -> bool {
    polls_memory(function, callees) && {
        let function = super::canonical_copy(function);
        !waiting_loops(&function, &function.schedule(), callees).is_empty()
    }
}

/// The loops that can see others' writes, and are not certain to end by themselves. Inner ones come first.
fn waiting_loops(function: &Function, schedule: &Schedule, callees: &dyn Callees) -> Vec<LoopId> {
    let (origins, homes) = (Origins::new(function, &schedule.cfg), &function.homes());
    let may_wait = |&id: &LoopId| {
        let mut insts = schedule.loops.all[id].blocks.iter().flat_map(|&block| function.insts_of(block));
        insts.any(|inst| is_shared_read(inst, callees, |at| origins.of(at))) && {
            let counters = LoopCounters::new(function, schedule, id);
            !Termination { function, schedule, id, homes, counters }.always_terminates()
        }
    };
    schedule.loops.all.keys().filter(may_wait).collect()
}

/// In a kernel with yield points, regroups the sub-group before each operation that `needs_it` accepts.
pub fn regroup(kernel: &mut Function, needs_it: impl Fn(Op) -> bool) {
    canonical::run(kernel);
    let (schedule, mut around) = (kernel.schedule(), EntitySet::new());
    for &block in &schedule.order {
        let (mut builder, mut is_whole) = (Builder::new(kernel, block), false);
        for inst in std::mem::take(&mut builder.function.blocks[block].insts) {
            let op = builder.function.insts[inst].op;
            if needs_it(op) && !is_whole {
                builder.emit(Op::Regroup, &[], &[]);
            }
            if needs_it(op) || op == Op::Regroup {
                is_whole = true;
                around.extend(schedule.loops.around(block));
            }
            is_whole &= op != Op::Yield;
            builder.function.blocks[block].insts.push(inst);
        }
    }
    // Otherwise some lanes could reach the next iteration's operations before others are done with this one's.
    for id in schedule.loops.all.keys().filter(|&id| around.contains(id)) {
        Builder::new(kernel, schedule.latch(id)).emit(Op::Regroup, &[], &[]);
    }
}

struct Termination<'a> {
    function: &'a Function,
    schedule: &'a Schedule,
    id: LoopId,
    counters: LoopCounters,
    homes: &'a SecondaryMap<Value, Option<Block>>,
}

impl Termination<'_> {
    /// Whether every exit test runs on every iteration, and none of them waits for memory to change.
    fn always_terminates(&self) -> bool {
        let (loops, unsteady) = (&self.schedule.loops, self.unsteady_values());
        loops.all[self.id].blocks.iter().all(|&block| {
            let Terminator::Branch(condition, edges) = &self.function.blocks[block].terminator else {
                return true;
            };
            let Some(leaving) = edges.iter().position(|edge| !loops.contains(self.id, edge.target)) else {
                return true;
            };
            self.schedule.dominators.dominates(block, self.schedule.latch(self.id))
                && (!unsteady.contains(*condition)
                    || self.bounds_a_counter(*condition, leaving == 1)
                    || self.is_cas_success(*condition, leaving == 0))
        })
    }

    fn is_invariant(&self, value: Value) -> bool {
        !self.homes[value].is_some_and(|home| self.schedule.loops.contains(self.id, home))
    }

    /// The loop's values that are not computed by arithmetic alone from what it started with.
    fn unsteady_values(&self) -> EntitySet<Value> {
        let (blocks, mut unsteady) = (&self.schedule.loops.all[self.id].blocks, EntitySet::new());
        unsteady.extend(blocks[1..].iter().flat_map(|&block| &self.function.blocks[block].params).copied());
        loop {
            for inst in blocks.iter().flat_map(|&block| self.function.insts_of(block)) {
                let is_pure = matches!(inst.op, Op::Arith(_) | Op::WorkItem(_));
                if !is_pure || inst.args.iter().any(|&arg| unsteady.contains(arg)) {
                    unsteady.extend(inst.results.iter().copied());
                }
            }
            if self
                .counters
                .recurrences
                .iter()
                .filter(|it| unsteady.contains(it.next) && unsteady.insert(it.value))
                .count()
                == 0
            {
                return unsteady;
            }
        }
    }

    /// `counter < bound`, where the loop stays while it holds, and a plain load gives the bound.
    fn bounds_a_counter(&self, condition: Value, stays_if_true: bool) -> bool {
        let is_loaded =
            |bound| self.function.producer(bound).is_some_and(|inst| inst.op == Op::Load { volatile: false });
        stays_if_true
            && self
                .counters
                .as_counter_test(self.function, condition)
                .is_some_and(|test| is_loaded(test.bound))
    }

    /// The loop ends when a compare-and-swap succeeds that expects what was last read at its address. It
    /// then fails only because another one has succeeded.
    fn is_cas_success(&self, condition: Value, leaves_if_true: bool) -> bool {
        let bits = |value| match self.function.as_arith(value) {
            Some((Arith::FloatBits | Arith::FloatFromBits, &[source])) => source,
            _ => value,
        };
        let is_success = |old: Value, expected: Value| {
            let Some(swap) =
                self.function.producer(old).filter(|it| it.op == Op::Atomic(Atomic::CompareExchange))
            else {
                return false;
            };
            let is_read = |inst: &InstData| {
                matches!(inst.op, Op::Load { volatile: true } | Op::Atomic(Atomic::Load))
                    && (inst.args[0], inst.results.len()) == (swap.args[0], 1)
            };
            let is_fresh = self.counters.get(bits(expected)).is_some_and(|it| bits(it.next) == old)
                || !self.is_invariant(bits(expected))
                    && self.function.producer(bits(expected)).is_some_and(is_read);
            swap.args[1] == expected && is_fresh
        };
        match self.function.as_arith(condition) {
            Some((op @ (Arith::Eq | Arith::Ne), &[a, b])) => {
                (op == Arith::Eq) == leaves_if_true && (is_success(a, b) || is_success(b, a))
            }
            _ => false,
        }
    }
}
