//! Small pieces of IR that many lowerings need.

use weftcl_ir::{Arith, Builder, Edge, Math, Op, Rounding, Type, Value, Values};

use super::formula;

/// A constant in a formula: a float by its value, an integer by its bits.
pub trait Literal {
    fn constant(self, b: &mut Builder<'_>, ty: Type) -> Value;
}

impl Literal for u64 {
    fn constant(self, b: &mut Builder<'_>, ty: Type) -> Value {
        b.constant(ty, self)
    }
}

impl Literal for f64 {
    fn constant(self, b: &mut Builder<'_>, ty: Type) -> Value {
        b.float(ty, self)
    }
}

pub trait Emit {
    /// `op(args..., number)`, where the number has the type of the last of `args`.
    fn with_number(&mut self, op: Arith, args: &[Value], number: impl Literal) -> Value;
    /// A constant with the type of `model`.
    fn like(&mut self, model: Value, number: impl Literal) -> Value;
    fn math(&mut self, math: Math, args: &[Value]) -> Value;
    fn widen_half(&mut self, half: Value) -> Value;
    fn round_to_half(&mut self, value: Value, rounding: Rounding) -> Value;
    /// `x * y + z`, with one rounding or two.
    fn multiply_add(&mut self, x: Value, y: Value, z: Value, is_fused: bool) -> Value;
    /// A float's bits, or an integer as it is.
    fn bits_of(&mut self, value: Value) -> Value;
    /// The bits of `set` where `mask` has ones, and those of `clear` elsewhere.
    fn merge_bits(&mut self, clear: Value, set: Value, mask: Value) -> Value;
    /// The choice at `index`, or `beyond` if there is none.
    fn pick(&mut self, index: Value, choices: &[Value], beyond: Value) -> Value;
    fn offset_by(&mut self, address: Value, bytes: u64) -> Value;
    /// The address of an array's element. The index is signed.
    fn element_address(&mut self, start: Value, index: Value, size: u64) -> Value;
}

impl Emit for Builder<'_> {
    fn with_number(&mut self, op: Arith, args: &[Value], number: impl Literal) -> Value {
        let mut args = Values::from_slice(args);
        args.push(self.like(args[args.len() - 1], number));
        self.arith(op, &args)
    }

    fn like(&mut self, model: Value, number: impl Literal) -> Value {
        let ty = self.type_of(model);
        number.constant(self, ty)
    }

    fn math(&mut self, math: Math, args: &[Value]) -> Value {
        let result = math.result_type(&self.function.types_of(args));
        self.emit_one(Op::Math(math), args, result.unwrap_or(Type::F32))
    }

    fn widen_half(&mut self, half: Value) -> Value {
        self.math(Math::FromHalf, &[half])
    }

    fn round_to_half(&mut self, value: Value, rounding: Rounding) -> Value {
        self.emit_one(Op::Math(Math::ToHalf(rounding)), &[value], Type::I16)
    }

    fn multiply_add(&mut self, x: Value, y: Value, z: Value, is_fused: bool) -> Value {
        if is_fused { formula!(self, Fma(x, y, z)) } else { formula!(self, FAdd(FMul(x, y), z)) }
    }

    fn bits_of(&mut self, value: Value) -> Value {
        self.reinterpret(value, self.type_of(value).as_integer())
    }

    fn merge_bits(&mut self, clear: Value, set: Value, mask: Value) -> Value {
        formula!(self, Xor(clear, And(Xor(clear, set), mask)))
    }

    fn pick(&mut self, index: Value, choices: &[Value], beyond: Value) -> Value {
        if let Some(index) = self.function.as_constant(index) {
            return choices.get(index as usize).copied().unwrap_or(beyond);
        }
        let choose =
            |other, (&choice, at): (&Value, u64)| formula!(self, Select(Eq(index, [at]), choice, other));
        choices.iter().zip(0..).fold(beyond, choose)
    }

    fn offset_by(&mut self, address: Value, bytes: u64) -> Value {
        if bytes == 0 { address } else { formula!(self, Offset(address, [bytes])) }
    }

    fn element_address(&mut self, start: Value, index: Value, size: u64) -> Value {
        if let Some(bits) = self.function.as_constant(index) {
            return self.offset_by(start, size.wrapping_mul(self.type_of(index).sign_extend(bits) as u64));
        }
        let index = self.resize(index, Type::I64, true);
        if size == 1 {
            formula!(self, Offset(start, index))
        } else {
            formula!(self, Offset(start, Mul(index, [size])))
        }
    }
}

/// Runs `body` for an unsigned index from `first` to below `end`. The body turns the carried values into
/// their next ones, and the loop gives their last.
pub fn counted_loop(
    b: &mut Builder<'_>,
    [first, end, step]: [Value; 3],
    carried: &[Value],
    body: impl FnOnce(&mut Builder<'_>, Value, &[Value]) -> Values,
) -> Values {
    let mut initial = Values::from_slice(carried);
    initial.push(first);
    let header = b.function.add_block(&b.function.types_of(&initial));
    let (inside, exit) = (b.function.add_block(&[]), b.function.add_block(&[]));
    let mut current = Values::from_slice(&b.function.blocks[header].params);
    let index = current.remove(carried.len());
    b.jump(header, &initial);
    b.block = header;
    let goes_on = formula!(b, ULt(index, end));
    b.branch(goes_on, Edge::new(inside, &[]), Edge::new(exit, &[]));
    b.block = inside;
    let mut next = body(b, index, &current);
    next.push(formula!(b, Add(index, step)));
    b.jump(header, &next);
    b.block = exit;
    current
}

/// Gives `usual` where the condition holds, and else what `rare` computes in a block of its own.
pub fn unless_rare(
    b: &mut Builder<'_>,
    is_usual: Value,
    usual: &[Value],
    rare: impl FnOnce(&mut Builder<'_>) -> Values,
) -> Values {
    let (detour, join) = (b.function.add_block(&[]), b.function.add_block(&b.function.types_of(usual)));
    b.branch(is_usual, Edge::new(join, usual), Edge::new(detour, &[]));
    b.block = detour;
    let results = rare(b);
    b.jump(join, &results);
    b.block = join;
    Values::from_slice(&b.function.blocks[join].params)
}
