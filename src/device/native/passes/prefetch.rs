//! Asks for memory early, where the CPU would not see the need in time by itself.

use cranelift_entity::EntitySet;

use super::{Context, simplify};
use crate::device::native::cost::loaded_values;
use crate::device::native::run::Entry;
use crate::device::native::vector::{
    Access, AccessKind, Operands, Structure, VectorBuilder, VectorCode, VectorFunction, VectorOp,
    constant_lanes,
};
use crate::ir::{Arith, Block, Builder, Definition, Type, Value};

const CACHE_LINE: i64 = 64;
/// How far ahead to ask: in bytes along a stream, and in work-groups from tile to tile.
const STREAM_LEAD: u64 = 1024;
const TILE_LEAD: u64 = 2;
/// A row of a tile up to this long ends before the CPU has noticed it.
const SHORT_ROW: u64 = 256;
/// The most lines that one access asks for.
const MAX_LINES: usize = 8;

pub fn run(VectorFunction { code, batch_loops, .. }: &mut VectorFunction, context: &mut Context) {
    let structure = Structure::of(code);
    let loaded = loaded_values(code, &structure);
    for &block in &structure.cfg.order {
        let (mut b, is_in_loop) = (Builder::new(code, block), structure.loops.depth(block) > *batch_loops);
        for inst in std::mem::take(&mut b.function.blocks[block].insts) {
            let data = b.function.insts[inst].clone();
            if let VectorOp::Access(
                access @ Access { kind: AccessKind::Read | AccessKind::Write, is_exclusive: false, .. },
            ) = data.op
                && let operands = Operands::of(&data.args)
                && b.lanes_of(operands.index) == 1
            {
                let [offsets, steps] = [operands.offsets, operands.steps]
                    .map(|it| constant_lanes(b.function, it).unwrap_or_default());
                let pattern: Vec<i64> =
                    offsets.iter().zip(steps).map(|(offset, step)| offset + step * access.scale).collect();
                let (first, is_read) =
                    (b.indexed(operands.base, operands.index, access.scale), access.kind == AccessKind::Read);
                let is_stream = match pattern[..] {
                    // A lone work-item walks along a short row, and the next rows usually follow it. The CPU would
                    // fetch them late, because it mispredicts the end of each.
                    [_] => {
                        is_in_loop && walks_from_a_loaded_place(b.function, first, block, &structure, &loaded)
                    }
                    // Shuffles fill the CPU's window, so it would not reach the next batch's loads.
                    _ => access.count > 1 && !access.is_packed && pattern[1] == access.bytes() as i64,
                };
                let is_tile = !is_in_loop
                    && pattern.get(1) == Some(&(access.bytes() as i64))
                    && context.tile_row.is_some_and(|row| row * access.bytes() <= SHORT_ROW);
                let lead = match (is_stream && is_read, is_tile) {
                    (true, _) => Some(b.word(STREAM_LEAD)),
                    (_, true) => step_to_next_group(&mut b, first, 14)
                        .map(|step| b.with_constant(Arith::Mul, step, TILE_LEAD)),
                    _ => None,
                };
                lead.inspect(|&lead| ask(&mut b, first, lead, &pattern));
            }
            b.function.blocks[block].insts.push(inst);
        }
    }
    simplify::run(code);
}

fn ask(b: &mut VectorBuilder, first: Value, lead: Value, pattern: &[i64]) {
    let (ahead, mut lines) = (b.arith(Arith::Add, &[first, lead]), pattern.to_vec());
    lines.dedup_by(|next, kept| (0..CACHE_LINE).contains(&(*next - *kept)));
    for &line in lines.iter().take(MAX_LINES) {
        let address = b.plus(ahead, line);
        b.emit(VectorOp::Prefetch { is_write: false }, &[address], &[]);
    }
}

/// Whether an address moves with a counter of its loop that starts at a value from memory.
fn walks_from_a_loaded_place(
    code: &VectorCode,
    address: Value,
    block: Block,
    structure: &Structure,
    loaded: &EntitySet<Value>,
) -> bool {
    let header = structure.loops.innermost(block).map(|id| structure.loops.all[id].header);
    let mut pending = vec![(address, 6)];
    while let Some((value, depth)) = pending.pop() {
        match (code.values[value].definition, code.as_arith(value)) {
            (Definition::Parameter(home), _) if Some(home) == header && loaded.contains(value) => {
                let place = code.blocks[home].params.iter().position(|&param| param == value).unwrap_or(0);
                let latch = structure
                    .cfg
                    .predecessors(home)
                    .last()
                    .map(|&latch| code.blocks[latch].terminator.edges());
                let next = latch
                    .and_then(|edges| edges.iter().find(|edge| edge.target == home))
                    .map(|edge| edge.args[place]);
                return next
                    .and_then(|next| code.as_with_constant(Arith::Add, next))
                    .is_some_and(|(from, _)| from == value);
            }
            (_, Some((Arith::Add | Arith::Mul | Arith::SExtend | Arith::UExtend, args))) if depth > 0 => {
                pending.extend(args.iter().map(|&arg| (arg, depth - 1)));
            }
            _ => {}
        }
    }
    false
}

/// How much more an integer is in the next work-group, as far as sums and products tell.
fn step_to_next_group(b: &mut VectorBuilder, value: Value, depth: u32) -> Option<Value> {
    use Arith::*;
    let inst = b.function.producer(value).filter(|_| depth > 0)?.clone();
    let step = |b: &mut VectorBuilder, index: usize| step_to_next_group(b, inst.args[index], depth - 1);
    match inst.op {
        VectorOp::Entry(Entry::Group(0)) => Some(b.word(1)),
        VectorOp::Arith(SExtend | UExtend | Truncate) => step(b, 0),
        VectorOp::Arith(Add | Offset) => match (step(b, 0), step(b, 1)) {
            (Some(first), Some(second)) => Some(b.arith(Add, &[first, second])),
            (first, second) => first.or(second),
        },
        VectorOp::Arith(op @ (Mul | Shl)) => {
            [(0, 1), (1, 0)].into_iter().take(if op == Mul { 2 } else { 1 }).find_map(|(moving, fixed)| {
                let (step, factor) = (step(b, moving)?, b.resize(inst.args[fixed], Type::I64, true));
                Some(b.arith(op, &[step, factor]))
            })
        }
        _ => None,
    }
}
