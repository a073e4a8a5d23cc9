//! Store forwarding: replaces a load by the values of an earlier load or store, and drops dead stores.
//!
//! A store is forwarded only if it is surely in bounds, since an out-of-bounds store is dropped.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::canonical;
use crate::analysis::{Launches, MemoryEffect, MemoryFacts, PlainAccess, Schedule};
use crate::{Block, Function, Inst, Value, Values};

/// How many accesses are remembered, and across how many instructions of other blocks.
const MAX_KNOWN: usize = 48;
const MAX_PASSED: usize = 400;

#[derive(Clone)]
struct Available<'t> {
    access: &'t PlainAccess,
    values: Values,
    /// A store of the present block that nothing can have read yet.
    unread: Option<Inst>,
}

pub fn run(function: &mut Function, launches: &dyn Launches) {
    canonical::run(function);
    let schedule = function.schedule();
    let facts = MemoryFacts::new(function, &schedule, launches);
    let touches = touches(function, &schedule, &facts);
    let mut at_end = SecondaryMap::<Block, Vec<Available>>::new();
    let (mut loaded, mut dropped) = (SecondaryMap::<Value, Option<Value>>::new(), EntitySet::new());
    for &block in &schedule.order {
        let mut known = schedule.dominators.parent(block).map_or(Vec::new(), |parent| at_end[parent].clone());
        known.iter_mut().for_each(|entry| entry.unread = None);
        let passed =
            blocks_on_the_way(&schedule, block).iter().flat_map(|&other| &function.blocks[other].insts);
        for (count, &inst) in passed.enumerate() {
            match &touches[inst] {
                _ if known.is_empty() => break,
                _ if count == MAX_PASSED => known.clear(),
                MemoryEffect::Anything => known.clear(),
                MemoryEffect::Plain(store) if store.is_write => {
                    known.retain(|it| !facts.may_meet(it.access, store))
                }
                _ => {}
            }
        }
        for &inst in &function.blocks[block].insts {
            let (data, MemoryEffect::Plain(access)) = (&function.insts[inst], &touches[inst]) else {
                known.retain(|_| matches!(touches[inst], MemoryEffect::Nothing));
                continue;
            };
            let same = known.iter().find(|entry| entry.access.matches(access));
            if access.is_write {
                dropped.extend(same.and_then(|entry| entry.unread));
                known.retain(|entry| !facts.may_meet(entry.access, access));
                if access.is_allowed {
                    known.push(Available { access, values: data.args[1..].into(), unread: Some(inst) });
                }
            } else if let Some(entry) = same {
                data.results
                    .iter()
                    .zip(&entry.values)
                    .for_each(|(&result, &value)| loaded[result] = Some(value));
            } else {
                known
                    .iter_mut()
                    .filter(|entry| facts.may_meet(entry.access, access))
                    .for_each(|it| it.unread = None);
                known.push(Available { access, values: data.results.clone(), unread: None });
            }
            known.drain(..known.len().saturating_sub(MAX_KNOWN));
        }
        at_end[block] = known;
    }
    function.blocks.values_mut().for_each(|data| data.insts.retain(|&inst| !dropped.contains(inst)));
    function.replace_uses(&loaded);
}

pub fn touches(
    function: &Function,
    schedule: &Schedule,
    facts: &MemoryFacts,
) -> SecondaryMap<Inst, MemoryEffect> {
    let mut touches = SecondaryMap::with_default(MemoryEffect::Nothing);
    for &block in &schedule.order {
        function.blocks[block]
            .insts
            .iter()
            .for_each(|&inst| touches[inst] = facts.touch(&function.insts[inst], block));
    }
    touches
}

/// The blocks that may run between a block's immediate dominator and itself.
fn blocks_on_the_way(schedule: &Schedule, block: Block) -> &[Block] {
    match (schedule.loops.headed_by(block), schedule.dominators.parent(block)) {
        (Some(id), _) => &schedule.loops.all[id].blocks,
        (None, Some(parent)) if schedule.cfg.predecessors(block).len() > 1 => {
            &schedule.order[schedule.position(parent) + 1..schedule.position(block)]
        }
        _ => &[],
    }
}
