//! Defines functions in SSA form. Blocks take parameters in place of phi instructions.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Arith, Dialect, FunctionId, Op};
use crate::analysis::AnalysisCache;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Inst(u32);
entity_impl!(Inst, "inst");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "block");

/// A private variable.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(u32);
entity_impl!(Slot, "slot");

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    /// The zero-extended bits. A constant is in no block and can be used anywhere.
    Constant(u64),
    Result(Inst),
    Parameter(Block),
}

#[derive(Clone, Copy, Debug)]
pub struct ValueData<T> {
    pub ty: T,
    pub definition: Definition,
}

/// A place in the source. Line zero is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceLine {
    pub file: u32,
    pub line: u32,
}

#[derive(Clone, Debug)]
pub struct InstData<O = Op> {
    pub op: O,
    pub args: Values,
    pub results: Values,
    pub line: SourceLine,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    pub target: Block,
    pub args: Values,
}

impl Edge {
    pub fn new(target: Block, args: &[Value]) -> Edge {
        Edge { target, args: Values::from_slice(args) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Terminator {
    Jump(Edge),
    /// Takes the first edge where the `Bool` is true.
    Branch(Value, [Edge; 2]),
    Return(Values),
}

impl Default for Terminator {
    fn default() -> Terminator {
        Terminator::Return(Values::new())
    }
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Terminator::Jump(edge) => std::slice::from_ref(edge),
            Terminator::Branch(_, edges) => edges,
            Terminator::Return(_) => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Terminator::Jump(edge) => std::slice::from_mut(edge),
            Terminator::Branch(_, edges) => edges,
            Terminator::Return(_) => &mut [],
        }
    }

    /// The values that it uses itself, as opposed to passing them along an edge.
    pub fn operands(&self) -> &[Value] {
        match self {
            Terminator::Jump(_) => &[],
            Terminator::Branch(condition, _) => std::slice::from_ref(condition),
            Terminator::Return(values) => values,
        }
    }

    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.operands().iter().chain(self.edges().iter().flat_map(|edge| &edge.args)).copied()
    }

    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        match self {
            Terminator::Jump(_) => {}
            Terminator::Branch(condition, _) => *condition = map(*condition),
            Terminator::Return(values) => values.iter_mut().for_each(|value| *value = map(*value)),
        }
        self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args).for_each(|value| *value = map(*value));
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub insts: Vec<Inst>,
    pub terminator: Terminator,
}

#[derive(Clone, Copy, Debug)]
pub struct SlotData {
    pub size: u64,
    pub align: u64,
}

/// The code of one work-item.
pub type Function = Ssa<Op>;

/// A function in SSA form. Its arenas only grow, so anything that no reachable block mentions is garbage.
#[derive(Clone, Debug)]
pub struct Ssa<O: Dialect> {
    pub name: String,
    pub returns: Vec<O::Type>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub insts: PrimaryMap<Inst, InstData<O>>,
    pub values: PrimaryMap<Value, ValueData<O::Type>>,
    pub slots: PrimaryMap<Slot, SlotData>,
    constants: FxHashMap<(O::Type, u64), Value>,
    pub(crate) analyses: AnalysisCache,
}

impl<O: Dialect> Ssa<O> {
    pub fn new(name: impl Into<String>, params: &[O::Type], returns: &[O::Type]) -> Self {
        let mut function = Ssa {
            name: name.into(),
            returns: returns.to_vec(),
            blocks: PrimaryMap::new(),
            insts: PrimaryMap::new(),
            values: PrimaryMap::new(),
            slots: PrimaryMap::new(),
            constants: FxHashMap::default(),
            analyses: AnalysisCache::default(),
        };
        function.add_block(params);
        function
    }

    /// The block whose parameters are the function's. No edge leads to it.
    pub fn entry(&self) -> Block {
        Block::new(0)
    }

    pub fn params(&self) -> &[Value] {
        &self.blocks[self.entry()].params
    }

    pub fn add_block(&mut self, params: &[O::Type]) -> Block {
        let block = self.blocks.push(BlockData::default());
        for &ty in params {
            self.add_param(block, ty);
        }
        block
    }

    pub fn add_param(&mut self, block: Block, ty: O::Type) -> Value {
        let param = self.values.push(ValueData { ty, definition: Definition::Parameter(block) });
        self.blocks[block].params.push(param);
        param
    }

