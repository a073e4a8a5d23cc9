//! The math routines. Most are a branch-free formula, which the compiler vectorises over blocks of
//! lanes, backed by a scalar reference for the rare operands that the formula declines.

pub mod half;
mod lanes;
mod real;
mod reference;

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
        Math::Acos => unary!(acos),
        Math::Acosh => unary!(acosh),
        Math::Acospi => unary!(acospi),
        Math::Asin => unary!(asin),
        Math::Asinh => unary!(asinh),
        Math::Asinpi => unary!(asinpi),
        Math::Atan => unary!(atan),
        Math::Atanh => unary!(atanh),
        Math::Atanpi => unary!(atanpi),
        Math::Cbrt => unary!(cbrt),
        Math::Cos => unary!(cos),
        Math::Cosh => unary!(cosh),
        Math::Cospi => unary!(cospi),
        Math::Erf => unary!(erf),
        Math::Erfc => unary!(erfc),
        Math::Exp => unary!(exp),
        Math::Exp2 => unary!(exp2),
        Math::Exp10 => unary!(exp10),
        Math::Expm1 => unary!(expm1),
        Math::Lgamma => unary!(lgamma),
        Math::Log => unary!(log),
        Math::Log2 => unary!(log2),
        Math::Log10 => unary!(log10),
        Math::Log1p => unary!(log1p),
        Math::Sin => unary!(sin),
        Math::Sinh => unary!(sinh),
        Math::Sinpi => unary!(sinpi),
        Math::Tan => unary!(tan),
        Math::Tanh => unary!(tanh),
        Math::Tanpi => unary!(tanpi),
        Math::Tgamma => unary!(tgamma),
        Math::Atan2 => binary!(atan2),
        Math::Atan2pi => binary!(atan2pi),
        Math::Fmod => binary!(fmod),
        Math::Hypot => binary!(hypot),
        Math::Pow => binary!(pow),
        Math::Powr => binary!(powr),
        Math::Remainder => binary!(remainder),
        Math::Ldexp => with_integer!(ldexp),
        Math::Pown => with_integer!(pown),
        Math::Rootn => with_integer!(rootn),
        Math::Ilogb => function!(|x: T, _: ()| -> u32, reference::ilogb(x.into()) as u32),
        Math::GammaSign => function!(|x: T, _: ()| -> u32, reference::gamma_sign(x.into()) as u32),
        Math::Quotient => function!(|x: T, y: T| -> u32, reference::quotient(x.into(), y.into()) as u32),
        Math::FromHalf => function!(|x: u16, _: ()| -> f32, half::from_half(x), (half::from_half(x), true)),
        Math::ToHalf(Rounding::NearestEven) => to_half!(Rounding::NearestEven),
        Math::ToHalf(Rounding::TowardZero) => to_half!(Rounding::TowardZero),
        Math::ToHalf(Rounding::Up) => to_half!(Rounding::Up),
        Math::ToHalf(Rounding::Down) => to_half!(Rounding::Down),
    }
}
