//! One lane of OpenCL's math and common functions.

use std::f64::consts::PI;

use spirv::OpenclStd100Op::{self as Std, *};
use weftcl_ir::{Arith, Builder, Math, Type, Value};

use super::{Emit, ExpandOptions, formula};

/// The bit patterns of a float type's special values. An `I16` is a half.
pub struct FloatLimits {
    pub sign: u64,
    pub infinity: u64,
    pub least_normal: u64,
}

impl FloatLimits {
    pub fn of(ty: Type) -> FloatLimits {
        let least_normal = match ty {
            Type::F64 => 1 << 52,
            Type::F32 => 1 << 23,
            _ => 1 << 10,
        };
        let sign_bit: u64 = (1 << (ty.bits() - 1)).max(2 * least_normal);
        FloatLimits { sign: sign_bit, infinity: sign_bit - least_normal, least_normal }
    }
}

/// The bits of `|x|`.
pub fn magnitude_bits(b: &mut Builder<'_>, x: Value) -> Value {
    let (sign_bit, bits) = (FloatLimits::of(b.type_of(x)).sign, b.bits_of(x));
    formula!(b, And(bits, [!sign_bit]))
}

/// The instructions that are one routine on the same operands.
fn routine(op: Std) -> Option<Math> {
    Some(match op {
        acos => Math::Acos,
        acosh => Math::Acosh,
        acospi => Math::Acospi,
        asin => Math::Asin,
        asinh => Math::Asinh,
        asinpi => Math::Asinpi,
        atan => Math::Atan,
        atan2 => Math::Atan2,
        atan2pi => Math::Atan2pi,
        atanh => Math::Atanh,
        atanpi => Math::Atanpi,
        cbrt => Math::Cbrt,
        cos | half_cos | native_cos => Math::Cos,
        cosh => Math::Cosh,
        cospi => Math::Cospi,
        erf => Math::Erf,
        erfc => Math::Erfc,
        exp | half_exp | native_exp => Math::Exp,
        exp2 | half_exp2 | native_exp2 => Math::Exp2,
        exp10 | half_exp10 | native_exp10 => Math::Exp10,
        expm1 => Math::Expm1,
        fmod => Math::Fmod,
        hypot => Math::Hypot,
        ilogb => Math::Ilogb,
        ldexp => Math::Ldexp,
        lgamma => Math::Lgamma,
        log | half_log | native_log => Math::Log,
        log2 | half_log2 | native_log2 => Math::Log2,
        log10 | half_log10 | native_log10 => Math::Log10,
        log1p => Math::Log1p,
        pow => Math::Pow,
        pown => Math::Pown,
        powr | half_powr | native_powr => Math::Powr,
        remainder => Math::Remainder,
        rootn => Math::Rootn,
        sin | half_sin | native_sin => Math::Sin,
        sinh => Math::Sinh,
        sinpi => Math::Sinpi,
        tan | half_tan | native_tan => Math::Tan,
        tanh => Math::Tanh,
        tanpi => Math::Tanpi,
        tgamma => Math::Tgamma,
        _ => return None,
    })
}

/// The instructions that are one operation on the same operands.
fn direct(op: Std) -> Option<Arith> {
    Some(match op {
        ceil => Arith::Ceil,
        floor => Arith::Floor,
        trunc => Arith::RoundToZero,
        rint => Arith::RoundToEven,
        copysign => Arith::CopySign,
        fabs => Arith::FAbs,
        fma => Arith::Fma,
        fmax | fmax_common => Arith::FMax,
        fmin | fmin_common => Arith::FMin,
        sqrt | half_sqrt | native_sqrt => Arith::Sqrt,
        half_divide | native_divide => Arith::FDiv,
        _ => return None,
    })
}

