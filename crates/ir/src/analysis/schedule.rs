//! Computes the order in which executors visit the blocks of a function whose loops are canonical.
//!
//! Only back edges point backwards. A block is followed by those it dominates, and a loop is contiguous from its header
//! to its latch, directly followed by its exit. So running the earliest block at which lanes wait reconverges them as
//! soon as possible.

use std::ops::Deref;
use std::sync::Arc;

use cranelift_entity::SecondaryMap;

use super::{LoopId, LoopNest};
use crate::Block;

pub struct Schedule {
    nest: Arc<LoopNest>,
    pub order: Vec<Block>,
    position: SecondaryMap<Block, u32>,
    exits: SecondaryMap<LoopId, Option<Block>>,
}

impl Deref for Schedule {
    type Target = LoopNest;

    #[inline]
    fn deref(&self) -> &LoopNest {
        &self.nest
    }
}

impl Schedule {
    pub(crate) fn new(nest: Arc<LoopNest>) -> Schedule {
        let LoopNest { cfg, dominators, loops } = &*nest;
        let mut exits = SecondaryMap::new();
        let mut children = SecondaryMap::<Block, Vec<Block>>::new();
        for &block in &cfg.order[1..] {
            let parent = dominators.parent(block).expect("only the entry has no dominator");
            match loops.innermost(parent).filter(|&left| !loops.contains(left, block)) {
                Some(left) => exits[left] = Some(block),
                None => children[parent].push(block),
            }
        }
        for (id, data) in &loops.all {
            children[data.header].extend(exits[id]);
        }
        let (mut order, mut position) = (Vec::new(), SecondaryMap::new());
        let mut pending = vec![cfg.order[0]];
        while let Some(block) = pending.pop() {
            position[block] = order.len() as u32;
            order.push(block);
            pending.extend(children[block].iter().rev());
        }
        Schedule { nest, order, position, exits }
    }

    pub fn position(&self, block: Block) -> usize {
        self.position[block] as usize
    }

    pub fn latch(&self, id: LoopId) -> Block {
        let data = &self.loops.all[id];
        self.order[self.position(data.header) + data.blocks.len() - 1]
    }

    /// The block that all edges out of the loop lead to. An endless loop has none.
    pub fn exit(&self, id: LoopId) -> Option<Block> {
        self.exits[id]
    }

    /// The loop that a block is the exit of.
    pub fn left_through(&self, block: Block) -> Option<LoopId> {
        let before = self.order[self.position(block).checked_sub(1)?];
        self.loops.innermost(before).filter(|&id| self.exits[id] == Some(block))
    }
}
