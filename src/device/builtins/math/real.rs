//! What lets one formula serve floats and doubles. All of it becomes vector instructions.

use std::f64::consts;
use std::num::Wrapping;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Shl, Shr, Sub};

use crate::ir::Lane;

/// A formula's result, and whether it holds for the operands.
pub type Quick<T> = (T, bool);

/// A constant as the sum of the nearest double and what is left.
#[derive(Clone, Copy)]
pub struct Wide(f64, f64);

pub const WIDE_LN_2: Wide = Wide(consts::LN_2, 2.3190468138462996e-17);
pub const WIDE_LOG2_E: Wide = Wide(consts::LOG2_E, 2.0355273740931033e-17);
pub const WIDE_LOG10_2: Wide = Wide(consts::LOG10_2, -2.8037281277851704e-18);
pub const WIDE_LOG10_E: Wide = Wide(consts::LOG10_E, 1.098319650216765e-17);
pub const WIDE_PI: Wide = Wide(consts::PI, 1.2246467991473532e-16);
pub const WIDE_TWO_THIRDS: Wide = Wide(2.0 / 3.0, 3.700743415417188e-17);

impl Wide {
    #[inline(always)]
    fn split_at<T: Real>(self, head: T) -> (T, T) {
        (head, T::of(self.0 - head.into() + self.1))
    }

    #[inline(always)]
    pub fn parts<T: Real>(self) -> (T, T) {
        self.split_at(T::of(self.0))
    }

    /// The first part has so few digits that its product with an exponent is exact.
    #[inline(always)]
    pub fn short_parts<T: Real>(self) -> (T, T) {
        self.split_at(T::from_bits(T::of(self.0).bits() & T::int(-1 << 11)))
    }
}

/// A polynomial's coefficients for each precision, lowest power first.
pub struct Polynomial {
    pub single: &'static [f64],
    pub double: &'static [f64],
}

/// A signed integer as wide as a float, which wraps on overflow.
pub trait Bits:
    Copy
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<usize, Output = Self>
    + Shr<usize, Output = Self>
{
}

