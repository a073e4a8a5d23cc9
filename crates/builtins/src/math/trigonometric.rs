//! Implements the trigonometric functions and their inverses.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, PI};

use super::polynomials::{ASIN, ATAN, COS, SIN};
use super::real::{Quick, Real, WIDE_PI};

/// An angle that is not negative, as whole quarter turns and the sine and cosine of the rest.
struct Angle<T: Real> {
    quarters: T::Bits,
    sine: T,
    cosine: T,
    holds: T::Flag,
}

impl<T: Real> Angle<T> {
    #[inline(always)]
    fn new(quarters: T::Bits, r: T, holds: T::Flag) -> Angle<T> {
        let z = r * r;
        let (sine, cosine) = ((r * z).fma(z.polynomial(&SIN), r), z.fma(z.polynomial(&COS), T::of(1.0)));
        Angle { quarters, sine, cosine, holds }
    }

    #[inline(always)]
    fn from_radians(x: T) -> Angle<T> {
        // A quarter turn in three parts, each with a full set of digits.
        let first = T::of(FRAC_PI_2);
        let second = T::either(-4.371138828673793e-8, 6.123233995736766e-17);
        let third = T::either(-1.7151245100058819e-15, -1.4973849048591698e-33);
        let (k, quarters) = x.abs().round_product(T::of(FRAC_2_PI));
        let r = k.fma(-third, k.fma(-second, k.fma(-first, x.abs())));
        Angle::new(quarters, r, x.is_smaller(5e5, 1e12))
    }

    #[inline(always)]
    fn from_half_turns(x: T) -> Angle<T> {
        let ((k, quarters), (high, low)) = (x.abs().round_product(T::of(2.0)), WIDE_PI.parts::<T>());
        let rest = k.fma(T::of(-0.5), x.abs());
        Angle::new(quarters, rest.fma(high, rest * low), x.is_smaller(2e6, 1e15))
    }

    /// The sine after some more quarter turns.
    #[inline(always)]
    fn sine_after(&self, more: i32) -> T {
        let quarters = self.quarters + T::int(more);
        let value = T::pick(T::are_ascending(T::int(0), quarters & T::int(1)), self.cosine, self.sine);
        value.negate_if_odd(quarters >> 1)
    }

    #[inline(always)]
    fn tangent(&self) -> T {
        (self.sine_after(0) + T::of(0.0)) / (self.sine_after(1) + T::of(0.0))
    }
}

#[inline(always)]
pub fn sin<T: Real>(x: T) -> Quick<T> {
    let angle = Angle::from_radians(x);
    (angle.sine_after(0).times_sign(x), angle.holds)
}

#[inline(always)]
pub fn cos<T: Real>(x: T) -> Quick<T> {
    let angle = Angle::from_radians(x);
    (angle.sine_after(1), angle.holds)
}

#[inline(always)]
pub fn tan<T: Real>(x: T) -> Quick<T> {
    let angle = Angle::from_radians(x);
    (angle.tangent().times_sign(x), angle.holds)
}

/// Here and in `cospi` and `tangent`, adding zero gives an exact zero the sign that OpenCL asks for.
#[inline(always)]
pub fn sinpi<T: Real>(x: T) -> Quick<T> {
    let angle = Angle::from_half_turns(x);
    ((angle.sine_after(0) + T::of(0.0)).times_sign(x), angle.holds)
}

#[inline(always)]
pub fn cospi<T: Real>(x: T) -> Quick<T> {
    let angle = Angle::from_half_turns(x);
    (angle.sine_after(1) + T::of(0.0), angle.holds)
}

#[inline(always)]
pub fn tanpi<T: Real>(x: T) -> Quick<T> {
    let angle = Angle::from_half_turns(x);
    (angle.tangent().times_sign(x), angle.holds)
}

/// Whether `|x|` is at most a half, and then `asin(|x|)`, or else half of `acos(|x|)`.
#[inline(always)]
fn small_arc<T: Real>(x: T) -> (T::Flag, T) {
    let (size, half) = (x.abs(), T::of(0.5));
    let (is_near, far) = (size.is_up_to(half), size.fma(-half, half));
    let (z, root) = (T::pick(is_near, x * x, far), T::pick(is_near, size, far.sqrt()));
    (is_near, (root * z).fma(z.polynomial(&ASIN), root))
}

#[inline(always)]
pub fn asin<T: Real>(x: T) -> Quick<T> {
    let ((is_near, arc), (high, low)) = (small_arc(x), WIDE_PI.parts::<T>());
    let far = arc.fma(T::of(-2.0), high * T::of(0.5)) + low * T::of(0.5);
    (T::pick(is_near, arc, far).copysign(x), true.into())
}

#[inline(always)]
pub fn acos<T: Real>(x: T) -> Quick<T> {
    let (is_near, arc) = small_arc(x);
    let far = T::pick(x.is_negative(), T::of(PI) - (arc + arc), arc + arc);
    (T::pick(is_near, T::of(FRAC_PI_2) - arc.copysign(x), far), true.into())
}

#[inline(always)]
pub fn atan2<T: Real>(y: T, x: T) -> Quick<T> {
    let is_steep = x.abs().is_below(y.abs());
    let ratio = T::pick(is_steep, x.abs(), y.abs()) / T::pick(is_steep, y.abs(), x.abs());
    let (z, (high, low)) = (ratio * ratio, WIDE_PI.parts::<T>());
    let (cube, series) = (ratio * z, z.polynomial(&ATAN));
    // Without the low part of pi, all steep angles would have errors of the same sign.
    let steep = high * T::of(0.5) - (ratio + cube.fma(series, low * T::of(-0.5)));
    let arc = T::pick(is_steep, steep, cube.fma(series, ratio));
    let arc = T::pick(x.is_negative(), T::of(PI) - arc, arc);
    (arc.copysign(y), ratio.equals(ratio))
}

#[inline(always)]
pub fn atan<T: Real>(x: T) -> Quick<T> {
    (atan2(x, T::of(1.0)).0, true.into())
}

/// Dividing, unlike multiplying by the reciprocal, makes a right angle exactly a half.
#[inline(always)]
fn in_half_turns<T: Real>((radians, holds): Quick<T>) -> Quick<T> {
    (radians / T::of(PI), holds)
}

#[inline(always)]
pub fn asinpi<T: Real>(x: T) -> Quick<T> {
    in_half_turns(asin(x))
}

#[inline(always)]
pub fn acospi<T: Real>(x: T) -> Quick<T> {
    in_half_turns(acos(x))
}

#[inline(always)]
pub fn atanpi<T: Real>(x: T) -> Quick<T> {
    in_half_turns(atan(x))
}

#[inline(always)]
pub fn atan2pi<T: Real>(y: T, x: T) -> Quick<T> {
    in_half_turns(atan2(y, x))
}
