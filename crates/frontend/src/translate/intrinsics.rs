//! LLVM's intrinsics, which contraction, copies and clang's own `__builtin_` functions give.

use spirv::Op::{self, *};
use spirv::OpenclStd100Op as Std;
use weftcl_spirv::standard_by_name;

use super::value::ids_of;
use super::{Translated, Writer};
use crate::llvm::{Error, Result, Type};

/// `llvm.sadd.sat.v4i32` has the stem `sadd.sat`.
fn stem(name: &str) -> &str {
    let is_type =
        |part: &str| part.get(1..).is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()));
    let end = name.match_indices('.').find(|&(at, _)| is_type(&name[at + 1..]));
    &name[..end.map_or(name.len(), |(at, _)| at)]
}

fn renamed(stem: &str) -> Option<Std> {
    Some(match stem {
        "fmuladd" => Std::mad,
        "minnum" | "minimumnum" => Std::fmin,
        "maxnum" | "maximumnum" => Std::fmax,
        "nearbyint" | "roundeven" => Std::rint,
        "powi" => Std::pown,
        "sadd.sat" => Std::s_add_sat,
        "uadd.sat" => Std::u_add_sat,
        "ssub.sat" => Std::s_sub_sat,
        "usub.sat" => Std::u_sub_sat,
        _ => return None,
    })
}

