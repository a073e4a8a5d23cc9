//! Unrolls loops whose trip count is a small constant.
//!
//! The copies are put in front of the loop, which stays: folding then finds that it is never reached. So a wrong count
//! could cost time, but never change a result.

use cranelift_entity::EntitySet;

use super::canonical;
use super::copy::Renaming;
use crate::analysis::{LoopCounters, LoopId, Origin, Origins, Schedule};
use crate::{Function, InstData, Op};

/// The instructions that unrolling may add to one function.
pub const FUNCTION_BUDGET: usize = 24_000;
/// The limits for a loop whose unrolling may let a private array be promoted. They cover a loop that initialises each
/// word.
const ARRAY_LIMITS: UnrollLimits =
    UnrollLimits { iterations: MAX_ARRAY_BYTES as usize / 4, instructions: 6_000 };
/// A larger array is better left in memory.
const MAX_ARRAY_BYTES: u64 = 512;

/// The most iterations and instructions of an unrolled loop.
#[derive(Clone, Copy)]
pub struct UnrollLimits {
    pub iterations: usize,
    pub instructions: usize,
}

impl UnrollLimits {
    pub const USUAL: UnrollLimits = UnrollLimits { iterations: 16, instructions: 320 };
    pub const ONLY_FOR_ARRAYS: UnrollLimits = UnrollLimits { iterations: 0, instructions: 0 };
}

/// Returns whether any loop was unrolled.
pub fn run(function: &mut Function, plain_limits: UnrollLimits, budget: &mut usize) -> bool {
    canonical::run(function);
    let schedule = function.schedule();
    if schedule.loops.all.is_empty() {
        return false;
    }
    let origins = Origins::new(function, &schedule.cfg);
    // The loops around one that was just unrolled wait for the next round.
    let mut stale = EntitySet::new();
    for (id, data) in &schedule.loops.all {
        if stale.contains(id) {
            continue;
        }
        let insts = || data.blocks.iter().flat_map(|&block| function.insts_of(block));
        let indexes_array = |inst: &InstData| {
            let is_small = |slot| function.slots[slot].size <= MAX_ARRAY_BYTES;
            matches!(inst.op, Op::LoadElement(slot) | Op::StoreElement(slot) if is_small(slot))
                || inst.op.accesses_memory()
                    && matches!(origins.of(inst.args[0]), Origin::Slot(slot) if is_small(slot))
        };
        let limits = if insts().any(indexes_array) { ARRAY_LIMITS } else { plain_limits };
        let size = insts().count() + data.blocks.len();
        let most = limits.iterations.min(limits.instructions.min(*budget) / size);
        if !insts().any(|inst| inst.op == Op::Barrier)
            && let Some(iterations) =
                LoopCounters::new(function, &schedule, id).constant_iterations(function, &schedule, most)
        {
            *budget -= iterations * size;
            peel(function, &schedule, id, iterations + 1);
            stale.extend(schedule.loops.around(data.header));
        }
    }
    !stale.is_empty()
}

fn peel(function: &mut Function, schedule: &Schedule, id: LoopId, copies: usize) {
    let data = &schedule.loops.all[id];
    let mut before = schedule.preheader(id);
    for _ in 0..copies {
        let mut renaming = Renaming::default();
        renaming.copy(None, function, &data.blocks);
        function.blocks[before].terminator.edges_mut()[0].target = renaming.blocks[&data.header];
        before = renaming.blocks[&schedule.latch(id)];
    }
    function.blocks[before].terminator.edges_mut()[0].target = data.header;
}
