//! One lane of OpenCL's integer and relational functions.

use spirv::OpenclStd100Op::{self as Std, *};
use weftcl_ir::{Builder, Type, Value};

use super::conversion::saturate;
use super::{Emit, ExpandOptions, formula};

pub fn standard(b: &mut Builder<'_>, op: Std, args: &[Value], context: ExpandOptions) -> Option<Value> {
    let ty = context.result;
    Some(match (op, args) {
        (u_abs, &[x]) => x,
        (s_abs, &[x]) => {
            let zero = b.like(x, 0);
            formula!(b, SMax(x, Sub(zero, x)))
        }
        (s_abs_diff, &[x, y]) => formula!(b, Sub(SMax(x, y), SMin(x, y))),
        (u_abs_diff, &[x, y]) => formula!(b, Sub(UMax(x, y), UMin(x, y))),
        (s_add_sat | u_add_sat, &[x, y]) => add_saturating(b, x, y, op == s_add_sat),
        (u_sub_sat, &[x, y]) => formula!(b, Sub(UMax(x, y), y)),
        (s_sub_sat, &[x, y]) => {
            let (difference, end) = (formula!(b, Sub(x, y)), end_toward(b, x));
            formula!(b, Select(SLt(And(Xor(x, y), Xor(x, difference)), [0]), end, difference))
        }
        (s_hadd, &[x, y]) => formula!(b, Add(And(x, y), SShr(Xor(x, y), [1]))),
        (u_hadd, &[x, y]) => formula!(b, Add(And(x, y), UShr(Xor(x, y), [1]))),
        (s_rhadd, &[x, y]) => formula!(b, Sub(Or(x, y), SShr(Xor(x, y), [1]))),
        (u_rhadd, &[x, y]) => formula!(b, Sub(Or(x, y), UShr(Xor(x, y), [1]))),
        (s_clamp, &[x, low, high]) => formula!(b, SMin(SMax(x, low), high)),
        (u_clamp, &[x, low, high]) => formula!(b, UMin(UMax(x, low), high)),
        (s_max, &[x, y]) => formula!(b, SMax(x, y)),
        (u_max, &[x, y]) => formula!(b, UMax(x, y)),
        (s_min, &[x, y]) => formula!(b, SMin(x, y)),
        (u_min, &[x, y]) => formula!(b, UMin(x, y)),
        (clz, &[x]) => formula!(b, LeadingZeros(x)),
        (ctz, &[x]) => formula!(b, TrailingZeros(x)),
        (popcount, &[x]) => formula!(b, CountOnes(x)),
        (rotate, &[x, count]) => formula!(b, RotateLeft(x, count)),
        (s_mul_hi, &[x, y]) => formula!(b, SMulHigh(x, y)),
        (u_mul_hi, &[x, y]) => formula!(b, UMulHigh(x, y)),
        (s_mad_hi, &[x, y, z]) => formula!(b, Add(SMulHigh(x, y), z)),
        (u_mad_hi, &[x, y, z]) => formula!(b, Add(UMulHigh(x, y), z)),
        (s_mul24 | u_mul24, &[x, y]) | (s_mad24 | u_mad24, &[x, y, _]) => {
            let is_signed = matches!(op, s_mul24 | s_mad24);
            let [x, y] =
                [x, y].map(|it| if context.narrows_mul24 { low_24_bits(b, it, is_signed) } else { it });
            let product = formula!(b, Mul(x, y));
            args.get(2).map_or(product, |&z| formula!(b, Add(product, z)))
        }
        (s_mad_sat | u_mad_sat, &[x, y, z]) => multiply_add_saturating(b, [x, y, z], op == s_mad_sat),
        (s_upsample | u_upsample, &[high, low]) => {
            let [high, low] = [high, low].map(|half| b.resize(half, ty, false));
            formula!(b, Or(Shl(high, [u64::from(ty.bits() / 2)]), low))
        }
        (bitselect, &[x, y, mask]) => {
            let [x, y, mask] = [x, y, mask].map(|value| b.bits_of(value));
            let merged = b.merge_bits(x, y, mask);
            b.reinterpret(merged, ty)
        }
        (select, &[x, y, mask]) if context.is_vector => formula!(b, Select(SLt(mask, [0]), y, x)),
        (select, &[x, y, mask]) => formula!(b, Select(Ne(mask, [0]), y, x)),
        _ => return None,
    })
}

/// The highest or lowest signed value, whichever has the sign of `x`.
fn end_toward(b: &mut Builder<'_>, x: Value) -> Value {
    let ty = b.type_of(x);
    formula!(b, Xor(SShr(x, [u64::from(ty.bits() - 1)]), [ty.all_ones() >> 1]))
}

pub fn add_saturating(b: &mut Builder<'_>, x: Value, y: Value, signed: bool) -> Value {
    if !signed {
        return formula!(b, Add(UMin(x, Xor(y, [u64::MAX])), y));
    }
    let (sum, end) = (formula!(b, Add(x, y)), end_toward(b, x));
    formula!(b, Select(SLt(And(Xor(x, sum), Xor(y, sum)), [0]), end, sum))
}

fn multiply_add_saturating(b: &mut Builder<'_>, args: [Value; 3], signed: bool) -> Value {
    let ty = b.type_of(args[0]);
    if let Some(wide) = Type::integer(ty.bytes() * 2) {
        let [x, y, z] = args.map(|arg| b.resize(arg, wide, signed));
        let exact = formula!(b, Add(Mul(x, y), z));
        return saturate(b, exact, signed, ty, signed);
    }
    let [x, y, z] = args;
    let low = formula!(b, Add(Mul(x, y), z));
    let carry = formula!(b, ULt(low, z));
    let carry = b.resize(carry, ty, false);
    if !signed {
        return formula!(b, Select(Eq(Or(UMulHigh(x, y), carry), [0]), low, [u64::MAX]));
    }
    let high = formula!(b, Add(Add(SMulHigh(x, y), SShr(z, [63])), carry));
    let end = end_toward(b, high);
    formula!(b, Select(Eq(high, SShr(low, [63])), low, end))
}

pub fn low_24_bits(b: &mut Builder<'_>, x: Value, is_signed: bool) -> Value {
    let raised = formula!(b, Shl(x, [8]));
    if is_signed { formula!(b, SShr(raised, [8])) } else { formula!(b, UShr(raised, [8])) }
}
