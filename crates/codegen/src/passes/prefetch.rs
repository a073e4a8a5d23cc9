//! Inserts software prefetches where the hardware prefetcher would be too late.

use cranelift_entity::EntitySet;
use weftcl_ir::analysis::{LoopCounters, LoopNest};
use weftcl_ir::{Arith, Block, Builder, Type, Value};

use super::{PassContext, simplify};
use crate::cost::loaded_values;
use crate::layout::FrameEntry;
use crate::vector::{
    AccessOperands, BuildVectors, VectorBuilder, VectorCode, VectorFunction, VectorOp, constant_lanes,
};
use crate::{AccessKind, VectorAccess};

const CACHE_LINE: i64 = 64;
/// The prefetch distance: in bytes for a sequential stream, and in work-groups for a tile.
const STREAM_LEAD: u64 = 1024;
const TILE_LEAD: u64 = 2;
/// The distance in iterations, for a loop whose stride is at least `LONG_STEP` bytes. The CPU does not follow such
/// strides.
const ITERATION_LEAD: u64 = 4;
const LONG_STEP: u64 = 16 << 10;
/// A tile row of up to this many bytes ends before the hardware prefetcher detects it.
const SHORT_ROW: u64 = 256;
/// The most cache lines to prefetch for one access.
const MAX_LINES: usize = 8;

pub fn run(VectorFunction { code, batch_loops, .. }: &mut VectorFunction, context: &mut PassContext) {
    let nest = code.loop_nest();
    let loaded = loaded_values(code, &nest);
    for &block in &nest.cfg.order {
        let (mut b, is_in_loop) = (Builder::new(code, block), nest.loops.depth(block) > *batch_loops);
        for inst in std::mem::take(&mut b.function.blocks[block].insts) {
            let data = b.function.insts[inst].clone();
            if let VectorOp::Access(
                access @ VectorAccess {
                    kind: AccessKind::Read | AccessKind::Write, is_exclusive: false, ..
                },
            ) = data.op
                && let operands = AccessOperands::of(&data.args)
                && b.lanes_of(operands.index) == 1
            {
                let [offsets, steps] = [operands.offsets, operands.steps]
                    .map(|it| constant_lanes(b.function, it).unwrap_or_default());
                let pattern: Vec<i64> =
                    offsets.iter().zip(steps).map(|(offset, step)| offset + step * access.scale).collect();
                let (first, is_read) =
                    (b.indexed(operands.base, operands.index, access.scale), access.kind == AccessKind::Read);
                let is_stream = match pattern[..] {
                    // At width one, a work-item reads a short row, and the next rows usually follow it. The CPU would
                    // fetch them late, because it mispredicts the end of each row.
                    [_] => is_in_loop && has_loaded_loop_bounds(b.function, first, block, &nest, &loaded),
                    // Shuffles fill the out-of-order window, so the CPU would not reach the next batch's loads.
                    _ => access.count > 1 && !access.is_packed && pattern[1] == access.bytes() as i64,
                };
                let is_dense = pattern.get(1) == Some(&(access.bytes() as i64));
                let is_tile = !is_in_loop
                    && is_dense
                    && context.tile_row.is_some_and(|row| row * access.bytes() <= SHORT_ROW);
                let lead = if is_stream && is_read {
                    Some(b.word(STREAM_LEAD))
                } else if is_tile {
                    let is_group = |code: &VectorCode, value| {
                        code.producer(value)
                            .filter(|it| it.op == VectorOp::Entry(FrameEntry::Group(0)))
                            .map(|_| 1)
                    };
                    step_of(&mut b, first, &is_group, 14)
                        .map(|step| b.with_constant(Arith::Mul, step, TILE_LEAD))
                } else if is_in_loop && is_dense && is_read {
                    step_of(&mut b, first, &|code, value| counter_step(code, value, block, &nest), 14)
                        .and_then(|step| b.function.as_constant(step))
                        .filter(|&step| (step as i64).unsigned_abs() >= LONG_STEP)
                        .map(|step| b.word(step.wrapping_mul(ITERATION_LEAD)))
                } else {
                    None
                };
                lead.inspect(|&lead| emit_prefetches(&mut b, first, lead, &pattern));
            }
            b.function.blocks[block].insts.push(inst);
        }
    }
    simplify::run(code);
}

