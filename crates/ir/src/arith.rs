//! Defines each arithmetic operation's name, types and meaning, in one table.
//!
//! In a row, `T` is the type of the last operand, `R` the result type of a conversion and `Flag` a `Bool`. Integers are
//! unsigned; `S` and `RS` are the signed forms of `T` and `R`, and `Wide` and `WideS` have twice the bits of `T`.

use serde::{Deserialize, Serialize};
use weftcl_macros::FromText;

use super::Type;
use super::formula::{Formula, FormulaUser};

/// What an operand's or result's type must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeRole {
    T,
    R,
    Flag,
}

type Flag = u8;

/// Evaluates `$body` with `$t` and its relatives naming the Rust types of `$ty`, if the set has it.
macro_rules! with_types {
    (same, $ty:expr, $names:tt, $body:expr) => { $body };
    ($set:ident, $ty:expr, $names:tt, $body:expr) => { with_types!(@$set, $ty, $names, $body) };
    (@ints, $($rest:tt)*) => { with_types!(@[I8 I16 I32 I64], $($rest)*) };
    (@bits, $($rest:tt)*) => { with_types!(@[Bool I8 I16 I32 I64], $($rest)*) };
    (@floats, $($rest:tt)*) => { with_types!(@[F32 F64], $($rest)*) };
    (@any, $($rest:tt)*) => { with_types!(@[Bool I8 I16 I32 I64 F32 F64], $($rest)*) };
    (@address, $($rest:tt)*) => { with_types!(@[I64], $($rest)*) };
    (@[$($member:ident)*], $ty:expr, $names:tt, $body:expr) => {
        match $ty {
            $(Type::$member => { with_types!(@name $member $names); $body })*
            _ => None,
        }
    };
    (@name Bool $names:tt) => { with_types!(@name I8 $names); };
    (@name I8 $names:tt) => { with_types!(@alias $names (u8 i8 u16 i16)); };
    (@name I16 $names:tt) => { with_types!(@alias $names (u16 i16 u32 i32)); };
    (@name I32 $names:tt) => { with_types!(@alias $names (u32 i32 u64 i64)); };
    (@name I64 $names:tt) => { with_types!(@alias $names (u64 i64 u128 i128)); };
    (@name F32 $names:tt) => { with_types!(@alias $names (f32 f32 f32 f32)); };
    (@name F64 $names:tt) => { with_types!(@alias $names (f64 f64 f64 f64)); };
    (@alias ($($name:ident)*) ($($rust:ident)*)) => { $(type $name = $rust;)* };
}

macro_rules! formula {
    (($a:ident: $ta:ty) $($rest:tt)*) => { formula!(@full ($a: $ta, _b: (), _c: ()) $($rest)*) };
    (($a:ident: $ta:ty, $b:ident: $tb:ty) $($rest:tt)*) => { formula!(@full ($a: $ta, $b: $tb, _c: ()) $($rest)*) };
    (($($three:tt)*) $($rest:tt)*) => { formula!(@full ($($three)*) $($rest)*) };
    (@full ($a:ident: $ta:ty, $b:ident: $tb:ty, $c:ident: $tc:ty) $output:ty, $meaning:expr, $user:ident) => {{
        struct Row;
        impl Formula for Row {
            type A = $ta;
            type B = $tb;
            type C = $tc;
            type Output = $output;

            #[inline(always)]
            fn apply($a: $ta, $b: $tb, $c: $tc) -> $output {
                $meaning
            }
        }
        Some($user.make::<Row>())
    }};
}

