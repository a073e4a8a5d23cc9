//! Turns a read, an operation on its value and a compare-and-swap of the result into one atomic update.
//!
//! That is one of the ways in which the original can run: the one where nothing comes between the read and the swap. The
//! swap then always succeeds, so folding removes the loop around it and the lanes of a batch no longer compete.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::canonical;
use crate::Arith::*;
use crate::analysis::{LoopCounters, Schedule};
use crate::{Arith, Atomic, Block, Builder, Effect, Function, Inst, InstData, Op, Terminator, Value};

const SWAP: Op = Op::Atomic(Atomic::CompareExchange);

struct Update {
    op: Arith,
    operand: Value,
    /// The value that was read, or the loop's parameter that holds it.
    old: Value,
    /// The instructions from the block's start to the swap that stay before it, and those that need the old value.
    before: Vec<Inst>,
    after: Vec<Inst>,
}

/// Returns whether any swap was replaced.
pub fn run(function: &mut Function) -> bool {
    if !function.all_insts().any(|inst| inst.op == SWAP) {
        return false;
    }
    canonical::run(function);
    let (schedule, mut replacements) = (function.schedule(), SecondaryMap::new());
    for &block in &schedule.order {
        let insts = function.blocks[block].insts.clone();
        let Some(place) = insts.iter().position(|&inst| function.insts[inst].op == SWAP) else { continue };
        let Some(Update { op, operand, old, before, after }) = recognise(function, &schedule, block, place)
        else {
            continue;
        };
        let InstData { args, results, line, .. } = function.insts[insts[place]].clone();
        function.blocks[block].insts = before;
        let mut b = Builder { line, ..Builder::new(function, block) };
        let (op, operand) = if op == FSub { (FAdd, b.arith(FNeg, &[operand])) } else { (op, operand) };
        let found = b.emit_one(Op::Atomic(Atomic::Update(op)), &[args[0], operand], b.type_of(operand));
        for value in [old, results[0]] {
            replacements[value] = Some(b.reinterpret(found, b.type_of(value)));
        }
        function.blocks[block].insts.extend(after.iter().chain(&insts[place + 1..]));
    }
    function.replace_uses(&replacements);
    replacements.values().any(Option::is_some)
}

fn without_casts(function: &Function, mut value: Value) -> Value {
    while let Some((FloatBits | FloatFromBits, &[source])) = function.as_arith(value) {
        value = source;
    }
    value
}

fn is_read_of(inst: &InstData, address: Value) -> bool {
    matches!(inst.op, Op::Load { .. } | Op::Atomic(Atomic::Load))
        && inst.args[0] == address
        && inst.results.len() == 1
}

fn recognise(function: &Function, schedule: &Schedule, block: Block, place: usize) -> Option<Update> {
    let insts = &function.blocks[block].insts;
    let swap = &function.insts[insts[place]];
    let (address, old) = (swap.args[0], without_casts(function, swap.args[1]));
    let (op, &[a, b]) = function.as_arith(without_casts(function, swap.args[2]))? else { return None };
    let operand = match [a, b].map(|value| without_casts(function, value) == old) {
        _ if !matches!(
            op,
            Add | Sub | And | Or | Xor | UMin | UMax | SMin | SMax | FAdd | FSub | FMin | FMax
        ) =>
        {
            None
        }
        [true, _] => Some(b),
        [_, true] if op.commutes() => Some(a),
        _ => None,
    }?;
    let is_source = |&inst: &Inst| {
        function.insts[inst].results[..] == [old] && is_read_of(&function.insts[inst], address)
    };
    let (mut before, between) = match insts[..place].iter().position(is_source) {
        Some(read) => (insts[..read].to_vec(), &insts[read + 1..place]),
        None if only_retries(function, schedule, block, swap) => (Vec::new(), &insts[..place]),
        None => return None,
    };
    let (mut dependent, mut after) = (EntitySet::new(), Vec::new());
    dependent.insert(old);
    for &inst in between {
        let data = &function.insts[inst];
        match (data.args.iter().any(|&arg| dependent.contains(arg)), data.op.effect()) {
            (true, Effect::None) => {
                dependent.extend(data.results.iter().copied());
                after.push(inst);
            }
            (false, Effect::None | Effect::Reads) => before.push(inst),
            _ => return None,
        }
    }
    (!dependent.contains(operand) && !dependent.contains(address)).then_some(Update {
        op,
        operand,
        old,
        before,
        after,
    })
}

/// Whether `header` starts a loop that ends when the swap succeeds, and otherwise only learns what to expect next.
fn only_retries(function: &Function, schedule: &Schedule, header: Block, swap: &InstData) -> bool {
    let Some(id) = schedule.loops.headed_by(header) else { return false };
    let [guess] = LoopCounters::new(function, schedule, id).recurrences[..] else { return false };
    let Terminator::Branch(condition, edges) = &function.blocks[header].terminator else { return false };
    let Some((test @ (Eq | Ne), &[a, b])) = function.as_arith(*condition) else { return false };
    let (found, expected, next) = (swap.results[0], swap.args[1], without_casts(function, guess.next));
    let blocks = &schedule.loops.all[id].blocks;
    let insts = || blocks.iter().flat_map(|&block| function.insts_of(block));
    let is_read = |inst: &InstData| is_read_of(inst, swap.args[0]);
    guess.value == without_casts(function, expected)
        && ([a, b] == [found, expected] || [b, a] == [found, expected])
        && !schedule.loops.contains(id, edges[usize::from(test == Ne)].target)
        && blocks[1..].iter().all(|&block| matches!(function.blocks[block].terminator, Terminator::Jump(_)))
        && (next == found || insts().any(|inst| is_read(inst) && inst.results[0] == next))
        && insts().all(|inst| std::ptr::eq(inst, swap) || is_read(inst) || inst.op.effect() != Effect::Writes)
}
