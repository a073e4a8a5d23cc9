//! What lets one formula serve floats and doubles. All of it becomes vector instructions.

use std::num::Wrapping;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Shl, Shr, Sub};

use crate::ir::Lane;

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
        steps!(23 22 21 20 19 18 17 16 15 14 13 12 11 10 9 8 7 6 5 4 3 2 1 0);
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
