//! The math routines. Most are a branch-free formula, which the compiler vectorises over blocks of
//! lanes, backed by a scalar reference for the rare operands that the formula declines.

mod elementary;
mod exponential;
pub mod half;
mod lanes;
mod logarithm;
mod polynomials;
mod real;
mod reference;
mod trigonometric;

use std::marker::PhantomData;

use self::lanes::{Function, routine};
use self::real::Real;
use super::MathRoutine;
use crate::ir::{Math, Rounding, Type};

/// The routine for this CPU, for types that [`Math::accepts`].
pub fn math_routine(math: Math, operands: &[Type]) -> MathRoutine {
    if operands.first() == Some(&Type::F64) { routine_for::<f64>(math) } else { routine_for::<f32>(math) }
}

/// The routine for a function, from its careful form and its quick one, if there is one.
macro_rules! function {
    (|$a:ident: $ta:ty, $b:tt: $tb:ty| -> $output:ty, $careful:expr) => {
        function!(@define false, |$a: $ta, $b: $tb| -> $output, $careful, ($careful, true))
    };
    (|$a:ident: $ta:ty, $b:tt: $tb:ty| -> $output:ty, $careful:expr, $quick:expr) => {
        function!(@define true, |$a: $ta, $b: $tb| -> $output, $careful, $quick)
    };
    (@define $is_vectorized:literal, |$a:ident: $ta:ty, $b:tt: $tb:ty| -> $output:ty, $careful:expr, $quick:expr) => {{
        struct Row<T>(PhantomData<T>);
        impl<T: Real> Function for Row<T> {
            type A = $ta;
            type B = $tb;
            type Output = $output;
            const IS_VECTORIZED: bool = $is_vectorized;

            #[inline(always)]
            fn quick($a: $ta, $b: $tb) -> ($output, bool) {
                $quick
            }

            fn careful($a: $ta, $b: $tb) -> $output {
                $careful
            }
        }
        routine::<Row<T>>()
    }};
}

macro_rules! unary {
    ($name:ident $(in $module:ident)?) => {
        function!(|x: T, _: ()| -> T, T::of(reference::$name(x.into())) $(, $module::$name(x))?)
    };
}

macro_rules! binary {
    ($name:ident $(in $module:ident)?) => {
        function!(|x: T, y: T| -> T, T::of(reference::$name(x.into(), y.into())) $(, $module::$name(x, y))?)
    };
}

macro_rules! with_integer {
    ($name:ident $(in $module:ident)?) => {
        function!(|x: T, n: u32| -> T, T::of(reference::$name(x.into(), n as i32)) $(, $module::$name(x, n as i32))?)
    };
}

macro_rules! to_half {
    ($rounding:expr) => {
        function!(|x: T, _: ()| -> u16, half::to_half(x, $rounding), (half::to_half(x, $rounding), true))
    };
}

fn routine_for<T: Real>(math: Math) -> MathRoutine {
    match math {
        Math::Acos => unary!(acos in trigonometric),
        Math::Acosh => unary!(acosh in logarithm),
        Math::Acospi => unary!(acospi in trigonometric),
        Math::Asin => unary!(asin in trigonometric),
        Math::Asinh => unary!(asinh in logarithm),
        Math::Asinpi => unary!(asinpi in trigonometric),
        Math::Atan => unary!(atan in trigonometric),
        Math::Atanh => unary!(atanh in logarithm),
        Math::Atanpi => unary!(atanpi in trigonometric),
        Math::Cbrt => unary!(cbrt in logarithm),
        Math::Cos => unary!(cos in trigonometric),
        Math::Cosh => unary!(cosh in exponential),
        Math::Cospi => unary!(cospi in trigonometric),
        Math::Erf => unary!(erf in exponential),
        Math::Erfc => unary!(erfc in exponential),
        Math::Exp => unary!(exp in exponential),
        Math::Exp2 => unary!(exp2 in exponential),
        Math::Exp10 => unary!(exp10 in exponential),
        Math::Expm1 => unary!(expm1 in exponential),
        Math::Lgamma => unary!(lgamma),
        Math::Log => unary!(log in logarithm),
        Math::Log2 => unary!(log2 in logarithm),
        Math::Log10 => unary!(log10 in logarithm),
        Math::Log1p => unary!(log1p in logarithm),
        Math::Sin => unary!(sin in trigonometric),
        Math::Sinh => unary!(sinh in exponential),
        Math::Sinpi => unary!(sinpi in trigonometric),
        Math::Tan => unary!(tan in trigonometric),
        Math::Tanh => unary!(tanh in exponential),
        Math::Tanpi => unary!(tanpi in trigonometric),
        Math::Tgamma => unary!(tgamma),
        Math::Atan2 => binary!(atan2 in trigonometric),
        Math::Atan2pi => binary!(atan2pi in trigonometric),
        Math::Fmod => binary!(fmod in elementary),
        Math::Hypot => binary!(hypot in elementary),
        Math::Pow => binary!(pow in logarithm),
        Math::Powr => binary!(powr in logarithm),
        Math::Remainder => binary!(remainder),
        Math::Ldexp => with_integer!(ldexp in elementary),
        Math::Pown => with_integer!(pown in logarithm),
        Math::Rootn => with_integer!(rootn),
        Math::Ilogb => {
            function!(|x: T, _: ()| -> u32, reference::ilogb(x.into()) as u32, elementary::ilogb(x))
        }
        Math::GammaSign => function!(|x: T, _: ()| -> u32, reference::gamma_sign(x.into()) as u32),
        Math::Quotient => function!(|x: T, y: T| -> u32, reference::quotient(x.into(), y.into()) as u32),
        Math::FromHalf => function!(|x: u16, _: ()| -> f32, half::from_half(x), (half::from_half(x), true)),
        Math::ToHalf(Rounding::NearestEven) => to_half!(Rounding::NearestEven),
        Math::ToHalf(Rounding::TowardZero) => to_half!(Rounding::TowardZero),
        Math::ToHalf(Rounding::Up) => to_half!(Rounding::Up),
        Math::ToHalf(Rounding::Down) => to_half!(Rounding::Down),
    }
}