macro_rules! table {
    ($($(#[$doc:meta])* $op:ident [$from:ident $to:ident] ($($arg:ident: $role:ident),*) -> $output:ident
        = $meaning:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText, Serialize, Deserialize)]
        pub enum Arith {
            $($(#[$doc])* $op,)*
        }

        impl Arith {
            pub const ALL: &[Arith] = &[$(Arith::$op),*];

            /// The roles of the operands and of the result.
            pub fn signature(self) -> (&'static [TypeRole], TypeRole) {
                match self {
                    $(Arith::$op => (&[$(TypeRole::$role),*], TypeRole::$output),)*
                }
            }

            /// Hands `user` the meaning of this operation, unless it lacks these types.
            // One row serves many types, so at some of them an alias or a cast is redundant.
            #[allow(dead_code, unreachable_patterns, clippy::unnecessary_cast)]
            pub fn formula<U: FormulaUser>(self, last_operand: Type, result: Type, user: U) -> Option<U::Made> {
                match self {
                    $(Arith::$op => with_types!($from, last_operand, (T S Wide WideS),
                        with_types!($to, result, (R RS WideR WideRS),
                            formula!(($($arg: $role),*) $output, $meaning, user))),)*
                }
            }
        }
    };
}

/// The same value as `$value as $int`, in steps that the compiler can turn into vector instructions.
macro_rules! saturate {
    ($value:ident, $int:ty) => {{
        let (lowest, beyond) = (<$int>::MIN as T, (<$int>::MAX / 2 + 1) as T * 2.0);
        let inside = if $value > lowest && $value < beyond { $value } else { 0.0 };
        // SAFETY: `inside` is finite and strictly between two ends whose neighbours fit the type.
        let converted: $int = unsafe { inside.to_int_unchecked() };
        let converted = if $value <= lowest { <$int>::MIN } else { converted };
        if $value >= beyond { <$int>::MAX } else { converted }
    }};
}

table! {
    Add [ints same] (a: T, b: T) -> T = a.wrapping_add(b);
    Sub [ints same] (a: T, b: T) -> T = a.wrapping_sub(b);
    Mul [ints same] (a: T, b: T) -> T = a.wrapping_mul(b);
    /// An address plus a byte count. Unlike `Add`, it keeps the address's origin.
    Offset [address same] (a: T, b: T) -> T = a.wrapping_add(b);
    UMulHigh [ints same] (a: T, b: T) -> T = ((a as Wide * b as Wide) >> T::BITS) as T;
    SMulHigh [ints same] (a: T, b: T) -> T = ((a as S as WideS * b as S as WideS) >> T::BITS) as T;
    /// All four divisions treat a divisor of zero as one.
    UDiv [ints same] (a: T, b: T) -> T = a / b.max(1);
    URem [ints same] (a: T, b: T) -> T = a % b.max(1);
    SDiv [ints same] (a: T, b: T) -> T = (a as S).wrapping_div(b.max(1) as S) as T;
    SRem [ints same] (a: T, b: T) -> T = (a as S).wrapping_rem(b.max(1) as S) as T;
    And [bits same] (a: T, b: T) -> T = a & b;
    Or [bits same] (a: T, b: T) -> T = a | b;
    Xor [bits same] (a: T, b: T) -> T = a ^ b;
    /// Shifts and rotations take the count modulo the width.
    Shl [ints same] (a: T, b: T) -> T = a.wrapping_shl(b as u32);
    UShr [ints same] (a: T, b: T) -> T = a.wrapping_shr(b as u32);
    SShr [ints same] (a: T, b: T) -> T = (a as S).wrapping_shr(b as u32) as T;
    RotateLeft [ints same] (a: T, b: T) -> T = a.rotate_left(b as u32);
    UMin [ints same] (a: T, b: T) -> T = a.min(b);
    UMax [ints same] (a: T, b: T) -> T = a.max(b);
    SMin [ints same] (a: T, b: T) -> T = (a as S).min(b as S) as T;
    SMax [ints same] (a: T, b: T) -> T = (a as S).max(b as S) as T;
    LeadingZeros [ints same] (a: T) -> T = a.leading_zeros() as T;
    TrailingZeros [ints same] (a: T) -> T = a.trailing_zeros() as T;
    CountOnes [ints same] (a: T) -> T = a.count_ones() as T;
    ReverseBits [ints same] (a: T) -> T = a.reverse_bits();

    Eq [bits same] (a: T, b: T) -> Flag = (a == b).into();
    Ne [bits same] (a: T, b: T) -> Flag = (a != b).into();
    ULt [ints same] (a: T, b: T) -> Flag = (a < b).into();
    ULe [ints same] (a: T, b: T) -> Flag = (a <= b).into();
    SLt [ints same] (a: T, b: T) -> Flag = ((a as S) < b as S).into();
    SLe [ints same] (a: T, b: T) -> Flag = (a as S <= b as S).into();

    FAdd [floats same] (a: T, b: T) -> T = a + b;
    FSub [floats same] (a: T, b: T) -> T = a - b;
    FMul [floats same] (a: T, b: T) -> T = a * b;
    FDiv [floats same] (a: T, b: T) -> T = a / b;
    Fma [floats same] (a: T, b: T, c: T) -> T = a.mul_add(b, c);
    /// Both ignore one NaN, and give `a` where the two compare equal.
    FMin [floats same] (a: T, b: T) -> T = if b < a || a.is_nan() { b } else { a };
    FMax [floats same] (a: T, b: T) -> T = if b > a || a.is_nan() { b } else { a };
    CopySign [floats same] (a: T, b: T) -> T = a.copysign(b);
    FNeg [floats same] (a: T) -> T = -a;
    FAbs [floats same] (a: T) -> T = a.abs();
    Sqrt [floats same] (a: T) -> T = a.sqrt();
    Floor [floats same] (a: T) -> T = a.floor();
    Ceil [floats same] (a: T) -> T = a.ceil();
    RoundToZero [floats same] (a: T) -> T = a.trunc();
    RoundToEven [floats same] (a: T) -> T = a.round_ties_even();

    /// Of the float comparisons, only `FNe` holds for a NaN.
    FEq [floats same] (a: T, b: T) -> Flag = (a == b).into();
    FNe [floats same] (a: T, b: T) -> Flag = (a != b).into();
    FLt [floats same] (a: T, b: T) -> Flag = (a < b).into();
    FLe [floats same] (a: T, b: T) -> Flag = (a <= b).into();

    Select [any same] (chosen: Flag, a: T, b: T) -> T = if chosen != 0 { a } else { b };

    /// To a wider type, as is `SExtend`.
    UExtend [bits ints] (a: T) -> R = a as R;
    SExtend [ints ints] (a: T) -> R = a as S as R;
    /// To a narrower type.
    Truncate [ints ints] (a: T) -> R = a as R;
    /// Conversions to a float round to nearest, ties to even.
    UToFloat [ints floats] (a: T) -> R = a as R;
    SToFloat [ints floats] (a: T) -> R = a as S as R;
    FloatToFloat [floats floats] (a: T) -> R = a as R;
    /// Conversions from a float round towards zero and saturate. A NaN gives zero.
    FloatToU [floats ints] (a: T) -> R = saturate!(a, R);
    FloatToS [floats ints] (a: T) -> R = saturate!(a, RS) as R;
    /// Between a float and the integer of its size, as is `FloatFromBits`.
    FloatBits [floats ints] (a: T) -> R = a.to_bits() as R;
    FloatFromBits [ints floats] (a: T) -> R = R::from_bits(a as _);
}

impl Arith {
    /// Whether the first two operands may change places.
    pub fn commutes(self) -> bool {
        use Arith::*;
        matches!(self, Add | Mul | UMulHigh | SMulHigh | And | Or | Xor | UMin | UMax | SMin | SMax)
            || matches!(self, Eq | Ne | FAdd | FMul | Fma | FEq | FNe)
    }

    /// Whether the operation exists with these types.
    pub fn accepts(self, operands: &[Type], result: Type) -> bool {
        let (roles, result_role) = self.signature();
        let Some(&last) = operands.last() else { return false };
        let fits = |role, ty| match role {
            TypeRole::T => ty == last,
            TypeRole::Flag => ty == Type::Bool,
            TypeRole::R => true,
        };
        let sizes_fit = match self {
            Arith::UExtend | Arith::SExtend => last.bits() < result.bits(),
            Arith::Truncate => last.bits() > result.bits(),
            Arith::FloatToFloat => last != result,
            Arith::FloatBits | Arith::FloatFromBits => last.bits() == result.bits(),
            _ => true,
        };
        roles.len() == operands.len()
            && roles.iter().zip(operands).all(|(&role, &ty)| fits(role, ty))
            && fits(result_role, result)
            && sizes_fit
            && self.evaluate(last, result, [0; 3]).is_some()
    }

    /// The result for constant operands, each given as its zero-extended bits.
    pub fn evaluate(self, last_operand: Type, result: Type, operands: [u64; 3]) -> Option<u64> {
        struct Evaluate([u64; 3]);
        impl FormulaUser for Evaluate {
            type Made = u64;

            fn make<F: Formula>(self) -> u64 {
                F::apply_to_words(self.0[0], self.0[1], self.0[2])
            }
        }
        self.formula(last_operand, result, Evaluate(operands))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn division_never_traps() {
        let divide = |op: Arith, a: i32, b: i32| {
            op.evaluate(Type::I32, Type::I32, [a as u32 as u64, b as u32 as u64, 0]).unwrap() as i32
        };
        assert_eq!(divide(Arith::SDiv, 7, 0), 7);
        assert_eq!(divide(Arith::SDiv, i32::MIN, -1), i32::MIN);
        assert_eq!(divide(Arith::SRem, i32::MIN, -1), 0);
        assert_eq!(divide(Arith::URem, 7, 0), 0);
    }

    #[test]
    fn floats_saturate_as_rust_casts_do() {
        let ends = [f32::NAN, f32::INFINITY, 2147483648.0, 2147483520.0, 4294967296.0, 255.9, 128.0, 0.9];
        for value in ends.into_iter().flat_map(|value| [value, -value]) {
            let convert = |op: Arith, to| op.evaluate(Type::F32, to, [value.to_bits().into(), 0, 0]).unwrap();
            assert_eq!(convert(Arith::FloatToS, Type::I32) as i32, value as i32);
            assert_eq!(convert(Arith::FloatToS, Type::I8) as i8, value as i8);
            assert_eq!(convert(Arith::FloatToU, Type::I32) as u32, value as u32);
            assert_eq!(convert(Arith::FloatToU, Type::I64), value as u64);
        }
    }

    #[test]
    fn types_outside_a_row_are_refused() {
        assert!(Arith::Add.accepts(&[Type::I32, Type::I32], Type::I32));
        assert!(!Arith::Add.accepts(&[Type::I64, Type::I32], Type::I32));
        assert!(!Arith::Add.accepts(&[Type::F32, Type::F32], Type::F32));
        assert!(!Arith::UExtend.accepts(&[Type::I64], Type::I32));
    }
}
