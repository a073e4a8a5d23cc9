//! Functions that need no polynomial.

use super::real::{Quick, Real};

#[inline(always)]
pub fn hypot<T: Real>(x: T, y: T) -> Quick<T> {
    let squares = x.fma(x, y * y);
    let is_in_range = (squares > T::either(1e-30, 1e-290)) & squares.is_finite();
    (squares.sqrt(), is_in_range | (x.abs() + y.abs() == T::of(0.0)))
}

#[inline(always)]
pub fn fmod<T: Real>(x: T, y: T) -> Quick<T> {
    // The quotient may have been rounded up to a whole number, but never down past one.
    let quotient = (x.abs() / y.abs()).trunc();
    let rest = quotient.fma(-y.abs(), x.abs());
    let rest = if rest < T::of(0.0) { rest + y.abs() } else { rest };
    (rest.copysign(x), (quotient < T::rounder()) & y.is_finite())
}

#[inline(always)]
pub fn ldexp<T: Real>(x: T, n: i32) -> Quick<T> {
    (x * T::power_of_two(T::int(n)), n.unsigned_abs() < T::BIAS.unsigned_abs())
}

#[inline(always)]
pub fn ilogb<T: Real>(x: T) -> Quick<u32> {
    let is_zero = x == T::of(0.0);
    ((if is_zero { i32::MIN } else { T::low_bits(x.exponent()) }) as u32, x.is_normal() | is_zero)
}