pub fn standard(b: &mut Builder<'_>, op: Std, args: &[Value], context: ExpandOptions) -> Option<Value> {
    let ExpandOptions { result: ty, is_half, .. } = context;
    let &first = args.first()?;
    let [zero, one] = [0.0, 1.0].map(|value| b.like(first, value));
    Some(match (op, args) {
        (fabs, &[x]) if is_half => magnitude_bits(b, x),
        (copysign, &[x, y]) if is_half => {
            let mask = b.like(x, FloatLimits::of(ty).sign);
            b.merge_bits(x, y, mask)
        }
        // A float would round the sum before it is rounded to a half.
        (fma, &[x, y, z]) if is_half => {
            let [x, y, z] = [x, y, z].map(|value| b.convert(Arith::FloatToFloat, value, Type::F64));
            formula!(b, FAdd(FMul(x, y), z))
        }
        (native_powr | powr, &[x, y]) if op == native_powr || context.fast_math && ty == Type::F32 => {
            let logarithm = b.math(Math::Log2, &[x]);
            let exponent = formula!(b, FMul(logarithm, y));
            b.math(Math::Exp2, &[exponent])
        }
        (pow | pown, &[x, y]) if whole_exponent(b, y).is_some() => whole_power(b, x, whole_exponent(b, y)?),
        (mad, &[x, y, z]) => b.multiply_add(x, y, z, context.has_fma),
        (rsqrt | half_rsqrt | native_rsqrt, &[x]) => formula!(b, FDiv(one, Sqrt(x))),
        (half_recip | native_recip, &[x]) => formula!(b, FDiv(one, x)),
        (round, &[x]) => {
            let under_half =
                if b.type_of(x) == Type::F64 { 0.5f64.next_down() } else { 0.5f32.next_down().into() };
            let nudge = b.like(x, under_half);
            formula!(b, RoundToZero(FAdd(x, CopySign(nudge, x))))
        }
        (fdim, &[x, y]) => formula!(b, Select(FLe(x, y), zero, FSub(x, y))),
        (maxmag, &[x, y]) => {
            formula!(b, Select(FLt(FAbs(y), FAbs(x)), x, Select(FLt(FAbs(x), FAbs(y)), y, FMax(x, y))))
        }
        (minmag, &[x, y]) => {
            formula!(b, Select(FLt(FAbs(x), FAbs(y)), x, Select(FLt(FAbs(y), FAbs(x)), y, FMin(x, y))))
        }
        (logb, &[x]) => {
            let exponent = b.math(Math::Ilogb, &[x]);
            let exponent = b.convert(Arith::SToFloat, exponent, b.type_of(x));
            let unless_zero = formula!(b, Select(FLt(FAbs(x), [f64::INFINITY]), exponent, FAbs(x)));
            formula!(b, Select(FNe(x, zero), unless_zero, [f64::NEG_INFINITY]))
        }
        (nan, &[code]) => {
            let (format, code) = (FloatLimits::of(ty), b.resize(code, ty.as_integer(), false));
            let quiet = format.least_normal / 2;
            let bits = formula!(b, Or(And(code, [quiet - 1]), [format.infinity | quiet]));
            b.reinterpret(bits, ty)
        }
        (nextafter, &[x, y]) => next_after(b, x, y),
        (fclamp, &[x, low, high]) => formula!(b, FMin(FMax(x, low), high)),
        (degrees, &[x]) => formula!(b, FMul(x, [180.0 / PI])),
        (radians, &[x]) => formula!(b, FMul(x, [PI / 180.0])),
        (mix, &[x, y, share]) => {
            let span = formula!(b, FSub(y, x));
            b.multiply_add(span, share, x, context.has_fma)
        }
        (step, &[edge, x]) => formula!(b, Select(FLt(x, edge), zero, one)),
        (smoothstep, &[low, high, x]) => {
            let t = formula!(b, FMin(FMax(FDiv(FSub(x, low), FSub(high, low)), zero), one));
            formula!(b, FMul(FMul(t, t), FAdd(FMul(t, [-2.0]), [3.0])))
        }
        (sign, &[x]) => {
            formula!(b, Select(FLt(zero, FAbs(x)), CopySign(one, x), Select(FEq(x, x), x, zero)))
        }
        _ => match routine(op) {
            Some(math) => b.math(math, args),
            None => b.arith(direct(op)?, args),
        },
    })
}

