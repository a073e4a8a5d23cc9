//! Gives every cycle a single entry, by putting a dispatching header in front of those with several.

use cranelift_entity::EntitySet;

use super::funnel::{EdgeRef, edges_of, funnel};
use crate::{Block, Cfg, Dominators, Function};

pub fn run(function: &mut Function) {
    loop {
        let cfg = function.cfg();
        let dominators = function.dominators();
        let is_side_entry = |&block: &Block| dominators.is_side_entry(&cfg, block);
        let Some(block) = cfg.order.iter().copied().find(is_side_entry) else { return };
        funnel(function, &edges_into_cycle(function, &cfg, &dominators, block));
    }
}

/// The edges to the entries of the cycle through `block`. The entries share an immediate dominator.
fn edges_into_cycle(function: &Function, cfg: &Cfg, dominators: &Dominators, block: Block) -> Vec<EdgeRef> {
    let top = dominators.parent(block).expect("no edge leads to the entry");
    let flood = |neighbours: &dyn Fn(Block) -> Vec<Block>| {
        let (mut seen, mut pending) = (EntitySet::new(), vec![block]);
        while let Some(next) = pending.pop() {
            if next != top && dominators.dominates(top, next) && seen.insert(next) {
                pending.extend(neighbours(next));
            }
        }
        seen
    };
    let after = flood(&|block| function.successors(block).collect());
    let before = flood(&|block| cfg.predecessors(block).to_vec());
    let is_entry =
        |block| after.contains(block) && before.contains(block) && dominators.parent(block) == Some(top);
    let edges = cfg.order.iter().flat_map(|&from| edges_of(function, from));
    // An entry's own back edges stay, so that its loop stays an inner loop.
    edges
        .filter(|&((from, _), to)| is_entry(to) && !dominators.dominates(to, from))
        .map(|(edge, _)| edge)
        .collect()
}
