//! Provides scalar math functions that are correct for every operand, in double precision. They serve floats too.

pub use libm::{erf, erfc, fmod, ldexp, lgamma, remainder, tgamma};
pub use pxfm::{
    f_acos as acos, f_acosh as acosh, f_acospi as acospi, f_asin as asin, f_asinh as asinh,
    f_asinpi as asinpi, f_atan as atan, f_atan2 as atan2, f_atan2pi as atan2pi, f_atanh as atanh,
    f_atanpi as atanpi, f_cbrt as cbrt, f_cos as cos, f_cos as relaxed_cos, f_cosh as cosh, f_exp as exp,
    f_exp2 as exp2, f_exp10 as exp10, f_expm1 as expm1, f_hypot as hypot, f_log as log, f_log1p as log1p,
    f_log2 as log2, f_log10 as log10, f_sin as sin, f_sin as relaxed_sin, f_sinh as sinh, f_tan as tan,
    f_tanh as tanh,
};

fn is_whole(x: f64) -> bool {
    x.fract() == 0.0
}

/// The specification fixes the signs of the zeros of this function and the next two.
pub fn sinpi(x: f64) -> f64 {
    if is_whole(x) { 0f64.copysign(x) } else { pxfm::f_sinpi(x) }
}

pub fn cospi(x: f64) -> f64 {
    pxfm::f_cospi(x) + 0.0
}

pub fn tanpi(x: f64) -> f64 {
    if is_whole(2.0 * x) { sinpi(x) / cospi(x) } else { pxfm::f_tanpi(x) }
}

/// `pow(1, y)` and `pow(x, 0)` are 1 even for signalling NaNs.
pub fn pow(x: f64, y: f64) -> f64 {
    if x == 1.0 || y == 0.0 { 1.0 } else { pxfm::f_pow(x, y) }
}

pub fn powr(x: f64, y: f64) -> f64 {
    let is_indeterminate = (x == 0.0 || x.is_infinite()) && y == 0.0 || x == 1.0 && y.is_infinite();
    if x < 0.0 || x.is_nan() || y.is_nan() || is_indeterminate { f64::NAN } else { pow(x.abs(), y) }
}

pub fn pown(x: f64, n: i32) -> f64 {
    pow(x, n.into())
}

pub fn rootn(x: f64, n: i32) -> f64 {
    if n == 0 || x < 0.0 && n % 2 == 0 {
        return f64::NAN;
    }
    // The exponent 1/n is rounded. Its error is corrected to first order.
    let (size, degree) = (x.abs(), f64::from(n));
    let (exponent, lack) = (degree.recip(), -degree.recip().mul_add(degree, -1.0) / degree);
    let root = pow(size, exponent);
    let root = if root.is_normal() { root.mul_add(lack * log(size), root) } else { root };
    if n % 2 == 0 { root } else { root.copysign(x) }
}

pub fn ilogb(x: f64) -> i32 {
    if x.is_nan() { i32::MAX } else { libm::ilogb(x) }
}

pub fn gamma_sign(x: f64) -> i32 {
    if x <= 0.0 && is_whole(x) { 0 } else { libm::lgamma_r(x).1 }
}

/// The sign and the low seven bits of the quotient that `remainder` takes away.
pub fn quotient(x: f64, y: f64) -> i32 {
    let quotient = libm::remquo(x, y).1;
    quotient.signum() * (quotient.unsigned_abs() & 0x7f) as i32
}
