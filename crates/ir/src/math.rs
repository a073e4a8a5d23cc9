//! Lists the built-in math functions, which are computed by routines and not by the table of arithmetic.

use serde::{Deserialize, Serialize};
use weftcl_macros::FromText;

use super::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText, Serialize, Deserialize)]
pub enum Rounding {
    NearestEven,
    TowardZero,
    Up,
    Down,
}

/// Each is `(T) -> T` for a float `T`, and means what OpenCL C says, unless noted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText, Serialize, Deserialize)]
pub enum Math {
    Acos,
    Acosh,
    Acospi,
    Asin,
    Asinh,
    Asinpi,
    Atan,
    Atanh,
    Atanpi,
    Cbrt,
    Cos,
    Cosh,
    Cospi,
    Erf,
    Erfc,
    Exp,
    Exp2,
    Exp10,
    Expm1,
    Lgamma,
    Log,
    Log2,
    Log10,
    Log1p,
    /// These two have an absolute error, as `-cl-fast-relaxed-math` allows. It is that of a float for doubles too.
    RelaxedCos,
    RelaxedSin,
    Sin,
    Sinh,
    Sinpi,
    Tan,
    Tanh,
    Tanpi,
    Tgamma,
    /// `(T, T) -> T`, as are the next six.
    Atan2,
    Atan2pi,
    Fmod,
    Hypot,
    Pow,
    Powr,
    Remainder,
    /// `(T, I32) -> T`, as are the next two.
    Ldexp,
    Pown,
    Rootn,
    /// `(T) -> I32`
    Ilogb,
    /// `(T) -> I32`: the second result of `lgamma_r`.
    GammaSign,
    /// `(T, T) -> I32`: the second result of `remquo`.
    Quotient,
    /// `(I16) -> F32`
    FromHalf,
    /// `(T) -> I16`
    ToHalf(Rounding),
}

impl Math {
    /// The type of the result, if the function exists for these operands.
    pub fn result_type(self, operands: &[Type]) -> Option<Type> {
        use Math::*;
        let (&first, rest) = operands.split_first()?;
        let (second, result) = match self {
            FromHalf => return (operands == [Type::I16]).then_some(Type::F32),
            Atan2 | Atan2pi | Fmod | Hypot | Pow | Powr | Remainder => (Some(first), first),
            Ldexp | Pown | Rootn => (Some(Type::I32), first),
            Ilogb | GammaSign => (None, Type::I32),
            Quotient => (Some(first), Type::I32),
            ToHalf(_) => (None, Type::I16),
            _ => (None, first),
        };
        (first.is_float() && rest == second.as_slice()).then_some(result)
    }

    /// Whether the function exists with these types.
    pub fn accepts(self, operands: &[Type], result: Type) -> bool {
        self.result_type(operands) == Some(result)
    }
}