fn emit_prefetches(b: &mut VectorBuilder, first: Value, lead: Value, pattern: &[i64]) {
    let (ahead, mut lines) = (b.arith(Arith::Add, &[first, lead]), pattern.to_vec());
    lines.dedup_by(|next, kept| (0..CACHE_LINE).contains(&(*next - *kept)));
    for &line in lines.iter().take(MAX_LINES) {
        let address = b.plus(ahead, line);
        b.emit(VectorOp::Prefetch { is_write: false }, &[address], &[]);
    }
}

/// Whether an address depends on a loop counter whose start or end was loaded from memory.
fn has_loaded_loop_bounds(
    code: &VectorCode,
    address: Value,
    block: Block,
    nest: &LoopNest,
    loaded: &EntitySet<Value>,
) -> bool {
    let blocks = nest.loops.innermost(block).map_or(&[][..], |id| &nest.loops.all[id].blocks);
    let leaves = |block: &&Block| code.successors(**block).any(|next| !blocks.contains(&next));
    let mut tests = blocks.iter().filter(leaves).flat_map(|&block| code.blocks[block].terminator.operands());
    let has_loaded_end = tests.any(|&test| loaded.contains(test));
    let mut pending = vec![(address, 6)];
    while let Some((value, depth)) = pending.pop() {
        match code.as_arith(value) {
            Some((Arith::Add | Arith::Mul | Arith::SExtend | Arith::UExtend, args)) if depth > 0 => {
                pending.extend(args.iter().map(|&arg| (arg, depth - 1)));
            }
            _ if (has_loaded_end || loaded.contains(value))
                && counter_step(code, value, block, nest).is_some() =>
            {
                return true;
            }
            _ => {}
        }
    }
    false
}

/// What each iteration of the block's loop adds to one of its parameters.
fn counter_step(code: &VectorCode, value: Value, block: Block, nest: &LoopNest) -> Option<u64> {
    LoopCounters::new(code, nest, nest.loops.innermost(block)?).step_of(value)
}

/// Computes an integer's step through sums and products. `moves` gives the steps of the values that it starts from.
fn step_of(
    b: &mut VectorBuilder,
    value: Value,
    moves: &dyn Fn(&VectorCode, Value) -> Option<u64>,
    depth: u32,
) -> Option<Value> {
    use Arith::*;
    if let Some(step) = moves(b.function, value) {
        return Some(widened(b, b.element_of(value), step));
    }
    let inst = b.function.producer(value).filter(|_| depth > 0)?.clone();
    let step = |b: &mut VectorBuilder, index: usize| step_of(b, inst.args[index], moves, depth - 1);
    match inst.op {
        VectorOp::Arith(SExtend | UExtend | Truncate) => step(b, 0),
        VectorOp::Arith(Add | Offset) => match (step(b, 0), step(b, 1)) {
            (Some(first), Some(second)) => Some(folded(b, Add, first, second)),
            (first, second) => first.or(second),
        },
        VectorOp::Arith(op @ (Mul | Shl)) => {
            [(0, 1), (1, 0)].into_iter().take(if op == Mul { 2 } else { 1 }).find_map(|(moving, fixed)| {
                let (step, factor) = (step(b, moving)?, inst.args[fixed]);
                let factor = match b.function.as_constant(factor) {
                    Some(bits) => widened(b, b.element_of(factor), bits),
                    None => b.resize(factor, Type::I64, true),
                };
                Some(folded(b, op, step, factor))
            })
        }
        _ => None,
    }
}

fn widened(b: &mut VectorBuilder, ty: Type, bits: u64) -> Value {
    b.word(Arith::SExtend.evaluate(ty, Type::I64, [bits, 0, 0]).unwrap_or(bits))
}

fn folded(b: &mut VectorBuilder, op: Arith, first: Value, second: Value) -> Value {
    let known = b.function.as_constant(first).zip(b.function.as_constant(second));
    match known.and_then(|(first, second)| op.evaluate(Type::I64, Type::I64, [first, second, 0])) {
        Some(bits) => b.word(bits),
        None => b.arith(op, &[first, second]),
    }
}
