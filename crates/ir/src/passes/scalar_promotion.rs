//! Scalar promotion: keeps a memory location in an SSA value through a loop.
//!
//! A load is hoisted out of its loop if no store there can alias it. If it reads what the iteration before has stored,
//! the loop carries that value, and a store to a fixed address is made once, after the loop. Only accesses that are
//! sure to be in bounds are moved.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::canonical;
use super::store_forwarding::touches;
use crate::analysis::{
    Launches, LoopCounters, LoopId, MemoryEffect, MemoryFacts, PlainAccess, Recurrence, Schedule, Sum, Term,
};
use crate::{Block, Builder, Edge, Function, Inst, InstData, Terminator, Type, Value, Values};

/// A loop with more accesses than this is left alone, since each is compared with the others.
const MAX_ACCESSES: usize = 128;

struct Promotion {
    id: LoopId,
    load: Inst,
    /// The load's address on the first iteration.
    first: Sum,
    /// The store whose values the load gets on later iterations, and whether it can wait for the loop's end.
    store: Option<(Inst, bool)>,
}

/// Returns whether anything moved. Each call takes an access out of one loop.
pub fn run(function: &mut Function, launches: &dyn Launches) -> bool {
    canonical::run(function);
    let schedule = function.schedule();
    if schedule.loops.all.is_empty() {
        return false;
    }
    let facts = MemoryFacts::new(function, &schedule, launches);
    let (touches, homes) = (touches(function, &schedule, &facts), function.homes());
    let finder = |id| PromotionFinder { function, schedule: &schedule, facts: &facts, homes: &homes, id };
    let moves: Vec<Promotion> = schedule.loops.all.keys().flat_map(|id| finder(id).moves(&touches)).collect();
    let (mut loaded, mut dropped, mut sunk) = (SecondaryMap::new(), EntitySet::new(), Vec::new());
    for Promotion { id, load, first, store } in &moves {
        let InstData { op, results, line, .. } = function.insts[*load].clone();
        let types = function.types_of(&results);
        let mut builder = Builder { line, ..Builder::new(function, schedule.preheader(*id)) };
        let address = first.emit(&mut builder);
        let mut values = builder.emit(op, &[address], &types);
        if let Some((store, can_wait)) = *store {
            let stored = function.insts[store].args.clone();
            values
                .iter_mut()
                .zip(&stored[1..])
                .for_each(|(it, &next)| *it = add_loop_param(function, &schedule, *id, [*it, next]));
            if can_wait {
                dropped.insert(store);
                sunk.push((*id, store, [&[address], &values[..]].concat()));
            }
        }
        results.iter().zip(values).for_each(|(&result, value)| loaded[result] = Some(value));
    }
    sunk.iter().for_each(|(id, store, args)| store_after(function, &schedule, *id, *store, args));
    function.blocks.values_mut().for_each(|data| data.insts.retain(|&inst| !dropped.contains(inst)));
    function.replace_uses(&loaded);
    !moves.is_empty()
}

fn add_loop_param(function: &mut Function, schedule: &Schedule, id: LoopId, values: [Value; 2]) -> Value {
    for (from, value) in [schedule.preheader(id), schedule.latch(id)].into_iter().zip(values) {
        function.blocks[from].terminator.edges_mut()[0].args.push(value);
    }
    function.add_param(schedule.loops.all[id].header, function.type_of(values[0]))
}

/// Sinks a store to the loop's exit. It runs only if the loop ran an iteration, since otherwise the location may belong
/// to another work-item.
fn store_after(function: &mut Function, schedule: &Schedule, id: LoopId, store: Inst, args: &[Value]) {
    let flags = [0, 1].map(|bits| function.constant(Type::Bool, bits));
    let (has_run, way_out) = (add_loop_param(function, schedule, id, flags), function.add_block(&[]));
    let edges = function.blocks[schedule.loops.all[id].header].terminator.edges_mut();
    let is_inside = |edge: &Edge| schedule.loops.contains(id, edge.target);
    let onward = std::mem::replace(&mut edges[usize::from(is_inside(&edges[0]))], Edge::new(way_out, &[]));
    let InstData { op, line, .. } = function.insts[store];
    let mut builder = Builder { line, ..Builder::new(function, way_out) };
    builder.either(
        has_run,
        |builder, has_run| if has_run { builder.emit(op, args, &[]) } else { Values::new() },
    );
    builder.terminate(Terminator::Jump(onward));
}

