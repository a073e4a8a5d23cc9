//! Makes the folds that a GPU's compiler makes once it may assume that no result is a NaN or infinite.
//!
//! They change results, so they are made when a program is linked, and both tiers see the same.

use smallvec::smallvec;

use super::{PassManager, compact, replace_insts};
use crate::{Arith, Function, Op, Type, Value};

/// With `ignores_signed_zeros`, a product with zero is zero too.
pub fn run(source: &Function, ignores_signed_zeros: bool) -> Function {
    let mut function = PassManager::default().in_values(source);
    let blocks = function.cfg().order.clone();
    replace_insts(&mut function, &blocks, |b, inst| {
        let (Op::Arith(op), &[x, y]) = (inst.op, &inst.args[..]) else { return None };
        let is_zero = |value| b.function.as_constant(value) == Some(0);
        Some(smallvec![match op {
            Arith::FNe | Arith::FEq if x == y && is_computed(b.function, x) =>
                b.constant(Type::Bool, (op == Arith::FEq).into()),
            Arith::FSub if x == y => b.constant(b.type_of(x), 0),
            Arith::FMul if ignores_signed_zeros && (is_zero(x) || is_zero(y)) => b.constant(b.type_of(x), 0),
            _ => return None,
        }])
    });
    compact(&function)
}

/// A value that was only loaded or passed in is still tested.
fn is_computed(function: &Function, mut value: Value) -> bool {
    use Arith::*;
    // Flushing a denormal chooses between a result and a zero.
    while let Some((Select, &[_, _, result])) = function.as_arith(value) {
        value = result;
    }
    matches!(function.as_arith(value), Some((FAdd | FSub | FMul | FDiv | Fma, _)))
}
