//! Conversions between numbers, with saturation and rounding modes, and between vectors of equal size.

use spirv::Op::{self, *};
use weftcl_ir::{Arith, Builder, Rounding, Type, Value, Values};

use super::{Emit, formula};

/// Where a float is expected or made, an `I16` is a half.
pub fn convert(
    b: &mut Builder<'_>,
    op: Op,
    value: Value,
    to: Type,
    rounding: Option<Rounding>,
    saturates: bool,
) -> Value {
    let takes_half = matches!(op, ConvertFToU | ConvertFToS | FConvert) && b.type_of(value) == Type::I16;
    let x = if takes_half { b.widen_half(value) } else { value };
    let nearest = rounding.unwrap_or(Rounding::NearestEven);
    match op {
        ConvertFToU | ConvertFToS => {
            let whole = match rounding {
                None | Some(Rounding::TowardZero) => x,
                Some(Rounding::NearestEven) => formula!(b, RoundToEven(x)),
                Some(Rounding::Up) => formula!(b, Ceil(x)),
                Some(Rounding::Down) => formula!(b, Floor(x)),
            };
            b.convert(if op == ConvertFToS { Arith::FloatToS } else { Arith::FloatToU }, whole, to)
        }
        // An integer that a float cannot hold is far beyond a half's range, so this rounds only once.
        ConvertSToF | ConvertUToF if to == Type::I16 => {
            let float = integer_to_float(b, x, op == ConvertSToF, Type::F32, Rounding::NearestEven);
            b.round_to_half(float, nearest)
        }
        ConvertSToF | ConvertUToF => integer_to_float(b, x, op == ConvertSToF, to, nearest),
        FConvert if to == Type::I16 => b.round_to_half(x, nearest),
        FConvert => float_to_float(b, x, to, nearest),
        SatConvertSToU => saturate(b, x, true, to, false),
        SatConvertUToS => saturate(b, x, false, to, true),
        _ if saturates => saturate(b, x, op == SConvert, to, op == SConvert),
        _ => b.resize(x, to, op == SConvert),
    }
}

/// A bfloat16 is the upper half of a float.
pub fn convert_bfloat(b: &mut Builder<'_>, x: Value, narrows: bool) -> Option<Value> {
    match (narrows, b.type_of(x)) {
        (false, Type::I16) => {
            let bits = b.resize(x, Type::I32, false);
            let bits = formula!(b, Shl(bits, [16]));
            Some(b.reinterpret(bits, Type::F32))
        }
        (true, Type::F32) => {
            let bits = b.bits_of(x);
            let rounded = formula!(b, Add(Add(bits, [0x7fff]), And(UShr(bits, [16]), [1])));
            let upper = formula!(b, UShr(Select(FNe(x, x), Or(bits, [0x40_0000]), rounded), [16]));
            Some(b.resize(upper, Type::I16, false))
        }
        _ => None,
    }
}

pub fn saturate(b: &mut Builder<'_>, mut x: Value, from_signed: bool, to: Type, to_signed: bool) -> Value {
    let from = b.type_of(x);
    let highest = to.all_ones() >> u32::from(to_signed);
    if from_signed && !to_signed {
        x = formula!(b, SMax(x, [0]));
    } else if from_signed && from.bits() > to.bits() {
        x = formula!(b, SMax(x, [!highest]));
    }
    if highest < from.all_ones() >> u32::from(from_signed) {
        x = if from_signed { formula!(b, SMin(x, [highest])) } else { formula!(b, UMin(x, [highest])) };
    }
    b.resize(x, to, from_signed)
}

fn integer_to_float(b: &mut Builder<'_>, x: Value, signed: bool, to: Type, rounding: Rounding) -> Value {
    let from = b.type_of(x);
    let x = if from == Type::Bool { b.resize(x, Type::I32, false) } else { x };
    let nearest = b.convert(if signed { Arith::SToFloat } else { Arith::UToFloat }, x, to);
    if rounding == Rounding::NearestEven || from.bits() < to.bits() {
        return nearest;
    }
    let back = b.convert(if signed { Arith::FloatToS } else { Arith::FloatToU }, nearest, from);
    let less = if signed { Arith::SLt } else { Arith::ULt };
    let (is_low, is_high) = (b.arith(less, &[back, x]), b.arith(less, &[x, back]));
    // Converting back saturates, which hides that the largest integers were rounded up.
    let beyond = 2f64.powi(from.bits() as i32 - i32::from(signed));
    let is_high = formula!(b, Or(is_high, FEq(nearest, [beyond])));
    redirect(b, nearest, is_low, is_high, rounding)
}

fn float_to_float(b: &mut Builder<'_>, x: Value, to: Type, rounding: Rounding) -> Value {
    let from = b.type_of(x);
    let nearest = if from == to { x } else { b.convert(Arith::FloatToFloat, x, to) };
    if rounding == Rounding::NearestEven || from.bits() <= to.bits() {
        return nearest;
    }
    let back = b.convert(Arith::FloatToFloat, nearest, from);
    let (is_low, is_high) = (formula!(b, FLt(back, x)), formula!(b, FLt(x, back)));
    redirect(b, nearest, is_low, is_high, rounding)
}

/// Moves the nearest float to its neighbour, if it is on the wrong side of the exact value.
fn redirect(b: &mut Builder<'_>, nearest: Value, is_low: Value, is_high: Value, rounding: Rounding) -> Value {
    let bits = b.bits_of(nearest);
    let is_negative = formula!(b, SLt(bits, [0]));
    let (inward, outward) = (formula!(b, Sub(bits, [1])), formula!(b, Add(bits, [1])));
    let moved = match rounding {
        Rounding::Up => formula!(b, Select(is_low, Select(is_negative, inward, outward), bits)),
        Rounding::Down => formula!(b, Select(is_high, Select(is_negative, outward, inward), bits)),
        _ => formula!(b, Select(Select(is_negative, is_low, is_high), inward, bits)),
    };
    b.reinterpret(moved, b.type_of(nearest))
}

/// The same little-endian bytes as scalars of another type. There is at least one part.
pub fn regroup(b: &mut Builder<'_>, parts: &[Value], to: Type) -> Values {
    let (from, carrier) = (b.type_of(parts[0]), to.as_integer());
    if from.bits() == to.bits() {
        return parts.iter().map(|&part| b.reinterpret(part, to)).collect();
    }
    let mut regrouped = Values::new();
    for group in parts.chunks((to.bits() / from.bits()).max(1) as usize) {
        let mut whole = b.bits_of(group[0]);
        for (&part, index) in group.iter().zip(0u64..).skip(1) {
            let bits = b.bits_of(part);
            let [low, high] = [whole, bits].map(|piece| b.resize(piece, carrier, false));
            whole = formula!(b, Or(low, Shl(high, [index * u64::from(from.bits())])));
        }
        for shift in (0..u64::from(from.bits())).step_by(to.bits() as usize) {
            let piece = if shift == 0 { whole } else { formula!(b, UShr(whole, [shift])) };
            let piece = b.resize(piece, carrier, false);
            regrouped.push(b.reinterpret(piece, to));
        }
    }
    regrouped
}
