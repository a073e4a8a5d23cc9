//! Converts between halves, given as their bits, and wider floats. No conversion branches.

use weftcl_ir::Rounding;

use super::real::Number;

const SIGN: u16 = 0x8000;
const INFINITY: u16 = 0x7c00;
const QUIET_NAN: u16 = 0x7e00;

#[inline(always)]
pub fn from_half(half: u16) -> f32 {
    let size = u32::from(half & !SIGN);
    let rebias = if size >= INFINITY.into() { 255 - 31 } else { 127 - 15 };
    let normal = f32::from_bits((size << 13) + (rebias << 23));
    let value = if size < 0x400 { size as i32 as f32 / (1 << 24) as f32 } else { normal };
    f32::from_bits(value.to_bits() | u32::from(half & SIGN) << 16)
}

#[inline(always)]
pub fn to_half<T: Number>(x: T, rounding: Rounding) -> u16 {
    let size = x.abs().at_most(T::of(65536.0));
    // Adding a number whose last place is the half's rounds to nearest, and leaves the half's digits.
    let exponent = size.at_least(T::of(1.0 / 16384.0)).exponent();
    let anchor = T::power_of_two(exponent + T::int(T::FRACTION_BITS as i32 - 10));
    let sum = size + anchor;
    let nearest = sum.bits() - anchor.bits() + ((exponent + T::int(14)) << 10);
    let (is_low, is_high) = (sum - anchor < size, sum - anchor > size);
    let is_negative = T::are_ascending(x.bits(), T::int(0));
    let (inward, outward) = match rounding {
        Rounding::NearestEven => (false, false),
        Rounding::TowardZero => (true, false),
        Rounding::Up => (is_negative, !is_negative),
        Rounding::Down => (!is_negative, is_negative),
    };
    let bits = T::low_bits(nearest) + i32::from(outward & is_low) - i32::from(inward & is_high);
    let bits = bits.min(i32::from(INFINITY) - i32::from(inward & x.is_finite()));
    let bits = if !x.equals(x) { QUIET_NAN.into() } else { bits };
    (bits | if is_negative { SIGN.into() } else { 0 }) as u16
}
