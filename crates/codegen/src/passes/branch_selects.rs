//! Turns the scalar selects that a loop's next iteration waits for into branches.
//!
//! A select makes each iteration wait for its comparison. A branch does not, if the CPU predicts it.

use cranelift_entity::EntitySet;
use weftcl_ir::{Arith, Value, Values};

use super::expand::replace;
use crate::vector::{VectorFunction, VectorOp};

fn carried_selects(VectorFunction { code, batch_loops, .. }: &VectorFunction) -> EntitySet<Value> {
    use Arith::*;
    let (nest, mut found) = (code.loop_nest(), EntitySet::new());
    for (_, data) in
        nest.loops.all.iter().filter(|&(id, data)| data.depth > *batch_loops && nest.loops.is_innermost(id))
    {
        let edges = data.blocks.iter().flat_map(|&block| code.blocks[block].terminator.edges());
        let carried =
            edges.filter(|edge| edge.target == data.header).flat_map(|edge| edge.args.iter().copied());
        found.extend(carried.filter(|&value| {
            code.type_of(value).lanes == 1
                && matches!(code.as_arith(value), Some((Select | SMin | SMax | UMin | UMax, _)))
        }));
    }
    found
}

pub fn applies_to(function: &VectorFunction) -> bool {
    !carried_selects(function).is_empty()
}

pub fn run(function: &mut VectorFunction) {
    use Arith::*;
    let selects = carried_selects(function);
    replace(&mut function.code, |b, inst| {
        let (VectorOp::Arith(op), true) = (inst.op, selects.contains(*inst.results.first()?)) else {
            return None;
        };
        let (condition, arms) = match (op, &inst.args[..]) {
            (Select, &[condition, x, y]) => (condition, [y, x]),
            (_, &[x, y]) => {
                let is_less = b.arith(if matches!(op, SMin | SMax) { SLt } else { ULt }, &[x, y]);
                (is_less, if matches!(op, SMin | UMin) { [y, x] } else { [x, y] })
            }
            _ => return None,
        };
        Some(b.either(condition, |_, holds| Values::from_elem(arms[usize::from(holds)], 1)))
    });
}
