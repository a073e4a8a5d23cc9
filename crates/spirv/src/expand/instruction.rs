//! One lane of SPIR-V's own arithmetic, logic and comparisons.

use spirv::Op::{self, *};
use weftcl_ir::{Arith, Builder, Math, Type, Value};

use super::float::{FloatLimits, magnitude_bits};
use super::{Emit, formula};

/// The instructions that are one operation on the same operands.
fn direct(op: Op) -> Option<Arith> {
    Some(match op {
        IAdd => Arith::Add,
        ISub => Arith::Sub,
        IMul => Arith::Mul,
        UDiv => Arith::UDiv,
        SDiv => Arith::SDiv,
        UMod => Arith::URem,
        SRem => Arith::SRem,
        FAdd => Arith::FAdd,
        FSub => Arith::FSub,
        FMul | VectorTimesScalar => Arith::FMul,
        FDiv => Arith::FDiv,
        BitwiseAnd | LogicalAnd => Arith::And,
        BitwiseOr | LogicalOr => Arith::Or,
        BitwiseXor => Arith::Xor,
        BitReverse => Arith::ReverseBits,
        IEqual | LogicalEqual | PtrEqual => Arith::Eq,
        INotEqual | LogicalNotEqual | PtrNotEqual => Arith::Ne,
        ULessThan => Arith::ULt,
        ULessThanEqual => Arith::ULe,
        SLessThan => Arith::SLt,
        SLessThanEqual => Arith::SLe,
        FOrdEqual => Arith::FEq,
        FUnordNotEqual => Arith::FNe,
        FOrdLessThan => Arith::FLt,
        FOrdLessThanEqual => Arith::FLe,
        _ => return None,
    })
}

/// The comparison that gives the same answer for swapped operands.
fn mirrored(op: Op) -> Option<Op> {
    Some(match op {
        UGreaterThan => ULessThan,
        UGreaterThanEqual => ULessThanEqual,
        SGreaterThan => SLessThan,
        SGreaterThanEqual => SLessThanEqual,
        FOrdGreaterThan => FOrdLessThan,
        FOrdGreaterThanEqual => FOrdLessThanEqual,
        _ => return None,
    })
}

/// The comparison that gives the other answer.
fn opposite(op: Op) -> Option<Op> {
    Some(match op {
        FUnordEqual => FOrdNotEqual,
        FUnordLessThan => FOrdGreaterThanEqual,
        FUnordLessThanEqual => FOrdGreaterThan,
        FUnordGreaterThan => FOrdLessThanEqual,
        FUnordGreaterThanEqual => FOrdLessThan,
        Unordered => Ordered,
        _ => return None,
    })
}

pub fn core(b: &mut Builder<'_>, op: Op, args: &[Value], result: Type) -> Option<Value> {
    if let Some(op) = direct(op) {
        return Some(b.arith(op, args));
    }
    if let (Some(op), &[x, y]) = (mirrored(op), args) {
        return core(b, op, &[y, x], result);
    }
    if let Some(op) = opposite(op) {
        return core(b, op, args, result).map(|answer| b.not(answer));
    }
    Some(match (op, args) {
        (Not | LogicalNot, &[x]) => b.not(x),
        (SNegate, &[x]) => {
            let zero = b.like(x, 0);
            formula!(b, Sub(zero, x))
        }
        (FNegate, &[x]) if result == Type::I16 => formula!(b, Xor(x, [0x8000])),
        (FNegate, &[x]) => formula!(b, FNeg(x)),
        (SMod, &[x, y]) => {
            let rest = formula!(b, SRem(x, y));
            formula!(b, Select(And(Ne(rest, [0]), SLt(Xor(rest, y), [0])), Add(rest, y), rest))
        }
        (FRem, &[x, y]) => b.math(Math::Fmod, &[x, y]),
        (FMod, &[x, y]) => {
            let rest = b.math(Math::Fmod, &[x, y]);
            let signed = formula!(b, CopySign(rest, y));
            formula!(b, Select(FEq(rest, signed), signed, FAdd(rest, y)))
        }
        (ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic, &[x, count]) => {
            let count = b.resize(count, result, false);
            match op {
                ShiftLeftLogical => formula!(b, Shl(x, count)),
                ShiftRightLogical => formula!(b, UShr(x, count)),
                _ => formula!(b, SShr(x, count)),
            }
        }
        (BitCount, &[x]) => {
            let count = formula!(b, CountOnes(x));
            b.resize(count, result, false)
        }
        (BitFieldInsert, &[base, new, offset, count]) => {
            let [offset, count] = [offset, count].map(|number| b.resize(number, result, false));
            let ones = low_ones(b, count);
            let (moved, mask) = (formula!(b, Shl(new, offset)), formula!(b, Shl(ones, offset)));
            b.merge_bits(base, moved, mask)
        }
        (BitFieldUExtract | BitFieldSExtract, &[base, offset, count]) => {
            let [offset, count] = [offset, count].map(|number| b.resize(number, result, false));
            let ones = low_ones(b, count);
            let field = formula!(b, And(UShr(base, offset), ones));
            if op == BitFieldUExtract {
                return Some(field);
            }
            let sign = formula!(b, Xor(ones, UShr(ones, [1])));
            formula!(b, Sub(Xor(field, sign), sign))
        }
        (FOrdNotEqual | LessOrGreater, &[x, y]) => formula!(b, Or(FLt(x, y), FLt(y, x))),
        (Ordered, &[x, y]) => formula!(b, And(FEq(x, x), FEq(y, y))),
        (IsNan, &[x]) => formula!(b, FNe(x, x)),
        (IsInf, &[x]) => formula!(b, FEq(FAbs(x), [f64::INFINITY])),
        (IsFinite, &[x]) => formula!(b, FLt(FAbs(x), [f64::INFINITY])),
        (IsNormal, &[x]) => {
            let (format, size) = (FloatLimits::of(b.type_of(x)), magnitude_bits(b, x));
            formula!(b, ULt(Sub(size, [format.least_normal]), [format.infinity - format.least_normal]))
        }
        (SignBitSet, &[x]) => {
            let bits = b.bits_of(x);
            formula!(b, SLt(bits, [0]))
        }
        _ => return None,
    })
}

/// A mask of the lowest `count` bits, for a count from zero to the whole width.
fn low_ones(b: &mut Builder<'_>, count: Value) -> Value {
    let (two, zero) = (b.like(count, 2), b.like(count, 0));
    formula!(b, Select(Eq(count, zero), zero, Sub(Shl(two, Sub(count, [1])), [1])))
}

/// A sum, difference or product, and what did not fit in it.
pub fn with_high_half(b: &mut Builder<'_>, op: Op, x: Value, y: Value) -> (Value, Value) {
    let (low, high) = match op {
        IAddCarry => (formula!(b, Add(x, y)), formula!(b, ULt(Add(x, y), x))),
        ISubBorrow => (formula!(b, Sub(x, y)), formula!(b, ULt(x, y))),
        UMulExtended => (formula!(b, Mul(x, y)), formula!(b, UMulHigh(x, y))),
        _ => (formula!(b, Mul(x, y)), formula!(b, SMulHigh(x, y))),
    };
    (low, b.resize(high, b.type_of(low), false))
}
