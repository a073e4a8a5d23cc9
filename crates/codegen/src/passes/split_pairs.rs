//! Keeps the two work-items of a narrow batch in scalar registers.
//!
//! Two lanes gain little from a vector, and each scattered access would have to take it apart. As scalars, one
//! work-item's instructions fill the time in which the other waits for a load.

use cranelift_entity::SecondaryMap;
use weftcl_ir::{Arith, Builder, InstData, Value, Values};

use super::expand::replace;
use super::{PassContext, simplify};
use crate::vector::{BuildVectors, VectorBuilder, VectorCode, VectorFunction, VectorOp};

pub fn run(VectorFunction { code, .. }: &mut VectorFunction, context: &mut PassContext) {
    if context.model.splits_pairs {
        replace(code, split);
        split_parameters(code);
        simplify::fold(code);
    }
}

/// Rewrites a two-lane operation as two scalar ones. The rebuilt pair folds away where only its lanes are used.
fn split(b: &mut VectorBuilder, inst: &InstData<VectorOp>) -> Option<Values> {
    let is_pair = |b: &VectorBuilder, value| b.lanes_of(value) == 2;
    let lanes = |b: &mut VectorBuilder, value| [0, 1].map(|lane| b.lane(value, lane));
    if let (VectorOp::Store, &[address, pair]) = (inst.op, &inst.args[..])
        && is_pair(b, pair)
    {
        let offsets = [0, b.element_of(pair).bytes() as i64];
        offsets
            .into_iter()
            .zip(lanes(b, pair))
            .for_each(|(offset, value)| b.store_at(address, offset, value));
        return Some(Values::new());
    }
    let (&[result], &[first, ..]) = (&inst.results[..], &inst.args[..]) else { return None };
    let element = b.element_of(result);
    let parts = match inst.op {
        VectorOp::Any | VectorOp::All if is_pair(b, first) => {
            let (op, flags) =
                (if inst.op == VectorOp::Any { Arith::Or } else { Arith::And }, lanes(b, first));
            return Some(Values::from_elem(b.arith(op, &flags), 1));
        }
        VectorOp::Bits if is_pair(b, first) => {
            let [low, high] = lanes(b, first).map(|flag| b.resize(flag, element, false));
            let high = b.with_constant(Arith::Shl, high, 1);
            return Some(Values::from_elem(b.arith(Arith::Or, &[low, high]), 1));
        }
        _ if !is_pair(b, result) => return None,
        VectorOp::Arith(_) | VectorOp::FromHalf | VectorOp::ToHalf => [0, 1].map(|lane| {
            let args: Values = inst.args.iter().map(|&arg| b.lane(arg, lane)).collect();
            b.emit_one(inst.op, &args, element)
        }),
        VectorOp::Load if inst.args.len() == 1 => {
            [0, element.bytes() as i64].map(|offset| b.load_at(first, offset, element))
        }
        VectorOp::Shuffle if is_pair(b, first) => [2, 3].map(|place| {
            let pick = b.function.as_constant(inst.args[place]).expect("it was verified") as usize;
            b.lane(inst.args[pick / 2], pick % 2)
        }),
        _ => return None,
    };
    Some(Values::from_elem(b.build(&parts), 1))
}

fn split_parameters(code: &mut VectorCode) {
    let mut replacements = SecondaryMap::<Value, Option<Value>>::new();
    for block in code.blocks.keys() {
        let mut b = Builder::new(code, block);
        let mut terminator = std::mem::take(&mut b.function.blocks[block].terminator);
        for edge in terminator.edges_mut() {
            for arg in std::mem::take(&mut edge.args) {
                match b.lanes_of(arg) {
                    2 => edge.args.extend([0, 1].map(|lane| b.lane(arg, lane))),
                    _ => edge.args.push(arg),
                }
            }
        }
        b.terminate(terminator);
        if block == b.function.entry() {
            continue;
        }
        let body = std::mem::take(&mut b.function.blocks[block].insts);
        for param in std::mem::take(&mut b.function.blocks[block].params) {
            if b.lanes_of(param) == 2 {
                let element = b.element_of(param);
                let parts = [(); 2].map(|()| b.function.add_param(block, element.into()));
                replacements[param] = Some(b.build(&parts));
            } else {
                b.function.blocks[block].params.push(param);
            }
        }
        b.function.blocks[block].insts.extend(body);
    }
    code.replace_uses(&replacements);
}
