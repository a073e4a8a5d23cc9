//! Implements the sine and cosine behind the `native_` functions and fast math. Each needs one polynomial, and not two.

use std::f64::consts::FRAC_1_PI;

use super::polynomials::{RELAXED_COS, RELAXED_SIN};
use super::real::{Quick, Real, WIDE_PI};

/// Splits an angle into whole half turns and the rest.
#[inline(always)]
fn reduce<T: Real>(x: T) -> (T::Bits, T, T::Flag) {
    let ((k, half_turns), (high, low)) = (x.round_product(T::of(FRAC_1_PI)), WIDE_PI.parts::<T>());
    (half_turns, k.fma(-low, k.fma(-high, x)), x.is_smaller(1e5, 1e5))
}

#[inline(always)]
pub fn relaxed_sin<T: Real>(x: T) -> Quick<T> {
    let (half_turns, r, holds) = reduce(x);
    ((r * (r * r)).fma((r * r).polynomial(&RELAXED_SIN), r).negate_if_odd(half_turns), holds)
}

#[inline(always)]
pub fn relaxed_cos<T: Real>(x: T) -> Quick<T> {
    let (half_turns, r, holds) = reduce(x);
    ((r * r).fma((r * r).polynomial(&RELAXED_COS), T::of(1.0)).negate_if_odd(half_turns), holds)
}