impl Writer<'_> {
    pub fn intrinsic(
        &self,
        name: &str,
        ty: Type,
        arguments: &[Translated],
        alignment: u32,
    ) -> Result<Translated> {
        let name = stem(name);
        let unsupported = || Error::unsupported(format_args!("clang's built-in {name}"));
        let is_set = |flag: Translated| flag.known == Some(1);
        let pick = |op, x, y| self.select(self.compare(op, x, y), x, y);
        Ok(match (name, arguments) {
            ("memcpy" | "memcpy.inline", &[to, from, size, volatile]) => {
                self.copy([to, from, size], alignment, is_set(volatile))
            }
            ("memmove", &[to, from, size, volatile]) => self.move_bytes([to, from, size], is_set(volatile)),
            ("memset" | "memset.inline", &[to, byte, size, volatile]) => {
                self.fill([to, byte, size], alignment, is_set(volatile))
            }
            (
                "expect"
                | "expect.with.probability"
                | "annotation"
                | "ptr.annotation"
                | "canonicalize"
                | "arithmetic.fence",
                &[same, ..],
            ) => same,
            ("trap" | "debugtrap" | "is.constant" | "readcyclecounter", _) => self.zero(ty),
            ("objectsize", &[_, wants_least, ..]) => {
                self.constant(ty, if is_set(wants_least) { 0 } else { u64::MAX })
            }
            ("ptrmask", &[pointer, mask]) => {
                self.cast(ConvertUToPtr, self.op(BitwiseAnd, &[self.address_of(pointer), mask]), ty)?
            }
            ("ctpop", &[x]) => self.standard(Std::popcount, ty, &[x.id]),
            ("ctlz", &[x, _]) => self.standard(Std::clz, ty, &[x.id]),
            ("cttz", &[x, _]) => self.standard(Std::ctz, ty, &[x.id]),
            ("abs", &[x, _]) => pick(SGreaterThan, x, self.binary(ISub, self.zero(x.ty), x)),
            ("smax", &[x, y]) => pick(SGreaterThan, x, y),
            ("smin", &[x, y]) => pick(SLessThan, x, y),
            ("umax", &[x, y]) => pick(UGreaterThan, x, y),
            ("umin", &[x, y]) => pick(ULessThan, x, y),
            ("fshl" | "fshr", &[high, low, count]) => self.funnel_shift(name == "fshl", high, low, count),
            ("sadd.with.overflow" | "uadd.with.overflow", &[x, y]) => {
                self.checked(IAdd, name.starts_with('s'), ty, x, y)
            }
            ("ssub.with.overflow" | "usub.with.overflow", &[x, y]) => {
                self.checked(ISub, name.starts_with('s'), ty, x, y)
            }
            ("smul.with.overflow" | "umul.with.overflow", &[x, y]) => {
                self.checked(IMul, name.starts_with('s'), ty, x, y)
            }
            ("lround" | "llround" | "lrint" | "llrint", &[x]) => {
                let whole = self.standard(
                    if name.ends_with("round") { Std::round } else { Std::rint },
                    x.ty,
                    &[x.id],
                );
                self.cast(ConvertFToS, whole, ty)?
            }
            _ if ty.is_wide() => return Err(unsupported()),
            ("bitreverse", &[x]) => self.op(BitReverse, &[x]),
            ("bswap", &[x]) => self.swap_bytes(x)?,
            ("minimum" | "maximum", &[x, y]) => self.strict_extreme(name == "minimum", x, y)?,
            ("is.fpclass", &[x, Translated { known: Some(mask), .. }]) => self.is_in_classes(x, mask)?,
            ("sincos", &[x]) => {
                self.construct(ty, &[Std::sin, Std::cos].map(|op| self.standard(op, x.ty, &[x.id])))
            }
            ("frexp" | "modf", &[x]) => {
                let (op, second) =
                    if name == "modf" { (Std::modf, x.ty) } else { (Std::frexp, x.ty.of(Type::INT)) };
                let place = self.variable(second, self.ty(second));
                self.construct(ty, &[self.standard(op, x.ty, &[x.id, place.id]), self.load(place, false)])
            }
            (_, [start @ .., vector]) if name.starts_with("vector.reduce.") => {
                let mut parts = start.iter().copied().chain(self.components(*vector));
                let first = parts.next().ok_or_else(unsupported)?;
                parts.try_fold(first, |x, y| self.reduce_pair(&name["vector.reduce.".len()..], x, y))?
            }
            (_, [first, ..]) => {
                let op = renamed(name).or_else(|| standard_by_name(name).filter(|_| first.ty.is_float()));
                let arguments: Vec<_> = arguments.iter().map(|&it| self.spread(it, ty)).collect();
                self.standard(op.ok_or_else(unsupported)?, ty, &ids_of(&arguments))
            }
            _ => return Err(unsupported()),
        })
    }

    fn reduce_pair(&self, name: &str, x: Translated, y: Translated) -> Result<Translated> {
        let op = match name {
            "add" => IAdd,
            "mul" => IMul,
            "and" => BitwiseAnd,
            "or" => BitwiseOr,
            "xor" => BitwiseXor,
            "fadd" => FAdd,
            "fmul" => FMul,
            "smax" | "smin" | "umax" | "umin" | "fmax" | "fmin" => {
                return self.intrinsic(name, x.ty, &[x, y], 1);
            }
            _ => return Err(Error::unsupported(format_args!("clang's built-in reduction {name}"))),
        };
        Ok(self.binary(op, x, y))
    }

    fn funnel_shift(
        &self,
        is_left: bool,
        high: Translated,
        low: Translated,
        count: Translated,
    ) -> Translated {
        let (width, one) = (u64::from(high.ty.bits().max(1)), self.like(high, 1));
        let count = self.binary(UMod, count, self.like(high, width));
        let rest = self.binary(ISub, self.like(high, width - 1), count);
        let (main, back, kept, entering) = match is_left {
            true => (ShiftLeftLogical, ShiftRightLogical, high, low),
            false => (ShiftRightLogical, ShiftLeftLogical, low, high),
        };
        self.binary(
            BitwiseOr,
            self.binary(main, kept, count),
            self.binary(back, self.binary(back, entering, one), rest),
        )
    }

    /// The result, and whether it differs from the exact one.
    fn checked(&self, op: Op, signed: bool, pair: Type, x: Translated, y: Translated) -> Translated {
        let wide = x.ty.of(Type::int((2 * x.ty.bits()).max(8)));
        let exact = self.binary(op, self.resize(x, wide, signed), self.resize(y, wide, signed));
        let result = self.resize(exact, x.ty, false);
        self.construct(pair, &[result, self.compare(INotEqual, self.resize(result, wide, signed), exact)])
    }

    fn swap_bytes(&self, x: Translated) -> Result<Translated> {
        let size = (x.ty.bits() / 8).max(1);
        let count = size * x.ty.lanes.unwrap_or(1);
        let bytes = self.reinterpret(x, Type::BYTE.times(count))?;
        let operands: Vec<u32> =
            [bytes.id; 2].into_iter().chain((0..count).map(|at| at ^ (size - 1))).collect();
        self.reinterpret(self.emit(VectorShuffle, bytes.ty, &operands), x.ty)
    }

    fn bits_of(&self, x: Translated) -> Result<Translated> {
        let x = Translated { ty: if x.ty.bits() > 64 { Type::DOUBLE } else { x.ty }, ..x };
        self.reinterpret(x, x.ty.of(Type::int(x.ty.bits())))
    }

    /// A NaN wins, and -0 is less than +0.
    fn strict_extreme(&self, is_least: bool, x: Translated, y: Translated) -> Result<Translated> {
        let usual = self.standard(if is_least { Std::fmin } else { Std::fmax }, x.ty, &[x.id, y.id]);
        let merged =
            self.op(if is_least { BitwiseOr } else { BitwiseAnd }, &[self.bits_of(x)?, self.bits_of(y)?]);
        let ordered =
            self.select(self.test(FOrdEqual, &[x, y]), self.emit(Bitcast, x.ty, &[merged.id]), usual);
        Ok(self.select(self.test(Unordered, &[x, y]), self.op(FAdd, &[x, y]), ordered))
    }

    /// The mask's bits stand for signalling and quiet NaNs, and then for the classes from -∞ up to +∞.
    fn is_in_classes(&self, x: Translated, mask: u64) -> Result<Translated> {
        let bits = self.bits_of(x)?;
        let (sign, fraction): (u64, _) = match bits.ty.bits() {
            16 => (1 << 15, 10),
            32 => (1 << 31, 23),
            _ => (1 << 63, 52),
        };
        let (normal, infinity) = (1 << fraction, sign - (1 << fraction));
        let starts = [0, 1, normal, infinity, infinity + 1, infinity + normal / 2, sign];
        let mut answer = self.zero(x.ty.of(Type::BOOL));
        for (classes, offset) in [([6, 7, 8, 9, 0, 1], 0), ([5, 4, 3, 2, 0, 1], sign)] {
            for (_, range) in
                classes.iter().zip(starts.windows(2)).filter(|(class, _)| mask >> *class & 1 == 1)
            {
                let distance = self.op(ISub, &[bits, self.like(bits, offset + range[0])]);
                let is_inside = self.test(ULessThan, &[distance, self.like(bits, range[1] - range[0])]);
                answer = self.op(LogicalOr, &[answer, is_inside]);
            }
        }
        Ok(answer)
    }
}
