//! Finds the loops that may be waiting for another work-item, and so must not spin in lockstep.

use cranelift_entity::EntitySet;

use super::{LoopId, Schedule};
use crate::ir::{Arith, Atomic, Function, FunctionId, InstData, Op, Terminator, Value};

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
        // A loop that counts its trips and takes tickets on the way, as for an output list, waits for nobody.
        let is_counted = is_counted(function, schedule, id, is_invariant);
        let is_poll = |inst: &InstData| match inst.op {
            Op::Call(_) | Op::Atomic(Atomic::Update(_)) if is_counted => false,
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

/// Whether every trip steps a counter, and may leave the loop on comparing it with a bound.
fn is_counted(
    function: &Function,
    schedule: &Schedule,
    id: LoopId,
    is_invariant: impl Fn(Value) -> bool,
) -> bool {
    let (data, latch) = (&schedule.loops.all[id], schedule.latch(id));
    let Some(back) = function.blocks[latch].terminator.edges().iter().find(|edge| edge.target == data.header)
    else {
        return false;
    };
    let steps = |counter: Value, next: Value| match function.as_arith(next) {
        Some((Arith::Add | Arith::Sub, &[a, b])) => {
            a == counter && is_invariant(b) || b == counter && is_invariant(a)
        }
        _ => false,
    };
    let is_counter = |value: Value| {
        let mut pairs = function.blocks[data.header].params.iter().zip(&back.args);
        pairs.any(|(&counter, &next)| (value == counter || value == next) && steps(counter, next))
    };
    data.blocks.iter().any(|&block| {
        let Terminator::Branch(condition, edges) = &function.blocks[block].terminator else { return false };
        let Some((_, &[a, b])) = function.as_arith(*condition) else { return false };
        edges.iter().any(|edge| !schedule.loops.contains(id, edge.target))
            && schedule.dominators.dominates(block, latch)
            && (is_counter(a) || is_counter(b))
    })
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