/// A constant exponent from 1 to 8. Each product adds half an ulp to the error, and `pow` may have sixteen.
pub(super) fn whole_exponent(b: &Builder<'_>, exponent: Value) -> Option<u32> {
    let bits = b.function.as_constant(exponent)?;
    let number = match b.type_of(exponent) {
        Type::F64 => f64::from_bits(bits),
        Type::F32 => f32::from_bits(bits as u32).into(),
        ty => ty.sign_extend(bits) as f64,
    };
    (1..=8).find(|&whole| f64::from(whole) == number)
}

fn whole_power(b: &mut Builder<'_>, x: Value, exponent: u32) -> Value {
    (0..exponent.ilog2()).rev().fold(x, |power, bit| {
        let square = formula!(b, FMul(power, power));
        if exponent >> bit & 1 == 1 { formula!(b, FMul(square, x)) } else { square }
    })
}

/// Works on the bits alone, so that it serves halves too.
fn next_after(b: &mut Builder<'_>, x: Value, y: Value) -> Value {
    let (ty, from, to) = (b.type_of(x), b.bits_of(x), b.bits_of(y));
    let (format, from_size, to_size) = (FloatLimits::of(ty), magnitude_bits(b, x), magnitude_bits(b, y));
    let shrinks = formula!(b, Or(ULt(to_size, from_size), SLt(Xor(from, to), [0])));
    let stepped = formula!(b, Select(shrinks, Sub(from, [1]), Add(from, [1])));
    let moved = formula!(b, Select(Eq(from_size, [0]), Or(And(to, [format.sign]), [1]), stepped));
    let ordered = formula!(b, Select(Or(Eq(from, to), Eq(Or(from_size, to_size), [0])), to, moved));
    let are_numbers = formula!(b, ULe(UMax(from_size, to_size), [format.infinity]));
    let bits = formula!(b, Select(are_numbers, ordered, [format.sign - 1]));
    b.reinterpret(bits, ty)
}

/// The value that a function returns, and the one that it stores. Only `remquo` looks at `y`.
pub fn two_results(b: &mut Builder<'_>, op: Std, x: Value, y: Value, is_half: bool) -> (Value, Value) {
    let (zero, infinity) = (b.like(x, 0.0), b.like(x, f64::INFINITY));
    match op {
        sincos => (b.math(Math::Sin, &[x]), b.math(Math::Cos, &[x])),
        lgamma_r => (b.math(Math::Lgamma, &[x]), b.math(Math::GammaSign, &[x])),
        remquo => (b.math(Math::Remainder, &[x, y]), b.math(Math::Quotient, &[x, y])),
        modf => {
            let whole = formula!(b, RoundToZero(x));
            (formula!(b, CopySign(Select(FEq(FAbs(x), infinity), zero, FSub(x, whole)), x)), whole)
        }
        fract => {
            let under_one = match b.type_of(x) {
                _ if is_half => 1.0 - 2f64.powi(-11),
                Type::F32 => 1f32.next_down().into(),
                _ => 1f64.next_down(),
            };
            let (whole, under_one) = (formula!(b, Floor(x)), b.like(x, under_one));
            let part = formula!(b, FSub(x, whole));
            let part = formula!(b, Select(FLt(under_one, part), under_one, part));
            (formula!(b, Select(Or(FEq(FAbs(x), infinity), FEq(x, zero)), CopySign(zero, x), part)), whole)
        }
        _ => {
            let (below, none) = (b.math(Math::Ilogb, &[x]), b.constant(Type::I32, 0));
            let has_exponent = formula!(b, And(FLt(FAbs(x), infinity), FNe(x, zero)));
            let exponent = formula!(b, Select(has_exponent, Add(below, [1]), none));
            let shift = formula!(b, Sub(none, exponent));
            (b.math(Math::Ldexp, &[x, shift]), exponent)
        }
    }
}