struct PromotionFinder<'a> {
    function: &'a Function,
    schedule: &'a Schedule,
    facts: &'a MemoryFacts<'a>,
    homes: &'a SecondaryMap<Value, Option<Block>>,
    id: LoopId,
}

/// An access of the loop, in the schedule's order.
type Found<'t> = (Inst, Block, &'t PlainAccess);

impl PromotionFinder<'_> {
    fn moves(&self, touches: &SecondaryMap<Inst, MemoryEffect>) -> Vec<Promotion> {
        let mut all: Vec<Found> = Vec::new();
        for &block in &self.schedule.loops.all[self.id].blocks {
            for &inst in &self.function.blocks[block].insts {
                match &touches[inst] {
                    MemoryEffect::Nothing => {}
                    MemoryEffect::Plain(access) if all.len() < MAX_ACCESSES => {
                        all.push((inst, block, access))
                    }
                    _ => return Vec::new(),
                }
            }
        }
        all.iter()
            .filter(|&&(_, block, load)| !load.is_write && self.is_own(block))
            .filter_map(|load| self.promotion_for(load, &all))
            .collect()
    }

    /// Whether the block is in this loop and in none inside it.
    fn is_own(&self, block: Block) -> bool {
        self.schedule.loops.innermost(block) == Some(self.id) && !self.function.is_rare(block)
    }

    fn is_invariant(&self, value: Value) -> bool {
        !self.homes[value].is_some_and(|home| self.schedule.loops.contains(self.id, home))
    }

    fn promotion_for(&self, &(load, block, access): &Found, all: &[Found]) -> Option<Promotion> {
        let (first, step) = self.start_and_step(&access.address)?;
        let preheader = self.schedule.preheader(self.id);
        let offsets = first.offsets(&self.facts.ranges, preheader)?;
        if !self.facts.has_room(first.root, offsets, access.bytes(), false) {
            return None;
        }
        let may_meet = |other: &PlainAccess| match step {
            0 => self.facts.may_meet(access, other),
            _ => self.facts.may_share(access, other),
        };
        let others: Vec<&Found> =
            all.iter().filter(|&&(inst, _, other)| inst != load && may_meet(other)).collect();
        let stores: Vec<&Found> = others.iter().copied().filter(|(.., other)| other.is_write).collect();
        let &[&(store, store_block, stored)] = &stores[..] else {
            return (stores.is_empty() && step == 0).then_some(Promotion {
                id: self.id,
                load,
                first,
                store: None,
            });
        };
        let position = |inst| all.iter().position(|found| found.0 == inst);
        let is_handed_on = stored.is_allowed
            && (stored.element, stored.count) == (access.element, access.count)
            && access.address.distance_to(&stored.address) == Some(step)
            && self.is_own(store_block)
            && self.schedule.dominators.dominates(store_block, self.schedule.latch(self.id))
            && self.schedule.dominators.dominates(block, store_block)
            && position(load) < position(store);
        let header = self.schedule.loops.all[self.id].header;
        let leaves_at_top =
            self.schedule.exit(self.id).is_some_and(|exit| self.schedule.cfg.predecessors(exit) == [header]);
        let can_wait = step == 0 && others.len() == 1 && leaves_at_top && store_block != header;
        is_handed_on.then_some(Promotion { id: self.id, load, first, store: Some((store, can_wait)) })
    }

    /// An address on the first iteration, and the constant that each iteration adds to it.
    fn start_and_step(&self, address: &Sum) -> Option<(Sum, i64)> {
        let (mut first, mut step) = (address.clone(), 0i64);
        let (counters, latch) =
            (LoopCounters::new(self.function, self.schedule, self.id), self.schedule.latch(self.id));
        for Term { value, scale, .. } in first.terms.iter_mut().filter(|term| !self.is_invariant(term.value))
        {
            let Recurrence { start, next, step: Some(bits), .. } = counters.get(*value)? else { return None };
            self.facts.ranges.unwrapped_at(next, latch).filter(|_| self.facts.ranges.of(*value).0 >= 0)?;
            step = step.checked_add(self.function.type_of(next).sign_extend(bits).checked_mul(*scale)?)?;
            *value = start;
        }
        // Counters whose steps cancel would still name different values on each iteration.
        (self.is_invariant(address.root) && (step != 0 || first == *address)).then_some((first, step))
    }
}
