//! Implements the math functions that need no polynomial.

use super::real::{Number, Quick, Real};

#[inline(always)]
pub fn hypot<T: Real>(x: T, y: T) -> Quick<T> {
    let squares = x.fma(x, y * y);
    let is_in_range = T::either(1e-30, 1e-290).is_below(squares) & squares.is_finite();
    (squares.sqrt(), is_in_range | (x.abs() + y.abs()).is_zero())
}

#[inline(always)]
pub fn fmod<T: Real>(x: T, y: T) -> Quick<T> {
    // The quotient may have been rounded up to a whole number, but never down past one.
    let quotient = (x.abs() / y.abs()).trunc();
    let rest = quotient.fma(-y.abs(), x.abs());
    let rest = T::pick(rest.is_negative(), rest + y.abs(), rest);
    (rest.copysign(x), quotient.is_below(T::rounder()) & y.is_finite())
}

#[inline(always)]
pub fn ldexp<T: Real>(x: T, n: T::Bits) -> Quick<T> {
    (x * T::power_of_two(n), T::is_within(n, T::BIAS))
}

#[inline(always)]
pub fn ilogb<T: Number>(x: T) -> (u32, bool) {
    let is_zero = x.is_zero();
    ((if is_zero { i32::MIN } else { T::low_bits(x.exponent()) }) as u32, x.is_normal() | is_zero)
}
