//! Finds the forest of natural loops of a reducible function.

use std::sync::Arc;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

use crate::{Block, Cfg, Dominators};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LoopId(u32);
entity_impl!(LoopId, "loop");

#[derive(Clone, Debug)]
pub struct Loop {
    pub header: Block,
    pub parent: Option<LoopId>,
    /// One for an outermost loop.
    pub depth: usize,
    /// In reverse post-order, with those of inner loops.
    pub blocks: Vec<Block>,
}

pub struct Loops {
    /// Inner loops come before the loops around them.
    pub all: PrimaryMap<LoopId, Loop>,
    innermost: SecondaryMap<Block, Option<LoopId>>,
}

/// A function's loops, with the graph that they were found in.
pub struct LoopNest {
    pub cfg: Arc<Cfg>,
    pub dominators: Arc<Dominators>,
    pub loops: Loops,
}

impl LoopNest {
    /// The block from which a loop is entered, if there is only one.
    pub fn preheader(&self, id: LoopId) -> Block {
        self.cfg.predecessors(self.loops.all[id].header)[0]
    }
}

impl Loops {
    pub(crate) fn new(cfg: &Cfg, dominators: &Dominators) -> Loops {
        Loops::up_to_depth(cfg, dominators, usize::MAX).expect("there is no limit")
    }

    /// Gives up early if loops nest more deeply, since the work grows with the depth.
    pub fn up_to_depth(cfg: &Cfg, dominators: &Dominators, limit: usize) -> Option<Loops> {
        let mut loops = Loops { all: PrimaryMap::new(), innermost: SecondaryMap::new() };
        for &header in cfg.order.iter().rev() {
            let latches = cfg.predecessors(header).iter().filter(|&&from| dominators.dominates(header, from));
            let latches: Vec<Block> = latches.copied().collect();
            if !latches.is_empty() && loops.discover(header, latches, cfg) > limit {
                return None;
            }
        }
        for id in loops.all.keys().rev() {
            loops.all[id].depth = loops.all[id].parent.map_or(1, |parent| loops.all[parent].depth + 1);
        }
        for &block in &cfg.order {
            let mut next = loops.innermost[block];
            while let Some(id) = next {
                loops.all[id].blocks.push(block);
                next = loops.all[id].parent;
            }
        }
        Some(loops)
    }

    /// Walks backwards from the latches, stepping over the inner loops that are known already. Returns the number of
    /// levels from this loop inwards, which `depth` holds until all loops are known.
    fn discover(&mut self, header: Block, mut pending: Vec<Block>, cfg: &Cfg) -> usize {
        let id = self.all.push(Loop { header, parent: None, depth: 1, blocks: Vec::new() });
        self.innermost[header] = Some(id);
        while let Some(block) = pending.pop() {
            match self.around(block).last() {
                None => {
                    self.innermost[block] = Some(id);
                    pending.extend(cfg.predecessors(block));
                }
                Some(inner) if inner != id => {
                    self.all[inner].parent = Some(id);
                    self.all[id].depth = self.all[id].depth.max(self.all[inner].depth + 1);
                    pending.extend(cfg.predecessors(self.all[inner].header));
                }
                Some(_) => {}
            }
        }
        self.all[id].depth
    }

    pub fn innermost(&self, block: Block) -> Option<LoopId> {
        self.innermost[block]
    }

    /// The loops that hold a block, from the inside out.
    pub fn around(&self, block: Block) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost[block], |&id| self.all[id].parent)
    }

    pub fn contains(&self, id: LoopId, block: Block) -> bool {
        self.around(block).any(|found| found == id)
    }

    pub fn is_innermost(&self, id: LoopId) -> bool {
        self.all[id].blocks.iter().all(|&block| self.innermost[block] == Some(id))
    }

    pub fn headed_by(&self, block: Block) -> Option<LoopId> {
        self.innermost[block].filter(|&id| self.all[id].header == block)
    }

    pub fn depth(&self, block: Block) -> usize {
        self.innermost[block].map_or(0, |id| self.all[id].depth)
    }
}
