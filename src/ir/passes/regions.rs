//! Cuts a kernel at its barriers into regions: functions that run from one barrier to the next.
//!
//! A value that lives across a barrier is computed again if that is cheap. Otherwise it becomes a
//! variable, which a region restores from a cell at its start and keeps there at its end.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::{copy, promote, reducible, simplify};
use crate::ir::analysis::{Origin, Origins};
use crate::ir::{Arith, Block, Builder, Cfg, Function, Op, RegionOp, Slot, Terminator, Type, Value, Values};

/// The most instructions that are repeated to save a cell.
const MAX_RECOMPUTED: u32 = 16;

struct Barrier {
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

/// The first region is the kernel's start. All keep the kernel's parameters and slots. Gives nothing
/// if the regions together would have more than `limit` instructions.
pub fn cut_at_barriers(kernel: &Function, limit: usize) -> Option<Vec<Function>> {
    let mut function = kernel.clone();
    let mut barriers = split_blocks(&mut function);
    if barriers.is_empty() {
        return Some(vec![function]);
    }
    let cfg = Cfg::new(&function);
    let homes = function.homes();
    find_live_values(&function, &cfg, &homes, &mut barriers);
    let carriers = choose_carriers(&mut function, &cfg, &barriers);
    for &block in &cfg.order {
        carry_through(&mut Builder::new(&mut function, block), &homes, &carriers);
    }
    let mut starts = Vec::new();
    for (next, barrier) in (1..).zip(&barriers) {
        starts.push(bridge(&mut function, barrier, next, &carriers));
    }

    let (entry, mut regions, mut size) = (function.entry(), Vec::new(), 0);
    for start in [None].into_iter().chain(starts.into_iter().map(Some)) {
        if let Some(start) = start {
            function.blocks[entry].insts.clear();
            Builder::new(&mut function, entry).jump(start, &[]);
        }
        let mut region = copy::compact_keeping_slots(&function, kernel.slots.len());
        size += region.size();
        if size > limit {
            return None;
        }
        reducible::run(&mut region);
        promote::run_from(&mut region, kernel.slots.len());
        simplify(&mut region);
        drop_idle_keeps(&mut region);
        regions.push(region);
    }
    Some(regions)
}

fn split_blocks(function: &mut Function) -> Vec<Barrier> {
    let mut barriers = Vec::new();
    for mut block in Cfg::new(function).order {
        let terminator = std::mem::take(&mut function.blocks[block].terminator);
        for inst in std::mem::take(&mut function.blocks[block].insts) {
            if function.insts[inst].op != Op::Barrier {
                function.blocks[block].insts.push(inst);
                continue;
            }
            let after = function.add_block(&[]);
            Builder::new(function, block).jump(after, &[]);
            barriers.push(Barrier { before: std::mem::replace(&mut block, after), after, live: Vec::new() });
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
        if matches!(inst.op, Op::Arith(_) | Op::WorkItem(_) | Op::SlotAddress(_) | Op::GlobalAddress(_)) {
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
                address_of(builder, origin).map_or(kept, |base| builder.arith(Arith::Offset, &[base, kept]))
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
                address_of(builder, origin).map_or(value, |base| builder.arith(Arith::Sub, &[value, base]));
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

fn address_of(builder: &mut Builder, origin: Origin) -> Option<Value> {
    match origin {
        Origin::Parameter(index) => Some(builder.function.params()[index]),
        Origin::Global(global) => Some(builder.emit_one(Op::GlobalAddress(global), &[], Type::I64)),
        Origin::Slot(slot) => Some(builder.emit_one(Op::SlotAddress(slot), &[], Type::I64)),
        Origin::Unknown => None,
    }
}

fn read(builder: &mut Builder, slot: Slot, ty: Type) -> Value {
    let address = builder.emit_one(Op::SlotAddress(slot), &[], Type::I64);
    builder.load(address, ty)
}

fn write(builder: &mut Builder, slot: Slot, value: Value) {
    let address = builder.emit_one(Op::SlotAddress(slot), &[], Type::I64);
    builder.store(address, value);
}

/// Ends a region at the barrier, and gives the block at which region `next` starts.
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
        builder.emit(Op::Region(RegionOp::Keep(number)), &[kept], &[]);
        builder.block = start;
        let restored = builder.emit_one(Op::Region(RegionOp::Restore(number)), &[], ty);
        write(&mut builder, slot, restored);
    }
    let mut builder = Builder::new(function, barrier.before);
    builder.emit(Op::Region(RegionOp::Suspend(next)), &[], &[]);
    builder.terminate(Terminator::default());
    Builder::new(function, start).jump(barrier.after, &[]);
    start
}

/// A cell that a region only passes on keeps its value by itself.
fn drop_idle_keeps(region: &mut Function) {
    for block in region.blocks.keys() {
        let mut insts = std::mem::take(&mut region.blocks[block].insts);
        insts.retain(|&inst| match region.insts[inst].op {
            Op::Region(RegionOp::Keep(cell)) => region
                .producer(region.insts[inst].args[0])
                .is_none_or(|source| source.op != Op::Region(RegionOp::Restore(cell))),
            _ => true,
        });
        region.blocks[block].insts = insts;
    }
}
