//! Appends instructions to a function. It checks nothing: that is the verifier's job.

use super::{Arith, Block, Dialect, Edge, Op, SourceLine, Ssa, Terminator, Type, TypeRole, Value, Values};

pub struct Builder<'f, O: Dialect = Op> {
    pub function: &'f mut Ssa<O>,
    /// The block that is being appended to.
    pub block: Block,
    /// The source line given to new instructions.
    pub line: SourceLine,
}

impl<'f, O: Dialect> Builder<'f, O> {
    pub fn new(function: &'f mut Ssa<O>, block: Block) -> Self {
        Builder { function, block, line: SourceLine::default() }
    }

    pub fn type_of(&self, value: Value) -> O::Type {
        self.function.type_of(value)
    }

    pub fn element_of(&self, value: Value) -> Type {
        O::element(self.type_of(value))
    }

    pub fn constant(&mut self, ty: impl Into<O::Type>, bits: u64) -> Value {
        self.function.constant(ty.into(), bits)
    }

    /// The `F32` or `F64` nearest to `value`.
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.constant(ty, if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() })
    }

    pub fn emit(&mut self, op: O, args: &[Value], results: &[O::Type]) -> Values {
        let inst = self.function.add_inst(op, args, results, self.line);
        self.function.blocks[self.block].insts.push(inst);
        self.function.insts[inst].results.clone()
    }

    pub fn emit_one(&mut self, op: O, args: &[Value], result: impl Into<O::Type>) -> Value {
        self.emit(op, args, &[result.into()])[0]
    }

    /// Arithmetic other than a conversion, whose result type follows from its operands.
    pub fn arith(&mut self, op: Arith, args: &[Value]) -> Value {
        let result = match (op.signature().1, args.last()) {
            (TypeRole::T, Some(&last)) => self.type_of(last),
            (_, Some(&last)) => O::with_element(self.type_of(last), Type::Bool),
            _ => Type::Bool.into(),
        };
        self.emit_one(O::arith(op), args, result)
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
        self.emit_one(O::arith(op), &[value], O::with_element(self.type_of(value), to))
    }

    /// Extends or truncates an integer, or leaves it as it is.
    pub fn resize(&mut self, value: Value, to: Type, signed: bool) -> Value {
        match self.element_of(value) {
            from if from == to => value,
            from if from.bits() > to.bits() => self.convert(Arith::Truncate, value, to),
            _ => self.convert(if signed { Arith::SExtend } else { Arith::UExtend }, value, to),
        }
    }

    /// The same bits under another type of the same size.
    pub fn reinterpret(&mut self, value: Value, to: Type) -> Value {
        match self.element_of(value) {
            from if from == to => value,
            _ => self.convert(if to.is_float() { Arith::FloatFromBits } else { Arith::FloatBits }, value, to),
        }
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

    /// Emits an if-else by calling `arm` for each side. Continues in the join block, and returns the merged results.
    pub fn either(&mut self, condition: Value, mut arm: impl FnMut(&mut Self, bool) -> Values) -> Values {
        if let Some(bits) = self.function.as_constant(condition) {
            return arm(self, bits != 0);
        }
        let [first, second, join] = [(); 3].map(|()| self.function.add_block(&[]));
        self.branch(condition, Edge::new(first, &[]), Edge::new(second, &[]));
        let mut results = Values::new();
        for (start, holds) in [(first, true), (second, false)] {
            self.block = start;
            results = arm(self, holds);
            self.jump(join, &results);
        }
        self.block = join;
        results.iter().map(|&result| self.function.add_param(join, self.function.type_of(result))).collect()
    }

    pub fn mark_rare(&mut self) {
        self.emit(O::RARE, &[], &[]);
    }
}

impl Builder<'_> {
    pub fn load(&mut self, address: Value, ty: Type) -> Value {
        self.emit_one(Op::Load { volatile: false }, &[address], ty)
    }

    pub fn store(&mut self, address: Value, value: Value) {
        self.emit(Op::Store { volatile: false }, &[address, value], &[]);
    }
}
