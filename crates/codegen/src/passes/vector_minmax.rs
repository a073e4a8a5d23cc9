//! Keeps a loop's running minimum or maximum in a vector register, even where it is a single number.
//!
//! Each iteration must wait for the one before. A general register takes two steps to compare and choose, and a
//! vector takes one.

use cranelift_entity::EntitySet;
use weftcl_ir::{Arith, Block, Builder, Type, Value};

use super::{PassContext, simplify};
use crate::vector::{BuildVectors, Ty, VectorCode, VectorFunction, VectorOp};

const LANES: usize = 4;
/// In a longer loop, other work fills the wait.
const MAX_SIZE: usize = 32;

pub fn run(VectorFunction { code, batch_loops, .. }: &mut VectorFunction, _: &mut PassContext) {
    let (nest, mut lifted) = (code.loop_nest(), Vec::new());
    for (id, data) in nest.loops.all.iter().filter(|(_, data)| data.depth > *batch_loops) {
        let size: usize = data.blocks.iter().map(|&block| code.blocks[block].insts.len()).sum();
        if nest.loops.is_innermost(id) && size <= MAX_SIZE {
            let params = code.blocks[data.header].params.iter().enumerate();
            lifted.extend(
                params.filter_map(|(place, &param)| chain(code, &data.blocks, place, param)).flatten(),
            );
        }
    }
    if !lifted.is_empty() {
        lift(code, &nest.cfg.order, &lifted);
        simplify::run(code);
    }
}

/// The values on a parameter's cycle through its loop, if the loop's only other use of them is to store them.
fn chain(code: &VectorCode, blocks: &[Block], place: usize, param: Value) -> Option<Vec<Value>> {
    use Arith::*;
    let (mut chain, mut has_extreme) = (vec![param], false);
    for inst in blocks.iter().flat_map(|&block| code.insts_of(block)) {
        match inst.op {
            _ if !inst.args.iter().any(|arg| chain.contains(arg)) => {}
            VectorOp::Arith(op @ (Add | Sub | And | Or | Xor | SMin | SMax | UMin | UMax)) => {
                has_extreme |= matches!(op, SMin | SMax | UMin | UMax);
                chain.push(inst.results[0]);
            }
            VectorOp::Access(_) if inst.results.is_empty() && chain.contains(inst.args.last()?) => {}
            _ => return None,
        }
    }
    let mut edges = blocks.iter().flat_map(|&block| code.blocks[block].terminator.edges());
    let is_closed = edges.any(|edge| edge.target == blocks[0] && chain[1..].contains(&edge.args[place]));
    (has_extreme && is_closed && code.type_of(param) == Type::I32.into()).then_some(chain)
}

fn lift(code: &mut VectorCode, blocks: &[Block], values: &[Value]) {
    let mut lifted = EntitySet::new();
    lifted.extend(values.iter().copied());
    values.iter().for_each(|&value| code.values[value].ty = Ty::new(Type::I32, LANES));
    for &block in blocks {
        let fit = |b: &mut Builder<VectorOp>, arg: Value, wants_vector: bool| match lifted.contains(arg) {
            false if wants_vector => b.splat(arg, LANES),
            true if !wants_vector => b.lane(arg, 0),
            _ => arg,
        };
        let mut b = Builder::new(code, block);
        for inst in std::mem::take(&mut b.function.blocks[block].insts) {
            let data = b.function.insts[inst].clone();
            let is_lifted = data.results.iter().any(|&result| lifted.contains(result));
            b.function.insts[inst].args = data.args.iter().map(|&arg| fit(&mut b, arg, is_lifted)).collect();
            b.function.blocks[block].insts.push(inst);
        }
        let mut terminator = std::mem::take(&mut b.function.blocks[block].terminator);
        let targets = terminator.edges().iter().flat_map(|edge| &b.function.blocks[edge.target].params);
        let own = terminator.operands().iter().map(|_| false);
        let mut wishes = Vec::from_iter(own.chain(targets.map(|&param| lifted.contains(param)))).into_iter();
        terminator.map_uses(|arg| fit(&mut b, arg, wishes.next() == Some(true)));
        b.terminate(terminator);
    }
}
