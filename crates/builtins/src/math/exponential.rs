//! Implements exponentials, and the hyperbolic and error functions that are built on them.

use std::f64::consts::{LN_2, LN_10, LOG2_10, LOG2_E};

use super::polynomials::{ERF, ERFC, EXP};
use super::real::{Quick, Real, WIDE_LN_2, WIDE_LOG10_2};

/// `exp(r) - 1`, for a reduced argument.
#[inline(always)]
fn near_zero<T: Real>(r: T) -> T {
    (r * r).fma(r.polynomial(&EXP), r)
}

/// Clamps an argument to where the result just overflows or underflows. Adding `per_bit` to it doubles the result.
#[inline(always)]
fn limited<T: Real>(x: T, per_bit: f64) -> T {
    x.at_most(T::either(129.0 * per_bit, 1025.0 * per_bit))
        .at_least(T::either(-152.0 * per_bit, -1077.0 * per_bit))
}

/// `value * 2^exponent` in two steps, so that the result may be subnormal or infinite.
#[inline(always)]
fn scaled<T: Real>(value: T, exponent: T::Bits) -> T {
    // Only positive 64-bit integers can be halved by one AVX2 instruction.
    let biased = (exponent + T::int(2 * T::BIAS)) & T::int(0xfff);
    let half = biased >> 1;
    value * T::from_bits(half << T::FRACTION_BITS) * T::from_bits((biased - half) << T::FRACTION_BITS)
}

/// Splits `x` into `k ln(2) + r`.
#[inline(always)]
fn reduce<T: Real>(x: T) -> (T::Bits, T) {
    let ((k, exponent), (high, low)) = (x.round_product(T::of(LOG2_E)), WIDE_LN_2.parts::<T>());
    (exponent, k.fma(-low, k.fma(-high, x)))
}

/// `exp(x + extra)`, where `extra` holds the low-order bits that do not fit in `x`.
#[inline(always)]
pub fn exp_of_sum<T: Real>(x: T, extra: T) -> T {
    let inside = limited(x, LN_2);
    let extra = T::pick(inside.equals(x), extra, T::of(0.0));
    let ((k, exponent), (high, low)) = (inside.round_product(T::of(LOG2_E)), WIDE_LN_2.parts::<T>());
    let (head, tail) = (k.fma(-high, inside), k.fma(-low, extra));
    let r = head + tail;
    let less_one = head + (r * r).fma(r.polynomial(&EXP), tail);
    scaled(less_one + T::of(1.0), exponent)
}

#[inline(always)]
fn assemble<T: Real>(exponent: T::Bits, r: T) -> Quick<T> {
    let one = T::of(1.0);
    (scaled(r.polynomial(&EXP).fma(r, one).fma(r, one), exponent), true.into())
}

#[inline(always)]
pub fn exp<T: Real>(x: T) -> Quick<T> {
    let (exponent, r) = reduce(limited(x, LN_2));
    assemble(exponent, r)
}

#[inline(always)]
pub fn exp2<T: Real>(x: T) -> Quick<T> {
    let x = limited(x, 1.0);
    let (k, exponent) = x.round_product(T::of(1.0));
    assemble(exponent, (x - k) * T::of(LN_2))
}

#[inline(always)]
pub fn exp10<T: Real>(x: T) -> Quick<T> {
    let x = limited(x, LOG2_10.recip());
    let ((k, exponent), (high, low)) = (x.round_product(T::of(LOG2_10)), WIDE_LOG10_2.parts::<T>());
    assemble(exponent, k.fma(-low, k.fma(-high, x)) * T::of(LN_10))
}

/// Whether `exp(x)` is well below overflow.
#[inline(always)]
fn is_moderate<T: Real>(x: T) -> T::Flag {
    x.is_below(T::either(88.0, 709.0))
}

#[inline(always)]
pub fn expm1<T: Real>(x: T) -> Quick<T> {
    let (exponent, r) = reduce(x.at_least(T::of(-40.0)));
    let power = T::power_of_two(exponent);
    (near_zero(r).fma(power, power - T::of(1.0)).copysign(x), is_moderate(x))
}

#[inline(always)]
pub fn sinh<T: Real>(x: T) -> Quick<T> {
    let (grown, holds) = expm1(x.abs());
    (((grown + grown / (grown + T::of(1.0))) * T::of(0.5)).copysign(x), holds)
}

#[inline(always)]
pub fn cosh<T: Real>(x: T) -> Quick<T> {
    let (power, half) = (exp(x.abs()).0, T::of(0.5));
    (power.fma(half, half / power), is_moderate(x.abs()))
}

#[inline(always)]
pub fn tanh<T: Real>(x: T) -> Quick<T> {
    let (exponent, r) = reduce((x + x).abs().at_most(T::of(40.0)));
    let power = T::power_of_two(exponent);
    let grown = near_zero(r).fma(power, power - T::of(1.0));
    ((grown / (grown + T::of(2.0))).copysign(x), true.into())
}

/// `erfc` of a number that is not negative.
#[inline(always)]
fn upper_tail<T: Real>(x: T) -> T {
    let (x, one) = (x.at_most(T::either(10.2, 27.31)), T::of(1.0));
    let bent = x * T::either(0.5, 0.25);
    let q = one / (one + bent);
    let factor = q.polynomial(&ERFC).fma(bent * q, q) * q;
    let square = x * x;
    let (exponent, r) = reduce(-square);
    scaled(near_zero(r - x.fma(x, -square)).fma(factor, factor), exponent)
}

#[inline(always)]
pub fn erfc<T: Real>(x: T) -> Quick<T> {
    let tail = upper_tail(x.abs());
    (T::pick(x.is_negative(), T::of(2.0) - tail, tail), true.into())
}

#[inline(always)]
pub fn erf<T: Real>(x: T) -> Quick<T> {
    // The limit keeps the tail from being subnormal, which is slow on some CPUs.
    let (near, far) = (x * (x * x).polynomial(&ERF), T::of(1.0) - upper_tail(x.abs().at_most(T::of(6.0))));
    (T::pick(x.is_smaller(1.0, 1.0), near, far.copysign(x)), true.into())
}
