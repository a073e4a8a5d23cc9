//! Copies blocks, within a function or into another one.

use rustc_hash::FxHashMap;

use crate::{Block, Dialect, Slot, Ssa, Terminator, Value, Values};

/// Maps the original values, blocks and slots to their copies.
#[derive(Default)]
pub struct Renaming {
    pub values: FxHashMap<Value, Value>,
    pub blocks: FxHashMap<Block, Block>,
    slots: FxHashMap<Slot, Slot>,
}

impl Renaming {
    /// Copies `blocks`, in which definitions come before their uses, from `source` or else from `target`
    /// itself. A block that is in `self.blocks` already is copied into that one.
    pub fn copy<O: Dialect>(&mut self, source: Option<&Ssa<O>>, target: &mut Ssa<O>, blocks: &[Block]) {
        for &block in blocks {
            let params = source.unwrap_or(target).blocks[block].params.clone();
            let types = source.unwrap_or(target).types_of(&params);
            let copy = *self.blocks.entry(block).or_insert_with(|| target.add_block(&types));
            self.values.extend(params.into_iter().zip(target.blocks[copy].params.iter().copied()));
        }
        for &block in blocks {
            let copy = self.blocks[&block];
            for index in 0..source.unwrap_or(target).blocks[block].insts.len() {
                let from = source.unwrap_or(target);
                let inst = from.insts[from.blocks[block].insts[index]].clone();
                let types = from.types_of(&inst.results);
                let args: Values = inst.args.iter().map(|&arg| self.value(source, target, arg)).collect();
                let op = source.map_or(inst.op, |source| self.op(source, target, inst.op));
                let new = target.add_inst(op, &args, &types, inst.line);
                target.blocks[copy].insts.push(new);
                self.values.extend(inst.results.into_iter().zip(target.insts[new].results.iter().copied()));
            }
            let mut terminator: Terminator = source.unwrap_or(target).blocks[block].terminator.clone();
            terminator.map_uses(|value| self.value(source, target, value));
            for edge in terminator.edges_mut() {
                edge.target = self.blocks.get(&edge.target).copied().unwrap_or(edge.target);
            }
            target.blocks[copy].terminator = terminator;
        }
    }

    fn value<O: Dialect>(&self, source: Option<&Ssa<O>>, target: &mut Ssa<O>, value: Value) -> Value {
        match source.and_then(|source| Some((source.type_of(value), source.as_constant(value)?))) {
            Some((ty, bits)) => target.constant(ty, bits),
            None => self.values.get(&value).copied().unwrap_or(value),
        }
    }

    fn op<O: Dialect>(&mut self, source: &Ssa<O>, target: &mut Ssa<O>, mut op: O) -> O {
        if let Some(slot) = op.slot_mut() {
            *slot = *self.slots.entry(*slot).or_insert_with(|| target.slots.push(source.slots[*slot]));
        }
        op
    }
}

/// A copy without the garbage in the arenas: unreachable blocks, dropped instructions and unused slots.
pub fn compact<O: Dialect>(source: &Ssa<O>) -> Ssa<O> {
    compact_keeping_slots(source, 0)
}

/// The same, but the first `kept` slots stay as they are.
pub fn compact_keeping_slots<O: Dialect>(source: &Ssa<O>, kept: usize) -> Ssa<O> {
    let mut copy = Ssa::new(&source.name, &source.types_of(source.params()), &source.returns);
    let mut renaming = Renaming::default();
    renaming.slots.extend(source.slots.iter().take(kept).map(|(slot, &data)| (slot, copy.slots.push(data))));
    renaming.blocks.insert(source.entry(), copy.entry());
    renaming.copy(Some(source), &mut copy, &source.cfg().order);
    copy
}

/// A copy in the form that executors need, which [`crate::analysis::Schedule`] describes. Slots keep their numbers.
pub fn canonical_copy<O: Dialect>(source: &Ssa<O>) -> Ssa<O> {
    let mut copy = compact_keeping_slots(source, source.slots.len());
    super::canonical::run(&mut copy);
    copy
}
