//! The quicker formulas for floats that the `native_` functions and fast math allow on the CPU.

use spirv::Op;
use spirv::OpenclStd100Op::{self as Std, *};
use weftcl_ir::{Builder, Math, Value};

use super::float::whole_exponent;
use super::loose::{are_floats, by_reciprocal};
use super::{Emit, formula};
use crate::LinkOptions;

/// One lane of one of SPIR-V's own instructions, or `None` if it is exact. A reciprocal can be shared, or leave a loop.
pub fn core(b: &mut Builder<'_>, op: Op, args: &[Value], options: &LinkOptions) -> Option<Value> {
    match (op, args) {
        (Op::FDiv, &[x, y]) if options.math.fast && !options.math.rounds_division && are_floats(b, args) => {
            Some(by_reciprocal(b, x, y))
        }
        _ => None,
    }
}

/// One lane of an OpenCL.std instruction, or `None` if it has its full accuracy.
pub fn standard(b: &mut Builder<'_>, op: Std, args: &[Value], options: &LinkOptions) -> Option<Value> {
    let is_relaxed = options.math.fast || matches!(op, native_sin | native_cos | native_divide);
    (is_relaxed && are_floats(b, args)).then_some(())?;
    Some(match (op, args) {
        (sin | native_sin, [_]) => b.math(Math::RelaxedSin, args),
        (cos | native_cos, [_]) => b.math(Math::RelaxedCos, args),
        (native_divide, &[x, y]) => by_reciprocal(b, x, y),
        (pow, &[x, y]) if whole_exponent(b, y).is_none() => power(b, x, y),
        _ => return None,
    })
}

fn power(b: &mut Builder<'_>, x: Value, y: Value) -> Value {
    let (magnitude, [zero, one]) = (formula!(b, FAbs(x)), [0.0, 1.0].map(|number| b.like(x, number)));
    let logarithm = b.math(Math::Log2, &[magnitude]);
    let exponent = formula!(b, FMul(logarithm, y));
    let size = b.math(Math::Exp2, &[exponent]);
    let half = formula!(b, FMul(y, [0.5]));
    let signed = formula!(b, Select(FEq(RoundToZero(half), half), size, CopySign(size, x)));
    formula!(b, Select(FEq(y, zero), one, signed))
}