pub trait Real:
    Lane
    + PartialOrd
    + Into<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    type Bits: Bits;
    const IS_DOUBLE: bool;
    const FRACTION_BITS: usize;
    const BIAS: i32;
    const LEAST_NORMAL: Self;

    /// The nearest value.
    fn of(value: f64) -> Self;
    fn int(value: i32) -> Self::Bits;
    fn low_bits(bits: Self::Bits) -> i32;
    fn bits(self) -> Self::Bits;
    fn from_bits(bits: Self::Bits) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn trunc(self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    fn is_nan(self) -> bool;
    /// `self * factor + term`, rounded once.
    fn fma(self, factor: Self, term: Self) -> Self;

    #[inline(always)]
    fn either(single: f64, double: f64) -> Self {
        Self::of(if Self::IS_DOUBLE { double } else { single })
    }

    #[inline(always)]
    fn is_finite(self) -> bool {
        self.abs() < Self::of(f64::INFINITY)
    }

    #[inline(always)]
    fn is_normal(self) -> bool {
        (self.abs() >= Self::LEAST_NORMAL) & self.is_finite()
    }

    /// A NaN stays one here, and in `at_least`.
    #[inline(always)]
    fn at_most(self, limit: Self) -> Self {
        if limit < self { limit } else { self }
    }

    #[inline(always)]
    fn at_least(self, limit: Self) -> Self {
        if limit > self { limit } else { self }
    }

    /// The exponent of a positive normal number.
    #[inline(always)]
    fn exponent(self) -> Self::Bits {
        ((self.bits() >> Self::FRACTION_BITS) & Self::int(2 * Self::BIAS + 1)) - Self::int(Self::BIAS)
    }

    /// The exponent must be that of a normal number.
    #[inline(always)]
    fn power_of_two(exponent: Self::Bits) -> Self {
        Self::from_bits((exponent + Self::int(Self::BIAS)) << Self::FRACTION_BITS)
    }

    /// Adding this rounds a smaller number to an integer, which the sum's low bits then hold.
    #[inline(always)]
    fn rounder() -> Self {
        Self::of((3u64 << (Self::FRACTION_BITS - 1)) as f64)
    }

    /// The integer nearest to `self * factor`, as a float and as an integer. It must be small.
    #[inline(always)]
    fn round_product(self, factor: Self) -> (Self, Self::Bits) {
        let sum = self.fma(factor, Self::rounder());
        (sum - Self::rounder(), sum.bits() - Self::rounder().bits())
    }

    #[inline(always)]
    fn from_small_integer(integer: Self::Bits) -> Self {
        Self::from_bits(Self::rounder().bits() + integer) - Self::rounder()
    }

    /// Changes the sign if the integer is odd.
    #[inline(always)]
    fn negate_if_odd(self, integer: Self::Bits) -> Self {
        Self::from_bits(self.bits() ^ integer << (size_of::<Self>() * 8 - 1))
    }

    /// Changes the sign if that of `sign` is negative.
    #[inline(always)]
    fn times_sign(self, sign: Self) -> Self {
        Self::from_bits(self.bits() ^ sign.bits() & Self::of(-0.0).bits())
    }

    /// Horner's rule. The steps are written out, since a loop would keep the lanes' loop from vectorising.
    #[inline(always)]
    fn polynomial(self, polynomial: &Polynomial) -> Self {
        let coefficients = if Self::IS_DOUBLE { polynomial.double } else { polynomial.single };
        let degree = coefficients.len() - 1;
        let mut sum = Self::of(coefficients[degree]);
        macro_rules! steps {
            ($($power:literal)*) => {$(
                if $power < degree {
                    sum = sum.fma(self, Self::of(coefficients[$power]));
                }
            )*};
        }
        steps!(20 19 18 17 16 15 14 13 12 11 10 9 8 7 6 5 4 3 2 1 0);
        sum
    }
}

macro_rules! reals {
    ($($real:ident $integer:ident;)*) => {$(
        impl Bits for Wrapping<$integer> {}

        impl Real for $real {
            type Bits = Wrapping<$integer>;
            const IS_DOUBLE: bool = size_of::<$real>() == 8;
            const FRACTION_BITS: usize = $real::MANTISSA_DIGITS as usize - 1;
            const BIAS: i32 = $real::MAX_EXP - 1;
            const LEAST_NORMAL: $real = $real::MIN_POSITIVE;

            reals! {
                @inline
                fn of(value: f64) -> Self = value as $real;
                fn int(value: i32) -> Self::Bits = Wrapping(value as $integer);
                fn low_bits(bits: Self::Bits) -> i32 = bits.0 as i32;
                fn from_bits(bits: Self::Bits) -> Self = $real::from_bits(bits.0.cast_unsigned());
            }

            #[inline(always)]
            fn bits(self) -> Self::Bits {
                Wrapping(self.to_bits().cast_signed())
            }

            reals! {
                @inherent $real
                fn abs() -> Self = abs;
                fn sqrt() -> Self = sqrt;
                fn trunc() -> Self = trunc;
                fn copysign(sign) -> Self = copysign;
                fn is_nan() -> bool = is_nan;
                fn fma(factor, term) -> Self = mul_add;
            }
        }
    )*};
    (@inline $(fn $name:ident($arg:ident: $ty:ty) -> $output:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name($arg: $ty) -> $output {
            $body
        }
    )*};
    (@inherent $real:ident $(fn $name:ident($($arg:ident),*) -> $output:ty = $method:ident;)*) => {$(
        #[inline(always)]
        fn $name(self, $($arg: Self),*) -> $output {
            $real::$method(self, $($arg),*)
        }
    )*};
}

reals! {
    f32 i32;
    f64 i64;
}
