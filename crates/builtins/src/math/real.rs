//! Defines the traits that let one formula serve floats and doubles, both as a routine and as IR for native code to
//! inline. All of it becomes vector instructions.

use std::f64::consts;
use std::num::Wrapping;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use weftcl_ir::Lane;

/// A formula's result, and whether it is valid for the operands.
pub type Quick<T> = (T, <T as Real>::Flag);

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
    fn split_at<T: Real>(self, head: f64) -> (T, T) {
        (T::of(head), T::of(self.0 - head + self.1))
    }

    #[inline(always)]
    pub fn parts<T: Real>(self) -> (T, T) {
        self.split_at(if T::IS_DOUBLE { self.0 } else { (self.0 as f32).into() })
    }

    /// The first part has so few digits that its product with an exponent is exact.
    #[inline(always)]
    pub fn short_parts<T: Real>(self) -> (T, T) {
        self.split_at(match T::IS_DOUBLE {
            true => f64::from_bits(self.0.to_bits() >> 11 << 11),
            false => f32::from_bits((self.0 as f32).to_bits() >> 11 << 11).into(),
        })
    }
}

/// A polynomial's coefficients for each precision, lowest power first.
pub struct Polynomial {
    pub single: &'static [f64],
    pub double: &'static [f64],
}

/// A signed integer as wide as a float, which wraps on overflow.
pub trait FloatBits:
    Copy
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
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    type Bits: FloatBits;
    type Flag: Copy
        + From<bool>
        + BitAnd<Output = Self::Flag>
        + BitOr<Output = Self::Flag>
        + Not<Output = Self::Flag>;
    const IS_DOUBLE: bool;
    const FRACTION_BITS: usize = if Self::IS_DOUBLE { 52 } else { 23 };
    const BIAS: i32 = if Self::IS_DOUBLE { 1023 } else { 127 };

    /// The nearest value.
    fn of(value: f64) -> Self;
    fn int(value: i32) -> Self::Bits;
    fn bits(self) -> Self::Bits;
    fn from_bits(bits: Self::Bits) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn trunc(self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    fn is_below(self, other: Self) -> Self::Flag;
    fn is_up_to(self, other: Self) -> Self::Flag;
    fn equals(self, other: Self) -> Self::Flag;
    fn are_ascending(low: Self::Bits, high: Self::Bits) -> Self::Flag;
    fn pick(flag: Self::Flag, chosen: Self, other: Self) -> Self;
    /// `self * factor + term`, rounded once.
    fn fma(self, factor: Self, term: Self) -> Self;

    #[inline(always)]
    fn either(single: f64, double: f64) -> Self {
        Self::of(if Self::IS_DOUBLE { double } else { single })
    }

    #[inline(always)]
    fn least_normal() -> Self {
        Self::either(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE)
    }

    #[inline(always)]
    fn is_zero(self) -> Self::Flag {
        self.equals(Self::of(0.0))
    }

    #[inline(always)]
    fn is_negative(self) -> Self::Flag {
        self.is_below(Self::of(0.0))
    }

    #[inline(always)]
    fn is_smaller(self, single: f64, double: f64) -> Self::Flag {
        self.abs().is_below(Self::either(single, double))
    }

    #[inline(always)]
    fn is_within(integer: Self::Bits, limit: i32) -> Self::Flag {
        Self::are_ascending(Self::int(-limit), integer) & Self::are_ascending(integer, Self::int(limit))
    }

    #[inline(always)]
    fn is_finite(self) -> Self::Flag {
        self.is_smaller(f64::INFINITY, f64::INFINITY)
    }

    #[inline(always)]
    fn is_normal(self) -> Self::Flag {
        Self::least_normal().is_up_to(self.abs()) & self.is_finite()
    }

    /// Clamps from above. A NaN passes through, as it does in `at_least`.
    #[inline(always)]
    fn at_most(self, limit: Self) -> Self {
        Self::pick(limit.is_below(self), limit, self)
    }

    #[inline(always)]
    fn at_least(self, limit: Self) -> Self {
        Self::pick(self.is_below(limit), limit, self)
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
        Self::from_bits(self.bits() ^ integer << if Self::IS_DOUBLE { 63 } else { 31 })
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

/// A [`Real`] that is an actual float, as opposed to a traced IR value.
pub trait Number: Real<Flag = bool> + Lane + PartialOrd + Into<f64> {
    fn low_bits(bits: Self::Bits) -> i32;
}

macro_rules! reals {
    ($($real:ident $integer:ident;)*) => {$(
        impl FloatBits for Wrapping<$integer> {}

        impl Number for $real {
            reals!(@inline fn low_bits(bits: Self::Bits) -> i32 = bits.0 as i32;);
        }

        impl Real for $real {
            type Bits = Wrapping<$integer>;
            type Flag = bool;
            const IS_DOUBLE: bool = size_of::<$real>() == 8;

            reals! {
                @inline
                fn of(value: f64) -> Self = value as $real;
                fn int(value: i32) -> Self::Bits = Wrapping(value as $integer);
                fn are_ascending(low: Self::Bits, high: Self::Bits) -> bool = low < high;
                fn pick(flag: bool, chosen: Self, other: Self) -> Self = if flag { chosen } else { other };
                fn from_bits(bits: Self::Bits) -> Self = $real::from_bits(bits.0.cast_unsigned());
            }

            #[inline(always)]
            fn bits(self) -> Self::Bits {
                Wrapping(self.to_bits().cast_signed())
            }

            reals!(@compare is_below <, is_up_to <=, equals ==);

            reals! {
                @inherent $real
                fn abs() -> Self = abs;
                fn sqrt() -> Self = sqrt;
                fn trunc() -> Self = trunc;
                fn copysign(sign) -> Self = copysign;
                fn fma(factor, term) -> Self = mul_add;
            }
        }
    )*};
    (@compare $($name:ident $operator:tt),*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> bool {
            self $operator other
        }
    )*};
    (@inline $(fn $name:ident($($arg:ident: $ty:ty),*) -> $output:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name($($arg: $ty),*) -> $output {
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
