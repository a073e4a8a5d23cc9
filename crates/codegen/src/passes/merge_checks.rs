//! Merges the bounds checks of a block into one test.
//!
//! Checks of the same offset become one check of all their bytes. If enough checks can move to the block's start, they
//! are tested there, and a copy of the block runs without them.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use weftcl_ir::{Block, Builder, Dialect, Effect, Inst, Type, Value};

use super::versions::{Versions, flags_in};
use super::{PassContext, simplify};
use crate::vector::{BuildVectors, VectorCode, VectorFunction, VectorOp, constant_lanes};

/// A block is copied only if it has this many accesses, and at most this many instructions per access.
const FEWEST_ACCESSES: usize = 4;
const SIZE_PER_ACCESS: usize = 16;

pub fn run(VectorFunction { code, .. }: &mut VectorFunction, context: &mut PassContext) {
    let nest = code.loop_nest();
    nest.cfg.order.iter().for_each(|&block| join_checks(code, block));
    simplify::run(code);

    let mut is_seldom = SecondaryMap::<Block, bool>::new();
    for &block in &nest.cfg.order {
        is_seldom[block] =
            code.is_rare(block) || nest.dominators.parent(block).is_some_and(|parent| is_seldom[parent]);
    }
    let mut blocks: Vec<Block> = nest.cfg.order.iter().copied().filter(|&block| !is_seldom[block]).collect();
    blocks.sort_by_key(|&block| std::cmp::Reverse(nest.loops.depth(block)));
    let mut versions = Versions::new(code, |a, b| a == b);
    for block in blocks {
        let late = late_values(code, block);
        let mut flags: Vec<Value> = flags_in(code, block).filter(|&flag| !late.contains(flag)).collect();
        let size = code.blocks[block].insts.len();
        if flags.len() < FEWEST_ACCESSES || size > context.budget.min(flags.len() * SIZE_PER_ACCESS) {
            continue;
        }
        context.budget -= size;
        flags.sort_unstable();
        flags.dedup();
        let (body, after) = (split_off_rest(code, block, &flags), code.add_block(&[]));
        code.blocks[after].terminator = std::mem::take(&mut code.blocks[block].terminator);
        Builder::new(code, body).jump(after, &[]);
        let mut b = Builder::new(code, block);
        let test = flags[1..].iter().fold(flags[0], |all, &flag| b.and(all, flag));
        versions.add(&mut b, &[body], &[], (test, &flags), after);
    }
    versions.finish(code);
}

/// Gives the accesses that check one offset the same guard, which covers the bytes of all.
fn join_checks(code: &mut VectorCode, block: Block) {
    let zero = code.constant(Type::I64.into(), 0);
    let check_of = |code: &VectorCode, inst: Inst| {
        let is_access = matches!(code.insts[inst].op, VectorOp::Access(_));
        let guard = code.producer(*code.insts[inst].args.first().filter(|_| is_access)?)?;
        let (VectorOp::Check { from, to }, &[offset, size]) = (guard.op, &guard.args[..]) else {
            return None;
        };
        // Constant offsets are all measured from zero.
        let known = code.as_constant(offset).and_then(|bits| i32::try_from(bits as i64).ok()).map(i64::from);
        Some(([known.map_or(offset, |_| zero), size], [from, to].map(|end| end + known.unwrap_or(0))))
    };
    let mut spans = FxHashMap::<[Value; 2], [i64; 2]>::default();
    for (operands, [from, to]) in code.blocks[block].insts.iter().filter_map(|&inst| check_of(code, inst)) {
        spans
            .entry(operands)
            .and_modify(|span| *span = [span[0].min(from), span[1].max(to)])
            .or_insert([from, to]);
    }
    let mut b = Builder::new(code, block);
    for inst in std::mem::take(&mut b.function.blocks[block].insts) {
        if let Some((operands, _)) = check_of(b.function, inst) {
            let [from, to] = spans[&operands];
            b.function.insts[inst].args[0] = b.check(operands[0], operands[1], from, to);
        }
        b.function.blocks[block].insts.push(inst);
    }
}

/// The values of a block that cannot be computed at its start.
fn late_values(code: &VectorCode, block: Block) -> EntitySet<Value> {
    let mut late = EntitySet::new();
    for inst in code.insts_of(block) {
        if inst.op.effect() != Effect::None || inst.args.iter().any(|&arg| late.contains(arg)) {
            late.extend(inst.results.iter().copied());
        }
    }
    late
}

/// Leaves in a block only what the flags are computed from, and gives a new block with the rest.
fn split_off_rest(code: &mut VectorCode, block: Block, flags: &[Value]) -> Block {
    let mut needed: EntitySet<Value> = EntitySet::new();
    needed.extend(flags.iter().copied());
    // Later accesses need constant lane offsets, so those must be defined before the two copies.
    let results = code.insts_of(block).flat_map(|inst| inst.results.iter().copied());
    needed.extend(results.filter(|&value| constant_lanes(code, value).is_some()));
    let is_needed = |needed: &EntitySet<Value>, inst: Inst| {
        code.insts[inst].results.iter().any(|&it| needed.contains(it))
    };
    for &inst in code.blocks[block].insts.iter().rev() {
        if is_needed(&needed, inst) {
            needed.extend(code.insts[inst].args.iter().copied());
        }
    }
    let (head, rest) = code.blocks[block].insts.iter().partition(|&&inst| is_needed(&needed, inst));
    let body = code.add_block(&[]);
    (code.blocks[block].insts, code.blocks[body].insts) = (head, rest);
    body
}
