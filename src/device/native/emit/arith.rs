//! The table of arithmetic, in LLVM's terms. Each rule serves scalars and vectors alike.

use super::Emitter;
use super::lanes::truth;
use crate::device::native::llvm::{Ty, Val};
use crate::ir::{Arith, Type};

/// An operation that one instruction or intrinsic does exactly.
enum Direct {
    Instruction(&'static str),
    Comparison(&'static str),
    Intrinsic(&'static str),
    Conversion(&'static str),
}

fn direct(op: Arith) -> Option<Direct> {
    use Arith::*;
    use Direct::*;
    Some(match op {
        Add | Offset => Instruction("add"),
        Sub => Instruction("sub"),
        Mul => Instruction("mul"),
        And => Instruction("and"),
        Or => Instruction("or"),
        Xor => Instruction("xor"),
        FAdd => Instruction("fadd"),
        FSub => Instruction("fsub"),
        FMul => Instruction("fmul"),
        FDiv => Instruction("fdiv"),
        Eq => Comparison("icmp eq"),
        Ne => Comparison("icmp ne"),
        ULt => Comparison("icmp ult"),
        ULe => Comparison("icmp ule"),
        SLt => Comparison("icmp slt"),
        SLe => Comparison("icmp sle"),
        FEq => Comparison("fcmp oeq"),
        FNe => Comparison("fcmp une"),
        FLt => Comparison("fcmp olt"),
        FLe => Comparison("fcmp ole"),
        UMin => Intrinsic("umin"),
        UMax => Intrinsic("umax"),
        SMin => Intrinsic("smin"),
        SMax => Intrinsic("smax"),
        CountOnes => Intrinsic("ctpop"),
        ReverseBits => Intrinsic("bitreverse"),
        Fma => Intrinsic("fma"),
        CopySign => Intrinsic("copysign"),
        FAbs => Intrinsic("fabs"),
        Sqrt => Intrinsic("sqrt"),
        Floor => Intrinsic("floor"),
        Ceil => Intrinsic("ceil"),
        RoundToZero => Intrinsic("trunc"),
        RoundToEven => Intrinsic("nearbyint"),
        SExtend => Conversion("sext"),
        Truncate => Conversion("trunc"),
        UToFloat => Conversion("uitofp"),
        SToFloat => Conversion("sitofp"),
        FloatBits | FloatFromBits => Conversion("bitcast"),
        _ => return None,
    })
}

impl Emitter<'_, '_> {
    /// `from` is the IR's type of the last operand, and `to` that of the result.
    pub fn arith(&mut self, op: Arith, args: &[Val], from: Type, to: Type) -> Val {
        let (a, b) = (args[0], args[args.len() - 1]);
        match direct(op) {
            Some(Direct::Instruction(name)) => self.code.binary(name, a, b),
            Some(Direct::Comparison(test)) => self.test(test, a, b),
            Some(Direct::Intrinsic(name)) => self.code.intrinsic(name, a.ty, args),
            Some(Direct::Conversion(name)) => self.code.convert(name, a, to),
            None => self.composed(op, args, from, to),
        }
    }

    fn composed(&mut self, op: Arith, args: &[Val], from: Type, to: Type) -> Val {
        use Arith::*;
        let (a, b) = (args[0], args[args.len() - 1]);
        match op {
            Shl => self.shift("shl", a, b),
            UShr => self.shift("lshr", a, b),
            SShr => self.shift("ashr", a, b),
            RotateLeft => self.code.intrinsic("fshl", a.ty, &[a, a, b]),
            LeadingZeros | TrailingZeros => {
                let zero_is_poison = truth().ty.constant(0);
                self.code.intrinsic(
                    if op == LeadingZeros { "ctlz" } else { "cttz" },
                    a.ty,
                    &[a, zero_is_poison],
                )
            }
            UMulHigh | SMulHigh => self.multiply_high(op == SMulHigh, a, b),
            UDiv | URem | SDiv | SRem => {
                self.divide(matches!(op, SDiv | SRem), matches!(op, URem | SRem), a, b)
            }
            FMin | FMax => {
                let b_wins = self.code.compare(if op == FMin { "fcmp olt" } else { "fcmp ogt" }, b, a);
                let (ordered, is_nan) = (self.code.select(b_wins, b, a), self.code.compare("fcmp uno", a, a));
                self.code.select(is_nan, b, ordered)
            }
            FNeg => self.code.assign(a.ty, format_args!("fneg {a}")),
            Select => self.blend(a, args[1], b),
            UExtend => {
                let narrow = if from == Type::Bool { self.predicate(a) } else { a };
                self.code.convert("zext", narrow, to)
            }
            FloatToFloat => self.code.convert(if to == Type::F64 { "fpext" } else { "fptrunc" }, a, to),
            FloatToU | FloatToS => self.saturate(op == FloatToS, a, to),
            _ => unreachable!("{op:?} is direct"),
        }
    }

    fn shift(&mut self, name: &str, value: Val, count: Val) -> Val {
        let most = u64::from(value.ty.element.bits()) - 1;
        let count = match count.as_constant() {
            Some(bits) => count.ty.constant(bits & most),
            None => self.code.with_constant("and", count, most),
        };
        self.code.binary(name, value, count)
    }

    fn multiply_high(&mut self, signed: bool, a: Val, b: Val) -> Val {
        let (ty, bits) = (a.ty, a.ty.element.bits());
        let scalar = format!("i{}", 2 * bits);
        let (wide, count) = match ty.lanes {
            0 => (scalar, bits.to_string()),
            lanes => (
                format!("<{lanes} x {scalar}>"),
                format!("<{}>", vec![format!("{scalar} {bits}"); lanes].join(", ")),
            ),
        };
        let [a, b] = [a, b].map(|value| {
            self.code
                .assign_untyped(format_args!("{} {value} to {wide}", if signed { "sext" } else { "zext" }))
        });
        let product = self.code.assign_untyped(format_args!("mul {wide} {a}, {b}"));
        let high = self.code.assign_untyped(format_args!("lshr {wide} {product}, {count}"));
        self.code.assign(ty, format_args!("trunc {wide} {high} to {ty}"))
    }

    fn divide(&mut self, signed: bool, is_remainder: bool, a: Val, b: Val) -> Val {
        let (ty, sign) = (a.ty, if signed { 's' } else { 'u' });
        let name = format!("{sign}{}", if is_remainder { "rem" } else { "div" });
        if b.as_constant().is_some_and(|bits| bits != 0) && !b.is_all_ones() {
            return self.code.binary(&name, a, b);
        }
        let mut b = self.code.intrinsic("umax", ty, &[b, ty.constant(1)]);
        if signed {
            let is_lowest = self.code.compare("icmp eq", a, ty.constant(1 << (ty.element.bits() - 1)));
            let is_minus_one = self.code.compare("icmp eq", b, ty.constant(u64::MAX));
            let overflows = self.code.binary("and", is_lowest, is_minus_one);
            b = self.code.select(overflows, ty.constant(1), b);
        }
        if ty.lanes == 0 || ty.element == Type::I64 {
            return self.code.binary(&name, a, b);
        }
        // No CPU divides vectors of integers, but a float with enough digits gives the exact quotient.
        let float = if ty.element == Type::I32 { Type::F64 } else { Type::F32 };
        let [dividend, divisor] =
            [a, b].map(|value| self.code.convert(&format!("{sign}itofp"), value, float));
        let exact = self.code.binary("fdiv", dividend, divisor);
        let quotient = self.code.convert(&format!("fpto{sign}i"), exact, ty.element);
        if !is_remainder {
            return quotient;
        }
        let multiple = self.code.binary("mul", quotient, b);
        self.code.binary("sub", a, multiple)
    }

    fn saturate(&mut self, signed: bool, value: Val, to: Type) -> Val {
        let highest = to.all_ones() >> u32::from(signed);
        let float = |ty: Ty, number: f64| {
            ty.constant(if ty.element == Type::F32 {
                (number as f32).to_bits().into()
            } else {
                number.to_bits()
            })
        };
        let beyond = (highest / 2 + 1) as f64 * 2.0;
        let (lowest, beyond) = (float(value.ty, if signed { -beyond } else { 0.0 }), float(value.ty, beyond));
        let is_number = self.code.compare("fcmp ord", value, value);
        let number = self.code.select(is_number, value, value.ty.constant(0));
        let is_above = self.code.compare("fcmp ogt", number, lowest);
        let raised = self.code.select(is_above, number, lowest);
        // A conversion that is out of range gives poison, but only in lanes that the select leaves out.
        let converted = self.code.convert(if signed { "fptosi" } else { "fptoui" }, raised, to);
        let is_beyond = self.code.compare("fcmp oge", value, beyond);
        self.code.select(is_beyond, converted.ty.constant(highest), converted)
    }
}
