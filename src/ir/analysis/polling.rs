//! Finds the loops that may be waiting for another work-item, and so must not spin in lockstep.

use cranelift_entity::EntitySet;

use super::{LoopId, Schedule};
use crate::ir::{Atomic, Function, FunctionId, InstData, Op, Terminator, Value};

/// The loops with a branch that depends on an atomic or volatile read made inside them.
/// `callee_polls` tells whether a function makes such a read.
pub fn polling_loops(
    function: &Function,
    schedule: &Schedule,
    callee_polls: impl Fn(FunctionId) -> bool,
) -> EntitySet<LoopId> {
    let homes = function.homes();
    let mut polling = EntitySet::new();
    for (id, data) in &schedule.loops.all {
        let is_invariant = |value: Value| !homes[value].is_some_and(|home| schedule.loops.contains(id, home));
        let insts = || data.blocks.iter().flat_map(|&block| function.insts_of(block));
        // A compare-and-swap that feeds on the value it read lets some lane through each time round.
        let is_retry =
            |inst: &InstData| inst.op == Op::Atomic(Atomic::CompareExchange) && !is_invariant(inst.args[1]);
        let is_retried = |address: Value| insts().any(|inst| is_retry(inst) && inst.args[0] == address);
        let is_poll = |inst: &InstData| match inst.op {
            Op::Call(callee) => callee_polls(callee),
            op => op.sees_other_work_items() && !is_retried(inst.args[0]),
        };
        let polls: Vec<&InstData> = insts().filter(|inst| is_poll(inst)).collect();
        let through_memory = polls.iter().any(|inst| matches!(inst.op, Op::Call(_)));
        let seeds: Vec<Value> = polls.iter().flat_map(|inst| &inst.results).copied().collect();
        if through_memory || !seeds.is_empty() && decides_a_branch(function, schedule, id, seeds) {
            polling.insert(id);
        }
    }
    polling
}

fn decides_a_branch(function: &Function, schedule: &Schedule, id: LoopId, seeds: Vec<Value>) -> bool {
    let mut tainted: EntitySet<Value> = EntitySet::new();
    seeds.into_iter().for_each(|seed| _ = tainted.insert(seed));
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &schedule.loops.all[id].blocks {
            for inst in function.insts_of(block) {
                if inst.args.iter().any(|&arg| tainted.contains(arg)) {
                    inst.results.iter().for_each(|&result| changed |= tainted.insert(result));
                }
            }
            let terminator = &function.blocks[block].terminator;
            if matches!(terminator, Terminator::Branch(condition, _) if tainted.contains(*condition)) {
                return true;
            }
            for edge in terminator.edges() {
                for (&param, &arg) in function.blocks[edge.target].params.iter().zip(&edge.args) {
                    changed |= tainted.contains(arg) && tainted.insert(param);
                }
            }
        }
    }
    false
}
