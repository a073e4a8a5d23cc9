//! Hides a pattern that recent versions of LLVM compile wrongly for x86-64.
//!
//! When two shorts are multiplied in 64 bits, shifted by more than 16 and cut to a short, LLVM takes the high half
//! of their 32-bit product and shifts zeros into it, where the sign belongs.

use weftcl_ir::{Arith, Builder, InstData, Type};

use super::PassContext;
use crate::vector::{BuildVectors, Ty, VectorCode, VectorFunction, VectorOp};

pub fn run(VectorFunction { code, .. }: &mut VectorFunction, _: &mut PassContext) {
    for block in code.blocks.keys() {
        if !code.insts_of(block).any(|inst| cuts_to_short(code, inst)) {
            continue;
        }
        let mut b = Builder::new(code, block);
        for inst in std::mem::take(&mut b.function.blocks[block].insts) {
            if may_take_top_of_product(b.function, &b.function.insts[inst]) {
                let operand = b.function.insts[inst].args[1];
                let ty = b.type_of(operand);
                let zero = b.emit_one(VectorOp::HiddenZero, &[], ty.element);
                let zeros = b.splat(zero, ty.lanes);
                b.function.insts[inst].args[1] = b.arith(Arith::Xor, &[operand, zeros]);
            }
            b.function.blocks[block].insts.push(inst);
        }
    }
}

fn cuts_to_short(code: &VectorCode, inst: &InstData<VectorOp>) -> bool {
    let is_short = |ty: Ty| ty.lanes > 1 && ty.element.bytes() <= 2;
    inst.op == VectorOp::Arith(Arith::Truncate) && is_short(code.type_of(inst.results[0]))
}

fn may_take_top_of_product(code: &VectorCode, inst: &InstData<VectorOp>) -> bool {
    let (VectorOp::Arith(op), &[value, count]) = (inst.op, &inst.args[..]) else { return false };
    let ty = code.type_of(value);
    ty.lanes > 1
        && match (op, ty.element) {
            (Arith::SMulHigh, Type::I32) => true,
            // LLVM merges shifts and looks through many operations, so any shifted value may turn out to be a product.
            (Arith::UShr | Arith::SShr, Type::I64) => code.as_constant(count).is_some(),
            _ => false,
        }
}
