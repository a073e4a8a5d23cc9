//! Unrolls a counted loop by four, so that its loads of adjacent values become one.
//!
//! The unrolled loop goes in front, and the original runs the remaining iterations.

use rustc_hash::FxHashMap;

use crate::analysis::{
    Address, CounterTest, Extension, Index, Interval, Launches, LoopCounters, LoopId, MemoryFacts, Schedule,
};
use crate::{Arith, Block, Builder, Edge, Effect, Function, InstData, Op, Terminator, Type, Value, Values};

const ITERATIONS: u64 = 4;
const MAX_SIZE: usize = 100;

/// A loop without branches or effects, which runs while `counter < bound`.
struct CountedLoop {
    header: Block,
    counters: LoopCounters,
    insts: Vec<InstData>,
    test: CounterTest,
}

/// `is_wanted` picks the loads that are worth it. Returns whether any loop had one.
pub fn run(
    function: &mut Function,
    launches: &dyn Launches,
    is_wanted: impl Fn(LoopId, &InstData) -> bool,
) -> bool {
    let schedule = function.schedule();
    let facts = MemoryFacts::new(function, &schedule, launches);
    let joinable = schedule.loops.all.keys().filter_map(|id| {
        let old = CountedLoop::new(function, &schedule, id)?;
        let is_sequential_load =
            |inst| old.is_sequential(function, &facts, inst, schedule.latch(id)) && is_wanted(id, inst);
        let sequential: Vec<bool> = old.insts.iter().map(is_sequential_load).collect();
        let step = Some(old.test.step).filter(|step| (1..=32).contains(step))?;
        let is_long = facts.ranges.max_iterations(id).is_none_or(|iterations| iterations >= ITERATIONS);
        (is_long && sequential.contains(&true)).then_some((id, old, sequential, step))
    });
    let joinable: Vec<_> = joinable.collect();
    for (id, old, sequential, step) in &joinable {
        join(function, schedule.preheader(*id), old, sequential, *step);
    }
    !joinable.is_empty()
}

fn join(
    function: &mut Function,
    preheader: Block,
    old: &CountedLoop,
    sequential: &[bool],
    counter_step: u64,
) {
    let params = function.blocks[old.header].params.clone();
    let (header, body) = (function.add_block(&function.types_of(&params)), function.add_block(&[]));
    function.blocks[preheader].terminator.edges_mut()[0].target = header;
    let mut carried = function.blocks[header].params.clone();
    let mut copies: FxHashMap<Value, Value> = params.iter().copied().zip(carried.iter().copied()).collect();

    // The bound is lowered by three iterations, saturating so that it cannot wrap.
    let (mut builder, lead) = (Builder::new(function, preheader), (ITERATIONS - 1) * counter_step);
    let (max, lowest) = match old.test.comparison {
        Arith::SLt => (Arith::SMax, Interval::of_type(builder.type_of(old.test.bound)).0 as u64),
        _ => (Arith::UMax, 0),
    };
    let raised = builder.with_constant(max, old.test.bound, lowest.wrapping_add(lead));
    let bound = builder.with_constant(Arith::Sub, raised, lead);
    builder.block = header;
    let has_all = builder.arith(old.test.comparison, &[copies[&old.test.counter.value], bound]);
    builder.branch(has_all, Edge::new(body, &[]), Edge::new(old.header, &carried));

    builder.block = body;
    let mut loaded: FxHashMap<Value, Values> = FxHashMap::default();
    for iteration in 0..ITERATIONS as usize {
        for (inst, is_sequential) in old.insts.iter().zip(sequential) {
            builder.line = inst.line;
            let args: Values = inst.args.iter().map(|arg| *copies.get(arg).unwrap_or(arg)).collect();
            let types = builder.function.types_of(&inst.results);
            let results = match *is_sequential {
                false => builder.emit(inst.op, &args, &types),
                true => {
                    let all = loaded.entry(inst.results[0]);
                    let all =
                        all.or_insert_with(|| builder.emit(inst.op, &args, &[types[0]; ITERATIONS as usize]));
                    Values::from_slice(&[all[iteration]])
                }
            };
            copies.extend(inst.results.iter().copied().zip(results));
        }
        carried =
            old.counters.recurrences.iter().map(|it| *copies.get(&it.next).unwrap_or(&it.next)).collect();
        copies.extend(params.iter().copied().zip(carried.iter().copied()));
    }
    builder.jump(header, &carried);
}

