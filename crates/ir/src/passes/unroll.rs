//! Unrolls loops whose trip count is a small constant.
//!
//! The copies are put in front of the loop, which stays: folding then finds that it is never reached.
//! So a wrong count could cost time, but never change a result.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use super::canonical;
use super::copy::Renaming;
use crate::analysis::{LoopId, Origin, Origins, Schedule};
use crate::{Function, InstData, Op, Terminator, Value};

/// The instructions that unrolling may add to one function.
pub const FUNCTION_BUDGET: usize = 24_000;
/// The most trips and instructions of an unrolled loop.
pub const PLAIN_LIMITS: (usize, usize) = (16, 320);
/// The same where unrolling may turn a private array into values. An initialiser's loop visits each of its words.
const ARRAY_LIMITS: (usize, usize) = (MAX_ARRAY_BYTES as usize / 4, 6_000);
/// A larger array is better left in memory.
const MAX_ARRAY_BYTES: u64 = 512;

/// Returns whether any loop was unrolled.
pub fn run(function: &mut Function, plain_limits: (usize, usize), budget: &mut usize) -> bool {
    canonical::run(function);
    let schedule = Schedule::new(function);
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
        let (max_trips, max_size) = if insts().any(indexes_array) { ARRAY_LIMITS } else { plain_limits };
        let size = insts().count() + data.blocks.len();
        let most = max_trips.min(max_size.min(*budget) / size);
        if !insts().any(|inst| inst.op == Op::Barrier)
            && let Some(trips) = count_trips(function, &schedule, id, most)
        {
            *budget -= trips * size;
            peel(function, &schedule, id, trips + 1);
            stale.extend(schedule.loops.around(data.header));
        }
    }
    !stale.is_empty()
}

/// Runs the loop on its constants alone, and counts the times it goes round before it must end.
fn count_trips(function: &Function, schedule: &Schedule, id: LoopId, most: usize) -> Option<usize> {
    let (data, latch) = (&schedule.loops.all[id], schedule.latch(id));
    let mut known: FxHashMap<Value, u64> = FxHashMap::default();
    let lookup =
        |known: &FxHashMap<Value, u64>, value| function.as_constant(value).or(known.get(&value).copied());
    let mut from = schedule.preheader(id);
    for trips in 0..=most {
        let passed =
            function.blocks[data.header].params.iter().zip(&function.blocks[from].terminator.edges()[0].args);
        known = passed.filter_map(|(&param, &arg)| Some((param, lookup(&known, arg)?))).collect();
        if known.is_empty() {
            return None;
        }
        for &block in &data.blocks {
            for inst in function.insts_of(block) {
                let mut words = [0; 3];
                if let Op::Arith(op) = inst.op
                    && inst
                        .args
                        .iter()
                        .zip(&mut words)
                        .all(|(&arg, word)| lookup(&known, arg).map(|bits| *word = bits).is_some())
                {
                    let (last, result) = (function.type_of(*inst.args.last()?), inst.results[0]);
                    known.insert(result, op.evaluate(last, function.type_of(result), words)?);
                }
            }
            if let Terminator::Branch(condition, edges) = &function.blocks[block].terminator
                && let Some(bits) = lookup(&known, *condition)
                && Some(edges[usize::from(bits == 0)].target) == schedule.exit(id)
                && schedule.dominators.dominates(block, latch)
            {
                return Some(trips);
            }
        }
        from = latch;
    }
    None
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
