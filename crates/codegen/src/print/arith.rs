//! Prints arithmetic as LLVM IR. Each rule serves scalars and vectors alike.
//!
//! No flag allows reassociation or contraction, and no operation has undefined cases.

use weftcl_ir::{Arith, Type};

use super::text::{LlvmType, LlvmValue, Text};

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
        UExtend => Conversion("zext"),
        SExtend => Conversion("sext"),
        Truncate => Conversion("trunc"),
        UToFloat => Conversion("uitofp"),
        SToFloat => Conversion("sitofp"),
        FloatBits | FloatFromBits => Conversion("bitcast"),
        _ => return None,
    })
}

impl Text {
    /// Comparisons return `i1` lanes, and selects and extensions take their conditions in that form.
    pub fn arith(&mut self, op: Arith, args: &[&LlvmValue], to: Type) -> LlvmValue {
        let (a, b) = (args[0], args[args.len() - 1]);
        match direct(op) {
            Some(Direct::Instruction(name)) => self.binary(name, a, b),
            Some(Direct::Comparison(test)) => self.compare(test, a, b),
            Some(Direct::Intrinsic(name)) => self.intrinsic(name, args),
            Some(Direct::Conversion(name)) => self.convert(name, a, to),
            None => self.composed(op, args, to),
        }
    }

    fn composed(&mut self, op: Arith, args: &[&LlvmValue], to: Type) -> LlvmValue {
        use Arith::*;
        let (a, b) = (args[0], args[args.len() - 1]);
        match op {
            Shl => self.shift("shl", a, b),
            UShr => self.shift("lshr", a, b),
            SShr => self.shift("ashr", a, b),
            RotateLeft => self.intrinsic("fshl", &[a, a, b]),
            LeadingZeros | TrailingZeros => {
                let zero_is_poison = LlvmValue::constant(Type::Bool, 0);
                self.intrinsic(if op == LeadingZeros { "ctlz" } else { "cttz" }, &[a, &zero_is_poison])
            }
            UMulHigh | SMulHigh if to == Type::I64 && a.ty.lanes > 2 => {
                self.multiply_high_in_halves(op == SMulHigh, a, b)
            }
            UMulHigh | SMulHigh => self.multiply_high(op == SMulHigh, a, b),
            UDiv | URem | SDiv | SRem => {
                self.divide(matches!(op, SDiv | SRem), matches!(op, URem | SRem), a, b)
            }
            FMin | FMax => {
                let b_wins = self.compare(if op == FMin { "fcmp olt" } else { "fcmp ogt" }, b, a);
                let (ordered, is_nan) = (self.select(&b_wins, b, a), self.compare("fcmp uno", a, a));
                self.select(&is_nan, b, &ordered)
            }
            FNeg => self.assign(a.ty, format_args!("fneg {a}")),
            Select => self.select(a, args[1], b),
            FloatToFloat => self.convert(if to == Type::F64 { "fpext" } else { "fptrunc" }, a, to),
            FloatToU | FloatToS => self.saturate(op == FloatToS, a, to),
            _ => unreachable!("{op:?} is direct"),
        }
    }

    fn shift(&mut self, name: &str, value: &LlvmValue, count: &LlvmValue) -> LlvmValue {
        let most = u64::from(value.ty.element.bits()) - 1;
        let count = count
            .as_constant()
            .map_or_else(|| self.binary("and", count, &count.like(most)), |bits| count.like(bits & most));
        self.binary(name, value, &count)
    }

    /// Spells an LLVM type that the IR lacks, with as many lanes as `like`.
    pub fn foreign(like: &LlvmValue, scalar: &str) -> String {
        if like.ty.lanes == 1 { scalar.into() } else { format!("<{} x {scalar}>", like.ty.lanes) }
    }

    fn multiply_high(&mut self, signed: bool, a: &LlvmValue, b: &LlvmValue) -> LlvmValue {
        let (ty, bits) = (a.ty, a.ty.element.bits());
        let scalar = format!("i{}", 2 * bits);
        let (wide, lanes) =
            (Text::foreign(a, &scalar), vec![format!("{scalar} {bits}"); ty.lanes].join(", "));
        let count = if ty.lanes == 1 { bits.to_string() } else { format!("<{lanes}>") };
        let [a, b] = [a, b].map(|value| {
            self.assign_untyped(format_args!("{} {value} to {wide}", if signed { "sext" } else { "zext" }))
        });
        let product = self.assign_untyped(format_args!("mul {wide} {a}, {b}"));
        let high = self.assign_untyped(format_args!("lshr {wide} {product}, {count}"));
        self.assign(ty, format_args!("trunc {wide} {high} to {}", LlvmType(ty)))
    }