/// A load of one value, at an address with an index.
fn plain_load(function: &Function, inst: &InstData) -> Option<(Type, Address, Index)> {
    let (Op::Load { volatile: false }, &[result]) = (inst.op, &inst.results[..]) else { return None };
    let address = Address::of(function, inst.args[0]);
    Some((function.type_of(result), address, address.index?))
}

impl CountedLoop {
    fn new(function: &Function, schedule: &Schedule, id: LoopId) -> Option<CountedLoop> {
        let (header, blocks) = (schedule.loops.all[id].header, &schedule.loops.all[id].blocks);
        let counters = LoopCounters::new(function, schedule, id);
        let (test, _) = counters.header_test(function, schedule)?;
        let is_link = |&block: &Block| {
            function.blocks[block].params.is_empty()
                && matches!(function.blocks[block].terminator, Terminator::Jump(_))
        };
        if !blocks[1..].iter().all(is_link) {
            return None;
        }
        let insts: Vec<InstData> =
            blocks.iter().flat_map(|&block| function.insts_of(block)).take(MAX_SIZE + 1).cloned().collect();
        let found = CountedLoop { header, counters, insts, test };
        let is_simple =
            found.insts.len() <= MAX_SIZE && found.insts.iter().all(|inst| inst.op.effect() < Effect::Writes);
        (is_simple && !found.defines(function, test.bound)).then_some(found)
    }

    fn defines(&self, function: &Function, value: Value) -> bool {
        function.blocks[self.header].params.contains(&value)
            || self.insts.iter().any(|inst| inst.results.contains(&value))
    }

    /// Whether a load's address advances by exactly its own size on each iteration.
    fn is_sequential(&self, function: &Function, facts: &MemoryFacts, inst: &InstData, latch: Block) -> bool {
        let Some((ty, address, index)) = plain_load(function, inst) else { return false };
        let step = self.step_of(function, index.value, 4).filter(|_| !self.defines(function, address.base));
        let Interval(low, high) = facts.ranges.at(index.value, latch);
        // An index that may wrap is acceptable only if it is out of bounds both before and after the wrap.
        let wrap_is_out_of_bounds = facts.launches.has_small_objects()
            && facts.is_start(address.base)
            && (address.displacement as i64).unsigned_abs() < 1 << 20;
        let is_exact = match index.extension {
            Extension::None => true,
            Extension::Signed => {
                high - low < 1 << 31
                    || wrap_is_out_of_bounds
                    || (index.value, self.test.comparison) == (self.test.counter.value, Arith::SLt)
            }
            Extension::Unsigned => {
                low >= 0 || (index.value, self.test.comparison) == (self.test.counter.value, Arith::ULt)
            }
        };
        is_exact && step.and_then(|step| step.checked_mul(index.scale)) == Some(ty.bytes())
    }

    /// The constant that each iteration adds to a value.
    fn step_of(&self, function: &Function, value: Value, depth: u32) -> Option<u64> {
        if let Some(recurrence) = self.counters.get(value) {
            return recurrence.step;
        }
        if !self.defines(function, value) {
            return Some(0);
        }
        let step = |value| self.step_of(function, value, depth.checked_sub(1)?);
        match (function.as_arith(value)?, self.test.comparison) {
            ((Arith::Add, &[a, b]), _) => step(a)?.checked_add(step(b)?),
            // The loop's own test keeps the counter from wrapping.
            ((Arith::SExtend, &[narrow]), Arith::SLt) | ((Arith::UExtend, &[narrow]), Arith::ULt)
                if narrow == self.test.counter.value =>
            {
                step(narrow)
            }
            _ => None,
        }
    }
}
