//! Integers of a width that SPIR-V lacks, such as the 128 bits of `long long`, computed in 64-bit words.
//!
//! A value's bits beyond its width may be anything. They are set when it is taken apart.

use spirv::Op::{self, *};
use spirv::OpenclStd100Op as Std;

use super::{Translated, Writer};
use crate::llvm::{Error, LlvmKind, Result, Type};

/// The 64-bit words of an integer, the least significant first.
type Limbs = Vec<Translated>;

pub fn is_irregular(ty: Type) -> bool {
    matches!(ty.kind, LlvmKind::Int(bits) if !matches!(bits, 1 | 8 | 16 | 32 | 64))
}

fn word_count(ty: Type) -> usize {
    ty.bits().div_ceil(64).max(1) as usize
}

/// The regular type that holds an integer of up to 64 bits.
fn container(ty: Type) -> Type {
    if is_irregular(ty) { Type::int(ty.bits().next_power_of_two().max(8)) } else { ty }
}

impl Writer<'_> {
    pub fn wide_constant(&self, ty: Type, bits: [u64; 3]) -> Translated {
        let words: Limbs = (0..word_count(ty)).map(|index| self.long(bits[index.min(2)])).collect();
        self.composite_constant(ty, &words)
    }

    /// Takes any scalar integer apart, and extends it to whole words.
    pub fn words(&self, x: Translated, signed: bool) -> Limbs {
        let mut words: Limbs = match word_count(x.ty) {
            1 => vec![self.resize(Translated { ty: container(x.ty).element(), ..x }, Type::LONG, signed)],
            count => (0..count as u32).map(|index| self.extract(x, Type::LONG, index)).collect(),
        };
        let unused = x.ty.bits().wrapping_neg() % 64;
        if let Some(top) = words.last_mut().filter(|_| is_irregular(x.ty) && unused != 0) {
            let (back, count) =
                (if signed { ShiftRightArithmetic } else { ShiftRightLogical }, self.long(unused.into()));
            *top = self.op(back, &[self.op(ShiftLeftLogical, &[*top, count]), count]);
        }
        words
    }

    pub fn join_words(&self, words: &[Translated], ty: Type) -> Translated {
        match word_count(ty) {
            1 => Translated { ty, known: None, ..self.resize(words[0], container(ty), false) },
            count => self.construct(ty, &words[..count.min(words.len())]),
        }
    }

    pub fn wide_resize(&self, x: Translated, to: Type, signed: bool) -> Translated {
        let mut words = self.words(x, signed);
        words.resize(word_count(to), self.filler(&words, signed));
        self.join_words(&words, to)
    }

    /// Returns the word with which the integer is sign- or zero-extended.
    fn filler(&self, words: &[Translated], signed: bool) -> Translated {
        if signed {
            self.op(ShiftRightArithmetic, &[words[words.len() - 1], self.long(63)])
        } else {
            self.long(0)
        }
    }

    pub fn wide_binary(&self, op: Op, x: Translated, y: Translated) -> Translated {
        let signed = matches!(op, SDiv | SRem | ShiftRightArithmetic);
        let (a, b) = (self.words(x, signed), self.words(Translated { ty: x.ty, ..y }, signed));
        let words = match op {
            _ if a.len() == 1 => vec![self.op(op, &[a[0], b[0]])],
            IAdd | ISub => self.add(op, &a, &b),
            IMul => self.multiply(&a, &b),
            UDiv | UMod => self.divide(op == UMod, &a, &b),
            SDiv | SRem => {
                let (a_sign, b_sign) = (self.filler(&a, true), self.filler(&b, true));
                let size = self.divide(op == SRem, &self.with_sign(&a, a_sign), &self.with_sign(&b, b_sign));
                self.with_sign(
                    &size,
                    if op == SRem { a_sign } else { self.op(BitwiseXor, &[a_sign, b_sign]) },
                )
            }
            ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic => self.shift(op, &a, b[0]),
            _ => a.iter().zip(b).map(|(&a, b)| self.op(op, &[a, b])).collect(),
        };
        self.join_words(&words, x.ty)
    }

    pub fn wide_compare(&self, op: Op, x: Translated, y: Translated) -> Translated {
        let signed = matches!(op, SLessThan | SLessThanEqual | SGreaterThan | SGreaterThanEqual);
        self.compare_words(op, &self.words(x, signed), &self.words(Translated { ty: x.ty, ..y }, signed))
    }

    /// The highest word that differs decides.
    fn compare_words(&self, op: Op, a: &[Translated], b: &[Translated]) -> Translated {
        let unsigned = match op {
            SLessThan => ULessThan,
            SLessThanEqual => ULessThanEqual,
            SGreaterThan => UGreaterThan,
            SGreaterThanEqual => UGreaterThanEqual,
            _ => op,
        };
        let by_word =
            |index: usize| self.test(if index + 1 == a.len() { op } else { unsigned }, &[a[index], b[index]]);
        (1..a.len()).fold(by_word(0), |lower, index| {
            self.select(self.test(IEqual, &[a[index], b[index]]), lower, by_word(index))
        })
    }

    /// Adds or subtracts.
    fn add(&self, op: Op, a: &[Translated], b: &[Translated]) -> Limbs {
        let step = |x: Translated, y: Translated| {
            let result = self.op(op, &[x, y]);
            (result, self.test(ULessThan, &if op == IAdd { [result, x] } else { [x, y] }))
        };
        let mut carry = self.long(0);
        let word = |(&x, &y)| {
            let (partial, first) = step(x, y);
            let (result, second) = step(partial, carry);
            carry = self.flag(self.op(LogicalOr, &[first, second]), Type::LONG, 1);
            result
        };
        a.iter().zip(b).map(word).collect()
    }

    /// Negates if `sign` is all ones.
    fn with_sign(&self, words: &[Translated], sign: Translated) -> Limbs {
        let flipped: Limbs = words.iter().map(|&word| self.op(BitwiseXor, &[word, sign])).collect();
        self.add(ISub, &flipped, &vec![sign; words.len()])
    }

    fn multiply(&self, a: &[Translated], b: &[Translated]) -> Limbs {
        let mut sum = vec![self.long(0); a.len()];
        for (place, &factor) in b.iter().enumerate() {
            let lows: Limbs =
                a[..a.len() - place].iter().map(|&word| self.op(IMul, &[word, factor])).collect();
            let high = |word: &Translated| self.standard(Std::u_mul_hi, Type::LONG, &[word.id, factor.id]);
            let highs: Limbs = a[..a.len() - place - 1].iter().map(high).collect();
            for (start, row) in [(place, lows), (place + 1, highs)] {
                let upper = self.add(IAdd, &sum[start..], &row);
                sum[start..].copy_from_slice(&upper);
            }
        }
        sum
    }

    /// Long division. The quotient enters from below as the dividend moves up into the remainder.
    fn divide(&self, wants_remainder: bool, a: &[Translated], b: &[Translated]) -> Limbs {
        let (count, one) = (a.len(), self.long(1));
        let divisor = [b, &[self.long(0)]].concat();
        let start = [a, &vec![self.long(0); count + 1]].concat();
        let end = self.repeat(self.long(64 * count as u64), &start, |_, state| {
            let mut moved = self.add(IAdd, state, state);
            let fits = self.compare_words(UGreaterThanEqual, &moved[count..], &divisor);
            for (index, reduced) in (count..).zip(self.add(ISub, &moved[count..], &divisor)) {
                moved[index] = self.select(fits, reduced, moved[index]);
            }
            moved[0] = self.select(fits, self.op(BitwiseOr, &[moved[0], one]), moved[0]);
            moved
        });
        end[if wants_remainder { count } else { 0 }..][..count].to_vec()
    }

    fn shift(&self, op: Op, words: &[Translated], count: Translated) -> Limbs {
        let (is_left, filler) = (op == ShiftLeftLogical, self.filler(words, op == ShiftRightArithmetic));
        let (far, near) = (
            self.op(ShiftRightLogical, &[count, self.long(6)]),
            self.op(BitwiseAnd, &[count, self.long(63)]),
        );
        let (main, other) =
            if is_left { (op, ShiftRightLogical) } else { (ShiftRightLogical, ShiftLeftLogical) };
        // Bits move toward the front of this list.
        let mut from = words.to_vec();
        if is_left {
            from.reverse();
        }
        let moved = |index: usize| {
            let choose = |so_far, (&word, distance)| {
                self.select(self.test(IEqual, &[far, self.long(distance)]), word, so_far)
            };
            from[index..].iter().zip(0..).fold(filler, choose)
        };
        let moved: Limbs = (0..=words.len()).map(moved).collect();
        let rest = self.op(BitwiseXor, &[near, self.long(63)]);
        let join = |pair: &[Translated]| {
            let entering = self.op(other, &[self.op(other, &[pair[1], self.long(1)]), rest]);
            self.op(BitwiseOr, &[self.op(main, &[pair[0], near]), entering])
        };
        if is_left {
            moved.windows(2).rev().map(join).collect()
        } else {
            moved.windows(2).map(join).collect()
        }
    }

    /// `op` is `popcount`, `clz` or `ctz`.
    pub fn wide_count(&self, op: Std, x: Translated) -> Translated {
        let mut words = self.words(x, false);
        if op == Std::ctz {
            words.reverse();
        }
        let total = words.iter().fold(self.long(0), |lesser, &word| {
            let own = self.standard(op, Type::LONG, &[word.id]);
            let both = self.op(IAdd, &[lesser, own]);
            if op == Std::popcount { both } else { self.select(self.is_nonzero(word), own, both) }
        });
        let unused = if op == Std::clz { 64 * words.len() as u64 - u64::from(x.ty.bits()) } else { 0 };
        let count = self.op(ISub, &[total, self.long(unused)]);
        self.resize(
            self.standard(Std::u_min, Type::LONG, &[count.id, self.long(x.ty.bits().into()).id]),
            x.ty,
            false,
        )
    }

    pub fn wide_to_float(&self, x: Translated, to: Type, signed: bool) -> Result<Translated> {
        let words = self.words(x, signed);
        let sign = self.filler(&words, signed);
        let size @ [_, high] = self.with_sign(&words, sign)[..].try_into().map_err(too_wide)?;
        // The highest 64 bits round as the whole does, if the last of them stands for all that follow.
        let dropped = self.op(ISub, &[self.long(64), self.standard(Std::clz, Type::LONG, &[high.id])]);
        let kept = self.shift(ShiftRightLogical, &size, dropped);
        let is_inexact = self.compare_words(INotEqual, &self.shift(ShiftLeftLogical, &kept, dropped), &size);
        let top = self.op(BitwiseOr, &[kept[0], self.flag(is_inexact, Type::LONG, 1)]);
        let scale = self.resize(dropped, Type::INT, false);
        let float = self.standard(Std::ldexp, to, &[self.emit(ConvertUToF, to, &[top.id]).id, scale.id]);
        Ok(self.select(self.is_nonzero(sign), self.op(FNegate, &[float]), float))
    }

    pub fn float_to_wide(&self, x: Translated, to: Type, signed: bool) -> Result<Translated> {
        if word_count(to) > 2 {
            return Err(too_wide(()));
        }
        let (x, double) = (self.cast(FConvert, x, Type::DOUBLE)?, |value: f64| {
            self.constant(Type::DOUBLE, value.to_bits())
        });
        let size = if signed { self.standard(Std::fabs, x.ty, &[x.id]) } else { x };
        let high = self.emit(ConvertFToU, Type::LONG, &[self.op(FMul, &[size, double(2f64.powi(-64))]).id]);
        let upper = self.op(FMul, &[self.emit(ConvertUToF, x.ty, &[high.id]), double(2f64.powi(64))]);
        let low = self.emit(ConvertFToU, Type::LONG, &[self.op(FSub, &[size, upper]).id]);
        let sign = self.flag(self.test(FOrdNotEqual, &[x, size]), Type::LONG, u64::MAX);
        Ok(self.join_words(&self.with_sign(&[low, high], sign), to))
    }
}

fn too_wide(_: impl Sized) -> Error {
    Error::unsupported("converting between floats and integers of over 128 bits")
}
