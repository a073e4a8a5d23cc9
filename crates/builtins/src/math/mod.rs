//! Implements the math routines. Most are a branch-free formula, which the compiler vectorises over blocks of lanes,
//! backed by a scalar reference for the rare operands that the formula does not cover.

mod elementary;
mod exponential;
pub mod half;
mod lanes;
mod logarithm;
mod polynomials;
mod real;
mod reference;
mod relaxed;
mod traced;
mod trigonometric;

use std::marker::PhantomData;

use weftcl_ir as ir;
use weftcl_ir::{Math, Rounding, Type};

use self::lanes::{LaneFunction, routine};
use self::real::Number;
use super::MathRoutine;

/// The routine for this CPU, for types that [`Math::accepts`].
pub fn math_routine(math: Math, operands: &[Type]) -> MathRoutine {
    if operands.first() == Some(&Type::F64) { routine_for::<f64>(math) } else { routine_for::<f32>(math) }
}

/// The routine's quick formula as a function of one block, which returns the result and whether that is valid.
pub fn math_formula(math: Math, operands: &[Type]) -> Option<ir::Function> {
    if operands.first() == Some(&Type::F64) {
        quick_formula::<true>(math)
    } else {
        quick_formula::<false>(math)
    }
}

/// Widens an operand for the reference. If the CPU flushes denormals, the reference could not scale one, so it gets a zero.
fn operand<T: Number>(x: T) -> f64 {
    x.into() * std::hint::black_box(1.0)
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
        struct MathRow<T>(PhantomData<T>);
        impl<T: Number> LaneFunction for MathRow<T> {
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
        routine::<MathRow<T>>()
    }};
}

macro_rules! unary {
    ($name:ident $(in $module:ident)?) => {
        function!(|x: T, _: ()| -> T, T::of(reference::$name(operand(x))) $(, $module::$name(x))?)
    };
}

macro_rules! binary {
    ($name:ident $(in $module:ident)?) => {
        function!(|x: T, y: T| -> T, T::of(reference::$name(operand(x), operand(y))) $(, $module::$name(x, y))?)
    };
}

macro_rules! with_integer {
    ($name:ident $(in $module:ident)?) => {
        function!(|x: T, n: u32| -> T, T::of(reference::$name(operand(x), n as i32))
            $(, $module::$name(x, T::int(n as i32)))?)
    };
}

macro_rules! to_half {
    ($rounding:expr) => {
        function!(|x: T, _: ()| -> u16, half::to_half(x, $rounding), (half::to_half(x, $rounding), true))
    };
}

/// Makes the routine and the IR of each function that has a quick formula.
macro_rules! formulas {
    ($($math:ident: $form:ident $name:ident in $module:ident,)*) => {
        fn quick_routine<T: Number>(math: Math) -> Option<MathRoutine> {
            match math {
                $(Math::$math => Some($form!($name in $module)),)*
                _ => None,
            }
        }

        fn quick_formula<const IS_DOUBLE: bool>(math: Math) -> Option<ir::Function> {
            match math {
                $(Math::$math => Some(traced::$form::<IS_DOUBLE>($module::$name)),)*
                _ => None,
            }
        }
    };
}

formulas! {
    Acos: unary acos in trigonometric,
    Acosh: unary acosh in logarithm,
    Acospi: unary acospi in trigonometric,
    Asin: unary asin in trigonometric,
    Asinh: unary asinh in logarithm,
    Asinpi: unary asinpi in trigonometric,
    Atan: unary atan in trigonometric,
    Atanh: unary atanh in logarithm,
    Atanpi: unary atanpi in trigonometric,
    Cbrt: unary cbrt in logarithm,
    Cos: unary cos in trigonometric,
    Cosh: unary cosh in exponential,
    Cospi: unary cospi in trigonometric,
    Erf: unary erf in exponential,
    Erfc: unary erfc in exponential,
    Exp: unary exp in exponential,
    Exp2: unary exp2 in exponential,
    Exp10: unary exp10 in exponential,
    Expm1: unary expm1 in exponential,
    Log: unary log in logarithm,
    Log2: unary log2 in logarithm,
    Log10: unary log10 in logarithm,
    Log1p: unary log1p in logarithm,
    RelaxedCos: unary relaxed_cos in relaxed,
    RelaxedSin: unary relaxed_sin in relaxed,
    Sin: unary sin in trigonometric,
    Sinh: unary sinh in exponential,
    Sinpi: unary sinpi in trigonometric,
    Tan: unary tan in trigonometric,
    Tanh: unary tanh in exponential,
    Tanpi: unary tanpi in trigonometric,
    Atan2: binary atan2 in trigonometric,
    Atan2pi: binary atan2pi in trigonometric,
    Fmod: binary fmod in elementary,
    Hypot: binary hypot in elementary,
    Pow: binary pow in logarithm,
    Powr: binary powr in logarithm,
    Ldexp: with_integer ldexp in elementary,
    Pown: with_integer pown in logarithm,
}

fn routine_for<T: Number>(math: Math) -> MathRoutine {
    match math {
        Math::Lgamma => unary!(lgamma),
        Math::Tgamma => unary!(tgamma),
        Math::Remainder => binary!(remainder),
        Math::Rootn => with_integer!(rootn),
        Math::Ilogb => {
            function!(|x: T, _: ()| -> u32, reference::ilogb(operand(x)) as u32, elementary::ilogb(x))
        }
        Math::GammaSign => function!(|x: T, _: ()| -> u32, reference::gamma_sign(operand(x)) as u32),
        Math::Quotient => function!(|x: T, y: T| -> u32, reference::quotient(operand(x), operand(y)) as u32),
        Math::FromHalf => function!(|x: u16, _: ()| -> f32, half::from_half(x), (half::from_half(x), true)),
        Math::ToHalf(Rounding::NearestEven) => to_half!(Rounding::NearestEven),
        Math::ToHalf(Rounding::TowardZero) => to_half!(Rounding::TowardZero),
        Math::ToHalf(Rounding::Up) => to_half!(Rounding::Up),
        Math::ToHalf(Rounding::Down) => to_half!(Rounding::Down),
        _ => quick_routine::<T>(math).expect("all other functions have a formula"),
    }
}
