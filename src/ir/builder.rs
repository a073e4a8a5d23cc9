//! Appends instructions to a function. It checks nothing: that is the verifier's job.

use super::{Arith, Block, Edge, Function, Op, Role, SourceLine, Terminator, Type, Value, Values};

pub struct Builder<'f> {
    pub function: &'f mut Function,
    /// The block that is being appended to.
    pub block: Block,
    /// The place given to new instructions.
    pub line: SourceLine,
}

impl<'f> Builder<'f> {
    pub fn new(function: &'f mut Function, block: Block) -> Builder<'f> {
        Builder { function, block, line: SourceLine::default() }
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.function.type_of(value)
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.constant(ty, bits)
    }

    /// The `F32` or `F64` nearest to `value`.
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.constant(ty, if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() })
    }

    pub fn emit(&mut self, op: Op, args: &[Value], results: &[Type]) -> Values {
        let inst = self.function.add_inst(op, args, results, self.line);
        self.function.blocks[self.block].insts.push(inst);
        self.function.insts[inst].results.clone()
    }

    pub fn emit_one(&mut self, op: Op, args: &[Value], result: Type) -> Value {
        self.emit(op, args, &[result])[0]
    }

    /// Arithmetic other than a conversion, whose result type follows from its operands.
    pub fn arith(&mut self, op: Arith, args: &[Value]) -> Value {
        let result = match (op.signature().1, args.last()) {
            (Role::T, Some(&last)) => self.type_of(last),
            _ => Type::Bool,
        };
        self.emit_one(Op::Arith(op), args, result)
    }

    /// `op(value, constant)`, where the constant has the value's type.
    pub fn with_constant(&mut self, op: Arith, value: Value, bits: u64) -> Value {
        let constant = self.constant(self.type_of(value), bits);
        self.arith(op, &[value, constant])
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.with_constant(Arith::Xor, value, u64::MAX)
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.arith(Arith::Select, &[condition, if_true, if_false])
    }

    pub fn convert(&mut self, op: Arith, value: Value, to: Type) -> Value {
        self.emit_one(Op::Arith(op), &[value], to)
    }

    /// Extends or truncates an integer, or leaves it as it is.
    pub fn resize(&mut self, value: Value, to: Type, signed: bool) -> Value {
        match self.type_of(value) {
            from if from == to => value,
            from if from.bits() > to.bits() => self.convert(Arith::Truncate, value, to),
            _ => self.convert(if signed { Arith::SExtend } else { Arith::UExtend }, value, to),
        }
    }

    /// The same bits under another type of the same size.
    pub fn reinterpret(&mut self, value: Value, to: Type) -> Value {
        match self.type_of(value) {
            from if from == to => value,
            _ => self.convert(if to.is_float() { Arith::FloatFromBits } else { Arith::FloatBits }, value, to),
        }
    }

    pub fn load(&mut self, address: Value, ty: Type) -> Value {
        self.emit_one(Op::Load { volatile: false }, &[address], ty)
    }

    pub fn store(&mut self, address: Value, value: Value) {
        self.emit(Op::Store { volatile: false }, &[address, value], &[]);
    }

    pub fn terminate(&mut self, terminator: Terminator) {
        self.function.blocks[self.block].terminator = terminator;
    }

    pub fn jump(&mut self, target: Block, args: &[Value]) {
        self.terminate(Terminator::Jump(Edge::new(target, args)));
    }

    pub fn branch(&mut self, condition: Value, if_true: Edge, if_false: Edge) {
        self.terminate(Terminator::Branch(condition, [if_true, if_false]));
    }
}
