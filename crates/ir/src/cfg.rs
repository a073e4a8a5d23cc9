//! Computes the control-flow graph: reachable blocks in order, their predecessors and their dominators.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::{Block, Dialect, Ssa};

const UNREACHABLE: u32 = u32::MAX;

pub struct Cfg {
    /// The reachable blocks in reverse post-order.
    pub order: Vec<Block>,
    position: SecondaryMap<Block, u32>,
    predecessors: SecondaryMap<Block, SmallVec<[Block; 2]>>,
}

impl Cfg {
    pub(crate) fn new(function: &Ssa<impl Dialect>) -> Cfg {
        let mut position = SecondaryMap::with_default(UNREACHABLE);
        let mut order = Vec::new();
        let mut path = vec![(function.entry(), function.successors(function.entry()))];
        position[function.entry()] = 0;
        while let Some((block, successors)) = path.last_mut() {
            // Visiting the last edge first puts the first edge's block first, as in the source.
            match successors.rfind(|&next| position[next] == UNREACHABLE) {
                Some(next) => {
                    position[next] = 0;
                    path.push((next, function.successors(next)));
                }
                None => {
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order.reverse();
        let mut predecessors = SecondaryMap::<Block, SmallVec<[Block; 2]>>::new();
        for (index, &block) in order.iter().enumerate() {
            position[block] = index as u32;
            function.successors(block).for_each(|next| predecessors[next].push(block));
        }
        Cfg { order, position, predecessors }
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.position[block] != UNREACHABLE
    }

    /// The block's index in `order`.
    pub fn position(&self, block: Block) -> usize {
        self.position[block] as usize
    }

    /// The reachable predecessors in order, once per edge.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[block]
    }
}

pub struct Dominators {
    parent: SecondaryMap<Block, Option<Block>>,
    /// A block's index in a pre-order walk of the tree, and the index after its last descendant.
    span: SecondaryMap<Block, (u32, u32)>,
}

impl Dominators {
    /// Intersects the predecessors' dominators until nothing changes (Cooper, Harvey and Kennedy).
    pub(crate) fn new(cfg: &Cfg) -> Dominators {
        const UNKNOWN: usize = usize::MAX;
        let mut parents = vec![UNKNOWN; cfg.order.len()];
        parents[0] = 0;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (index, &block) in cfg.order.iter().enumerate().skip(1) {
                // Latest first, so that a long chain of predecessors is climbed only once.
                let predecessors = cfg.predecessors(block).iter().rev().map(|&from| cfg.position(from));
                let common = predecessors.filter(|&from| parents[from] != UNKNOWN).reduce(|mut a, mut b| {
                    while a != b {
                        (a, b) = if a > b { (parents[a], b) } else { (a, parents[b]) };
                    }
                    a
                });
                let common = common.expect("a reachable block has an earlier predecessor");
                changed |= std::mem::replace(&mut parents[index], common) != common;
            }
        }

        let mut sizes = vec![1; parents.len()];
        for index in (1..parents.len()).rev() {
            sizes[parents[index]] += sizes[index];
        }
        let mut tree = Dominators { parent: SecondaryMap::new(), span: SecondaryMap::new() };
        let mut next_free = vec![1; parents.len()];
        tree.span[cfg.order[0]] = (0, sizes[0]);
        for (index, &block) in cfg.order.iter().enumerate().skip(1) {
            let start = next_free[parents[index]];
            next_free[parents[index]] += sizes[index];
            next_free[index] = start + 1;
            tree.span[block] = (start, start + sizes[index]);
            tree.parent[block] = Some(cfg.order[parents[index]]);
        }
        tree
    }

    /// The immediate dominator.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.parent[block]
    }

    /// The reachable blocks, each followed by all that it dominates. In a reducible graph only the
    /// back edges of loops point backwards in this order.
    pub fn preorder(&self, cfg: &Cfg) -> Vec<Block> {
        let mut order = cfg.order.clone();
        cfg.order.iter().for_each(|&block| order[self.span[block].0 as usize] = block);
        order
    }

    /// Whether an edge goes back to the block without being the back edge of a natural loop.
    pub fn is_side_entry(&self, cfg: &Cfg, block: Block) -> bool {
        let is_retreating = |from| cfg.position(from) >= cfg.position(block);
        cfg.predecessors(block).iter().any(|&from| is_retreating(from) && !self.dominates(block, from))
    }

    /// Whether every path to the reachable block `inner` passes through `outer`, which may be itself.
    pub fn dominates(&self, outer: Block, inner: Block) -> bool {
        (self.span[outer].0..self.span[outer].1).contains(&self.span[inner].0)
    }
}
