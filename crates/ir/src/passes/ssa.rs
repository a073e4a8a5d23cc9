//! Decides which blocks need a parameter for a variable: its iterated dominance frontier.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::{Block, Cfg, Dominators};

/// Where a variable is used. Accesses are noted in the dominator tree's pre-order.
#[derive(Clone, Default)]
pub struct Usage {
    writers: Vec<Block>,
    /// The first access, if it is a write and has dominated all later ones. Beyond it the variable is dead.
    scope: Option<Block>,
    is_used: bool,
}

impl Usage {
    pub fn note(&mut self, block: Block, is_write: bool, dominators: &Dominators) {
        self.scope = match std::mem::replace(&mut self.is_used, true) {
            false => is_write.then_some(block),
            true => self.scope.filter(|&scope| dominators.dominates(scope, block)),
        };
        if is_write && self.writers.last() != Some(&block) {
            self.writers.push(block);
        }
    }
}

pub struct Frontiers<'d> {
    dominators: &'d Dominators,
    of: SecondaryMap<Block, Vec<Block>>,
}

impl<'d> Frontiers<'d> {
    pub fn new(cfg: &Cfg, dominators: &'d Dominators) -> Frontiers<'d> {
        let mut of = SecondaryMap::<Block, Vec<Block>>::new();
        for &join in &cfg.order {
            for &from in cfg.predecessors(join) {
                let mut next = Some(from);
                while let Some(block) = next.filter(|_| next != dominators.parent(join))
                    && of[block].last() != Some(&join)
                {
                    of[block].push(join);
                    next = dominators.parent(block);
                }
            }
        }
        Frontiers { dominators, of }
    }

    /// The blocks where different writes of the variable meet.
    pub fn joins(&self, usage: &Usage) -> Vec<Block> {
        let is_in_scope =
            |join| usage.scope.is_none_or(|scope| scope != join && self.dominators.dominates(scope, join));
        let (mut joins, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), usage.writers.clone());
        while let Some(block) = pending.pop() {
            for &join in self.of[block].iter().filter(|&&join| is_in_scope(join) && seen.insert(join)) {
                joins.push(join);
                pending.push(join);
            }
        }
        joins
    }
}
