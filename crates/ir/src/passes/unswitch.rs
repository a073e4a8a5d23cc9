//! Moves a branch whose condition a loop does not change out of that loop, which gets a copy for each side.
//!
//! If the lanes of a batch disagree about the condition, both copies run. So this does not always pay.

use super::Renaming;
use crate::analysis::{LoopId, Schedule};
use crate::{Block, Edge, Function, Op, Terminator, Type, Value};

/// The instructions that a math function counts as.
const MATH_SIZE: usize = 20;

/// Whether `run` would change this function, whose loops are canonical.
pub fn applies_to(function: &Function, most_instructions: usize) -> bool {
    find(function, &function.schedule(), most_instructions).is_some()
}

/// Unswitches one canonical loop, the outermost that is small enough. Returns whether there was one.
pub fn run(function: &mut Function, most_instructions: usize) -> bool {
    let schedule = function.schedule();
    let Some((id, condition)) = find(function, &schedule, most_instructions) else { return false };
    let (data, preheader) = (&schedule.loops.all[id], schedule.preheader(id));
    let blocks = &schedule.order[schedule.position(data.header)..][..data.blocks.len()];
    let entering = function.blocks[preheader].terminator.edges()[0].args.clone();
    let sides = [1, 0].map(|truth| {
        let mut copy = Renaming::default();
        copy.values.insert(condition, function.constant(Type::Bool, truth));
        copy.copy(None, function, blocks);
        Edge::new(copy.blocks[&data.header], &entering)
    });
    function.blocks[preheader].terminator = Terminator::Branch(condition, sides);
    blocks.iter().for_each(|&block| function.blocks[block] = Default::default());
    true
}

fn find(function: &Function, schedule: &Schedule, most_instructions: usize) -> Option<(LoopId, Value)> {
    let homes = function.homes();
    let invariant_condition = |id: LoopId, block: Block| match function.blocks[block].terminator {
        Terminator::Branch(condition, ref edges) => Some(condition).filter(|&condition| {
            homes[condition].is_some_and(|home| !schedule.loops.contains(id, home))
                && edges.iter().all(|edge| schedule.loops.contains(id, edge.target))
        }),
        _ => None,
    };
    let mut loops = schedule.order.iter().filter_map(|&block| schedule.loops.headed_by(block));
    loops.find_map(|id| {
        let blocks = &schedule.loops.all[id].blocks;
        let mut ops = blocks.iter().flat_map(|&block| function.insts_of(block)).map(|inst| inst.op);
        ops.try_fold(most_instructions, |left, op| {
            let size = if matches!(op, Op::Math(_)) { MATH_SIZE } else { 1 };
            left.checked_sub(size).filter(|_| needs_no_other_lanes(op))
        })?;
        Some((id, blocks.iter().find_map(|&block| invariant_condition(id, block))?))
    })
}

/// The two copies run one after the other, so their lanes are no longer in step.
fn needs_no_other_lanes(op: Op) -> bool {
    use Op::*;
    matches!(op, Arith(_) | Math(_) | WorkItem(_) | SlotAddress(_) | GlobalAddress(_) | Rare)
        || matches!(
            op,
            Load { volatile: false } | Store { volatile: false } | LoadElement(_) | StoreElement(_)
        )
}
