//! Implements logarithms, and the powers and inverse hyperbolic functions that are built on them.

use std::f64::consts::FRAC_1_SQRT_2;

use super::exponential::{exp_of_sum, exp2};
use super::polynomials::{LOG, POW_LOG};
use super::real::{Quick, Real, WIDE_LN_2, WIDE_LOG2_E, WIDE_LOG10_2, WIDE_LOG10_E, WIDE_TWO_THIRDS, Wide};

/// Splits a positive normal number into `2^k (1 + f)`, with `1 + f` within a factor of `sqrt(2)` of one.
#[inline(always)]
fn split<T: Real>(x: T) -> (T, T) {
    let one = T::of(1.0);
    let exponent = T::from_bits(x.bits() + (one.bits() - T::of(FRAC_1_SQRT_2).bits())).exponent();
    (T::from_small_integer(exponent), T::from_bits(x.bits() - (exponent << T::FRACTION_BITS)) - one)
}

/// `log1p(f) - f`
#[inline(always)]
fn curvature<T: Real>(f: T) -> T {
    if !T::IS_DOUBLE {
        return f * f * f.polynomial(&LOG);
    }
    let s = f / (T::of(2.0) + f);
    s * (s * s).fma((s * s).polynomial(&LOG), -f)
}

/// Handles zeros and negative numbers on the fast path, because inactive lanes often hold them.
#[inline(always)]
fn with_special_values<T: Real>(x: T, logarithm: T) -> Quick<T> {
    let (is_small, is_zero) = (x.is_below(T::least_normal()), x.is_zero());
    let small = T::pick(is_zero, T::of(f64::NEG_INFINITY), T::of(f64::NAN));
    (
        T::pick(is_small, small, logarithm),
        x.is_up_to(T::of(0.0)) | (!is_small & x.is_below(T::of(f64::INFINITY))),
    )
}

/// `log(x) + extra`
#[inline(always)]
fn natural<T: Real>(x: T, extra: T) -> T {
    let ((k, f), (high, low)) = (split(x), WIDE_LN_2.parts::<T>());
    k.fma(high, f + k.fma(low, curvature(f) + extra))
}

#[inline(always)]
pub fn log<T: Real>(x: T) -> Quick<T> {
    with_special_values(x, natural(x, T::of(-0.0)))
}

/// `log1p(f)` times a constant.
#[inline(always)]
fn rebased<T: Real>(f: T, factor: Wide) -> T {
    let (high, low) = factor.parts::<T>();
    f.fma(high, curvature(f).fma(high, f * low))
}

#[inline(always)]
pub fn log2<T: Real>(x: T) -> Quick<T> {
    let (k, f) = split(x);
    with_special_values(x, k + rebased(f, WIDE_LOG2_E))
}

#[inline(always)]
pub fn log10<T: Real>(x: T) -> Quick<T> {
    let ((k, f), (high, low)) = (split(x), WIDE_LOG10_2.parts::<T>());
    with_special_values(x, k.fma(high, k.fma(low, rebased(f, WIDE_LOG10_E))))
}

#[inline(always)]
pub fn log1p<T: Real>(x: T) -> Quick<T> {
    let one = T::of(1.0);
    let sum = one + x;
    (natural(sum, (x - (sum - one)) / sum).copysign(x), (-one).is_below(x) & x.is_finite())
}

#[inline(always)]
pub fn asinh<T: Real>(x: T) -> Quick<T> {
    let (size, one) = (x.abs(), T::of(1.0));
    let (value, holds) = log1p(size.fma(size / (one + x.fma(x, one).sqrt()), size));
    (value.copysign(x), holds & (x * x).is_finite())
}

#[inline(always)]
pub fn acosh<T: Real>(x: T) -> Quick<T> {
    let above = x - T::of(1.0);
    let (value, holds) = log1p(above + above.fma(above, above + above).sqrt());
    (value, holds & T::of(0.0).is_up_to(above))
}

#[inline(always)]
pub fn atanh<T: Real>(x: T) -> Quick<T> {
    let size = x.abs();
    (log1p((size + size) / (T::of(1.0) - size)).0 * T::of(0.5).copysign(x), size.is_below(T::of(1.0)))
}

#[inline(always)]
pub fn cbrt<T: Real>(x: T) -> Quick<T> {
    let (size, third, is_zero) = (x.abs(), T::of(1.0 / 3.0), x.is_zero());
    let (k, f) = split(size);
    let rough = exp2((k + rebased(f, WIDE_LOG2_E)) * third).0;
    let root = (size / (rough * rough) - rough).fma(third, rough);
    (T::pick(is_zero, x, root.copysign(x)), x.is_normal() | is_zero)
}

/// A sum and its rounding error. `large` is zero, or no smaller than `small`.
#[inline(always)]
fn exact_sum<T: Real>(large: T, small: T) -> (T, T) {
    let sum = large + small;
    (sum, small - (sum - large))
}

/// `log(x)` as a sum of two numbers. A power magnifies its error up to a thousand times.
#[inline(always)]
fn wide_log<T: Real>(x: T) -> (T, T) {
    let ((k, f), two) = (split(x), T::of(2.0));
    let inverse = T::of(1.0) / (two + f);
    let s = f * inverse;
    let s_error = s.fma(-f, s.fma(-two, f)) * inverse;
    let (square, (ln2_head, ln2_tail)) = (s * s, WIDE_LN_2.short_parts::<T>());
    let (cube, series) = (s * square, square.polynomial(&POW_LOG));
    let (head, head_error) = exact_sum(k * ln2_head, s + s);
    let errors = s_error.fma(square.fma(two, two), k.fma(ln2_tail, head_error));
    if !T::IS_DOUBLE {
        return exact_sum(head, cube.fma(series, errors));
    }
    let (high, low) = WIDE_TWO_THIRDS.parts::<T>();
    let cube_error = s.fma(s.fma(s, -square), s.fma(square, -cube));
    let term = cube * high;
    let term_error = cube_error.fma(high, cube.fma(high, -term));
    let (sum, sum_error) = exact_sum(head, term);
    exact_sum(sum, cube.fma(square.fma(series, low), errors + term_error + sum_error))
}

#[inline(always)]
pub fn powr<T: Real>(x: T, y: T) -> Quick<T> {
    let ((high, low), zero) = (wide_log(x), T::of(0.0));
    let product = y * high;
    let power = exp_of_sum(product, y.fma(low, y.fma(high, -product)));
    let holds = (zero.is_below(x) & x.is_normal() & y.is_finite()) | (x.is_zero() & zero.is_below(y));
    (T::pick(x.is_zero(), zero, power), holds)
}

#[inline(always)]
pub fn pow<T: Real>(x: T, y: T) -> Quick<T> {
    let ((power, holds), half) = (powr(x.abs(), y), y * T::of(0.5));
    let is_whole = y.trunc().equals(y);
    let signed = T::pick(is_whole & !half.trunc().equals(half), power.times_sign(x), power);
    (T::pick(x.is_negative() & !is_whole, T::of(f64::NAN), signed), holds)
}

#[inline(always)]
pub fn pown<T: Real>(x: T, n: T::Bits) -> Quick<T> {
    let (power, holds) = pow(x, T::from_small_integer(n));
    (power, holds & T::is_within(n, 1 << 22))
}