    pub fn add_slot(&mut self, size: u64, align: u64) -> Slot {
        self.slots.push(SlotData { size, align })
    }

    /// Makes an instruction and its results, without putting it in a block.
    pub fn add_inst(&mut self, op: O, args: &[Value], results: &[O::Type], line: SourceLine) -> Inst {
        let definition = Definition::Result(self.insts.next_key());
        let results = results.iter().map(|&ty| self.values.push(ValueData { ty, definition })).collect();
        self.insts.push(InstData { op, args: Values::from_slice(args), results, line })
    }

    /// The constant with these bits, cut to the type's width.
    pub fn constant(&mut self, ty: O::Type, bits: u64) -> Value {
        let bits = bits & O::element(ty).all_ones();
        let data = ValueData { ty, definition: Definition::Constant(bits) };
        *self.constants.entry((ty, bits)).or_insert_with(|| self.values.push(data))
    }

    pub fn type_of(&self, value: Value) -> O::Type {
        self.values[value].ty
    }

    pub fn types_of(&self, values: &[Value]) -> SmallVec<[O::Type; 16]> {
        values.iter().map(|&value| self.type_of(value)).collect()
    }

    pub fn as_constant(&self, value: Value) -> Option<u64> {
        match self.values[value].definition {
            Definition::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn producer(&self, value: Value) -> Option<&InstData<O>> {
        match self.values[value].definition {
            Definition::Result(inst) => Some(&self.insts[inst]),
            _ => None,
        }
    }

    /// The operation and operands behind a value that arithmetic made.
    pub fn as_arith(&self, value: Value) -> Option<(Arith, &[Value])> {
        let inst = self.producer(value)?;
        Some((inst.op.as_arith()?, &inst.args))
    }

    /// The other operand and the constant, if the value is `op(operand, constant)`.
    pub fn as_with_constant(&self, op: Arith, value: Value) -> Option<(Value, u64)> {
        match self.as_arith(value)? {
            (found, &[operand, constant]) if found == op => Some((operand, self.as_constant(constant)?)),
            _ => None,
        }
    }

    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> {
        self.blocks[block].terminator.edges().iter().map(|edge| edge.target)
    }

    pub fn insts_of(&self, block: Block) -> impl DoubleEndedIterator<Item = &InstData<O>> {
        self.blocks[block].insts.iter().map(|&inst| &self.insts[inst])
    }

    /// The block that defines each value that is not a constant.
    pub fn homes(&self) -> SecondaryMap<Value, Option<Block>> {
        let mut homes = SecondaryMap::with_capacity(self.values.len());
        for (block, data) in &self.blocks {
            let results = self.insts_of(block).flat_map(|inst| &inst.results);
            data.params.iter().chain(results).for_each(|&value| homes[value] = Some(block));
        }
        homes
    }

    /// Every value that a block's instructions and terminator use.
    pub fn uses_in(&self, block: Block) -> impl Iterator<Item = Value> {
        let args = self.insts_of(block).flat_map(|inst| &inst.args).copied();
        args.chain(self.blocks[block].terminator.uses())
    }

    pub fn map_uses_in(&mut self, block: Block, mut map: impl FnMut(Value) -> Value) {
        for &inst in &self.blocks[block].insts {
            self.insts[inst].args.iter_mut().for_each(|arg| *arg = map(*arg));
        }
        self.blocks[block].terminator.map_uses(map);
    }

    /// Rewrites every use of the values that have a replacement.
    pub fn replace_uses(&mut self, replacements: &SecondaryMap<Value, Option<Value>>) {
        let last = |value| std::iter::successors(Some(value), |&value| replacements[value]).last();
        self.blocks.keys().for_each(|block| self.map_uses_in(block, |value| last(value).unwrap_or(value)));
    }

    pub fn is_rare(&self, block: Block) -> bool {
        self.insts_of(block).any(|inst| inst.op == O::RARE)
    }

    /// The number of instructions, counting terminators.
    pub fn size(&self) -> usize {
        self.blocks.values().map(|block| block.insts.len() + 1).sum()
    }

    /// The instructions of every block, in no useful order.
    pub fn all_insts(&self) -> impl Iterator<Item = &InstData<O>> {
        self.blocks.keys().flat_map(|block| self.insts_of(block))
    }
}

impl Function {
    pub fn callees(&self) -> impl Iterator<Item = FunctionId> {
        self.all_insts().filter_map(|inst| if let Op::Call(callee) = inst.op { Some(callee) } else { None })
    }
}
