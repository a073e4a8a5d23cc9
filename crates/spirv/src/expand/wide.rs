//! Arithmetic on integers of any width. Each is a list of *limbs*: `I64`s, the least significant first.

use smallvec::smallvec;
use spirv::Op::{self, *};
use spirv::OpenclStd100Op as Std;
use weftcl_ir::Type::{F32, F64, I32, I64};
use weftcl_ir::{Arith, Builder, Type, Value, Values};

use super::{Emit, convert, core, counted_loop, formula};

pub fn is_signed(op: Op) -> bool {
    matches!(op, SDiv | SRem | SMod | ShiftRightArithmetic | SConvert | ConvertSToF | ConvertFToS)
        || matches!(op, SLessThan | SLessThanEqual | SGreaterThan | SGreaterThanEqual)
}

/// The limb with which the integer is extended.
pub fn filler(b: &mut Builder<'_>, limbs: &[Value], signed: bool) -> Value {
    let top = limbs[limbs.len() - 1];
    if signed { formula!(b, SShr(top, [63])) } else { b.constant(I64, 0) }
}

pub fn negate(b: &mut Builder<'_>, x: &[Value]) -> Values {
    let ones = b.constant(I64, u64::MAX);
    with_sign(b, x, ones)
}

pub fn magnitude(b: &mut Builder<'_>, x: &[Value]) -> Values {
    let sign = filler(b, x, true);
    with_sign(b, x, sign)
}

/// The operands have as many limbs, and are extended as [`is_signed`] says.
pub fn binary(b: &mut Builder<'_>, op: Op, x: &[Value], y: &[Value]) -> Option<Values> {
    Some(match op {
        _ if x.len() == 1 || matches!(op, BitwiseAnd | BitwiseOr | BitwiseXor) => {
            x.iter().zip(y).map(|(&x, &y)| core(b, op, &[x, y], I64)).collect::<Option<_>>()?
        }
        IAdd | ISub => add(b, op, x, y),
        IMul => multiply(b, x, y),
        UDiv | UMod => divide(b, op == UMod, x, y),
        SDiv | SRem | SMod => {
            let [x_sign, y_sign] = [x, y].map(|limbs| filler(b, limbs, true));
            let (sizes, differs) =
                ([x, y].map(|limbs| magnitude(b, limbs)), formula!(b, Xor(x_sign, y_sign)));
            let size = divide(b, op != SDiv, &sizes[0], &sizes[1]);
            let result = with_sign(b, &size, if op == SDiv { differs } else { x_sign });
            if op != SMod {
                return Some(result);
            }
            let any = size.iter().fold(size[0], |any, &limb| formula!(b, Or(any, limb)));
            let (moves, moved) = (formula!(b, And(Ne(any, [0]), Ne(differs, [0]))), add(b, IAdd, &result, y));
            select(b, moves, &moved, &result)
        }
        ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic => shift(b, op, x, y[0]),
        _ => return None,
    })
}

pub fn select(b: &mut Builder<'_>, condition: Value, x: &[Value], y: &[Value]) -> Values {
    x.iter().zip(y).map(|(&x, &y)| b.select(condition, x, y)).collect()
}

/// The highest limb that differs decides.
pub fn compare(b: &mut Builder<'_>, op: Op, x: &[Value], y: &[Value]) -> Option<Value> {
    let unsigned = match op {
        SLessThan => ULessThan,
        SLessThanEqual => ULessThanEqual,
        SGreaterThan => UGreaterThan,
        SGreaterThanEqual => UGreaterThanEqual,
        _ => op,
    };
    let mut answer = None;
    for (index, (&own, &other)) in x.iter().zip(y).enumerate() {
        let by_limb = core(b, if index + 1 == x.len() { op } else { unsigned }, &[own, other], Type::Bool)?;
        answer = Some(answer.map_or(by_limb, |lower| formula!(b, Select(Eq(own, other), lower, by_limb))));
    }
    answer
}

/// Adds or subtracts.
fn add(b: &mut Builder<'_>, op: Op, x: &[Value], y: &[Value]) -> Values {
    let (op, mut carry) = (if op == IAdd { IAddCarry } else { ISubBorrow }, b.constant(I64, 0));
    let limb = |(&x, &y)| {
        let (partial, first) = super::with_high_half(b, op, x, y);
        let (result, second) = super::with_high_half(b, op, partial, carry);
        carry = formula!(b, Or(first, second));
        result
    };
    x.iter().zip(y).map(limb).collect()
}

/// Negates if `sign` is all ones.
fn with_sign(b: &mut Builder<'_>, limbs: &[Value], sign: Value) -> Values {
    let flipped: Values = limbs.iter().map(|&limb| formula!(b, Xor(limb, sign))).collect();
    add(b, ISub, &flipped, &vec![sign; limbs.len()])
}

fn multiply(b: &mut Builder<'_>, x: &[Value], y: &[Value]) -> Values {
    let mut sum: Values = smallvec![b.constant(I64, 0); x.len()];
    for (place, &factor) in y.iter().enumerate() {
        for (start, half) in [(place, Arith::Mul), (place + 1, Arith::UMulHigh)] {
            let row: Values =
                x[..x.len() - start].iter().map(|&limb| b.arith(half, &[limb, factor])).collect();
            let upper = add(b, IAdd, &sum[start..], &row);
            sum[start..].copy_from_slice(&upper);
        }
    }
    sum
}

