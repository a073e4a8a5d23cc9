//! Folds constants and branches, and merges equal values, in one walk down the dominator tree.

use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::{
    Arith, Block, Dialect, Dominators, Effect, Inst, Op, SourceLine, Ssa, Terminator, Value, Values,
};

/// What an instruction computes. Reads agree only within one `epoch`, a stretch with no write or join.
#[derive(PartialEq, Eq, Hash)]
struct Expression<O: Dialect> {
    op: O,
    args: Values,
    results: (Option<O::Type>, usize),
    epoch: u32,
}

/// A dialect's identities: gives a simpler value for an operation with these operands and this result.
pub type Rules<O> = fn(&mut Folder<O>, O, &[Value], <O as Dialect>::Type) -> Option<Value>;

pub struct Folder<'f, O: Dialect = Op> {
    pub function: &'f mut Ssa<O>,
    rules: Rules<O>,
    dominators: Arc<Dominators>,
    block: Block,
    line: SourceLine,
    epoch: u32,
    known: FxHashMap<Expression<O>, (Inst, Block)>,
    replacements: SecondaryMap<Value, Option<Value>>,
    /// How deep rules have nested, each asking for new values that are folded in turn.
    nesting: u32,
}

const MAX_NESTING: u32 = 12;

pub fn run<O: Dialect>(function: &mut Ssa<O>, rules: Rules<O>) {
    let cfg = function.cfg();
    let dominators = function.dominators();
    let (order, block) = (dominators.preorder(&cfg), function.entry());
    let (known, replacements, line) = Default::default();
    let mut folder =
        Folder { function, rules, dominators, block, line, epoch: 0, known, replacements, nesting: 0 };
    // The reachable blocks that have been folded, with the epoch at their end.
    let mut final_epochs = SecondaryMap::<Block, Option<u32>>::new();
    let mut epochs = 1..;
    for block in order {
        let is_back = |from: Block| folder.dominators.dominates(block, from);
        let arrives = |from: Block| {
            final_epochs[from].is_some() && folder.function.successors(from).any(|to| to == block)
        };
        let sources: Vec<Block> =
            cfg.predecessors(block).iter().copied().filter(|&from| is_back(from) || arrives(from)).collect();
        if block != folder.function.entry() && sources.iter().all(|&from| is_back(from)) {
            continue;
        }
        let inherited = if let [only] = sources[..] { final_epochs[only] } else { None };
        folder.epoch = inherited.or_else(|| epochs.next()).unwrap_or(0);
        folder.block = block;
        folder.fold_params(&sources);
        for inst in std::mem::take(&mut folder.function.blocks[block].insts) {
            if folder.function.insts[inst].op.effect() == Effect::Writes {
                folder.epoch = epochs.next().unwrap_or(0);
            }
            folder.fold_inst(inst);
        }
        folder.fold_terminator();
        final_epochs[block] = Some(folder.epoch);
    }
}

impl<O: Dialect> Folder<'_, O> {
    fn resolve(&self, value: Value) -> Value {
        self.replacements[value].unwrap_or(value)
    }

    /// Replaces each parameter that gets the same value along all edges.
    fn fold_params(&mut self, sources: &[Block]) {
        let blocks = &self.function.blocks;
        let edges = sources.iter().flat_map(|&from| blocks[from].terminator.edges());
        let edges: Vec<_> = edges.filter(|edge| edge.target == self.block).collect();
        for (index, &param) in blocks[self.block].params.iter().enumerate() {
            let mut args = edges.iter().map(|edge| edge.args[index]).filter(|&arg| arg != param);
            self.replacements[param] = args.next().filter(|&first| args.all(|arg| arg == first));
        }
    }

    fn fold_inst(&mut self, inst: Inst) {
        let mut args = std::mem::take(&mut self.function.insts[inst].args);
        args.iter_mut().for_each(|arg| *arg = self.resolve(*arg));
        let data = &self.function.insts[inst];
        let (op, first_result) = (data.op, data.results.first().copied().filter(|_| data.results.len() == 1));
        self.line = data.line;
        if let Some(result) = first_result
            && let Some(value) = self.reduce(op, &mut args, self.function.type_of(result))
        {
            self.replacements[result] = Some(value);
            return;
        }
        self.function.insts[inst].args = args;
        let kept = self.place(inst);
        if kept != inst {
            for (&old, &new) in
                self.function.insts[inst].results.iter().zip(&self.function.insts[kept].results)
            {
                self.replacements[old] = Some(new);
            }
        }
    }

    /// Appends an instruction to the block, unless an equal one dominates it.
    fn place(&mut self, inst: Inst) -> Inst {
        let data = &self.function.insts[inst];
        let epoch = match data.op {
            op if op.is_plain_read() => Some(self.epoch),
            op => (op.effect() == Effect::None).then_some(0),
        };
        if let Some(epoch) = epoch {
            let results =
                (data.results.first().map(|&result| self.function.type_of(result)), data.results.len());
            let expression = Expression { op: data.op, args: data.args.clone(), results, epoch };
            let entry = self.known.entry(expression).or_insert((inst, self.block));
            if !self.dominators.dominates(entry.1, self.block) {
                *entry = (inst, self.block);
            } else if entry.0 != inst {
                return entry.0;
            }
        }
        self.function.blocks[self.block].insts.push(inst);
        inst
    }

    /// A simpler value for the operation. Failing that, it leaves the operands in their canonical order.
    fn reduce(&mut self, op: O, args: &mut [Value], result: O::Type) -> Option<Value> {
        if let Some(op) = op.as_arith() {
            let mut words = [0; 3];
            let constants = args.iter().map_while(|&arg| self.function.as_constant(arg));
            if constants.zip(&mut words).map(|(bits, word)| *word = bits).count() == args.len() {
                let last = O::element(self.function.type_of(*args.last()?));
                return Some(self.function.constant(result, op.evaluate(last, O::element(result), words)?));
            }
            let rank = |value: Value| (self.function.as_constant(value).is_some(), value);
            if op.commutes() && rank(args[0]) > rank(args[1]) {
                args.swap(0, 1);
            }
        }
        if self.nesting == MAX_NESTING {
            return None;
        }
        self.nesting += 1;
        let simpler = (self.rules)(self, op, args, result);
        self.nesting -= 1;
        simpler
    }

    /// The folded value of an operation, for rules to build their results from.
    pub fn make(&mut self, op: Arith, args: &[Value], result: O::Type) -> Value {
        self.make_any(O::arith(op), args, result)
    }

    /// The same for any operation without an effect.
    pub fn make_any(&mut self, op: O, args: &[Value], result: O::Type) -> Value {
        let mut args = Values::from_slice(args);
        self.reduce(op, &mut args, result).unwrap_or_else(|| {
            let inst = self.function.add_inst(op, &args, &[result], self.line);
            let kept = self.place(inst);
            self.function.insts[kept].results[0]
        })
    }

    fn fold_terminator(&mut self) {
        let mut terminator = std::mem::take(&mut self.function.blocks[self.block].terminator);
        terminator.map_uses(|value| self.resolve(value));
        if let Terminator::Branch(condition, edges) = &mut terminator {
            if let Some((opposite, _)) =
                self.function.as_with_constant(Arith::Xor, *condition).filter(|&(_, bits)| bits != 0)
            {
                *condition = opposite;
                edges.swap(0, 1);
            }
            if let Some(bits) = self.function.as_constant(*condition) {
                terminator = Terminator::Jump(edges[usize::from(bits == 0)].clone());
            }
        }
        self.function.blocks[self.block].terminator = terminator;
    }
}