    /// No CPU multiplies vectors of 128-bit numbers, but all have the 64-bit product of two 32-bit halves.
    fn multiply_high_in_halves(&mut self, signed: bool, a: &LlvmValue, b: &LlvmValue) -> LlvmValue {
        let halves = |this: &mut Text, value: &LlvmValue| {
            [this.binary("and", value, &a.like(u32::MAX.into())), this.binary("lshr", value, &a.like(32))]
        };
        let ([a_low, a_high], [b_low, b_high]) = (halves(self, a), halves(self, b));
        let multiply_add = |this: &mut Text, x: &LlvmValue, y: &LlvmValue, addend: &LlvmValue| {
            let product = this.binary("mul", x, y);
            this.binary("add", &product, addend)
        };
        let lowest = self.binary("mul", &a_low, &b_low);
        let [_, carry] = halves(self, &lowest);
        let middle = multiply_add(self, &a_high, &b_low, &carry);
        let [rest, first_carry] = halves(self, &middle);
        let middle = multiply_add(self, &a_low, &b_high, &rest);
        let [_, second_carry] = halves(self, &middle);
        let carries = self.binary("add", &first_carry, &second_carry);
        let mut high = multiply_add(self, &a_high, &b_high, &carries);
        // Read as unsigned, a negative factor is 2^64 too large, which adds the other factor to the high half.
        for (factor, other) in [(a, b), (b, a)].into_iter().filter(|_| signed) {
            let sign = self.binary("ashr", factor, &a.like(63));
            let excess = self.binary("and", &sign, other);
            high = self.binary("sub", &high, &excess);
        }
        high
    }

    fn divide(&mut self, signed: bool, is_remainder: bool, a: &LlvmValue, b: &LlvmValue) -> LlvmValue {
        let (ty, sign) = (a.ty, if signed { 's' } else { 'u' });
        let name = format!("{sign}{}", if is_remainder { "rem" } else { "div" });
        if b.as_constant().is_some_and(|bits| bits != 0 && bits != ty.element.all_ones()) {
            return self.binary(&name, a, b);
        }
        let mut b = self.intrinsic("umax", &[b, &b.like(1)]);
        if signed {
            let is_lowest = self.compare("icmp eq", a, &a.like(1 << (ty.element.bits() - 1)));
            let is_minus_one = self.compare("icmp eq", &b, &a.like(u64::MAX));
            let overflows = self.binary("and", &is_lowest, &is_minus_one);
            b = self.select(&overflows, &a.like(1), &b);
        }
        if ty.lanes == 1 || ty.element == Type::I64 {
            return self.binary(&name, a, &b);
        }
        // No CPU divides vectors of integers, but a float with enough digits gives the exact quotient.
        let float = if ty.element == Type::I32 { Type::F64 } else { Type::F32 };
        let [dividend, divisor] = [a, &b].map(|value| self.convert(&format!("{sign}itofp"), value, float));
        let exact = self.binary("fdiv", &dividend, &divisor);
        let quotient = self.convert(&format!("fpto{sign}i"), &exact, ty.element);
        if !is_remainder {
            return quotient;
        }
        let multiple = self.binary("mul", &quotient, &b);
        self.binary("sub", a, &multiple)
    }

    fn saturate(&mut self, signed: bool, value: &LlvmValue, to: Type) -> LlvmValue {
        let highest = to.all_ones() >> u32::from(signed);
        let float = |number: f64| {
            value.like(if value.ty.element == Type::F32 {
                (number as f32).to_bits().into()
            } else {
                number.to_bits()
            })
        };
        let beyond = (highest / 2 + 1) as f64 * 2.0;
        let (lowest, beyond) = (float(if signed { -beyond } else { 0.0 }), float(beyond));
        let is_number = self.compare("fcmp ord", value, value);
        let number = self.select(&is_number, value, &value.like(0));
        let is_above = self.compare("fcmp ogt", &number, &lowest);
        let raised = self.select(&is_above, &number, &lowest);
        // A conversion that is out of range gives poison, but only in lanes that the select leaves out.
        let converted = self.convert(if signed { "fptosi" } else { "fptoui" }, &raised, to);
        let is_beyond = self.compare("fcmp oge", value, &beyond);
        self.select(&is_beyond, &converted.like(highest), &converted)
    }
}
