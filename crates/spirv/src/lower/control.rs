//! Blocks, branches and phis.
//!
//! A block is lowered after the first branch to it. So its dominators come before it whatever the
//! module's order, and unreachable blocks are never looked at.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::Op;
use weftcl_ir::{Arith, Block, Edge, Probe, Purpose, SourceLine, Terminator, Value, Values};

use super::{LoweredValue, Lowerer};
use crate::binary::{Id, Instruction, Words};
use crate::decode::FunctionOutline;
use crate::error::{Result, refuse};

/// A switch with no more cases than this is a chain of comparisons. A larger one is halved first.
const CHAINED_CASES: usize = 4;

#[derive(Default)]
pub struct BlockGraph {
    labels: FxHashMap<Id, LabelledBlock>,
    /// What the phis of an edge's second block take from its first, in order.
    incoming: FxHashMap<(Id, Id), SmallVec<[Id; 2]>>,
    waiting: Vec<(Id, Block, Range<usize>)>,
}

#[derive(Default)]
struct LabelledBlock {
    words: Range<usize>,
    /// The type and the id of each.
    phis: Vec<[Id; 2]>,
    block: Option<Block>,
}

impl<'m> Lowerer<'_, 'm> {
    pub(super) fn lower_body(&mut self, outline: &FunctionOutline) -> Result<()> {
        let module = self.scope.module;
        let mut current = 0;
        for inst in module.instructions(outline.body.clone()) {
            if matches!(inst.op, Op::Label | Op::Phi) {
                self.outline_block(inst, &mut current, outline).map_err(|error| error.within(inst))?;
            }
        }
        let first = module.instruction(outline.body.start)?.operands.get(0)?;
        let edge = self.edge(0, first)?;
        self.b.terminate(Terminator::Jump(edge));
        while let Some((label, block, words)) = self.graph.waiting.pop() {
            (self.b.block, self.b.line) = (block, SourceLine::default());
            self.lines.begin_block();
            self.lower_block(label, words)?;
        }
        Ok(())
    }

    fn outline_block(&mut self, inst: Instruction<'m>, current: &mut Id, of: &FunctionOutline) -> Result<()> {
        if inst.op == Op::Label {
            *current = inst.operands.get(0)?;
            let label = LabelledBlock { words: inst.end()..of.body.end, ..LabelledBlock::default() };
            if self.graph.labels.insert(*current, label).is_some() {
                refuse!("%{current} is defined twice");
            }
            return Ok(());
        }
        let phis = &mut self.graph.labels.entry(*current).or_default().phis;
        for &[value, from] in inst.operands.skip(2).0.as_chunks().0 {
            // A block that leads here along two edges may be listed twice.
            let values = self.graph.incoming.entry((from, *current)).or_default();
            values.extend((values.len() == phis.len()).then_some(value));
        }
        phis.push(inst.operands.first()?);
        Ok(())
    }

    fn lower_block(&mut self, label: Id, words: Range<usize>) -> Result<()> {
        use Op::*;
        for inst in self.scope.module.instructions(words).take_while(|inst| inst.op != Label) {
            self.probe_line(inst);
            if matches!(inst.op, Branch | BranchConditional | Switch | Return | ReturnValue | Unreachable) {
                return self.terminator(label, inst).map_err(|error| self.locate(error, inst));
            }
            self.instruction(inst).map_err(|error| self.locate(error, inst))?;
        }
        refuse!("the block of OpLabel %{label} has no end")
    }

    fn terminator(&mut self, label: Id, inst: Instruction<'m>) -> Result<()> {
        let words = inst.operands;
        let terminator = match inst.op {
            Op::Branch => Terminator::Jump(self.edge(label, words.get(0)?)?),
            Op::BranchConditional => {
                let [condition, taken, other] = words.first()?;
                let condition = self.scalar(condition)?;
                self.probe(Probe::Use(Purpose::Branch), &[condition]);
                let (edges, branch) =
                    ([self.edge(label, taken)?, self.edge(label, other)?], self.next_branch());
                let mut ways = 0..;
                Terminator::Branch(
                    condition,
                    edges.map(|edge| self.probed_edge(edge, branch, ways.next().unwrap_or(0))),
                )
            }
            Op::Switch => return self.switch(label, words),
            Op::ReturnValue => Terminator::Return(self.parts(words.get(0)?)?),
            _ => {
                let types = self.b.function.returns.clone();
                self.program.budget.spend(types.len())?;
                Terminator::Return(types.into_iter().map(|ty| self.b.constant(ty, 0)).collect())
            }
        };
        self.b.terminate(terminator);
        Ok(())
    }

    fn edge(&mut self, from: Id, to: Id) -> Result<Edge> {
        let target = self.block_of(to)?;
        let ids = self.graph.incoming.get(&(from, to)).cloned().unwrap_or_default();
        self.program.budget.spend(ids.len())?;
        let args: Values = self.concatenate(&ids)?;
        let function = &self.b.function;
        if function.types_of(&args) != function.types_of(&function.blocks[target].params) {
            refuse!("an OpPhi of %{to} has no value of its type for %{from}");
        }
        Ok(Edge { target, args })
    }

    fn block_of(&mut self, id: Id) -> Result<Block> {
        let Some(label) = self.graph.labels.get_mut(&id) else { refuse!("%{id} is not a label") };
        if let Some(block) = label.block {
            return Ok(block);
        }
        let block = *label.block.insert(self.b.function.add_block(&[]));
        self.graph.waiting.push((id, block, label.words.clone()));
        for [ty, phi] in std::mem::take(&mut label.phis) {
            let ty = self.scope.ty(ty)?;
            let parts = self.add_params(block, &ty)?;
            self.define(phi, LoweredValue { ty, parts })?;
        }
        Ok(block)
    }

    fn switch(&mut self, label: Id, words: Words<'m>) -> Result<()> {
        let renumbered = self.wide_switch(words)?;
        let (selector, words) = match &renumbered {
            Some((selector, words)) => (*selector, Words(words)),
            None => (self.scalar(words.get(0)?)?, words),
        };
        self.probe(Probe::Use(Purpose::Branch), &[selector]);
        let (ty, home) = (self.b.type_of(selector), self.b.block);
        // Each target is reached through a block of its own, which passes the phis' values once.
        let (mut gates, branch) = (FxHashMap::default(), self.next_branch());
        let mut gate = |this: &mut Self, target: Id| -> Result<Block> {
            if let Some(&gate) = gates.get(&target) {
                return Ok(gate);
            }
            this.b.block = this.b.function.add_block(&[]);
            this.probe_way(branch, gates.len());
            let edge = this.edge(label, target)?;
            this.b.terminate(Terminator::Jump(edge));
            gates.insert(target, this.b.block);
            Ok(this.b.block)
        };
        let default = gate(self, words.get(1)?)?;
        let literal_words = ty.bytes().div_ceil(4) as usize;
        let mut cases = Vec::new();
        for case in words.skip(2).0.chunks(literal_words + 1).map(Words) {
            cases.push((case.number(ty.bytes())? & ty.all_ones(), gate(self, case.get(literal_words)?)?));
        }
        cases.sort_by_key(|case| case.0);
        self.search_cases(selector, home, &cases, default);
        Ok(())
    }

    fn search_cases(&mut self, selector: Value, home: Block, cases: &[(u64, Block)], default: Block) {
        let mut pending = vec![(home, cases)];
        while let Some((block, cases)) = pending.pop() {
            self.b.block = block;
            let Some((&(first, target), rest)) = cases.split_first() else {
                self.b.jump(default, &[]);
                continue;
            };
            let other = self.b.function.add_block(&[]);
            let (condition, taken) = if cases.len() <= CHAINED_CASES {
                pending.push((other, rest));
                (self.b.with_constant(Arith::Eq, selector, first), target)
            } else {
                let (low, high) = cases.split_at(cases.len() / 2);
                let lower = self.b.function.add_block(&[]);
                pending.extend([(lower, low), (other, high)]);
                (self.b.with_constant(Arith::ULt, selector, high[0].0), lower)
            };
            self.b.branch(condition, Edge::new(taken, &[]), Edge::new(other, &[]));
        }
    }
}
