//! Single-precision arithmetic that is as approximate as a GPU's.
//!
//! The formulas have the shape of an NVIDIA GPU's, with exact steps in place of its tables. So the errors are of the size
//! that was measured there, or a little below, though not on the very same operands.

use std::f64::consts::{FRAC_1_PI, LN_2, LOG2_10, LOG2_E, LOG10_2};

use spirv::Op;
use spirv::OpenclStd100Op::{self as Std, *};
use weftcl_ir::{Builder, Math, Type, Value, Values};

use super::{Emit, formula};
use crate::LinkOptions;

/// The steps of a whole turn that the hardware's sine tells apart.
const ANGLE_STEPS: f64 = (1 << 25) as f64;
/// The low bits that a `half_` function may get wrong, which are 4096 of its 8192 ulp.
const HALF_FUNCTION_BITS: u64 = 0xFFF;

pub(super) fn are_floats(b: &Builder<'_>, args: &[Value]) -> bool {
    args.iter().all(|&arg| b.type_of(arg) == Type::F32)
}

/// One lane of one of SPIR-V's own instructions, or `None` if it is exact.
pub fn core(b: &mut Builder<'_>, op: Op, args: &[Value], options: &LinkOptions) -> Option<Value> {
    match (op, args) {
        (Op::FDiv, &[x, y])
            if options.device.is_loose && are_floats(b, args) && !options.math.rounds_division =>
        {
            Some(if options.math.fast { by_reciprocal(b, x, y) } else { scaled_quotient(b, x, y) })
        }
        _ => None,
    }
}

/// One lane of an OpenCL.std instruction, or `None` if it is as accurate as on the CPU.
pub fn standard(b: &mut Builder<'_>, op: Std, args: &[Value], options: &LinkOptions) -> Option<Value> {
    if !options.device.is_loose || !are_floats(b, args) {
        return None;
    }
    let op = match op {
        sin if options.math.fast => native_sin,
        cos if options.math.fast => native_cos,
        tan if options.math.fast => native_tan,
        exp if options.math.fast => native_exp,
        exp10 if options.math.fast => native_exp10,
        log if options.math.fast => native_log,
        log2 if options.math.fast => native_log2,
        log10 if options.math.fast => native_log10,
        sqrt if !options.math.rounds_division => native_sqrt,
        op => op,
    };
    Some(match (op, args) {
        (native_sin, &[x]) => of_angle(b, Math::Sinpi, x),
        (native_cos, &[x]) => of_angle(b, Math::Cospi, x),
        (native_tan, &[x]) => {
            let [sine, cosine] = [Math::Sinpi, Math::Cospi].map(|function| of_angle(b, function, x));
            by_reciprocal(b, sine, cosine)
        }
        (native_exp | native_exp10, &[x]) => {
            let exponent = formula!(b, FMul(x, [if op == native_exp { LOG2_E } else { LOG2_10 }]));
            b.math(Math::Exp2, &[exponent])
        }
        (native_log2, &[x]) => logarithm(b, x),
        (native_log | native_log10, &[x]) => {
            let binary = logarithm(b, x);
            formula!(b, FMul(binary, [if op == native_log { LN_2 } else { LOG10_2 }]))
        }
        (native_divide, &[x, y]) => by_reciprocal(b, x, y),
        (half_divide, &[x, y]) => scaled_quotient(b, x, y),
        (native_sqrt | half_sqrt, &[x]) => root(b, x),
        _ => return None,
    })
}

/// Drops the bits that the specification does not promise of a `half_` function.
pub fn coarsen(b: &mut Builder<'_>, op: Std, result: Value, options: &LinkOptions) -> Value {
    let is_half_function = (half_cos as u32..=half_tan as u32).contains(&(op as u32));
    if !options.device.has_coarse_half_functions || !is_half_function || b.type_of(result) != Type::F32 {
        return result;
    }
    let bits = b.bits_of(result);
    let kept = formula!(b, And(bits, [!HALF_FUNCTION_BITS]));
    b.reinterpret(kept, Type::F32)
}

/// Runs `rule` with zeros in place of denormal floats, among its operands and in its result.
pub fn flushed(
    b: &mut Builder<'_>,
    args: &[Value],
    rule: impl FnOnce(&mut Builder<'_>, &[Value]) -> Option<Value>,
) -> Option<Value> {
    let flush = |b: &mut Builder<'_>, x: Value| {
        if b.type_of(x) != Type::F32 {
            return x;
        }
        let zero = b.like(x, 0.0);
        formula!(b, Select(FLt(FAbs(x), [f64::from(f32::MIN_POSITIVE)]), CopySign(zero, x), x))
    };
    let args: Values = args.iter().map(|&arg| flush(b, arg)).collect();
    rule(b, &args).map(|result| flush(b, result))
}

pub(super) fn by_reciprocal(b: &mut Builder<'_>, x: Value, y: Value) -> Value {
    let one = b.like(y, 1.0);
    formula!(b, FMul(x, FDiv(one, y)))
}

/// Scales both operands first, so that the reciprocal stays normal.
fn scaled_quotient(b: &mut Builder<'_>, x: Value, y: Value) -> Value {
    let least = f64::from(f32::MIN_POSITIVE);
    let [down, up, same, most] = [0.25, f64::from(1 << 24), 1.0, 1.0 / least].map(|number| b.like(y, number));
    let scale = formula!(b, Select(FLt(most, FAbs(y)), down, Select(FLt(FAbs(y), [least]), up, same)));
    let [x, y] = [x, y].map(|value| formula!(b, FMul(value, scale)));
    by_reciprocal(b, x, y)
}

/// Rounds down about a fifth of the roots that should round up. That of a square stays exact.
fn root(b: &mut Builder<'_>, x: Value) -> Value {
    let nearest = formula!(b, Sqrt(x));
    let bits = b.bits_of(nearest);
    let below = formula!(b, Sub(bits, [1]));
    let below = b.reinterpret(below, Type::F32);
    formula!(b, Select(FLt(x, FMul(nearest, nearest)), below, nearest))
}

/// The angle is rounded to a float of turns, and then to a fixed point.
fn of_angle(b: &mut Builder<'_>, function: Math, x: Value) -> Value {
    let steps = formula!(b, RoundToZero(FMul(x, [FRAC_1_PI / 2.0 * ANGLE_STEPS])));
    let half_turns = formula!(b, FMul(steps, [2.0 / ANGLE_STEPS]));
    b.math(function, &[half_turns])
}

/// The hardware's result has a fixed point, so near 1 its error is absolute.
fn logarithm(b: &mut Builder<'_>, x: Value) -> Value {
    let exact = b.math(Math::Log2, &[x]);
    let pivot = b.like(x, 2.0);
    formula!(b, Select(FLt(FAbs(exact), [1.0]), FSub(FAdd(exact, pivot), pivot), exact))
}
