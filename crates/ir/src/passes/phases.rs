//! Cuts a kernel into phases: functions that run from one place where work-items wait to the next. Here "barrier" also
//! covers yield points and regroups.
//!
//! A value that lives across a barrier is recomputed if that is cheap. Otherwise it becomes a variable, which a phase
//! restores from a cell at its start and keeps there at its end.
//!
//! A yield is rare, so the code before it also goes on past it. All yields therefore resume in one phase, which a cell
//! tells where to go on. With a phase for each, the later code would be copied once for every yield.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::{PassManager, copy, promote, reducible};
use crate::analysis::{Interval, Launches, MemoryFacts, Origin, Origins};
use crate::{
    Arith, Block, Builder, Cfg, Edge, Effect, Function, Op, PhaseOp, Slot, Terminator, Type, Value, Values,
};

/// The most instructions that are repeated to save a cell.
const MAX_RECOMPUTED: u32 = 16;
/// The trip count assumed for a loop around a barrier, when it is unknown.
const USUAL_ITERATIONS: u64 = 24;

pub struct Phases {
    /// The first is the kernel's start. All keep the kernel's parameters and slots.
    pub functions: Vec<Function>,
    /// For each later phase, what comes before it.
    pub waits: Vec<Wait>,
    /// The type and the bounds of what each cell holds.
    pub cells: Vec<(Type, Interval)>,
    /// An estimate of how often each phase runs.
    pub run_counts: Vec<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wait {
    Barrier,
    Yield,
    Regroup,
}

struct Barrier {
    wait: Wait,
    before: Block,
    after: Block,
    live: Vec<Value>,
}

/// How a value gets across barriers.
#[derive(Clone, Copy)]
enum Carrier {
    Recomputed,
    /// An address is kept as its distance from its origin, so that the origin is not forgotten.
    Cell {
        number: u32,
        slot: Slot,
        origin: Origin,
    },
}

/// Returns `None` if the phases together would have more than `limit` instructions.
pub fn cut_into_phases(
    kernel: &Function,
    launches: &dyn Launches,
    limit: usize,
    manager: &PassManager,
) -> Option<Phases> {
    let mut function = super::canonical_copy(kernel);
    let mut barriers = split_blocks(&mut function);
    if barriers.is_empty() {
        return Some(Phases {
            functions: vec![function],
            waits: Vec::new(),
            cells: Vec::new(),
            run_counts: vec![1.0],
        });
    }
    let cfg = function.cfg();
    let homes = function.homes();
    find_live_values(&function, &cfg, &homes, &mut barriers);
    let carriers = choose_carriers(&mut function, &cfg, &barriers);
    let schedule = function.schedule();
    let facts = MemoryFacts::new(&function, &schedule, launches);
    let mut cells = describe_cells(&function, &facts, &barriers, &carriers);
    let iterations = |id| facts.ranges.max_iterations(id).unwrap_or(USUAL_ITERATIONS) as f32;
    let (yields, others): (Vec<&Barrier>, Vec<&Barrier>) =
        barriers.iter().partition(|it| it.wait == Wait::Yield);
    let mut waits: Vec<Wait> = others.iter().map(|barrier| barrier.wait).collect();
    let mut run_counts = vec![1.0];
    run_counts
        .extend(others.iter().map(|it| schedule.loops.around(it.before).map(iterations).product::<f32>()));
    for &block in &cfg.order {
        carry_through(&mut Builder::new(&mut function, block), &homes, &carriers);
    }
    let mut starts: Vec<Block> =
        (1..).zip(others).map(|(next, it)| bridge(&mut function, it, next, &carriers)).collect();
    if !yields.is_empty() {
        starts.push(bridge_yields(
            &mut function,
            &yields,
            starts.len() as u32 + 1,
            cells.len() as u32,
            &carriers,
        ));
        cells.push((Type::I32, Interval(0, yields.len() as i64 - 1)));
        waits.push(Wait::Yield);
        run_counts.push(0.0);
    }

    let (entry, mut phases, mut size) = (function.entry(), Vec::new(), 0);
    for start in [None].into_iter().chain(starts.into_iter().map(Some)) {
        if let Some(start) = start {
            function.blocks[entry].insts.clear();
            Builder::new(&mut function, entry).jump(start, &[]);
        }
        let mut phase = copy::compact_keeping_slots(&function, kernel.slots.len());
        size += phase.size();
        if size > limit {
            return None;
        }
        reducible::run(&mut phase);
        promote::run_from(&mut phase, kernel.slots.len());
        manager.simplify(&mut phase);
        drop_idle_keeps(&mut phase);
        phases.push(phase);
    }
    Some(Phases { functions: phases, waits, cells, run_counts })
}

fn describe_cells(
    function: &Function,
    facts: &MemoryFacts,
    barriers: &[Barrier],
    carriers: &FxHashMap<Value, Carrier>,
) -> Vec<(Type, Interval)> {
    let mut cells = BTreeMap::<u32, (Type, Interval)>::new();
    for (barrier, &value) in
        barriers.iter().flat_map(|barrier| barrier.live.iter().map(move |value| (barrier, value)))
    {
        let (Carrier::Cell { number, origin, .. }, ty) = (carriers[&value], function.type_of(value)) else {
            continue;
        };
        let range = match (origin, facts.ranges.offset_at(value, barrier.before)) {
            (Origin::Unknown, _) => facts.ranges.at(value, barrier.before),
            (_, (root, Some(offsets))) if facts.is_start(root) => offsets,
            _ => Interval::of_type(ty),
        };
        cells.entry(number).and_modify(|(_, known)| *known = known.union(range)).or_insert((ty, range));
    }
    cells.into_values().collect()
}

fn split_blocks(function: &mut Function) -> Vec<Barrier> {
    let mut barriers = Vec::new();
    let yields = function.all_insts().any(|inst| inst.op == Op::Yield);
    for mut block in function.schedule().order.iter().copied() {
        let terminator = std::mem::take(&mut function.blocks[block].terminator);
        for inst in std::mem::take(&mut function.blocks[block].insts) {
            let wait = match function.insts[inst].op {
                Op::Barrier => Wait::Barrier,
                Op::Yield => Wait::Yield,
                Op::Regroup if yields => Wait::Regroup,
                _ => {
                    function.blocks[block].insts.push(inst);
                    continue;
                }
            };
            let after = function.add_block(&[]);
            Builder::new(function, block).jump(after, &[]);
            barriers.push(Barrier {
                wait,
                before: std::mem::replace(&mut block, after),
                after,
                live: Vec::new(),
            });
        }
        function.blocks[block].terminator = terminator;
    }
    barriers
}

/// Walks from each value's uses back to its definition, and notes the barriers on the way.
fn find_live_values(
    function: &Function,
    cfg: &Cfg,
    homes: &SecondaryMap<Value, Option<Block>>,
    barriers: &mut [Barrier],
) {
    let barrier_at: FxHashMap<Block, usize> = barriers.iter().map(|barrier| barrier.after).zip(0..).collect();
    let mut users: BTreeMap<Value, Vec<Block>> = BTreeMap::new();
    for &block in &cfg.order {
        let is_foreign = |&value: &Value| {
            homes[value].is_some_and(|home| home != block) && !function.params().contains(&value)
        };
        function
            .uses_in(block)
            .filter(is_foreign)
            .for_each(|value| users.entry(value).or_default().push(block));
    }
    let mut last_visitor = SecondaryMap::<Block, Option<Value>>::new();
    for (value, mut pending) in users {
        while let Some(block) = pending.pop() {
            if homes[value] != Some(block) && last_visitor[block].replace(value) != Some(value) {
                barrier_at.get(&block).inspect(|&&index| barriers[index].live.push(value));
                pending.extend(cfg.predecessors(block));
            }
        }
    }
}

fn choose_carriers(function: &mut Function, cfg: &Cfg, barriers: &[Barrier]) -> FxHashMap<Value, Carrier> {
    let mut costs = SecondaryMap::<Value, Option<u32>>::new();
    function.params().iter().for_each(|&param| costs[param] = Some(0));
    for inst in cfg.order.iter().flat_map(|&block| function.insts_of(block)) {
        if inst.op.effect() == Effect::None && !matches!(inst.op, Op::Math(_)) {
            let operands = inst.args.iter().map(|&arg| costs[arg].or(function.as_constant(arg).map(|_| 0)));
            costs[inst.results[0]] =
                operands.chain([Some(1)]).sum::<Option<u32>>().filter(|&cost| cost <= MAX_RECOMPUTED);
        }
    }
    let origins = Origins::new(function, cfg);
    let (mut carriers, mut numbers) = (FxHashMap::default(), 0..);
    for &value in barriers.iter().flat_map(|barrier| &barrier.live) {
        carriers.entry(value).or_insert_with(|| match costs[value] {
            Some(_) => Carrier::Recomputed,
            None => Carrier::Cell {
                number: numbers.next().unwrap_or_default(),
                slot: function.add_slot(8, 8),
                origin: if function.type_of(value) == Type::I64 {
                    origins.of(value)
                } else {
                    Origin::Unknown
                },
            },
        });
    }
    carriers
}

/// Fetches the carried values that the block uses, and stores those that it defines.
fn carry_through(
    builder: &mut Builder,
    homes: &SecondaryMap<Value, Option<Block>>,
    carriers: &FxHashMap<Value, Carrier>,
) {
    let block = builder.block;
    let used: Vec<Value> =
        builder.function.uses_in(block).filter(|&value| homes[value] != Some(block)).collect();
    let own = builder.function.blocks[block].insts.len();
    let mut fetched = FxHashMap::default();
    for (value, carrier) in used.into_iter().filter_map(|value| Some((value, *carriers.get(&value)?))) {
        fetched.entry(value).or_insert_with(|| match carrier {
            Carrier::Recomputed => recompute(builder, value),
            Carrier::Cell { slot, origin, .. } => {
                let kept = read(builder, slot, builder.type_of(value));
                origin.address(builder).map_or(kept, |base| builder.arith(Arith::Offset, &[base, kept]))
            }
        });
    }
    builder.function.blocks[block].insts.rotate_left(own);
    builder.function.map_uses_in(block, |value| fetched.get(&value).copied().unwrap_or(value));

    let results = builder.function.insts_of(block).flat_map(|inst| &inst.results);
    let defined: Vec<Value> = builder.function.blocks[block].params.iter().chain(results).copied().collect();
    for value in defined {
        if let Some(&Carrier::Cell { slot, origin, .. }) = carriers.get(&value) {
            let kept =
                origin.address(builder).map_or(value, |base| builder.arith(Arith::Sub, &[value, base]));
            write(builder, slot, kept);
        }
    }
}

/// Recurses no deeper than [`MAX_RECOMPUTED`].
fn recompute(builder: &mut Builder, value: Value) -> Value {
    let Some(inst) = builder.function.producer(value).cloned() else { return value };
    let args: Values = inst.args.iter().map(|&arg| recompute(builder, arg)).collect();
    builder.emit_one(inst.op, &args, builder.type_of(value))
}

fn read(builder: &mut Builder, slot: Slot, ty: Type) -> Value {
    let address = builder.emit_one(Op::SlotAddress(slot), &[], Type::I64);
    builder.load(address, ty)
}

fn write(builder: &mut Builder, slot: Slot, value: Value) {
    let address = builder.emit_one(Op::SlotAddress(slot), &[], Type::I64);
    builder.store(address, value);
}

/// Ends a phase at the barrier, and returns the block at which phase `next` starts.
fn bridge(
    function: &mut Function,
    barrier: &Barrier,
    next: u32,
    carriers: &FxHashMap<Value, Carrier>,
) -> Block {
    let start = function.add_block(&[]);
    for &value in &barrier.live {
        let (Carrier::Cell { number, slot, .. }, ty) = (carriers[&value], function.type_of(value)) else {
            continue;
        };
        let mut builder = Builder::new(function, barrier.before);
        let kept = read(&mut builder, slot, ty);
        builder.emit(Op::Phase(PhaseOp::Keep(number)), &[kept], &[]);
        builder.block = start;
        let restored = builder.emit_one(Op::Phase(PhaseOp::Restore(number)), &[], ty);
        write(&mut builder, slot, restored);
    }
    let mut builder = Builder::new(function, barrier.before);
    builder.emit(Op::Phase(PhaseOp::Suspend(next)), &[], &[]);
    builder.terminate(Terminator::default());
    Builder::new(function, start).jump(barrier.after, &[]);
    start
}

/// Bridges all yields to the phase `next`, and returns its first block. `cell` holds the number of the yield.
fn bridge_yields(
    function: &mut Function,
    yields: &[&Barrier],
    next: u32,
    cell: u32,
    carriers: &FxHashMap<Value, Carrier>,
) -> Block {
    let first = function.add_block(&[]);
    let mut dispatch = first;
    let which = Builder::new(function, first).emit_one(Op::Phase(PhaseOp::Restore(cell)), &[], Type::I32);
    for (number, barrier) in (0..).zip(yields) {
        let own = function.constant(Type::I32, number);
        Builder::new(function, barrier.before).emit(Op::Phase(PhaseOp::Keep(cell)), &[own], &[]);
        let start = bridge(function, barrier, next, carriers);
        let mut builder = Builder::new(function, dispatch);
        if number + 1 == yields.len() as u64 {
            builder.jump(start, &[]);
        } else {
            dispatch = builder.function.add_block(&[]);
            let is_own = builder.arith(Arith::Eq, &[which, own]);
            builder.branch(is_own, Edge::new(start, &[]), Edge::new(dispatch, &[]));
        }
    }
    first
}

/// Drops each `Keep` that stores the value just restored from the same cell.
fn drop_idle_keeps(phase: &mut Function) {
    for block in phase.blocks.keys() {
        let mut insts = std::mem::take(&mut phase.blocks[block].insts);
        insts.retain(|&inst| match phase.insts[inst].op {
            Op::Phase(PhaseOp::Keep(cell)) => phase
                .producer(phase.insts[inst].args[0])
                .is_none_or(|source| source.op != Op::Phase(PhaseOp::Restore(cell))),
            _ => true,
        });
        phase.blocks[block].insts = insts;
    }
}
