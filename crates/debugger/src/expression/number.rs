//! Scalars, with C's conversions and arithmetic.

use std::cmp::Ordering;
use std::fmt;

use weftcl_builtins::{from_half, to_half};
use weftcl_ir::Rounding;
use weftcl_ir::debug::NumberKind::{Bool, Float, Signed, Unsigned};
use weftcl_ir::debug::NumberType;

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    pub ty: NumberType,
    /// Zero-extended.
    pub bits: u64,
}

impl Number {
    pub const INT: NumberType = NumberType { kind: Signed, bytes: 4 };
    pub const UINT: NumberType = NumberType { kind: Unsigned, bytes: 4 };
    pub const LONG: NumberType = NumberType { kind: Signed, bytes: 8 };
    pub const ULONG: NumberType = NumberType { kind: Unsigned, bytes: 8 };
    pub const HALF: NumberType = NumberType { kind: Float, bytes: 2 };
    pub const FLOAT: NumberType = NumberType { kind: Float, bytes: 4 };
    pub const DOUBLE: NumberType = NumberType { kind: Float, bytes: 8 };

    pub fn from_bytes(ty: NumberType, bytes: &[u8]) -> Number {
        Number {
            ty,
            bits: bytes.iter().take(ty.bytes.into()).rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        }
    }

    pub fn of_integer(ty: NumberType, value: i128) -> Number {
        match ty.kind {
            Bool => Number { ty, bits: (value != 0).into() },
            Float => Number::of_float(ty, value as f64),
            Signed | Unsigned => Number { ty, bits: value as u64 & u64::MAX >> (64 - 8 * ty.bytes) },
        }
    }

    pub fn of_float(ty: NumberType, value: f64) -> Number {
        let bits = match (ty.kind, ty.bytes) {
            (Float, 2) => to_half(value, Rounding::NearestEven).into(),
            (Float, 4) => (value as f32).to_bits().into(),
            (Float, _) => value.to_bits(),
            (Bool, _) => (value != 0.0).into(),
            _ => return Number::of_integer(ty, value as i128),
        };
        Number { ty, bits }
    }

    pub fn is_float(self) -> bool {
        self.ty.kind == Float
    }

    pub fn integer(self) -> i128 {
        let unused = 64 - 8 * self.ty.bytes;
        match self.ty.kind {
            Signed => ((self.bits << unused) as i64 >> unused).into(),
            Float => self.float() as i128,
            Bool | Unsigned => self.bits.into(),
        }
    }

    pub fn float(self) -> f64 {
        match (self.ty.kind, self.ty.bytes) {
            (Float, 2) => from_half(self.bits as u16).into(),
            (Float, 4) => f32::from_bits(self.bits as u32).into(),
            (Float, _) => f64::from_bits(self.bits),
            _ => self.integer() as f64,
        }
    }

    pub fn is_true(self) -> bool {
        if self.is_float() { self.float() != 0.0 } else { self.bits != 0 }
    }

    pub fn to(self, ty: NumberType) -> Number {
        match self.is_float() {
            _ if ty == self.ty => self,
            true => Number::of_float(ty, self.float()),
            false => Number::of_integer(ty, self.integer()),
        }
    }

    pub fn promoted(ty: NumberType) -> NumberType {
        if ty.kind != Float && ty.bytes < 4 { Number::INT } else { ty }
    }

    /// The result of C's usual arithmetic conversions.
    pub fn common(a: NumberType, b: NumberType) -> NumberType {
        std::cmp::max_by_key(Number::promoted(a), Number::promoted(b), |ty| {
            (ty.kind == Float, ty.bytes, ty.kind)
        })
    }

    /// The answer of a comparison or a logical operator. Both numbers have one type.
    pub fn test(self, operator: &str, other: Number) -> Option<bool> {
        let order = match self.is_float() {
            true => self.float().partial_cmp(&other.float()),
            false => Some(self.integer().cmp(&other.integer())),
        };
        Some(match operator {
            "==" => order.is_some_and(Ordering::is_eq),
            "!=" => !order.is_some_and(Ordering::is_eq),
            "<" => order.is_some_and(Ordering::is_lt),
            "<=" => order.is_some_and(Ordering::is_le),
            ">" => order.is_some_and(Ordering::is_gt),
            ">=" => order.is_some_and(Ordering::is_ge),
            "&&" => self.is_true() && other.is_true(),
            "||" => self.is_true() || other.is_true(),
            _ => return None,
        })
    }

    /// Both numbers have one type.
    pub fn compute(self, operator: &str, other: Number) -> Result<Number> {
        if self.is_float() {
            let (a, b) = (self.float(), other.float());
            let result = match operator {
                "+" => a + b,
                "-" => a - b,
                "*" => a * b,
                "/" => a / b,
                _ => return Err(format!("{operator} needs integers")),
            };
            return Ok(Number::of_float(self.ty, result));
        }
        let (a, b) = (self.integer(), other.integer());
        let shift = b & (8 * i128::from(self.ty.bytes) - 1);
        let result = match operator {
            "+" => a + b,
            "-" => a - b,
            "*" => a.wrapping_mul(b),
            "/" => a.checked_div(b).ok_or("division by zero")?,
            "%" => a.checked_rem(b).ok_or("division by zero")?,
            "&" => a & b,
            "|" => a | b,
            "^" => a ^ b,
            "<<" => a << shift,
            _ => a >> shift,
        };
        Ok(Number::of_integer(self.ty, result))
    }
}

/// A float has the fewest digits that tell it from its neighbours.
impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.ty.kind, self.ty.bytes) {
            (Bool, _) => write!(out, "{}", self.bits != 0),
            (Float, 2) => {
                let rounded = (0..5).filter_map(|digits| format!("{:.digits$e}", self.float()).parse().ok());
                let mut same = rounded.filter(|&short| Number::of_float(self.ty, short) == *self);
                write!(out, "{:?}", same.next().unwrap_or(self.float()))
            }
            (Float, 4) => write!(out, "{:?}", self.float() as f32),
            (Float, _) => write!(out, "{:?}", self.float()),
            _ => write!(out, "{}", self.integer()),
        }
    }
}
