//! Applies algebraic identities. Each is exact, so no rule changes a result's bits, NaN payloads aside.
//!
//! A commutative operation arrives with its constant, if it has one, on the right.

use super::fold::Folder;
use crate::Arith::*;
use crate::{Arith, Dialect, Op, Type, Value};

pub fn rewrite(folder: &mut Folder, op: Op, args: &[Value], result: Type) -> Option<Value> {
    let op = op.as_arith()?;
    match *args {
        [a] => folder.through_choice(op, a, None, result).or_else(|| folder.conversion(op, a, result)),
        [a, b] => match folder.function.as_constant(b) {
            Some(bits) => {
                folder.with_constant(op, a, bits).or_else(|| folder.through_choice(op, a, Some(b), result))
            }
            None => folder.binary(op, a, b),
        },
        [condition, a, b] if op == Select => folder.select(condition, a, b),
        _ => None,
    }
}

impl Folder<'_> {
    fn apply(&mut self, op: Arith, value: Value, bits: u64) -> Value {
        let ty = self.function.type_of(value);
        let constant = self.function.constant(ty, bits);
        self.make(op, &[value, constant], ty)
    }

    fn not(&mut self, condition: Value) -> Value {
        self.apply(Xor, condition, 1)
    }

    fn operand_of(&self, op: Arith, value: Value) -> Option<Value> {
        self.function.as_arith(value).filter(|&(found, _)| found == op).map(|(_, args)| args[0])
    }

    /// The parts of a select between two constants, which is how a condition becomes a number.
    fn as_choice(&self, value: Value) -> Option<[Value; 3]> {
        let (Select, &[condition, a, b]) = self.function.as_arith(value)? else { return None };
        self.function.as_constant(a).and(self.function.as_constant(b)).map(|_| [condition, a, b])
    }

    fn through_choice(
        &mut self,
        op: Arith,
        value: Value,
        constant: Option<Value>,
        result: Type,
    ) -> Option<Value> {
        let [condition, a, b] = self.as_choice(value)?;
        let [a, b] = [a, b].map(|arm| match constant {
            Some(constant) => self.make(op, &[arm, constant], result),
            None => self.make(op, &[arm], result),
        });
        Some(self.make(Select, &[condition, a, b], result))
    }

    fn with_constant(&mut self, op: Arith, a: Value, bits: u64) -> Option<Value> {
        let ty = self.function.type_of(a);
        let (ones, width) = (ty.all_ones(), u64::from(ty.bits()));
        let exponent = u64::from(bits.trailing_zeros());
        let inner = self.function.as_with_constant(op, a);
        Some(match (op, inner) {
            (Add | Sub | Offset | Or | Xor, _) if bits == 0 => a,
            (Shl | UShr | SShr | RotateLeft, _) if bits.is_multiple_of(width) => a,
            (Mul | UDiv | SDiv, _) if bits == 1 => a,
            (And, _) if bits == ones => a,
            (Mul | And, _) if bits == 0 => self.function.constant(ty, 0),
            (Or, _) if bits == ones => self.function.constant(ty, ones),
            (Sub, _) => self.apply(Add, a, bits.wrapping_neg()),
            (Add | Offset | Mul | And | Or | Xor, Some((value, first))) => {
                self.apply(op, value, op.evaluate(ty, ty, [first, bits, 0])?)
            }
            (Shl | UShr, Some((value, first))) if first % width + bits % width < width => {
                self.apply(op, value, first % width + bits % width)
            }
            (Mul, _) if bits.is_power_of_two() => self.apply(Shl, a, exponent),
            (UDiv, _) if bits.is_power_of_two() => self.apply(UShr, a, exponent),
            (URem, _) if bits.is_power_of_two() => self.apply(And, a, bits - 1),
            (SDiv | SRem, _) if bits.is_power_of_two() && exponent + 1 < width => {
                self.signed_division(op, a, exponent)
            }
            (Ne, _) if ty == Type::Bool => self.apply(Xor, a, bits),
            (Eq, _) if ty == Type::Bool => self.apply(Xor, a, bits ^ 1),
            (Xor, _) if ty == Type::Bool => return self.opposite(a),
            (FMul | FDiv, _) => return self.float_scaling(op, a, bits),
            _ => return None,
        })
    }

    /// Divides by `2^exponent`, or takes the remainder. A negative dividend is first biased, to round towards zero.
    fn signed_division(&mut self, op: Arith, a: Value, exponent: u64) -> Value {
        let ty = self.function.type_of(a);
        let low_bits = (1 << exponent) - 1;
        let sign = self.apply(SShr, a, u64::from(ty.bits()) - 1);
        let bias = self.apply(And, sign, low_bits);
        let biased = self.make(Add, &[a, bias], ty);
        if op == SDiv {
            return self.apply(SShr, biased, exponent);
        }
        let multiple = self.apply(And, biased, !low_bits);
        self.make(Sub, &[a, multiple], ty)
    }

    fn float_scaling(&mut self, op: Arith, a: Value, bits: u64) -> Option<Value> {
        let ty = self.function.type_of(a);
        let (one, fraction_bits) = match ty {
            Type::F32 => (1f32.to_bits().into(), f32::MANTISSA_DIGITS - 1),
            _ => (1f64.to_bits(), f64::MANTISSA_DIGITS - 1),
        };
        if bits == one {
            return Some(a);
        }
        let is_normal_power_of_two =
            |bits: u64| bits.trailing_zeros() >= fraction_bits && (1..=2 * one).contains(&bits);
        let reciprocal = FDiv.evaluate(ty, ty, [one, bits, 0])?;
        (op == FDiv && is_normal_power_of_two(bits) && is_normal_power_of_two(reciprocal))
            .then(|| self.apply(FMul, a, reciprocal))
    }

    fn opposite(&mut self, condition: Value) -> Option<Value> {
        let (op, &[a, b]) = self.function.as_arith(condition)? else { return None };
        let pairs = [(Eq, Ne), (FEq, FNe), (ULt, ULe), (SLt, SLe)];
        let (x, y) = pairs.into_iter().find(|&(x, y)| op == x || op == y)?;
        Some(self.make(if op == x { y } else { x }, &[b, a], Type::Bool))
    }

    fn binary(&mut self, op: Arith, a: Value, b: Value) -> Option<Value> {
        let ty = self.function.type_of(a);
        let count_mask = u64::from(ty.bits()) - 1;
        match op {
            And | Or | UMin | UMax | SMin | SMax if a == b => Some(a),
            Sub | Xor if a == b => Some(self.function.constant(ty, 0)),
            Sub => self.distance(a, b).or_else(|| self.cleared_bits(a, b)),
            Eq | ULe | SLe if a == b => Some(self.function.constant(Type::Bool, 1)),
            Ne | ULt | SLt if a == b => Some(self.function.constant(Type::Bool, 0)),
            Shl | UShr | SShr | RotateLeft => {
                let (count, mask) = self.function.as_with_constant(And, b)?;
                (mask & count_mask == count_mask).then(|| self.make(op, &[a, count], ty))
            }
            And => self.logic_of_choices(op, a, b),
            Or | Xor => match self.as_rotation(a, b).or(self.as_rotation(b, a)) {
                Some((value, count)) => Some(self.apply(RotateLeft, value, count)),
                None => self.logic_of_choices(op, a, b),
            },
            _ => None,
        }
    }

    /// Folds `Offset(base, offset) - base` to `offset`.
    fn distance(&mut self, address: Value, base: Value) -> Option<Value> {
        let (Offset, &[from, offset]) = self.function.as_arith(address)? else { return None };
        (from == base).then_some(offset)
    }

    /// `a - (a & mask)`, which is what a signed remainder leaves when `a` turns out not to be negative.
    fn cleared_bits(&mut self, a: Value, masked: Value) -> Option<Value> {
        let (_, mask) = self.function.as_with_constant(And, masked).filter(|&(source, _)| source == a)?;
        Some(self.apply(And, a, !mask))
    }

    fn as_rotation(&self, left: Value, right: Value) -> Option<(Value, u64)> {
        let (value, up) = self.function.as_with_constant(Shl, left)?;
        let (same, down) = self.function.as_with_constant(UShr, right)?;
        (value == same && up.checked_add(down) == Some(self.function.type_of(value).bits().into()))
            .then_some((value, up))
    }

    /// Vector comparisons give masks of ones, and logic on those is logic on the conditions.
    fn logic_of_choices(&mut self, op: Arith, a: Value, b: Value) -> Option<Value> {
        let ([first, set, clear], [second, arms @ ..]) = (self.as_choice(a)?, self.as_choice(b)?);
        (arms == [set, clear] && self.function.as_constant(clear) == Some(0)).then(|| {
            let condition = self.make(op, &[first, second], Type::Bool);
            self.make(Select, &[condition, set, clear], self.function.type_of(a))
        })
    }

    fn select(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let ty = self.function.type_of(a);
        if let Some(bits) = self.function.as_constant(condition).or((a == b).then_some(1)) {
            return Some(if bits != 0 { a } else { b });
        }
        if let Some((opposite, _)) = self.function.as_with_constant(Xor, condition) {
            return Some(self.make(Select, &[opposite, b, a], ty));
        }
        if ty != Type::Bool {
            return self.minimum_or_maximum(condition, a, b);
        }
        let (op, is_negated, other) = match (self.function.as_constant(a), self.function.as_constant(b)) {
            (_, Some(0)) => (And, false, a),
            (Some(1), _) => (Or, false, b),
            (Some(_), _) => (And, true, b),
            (_, Some(_)) => (Or, true, a),
            _ => return None,
        };
        let condition = if is_negated { self.not(condition) } else { condition };
        Some(self.make(op, &[condition, other], ty))
    }

    fn minimum_or_maximum(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let (lower, upper, compared) = match self.function.as_arith(condition)? {
            (SLt | SLe, compared) => (SMin, SMax, compared),
            (ULt | ULe, compared) => (UMin, UMax, compared),
            _ => return None,
        };
        let op = if compared == [a, b] { lower } else { (compared == [b, a]).then_some(upper)? };
        Some(self.make(op, &[a, b], self.function.type_of(a)))
    }

    fn conversion(&mut self, op: Arith, a: Value, result: Type) -> Option<Value> {
        match op {
            UExtend if self.function.type_of(a) == Type::Bool => {
                let [one, zero] = [1, 0].map(|bits| self.function.constant(result, bits));
                Some(self.make(Select, &[a, one, zero], result))
            }
            UExtend | SExtend => {
                let (inner @ (UExtend | SExtend), &[narrow]) = self.function.as_arith(a)? else {
                    return None;
                };
                // A narrow value is extended to 64 bits in two steps, so that an address still sees a 32-bit index.
                let keeps_index = result == Type::I64 && self.function.type_of(a) == Type::I32;
                ((inner == UExtend || op == SExtend) && !keeps_index)
                    .then(|| self.make(inner, &[narrow], result))
            }
            Truncate => self.bit_field(a, 0, result).or_else(|| self.narrowed(a, result)),
            FloatBits => self.operand_of(FloatFromBits, a),
            FloatFromBits => self.operand_of(FloatBits, a),
            FNeg => self.operand_of(FNeg, a),
            FloatToFloat => self.operand_of(FloatToFloat, a).filter(|_| result == Type::F32),
            _ => None,
        }
    }

    /// C widens operands and then cuts the result, as in `int i; i += get_global_size(0)`. Where the low
    /// bits do not depend on the high ones, narrow lanes do the same work.
    fn narrowed(&mut self, value: Value, result: Type) -> Option<Value> {
        let (op, &[a, b]) = self.function.as_arith(value)? else { return None };
        (self.keeps_low_bits(value, result) && self.has_widened_source(value, result, 4)).then(|| {
            let operands = [a, b].map(|operand| self.make(Truncate, &[operand], result));
            self.make(op, &operands, result)
        })
    }

    /// Whether the low bits of a value come from the low bits of its operands alone.
    fn keeps_low_bits(&self, value: Value, narrow: Type) -> bool {
        let shift = self.function.as_with_constant(Shl, value);
        matches!(self.function.as_arith(value), Some((Add | Sub | Mul | And | Or | Xor, _)))
            || shift.is_some_and(|(_, count)| count < narrow.bits().into())
    }

    fn has_widened_source(&self, value: Value, narrow: Type, depth: u32) -> bool {
        match self.function.as_arith(value) {
            Some((UExtend | SExtend, &[source])) => self.function.type_of(source) == narrow,
            Some((_, args)) if depth > 0 && self.keeps_low_bits(value, narrow) => {
                args.iter().any(|&arg| self.has_widened_source(arg, narrow, depth - 1))
            }
            _ => false,
        }
    }

    /// The bits of `value` from `start` up as a `result`, if they were put there from a narrower value.
    fn bit_field(&mut self, mut value: Value, mut start: u64, result: Type) -> Option<Value> {
        let width = u64::from(result.bits());
        loop {
            let (op, args) = self.function.as_arith(value)?;
            let (first, full) = (args[0], u64::from(self.function.type_of(value).bits()));
            let count =
                args.get(1).and_then(|&count| self.function.as_constant(count)).map(|count| count % full);
            match (op, count) {
                (UExtend | SExtend | Truncate, _) if start == 0 => {
                    return Some(match self.function.type_of(first) {
                        from if from == result => first,
                        from if from.bits() > result.bits() => self.make(Truncate, &[first], result),
                        _ => self.make(op, &[first], result),
                    });
                }
                (UShr, Some(count)) if start + count + width <= full => {
                    (value, start) = (first, start + count)
                }
                (Shl, Some(count)) if count <= start => (value, start) = (first, start - count),
                (Or, _) => {
                    let is_clear = |part: Value| {
                        let set = self.possible_bits(part, 8);
                        (set >> start) & result.all_ones() == 0
                    };
                    value = if is_clear(first) { args[1] } else { is_clear(args[1]).then_some(first)? };
                }
                _ => return None,
            }
        }
    }

    /// The bits that may be set in a value that was joined from pieces.
    fn possible_bits(&self, value: Value, depth: u32) -> u64 {
        let ty = self.function.type_of(value);
        let bits = match self.function.as_arith(value).filter(|_| depth > 0) {
            Some((UExtend, &[narrow])) => self.function.type_of(narrow).all_ones(),
            Some((Or, &[a, b])) => self.possible_bits(a, depth - 1) | self.possible_bits(b, depth - 1),
            Some((Shl, &[a, count])) => match self.function.as_constant(count) {
                Some(count) => self.possible_bits(a, depth - 1) << (count % u64::from(ty.bits())),
                None => u64::MAX,
            },
            _ => self.function.as_constant(value).unwrap_or(u64::MAX),
        };
        bits & ty.all_ones()
    }
}