/// Long division. The quotient enters from below as the dividend moves up into the remainder.
fn divide(b: &mut Builder<'_>, wants_remainder: bool, x: &[Value], y: &[Value]) -> Values {
    let count = x.len();
    let [zero, bits, one] = [0, 64 * count as u64, 1].map(|number| b.constant(I64, number));
    let (divisor, start) = ([y, &[zero]].concat(), [x, &vec![zero; count + 1]].concat());
    let end = counted_loop(b, [zero, bits, one], &start, |b, _, state| {
        let mut moved = add(b, IAdd, state, state);
        let fits = compare(b, UGreaterThanEqual, &moved[count..], &divisor).expect("it is a comparison");
        let (reduced, lowest) = (add(b, ISub, &moved[count..], &divisor), moved[0]);
        let remainder = select(b, fits, &reduced, &moved[count..]);
        moved[count..].copy_from_slice(&remainder);
        moved[0] = formula!(b, Select(fits, Or(lowest, one), lowest));
        moved
    });
    end[if wants_remainder { count } else { 0 }..][..count].into()
}

fn shift(b: &mut Builder<'_>, op: Op, limbs: &[Value], count: Value) -> Values {
    let (is_left, filler) = (op == ShiftLeftLogical, filler(b, limbs, op == ShiftRightArithmetic));
    let (far, near) = (formula!(b, UShr(count, [6])), formula!(b, And(count, [63])));
    // Bits move toward the front of this list.
    let mut from = limbs.to_vec();
    if is_left {
        from.reverse();
    }
    let moved = Vec::from_iter((0..=limbs.len()).map(|index| b.pick(far, &from[index..], filler)));
    let rest = formula!(b, Xor(near, [63]));
    let join = |pair: &[Value]| match (pair[0], pair[1]) {
        (own, next) if is_left => formula!(b, Or(Shl(own, near), UShr(UShr(next, [1]), rest))),
        (own, next) => formula!(b, Or(UShr(own, near), Shl(Shl(next, [1]), rest))),
    };
    if is_left { moved.windows(2).rev().map(join).collect() } else { moved.windows(2).map(join).collect() }
}

/// `op` is `popcount`, `clz` or `ctz`, on an integer of so many bits.
pub fn count(b: &mut Builder<'_>, op: Std, limbs: &[Value], bits: u32) -> Value {
    let mut limbs = limbs.to_vec();
    if op == Std::ctz {
        limbs.reverse();
    }
    let zero = b.constant(I64, 0);
    let total = limbs.iter().fold(zero, |lesser, &limb| {
        let own = match op {
            Std::clz => formula!(b, LeadingZeros(limb)),
            Std::ctz => formula!(b, TrailingZeros(limb)),
            _ => return formula!(b, Add(lesser, CountOnes(limb))),
        };
        formula!(b, Select(Ne(limb, [0]), own, Add(lesser, own)))
    });
    let unused = if op == Std::clz { 64 * limbs.len() as u64 - u64::from(bits) } else { 0 };
    formula!(b, UMin(Sub(total, [unused]), [u64::from(bits)]))
}

/// There are at most two limbs. Where a float is made, an `I16` is a half.
pub fn to_float(b: &mut Builder<'_>, limbs: &[Value], to: Type, signed: bool) -> Option<Value> {
    if let &[only] = limbs {
        return Some(convert(b, if signed { ConvertSToF } else { ConvertUToF }, only, to, None, false));
    }
    let sign = filler(b, limbs, signed);
    let size @ [_, high] = with_sign(b, limbs, sign)[..].try_into().ok()?;
    // The highest 64 bits round as the whole does, if the last of them stands for all that follow.
    let all = b.constant(I64, 64);
    let dropped = formula!(b, Sub(all, LeadingZeros(high)));
    let kept = shift(b, ShiftRightLogical, &size, dropped);
    let restored = shift(b, ShiftLeftLogical, &kept, dropped);
    let is_inexact = compare(b, INotEqual, &restored, &size)?;
    let (sticky, top, ty) = (b.resize(is_inexact, I64, false), kept[0], if to == F64 { F64 } else { F32 });
    let top = formula!(b, Or(top, sticky));
    let (float, scale) = (b.convert(Arith::UToFloat, top, ty), power_of_two(b, dropped, ty));
    let float = formula!(b, FMul(float, scale));
    let float = formula!(b, Select(Ne(sign, [0]), FNeg(float), float));
    Some(convert(b, FConvert, float, to, None, false))
}

fn power_of_two(b: &mut Builder<'_>, exponent: Value, ty: Type) -> Value {
    let (carrier, bias, fraction) = if ty == F64 { (I64, 1023, 52) } else { (I32, 127, 23) };
    let exponent = b.resize(exponent, carrier, false);
    let bits = formula!(b, Shl(Add(exponent, [bias]), [fraction]));
    b.reinterpret(bits, ty)
}

/// Gives two limbs.
pub fn from_float(b: &mut Builder<'_>, float: Value, signed: bool) -> Values {
    let x = convert(b, FConvert, float, F64, None, false);
    let size = if signed { formula!(b, FAbs(x)) } else { x };
    let scaled = formula!(b, FMul(size, [2f64.powi(-64)]));
    let high = b.convert(Arith::FloatToU, scaled, I64);
    let upper = b.convert(Arith::UToFloat, high, F64);
    let rest = formula!(b, FSub(size, FMul(upper, [2f64.powi(64)])));
    let (low, is_negative) = (b.convert(Arith::FloatToU, rest, I64), formula!(b, FLt(x, size)));
    let [ones, zero] = [u64::MAX, 0].map(|bits| b.constant(I64, bits));
    let sign = b.select(is_negative, ones, zero);
    with_sign(b, &[low, high], sign)
}
