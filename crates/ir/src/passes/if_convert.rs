//! If-conversion: replaces branches around a little arithmetic by selects, and chains of tests by logic.

use cranelift_entity::SecondaryMap;

use crate::{Arith, Block, Builder, Edge, Function, Op, Terminator, Value};

/// The instructions that one side of a branch may have.
const MAX_ARM_SIZE: usize = 8;
/// The selects that may replace one branch.
const MAX_SELECTS: usize = 8;

/// Returns whether any branch was removed.
pub fn run(function: &mut Function) -> bool {
    let cfg = function.cfg();
    let mut converter =
        IfConverter { function, incoming: SecondaryMap::new(), replacements: SecondaryMap::new() };
    cfg.order.iter().for_each(|&block| converter.incoming[block] = cfg.predecessors(block).len());
    let mut changed = false;
    // Later blocks first, so that inner branches go before the ones around them.
    for &block in cfg.order.iter().rev() {
        while converter.convert(block) {
            changed = true;
        }
    }
    let IfConverter { function, replacements, .. } = converter;
    for &block in &cfg.order {
        function.map_uses_in(block, |value| {
            std::iter::successors(Some(value), |&value| replacements[value]).last().unwrap_or(value)
        });
    }
    changed
}

struct IfConverter<'f> {
    function: &'f mut Function,
    incoming: SecondaryMap<Block, usize>,
    replacements: SecondaryMap<Value, Option<Value>>,
}

impl IfConverter<'_> {
    /// The terminator of the edge's target, if running that block for all lanes is cheap and harmless.
    fn arm(&self, edge: &Edge) -> Option<&Terminator> {
        let is_cheap = |op| {
            use Arith::*;
            matches!(op, Op::Arith(op) if !matches!(op, UDiv | SDiv | URem | SRem | Sqrt))
        };
        let data = &self.function.blocks[edge.target];
        let qualifies = self.incoming[edge.target] == 1
            && data.params.is_empty()
            && data.insts.len() <= MAX_ARM_SIZE
            && self.function.insts_of(edge.target).all(|inst| is_cheap(inst.op));
        qualifies.then_some(&data.terminator)
    }

    fn convert(&mut self, block: Block) -> bool {
        let Terminator::Branch(condition, edges) = self.function.blocks[block].terminator.clone() else {
            return false;
        };
        let onward = edges.each_ref().map(|edge| match self.arm(edge) {
            Some(Terminator::Jump(onward)) => onward.clone(),
            _ => edge.clone(),
        });
        let absorb_skipped = |this: &mut Self, side: usize| {
            if onward[side].target != edges[side].target {
                this.absorb(block, edges[side].target);
            }
        };
        if can_merge(&onward[0], &onward[1]) {
            (0..2).for_each(|side| absorb_skipped(self, side));
            let merged = self.merge(block, condition, &onward[0], &onward[1]);
            self.jump_or_join(block, merged);
            return true;
        }
        for side in 0..2 {
            let Some(Terminator::Branch(second, second_edges)) = self.arm(&edges[side]).cloned() else {
                continue;
            };
            let direct = &onward[1 - side];
            let Some(shared) = second_edges.iter().position(|edge| can_merge(edge, direct)) else { continue };
            self.absorb(block, edges[side].target);
            absorb_skipped(self, 1 - side);
            let mut builder = Builder::new(self.function, block);
            let enters = if side == 0 { condition } else { builder.not(condition) };
            let goes_on = if shared == 1 { second } else { builder.not(second) };
            let both = builder.arith(Arith::And, &[enters, goes_on]);
            let merged = self.merge(block, enters, &second_edges[shared], direct);
            self.function.blocks[block].terminator =
                Terminator::Branch(both, [second_edges[1 - shared].clone(), merged]);
            return true;
        }
        false
    }

    fn absorb(&mut self, block: Block, other: Block) -> Terminator {
        let other = std::mem::take(&mut self.function.blocks[other]);
        self.function.blocks[block].insts.extend(other.insts);
        other.terminator
    }

    /// One edge in place of two with the same target.
    fn merge(&mut self, block: Block, condition: Value, if_true: &Edge, if_false: &Edge) -> Edge {
        self.incoming[if_true.target] -= 1;
        let mut builder = Builder::new(self.function, block);
        let pairs = if_true.args.iter().zip(&if_false.args);
        let args = pairs.map(|(&a, &b)| if a == b { a } else { builder.select(condition, a, b) }).collect();
        Edge { target: if_true.target, args }
    }

    fn jump_or_join(&mut self, block: Block, edge: Edge) {
        self.function.blocks[block].terminator = if self.incoming[edge.target] == 1 {
            let params = self.function.blocks[edge.target].params.iter();
            params.zip(edge.args).for_each(|(&param, arg)| self.replacements[param] = Some(arg));
            self.absorb(block, edge.target)
        } else {
            Terminator::Jump(edge)
        };
    }
}

fn can_merge(a: &Edge, b: &Edge) -> bool {
    a.target == b.target && a.args.iter().zip(&b.args).filter(|(a, b)| a != b).count() <= MAX_SELECTS
}
