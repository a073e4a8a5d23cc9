//! Chooses how many work-items a batch of native code has.
//!
//! Several registers per value hide the latency of a chain of arithmetic, until the values no longer
//! fit the registers. Code that is vectorised by hand has chains enough already.

use cranelift_entity::SecondaryMap;

use super::blueprint::{Blueprint, Body};
use super::mapping::{Mapping, NARROWEST, WIDEST, narrowest_batch};
use super::packs::Packs;
use super::shape::{Shape, Shapes};
use crate::device::Isa;
use crate::device::plan::Traits;
use crate::ir::analysis::LoopId;
use crate::ir::{Block, InstData, Op, Service, Value};

pub fn choose(blueprint: &Blueprint, mapping: &Mapping, traits: &Traits) -> usize {
    if let ([body], [shapes], [packs]) = (&blueprint.bodies[..], &blueprint.shapes[..], &blueprint.packs[..])
        && (Judge { body, shapes }).streams_vectors(packs)
        && !traits.uses_sub_groups
    {
        return 1;
    }
    let bodies = blueprint.bodies.iter().zip(&blueprint.shapes);
    match bodies.map(|(body, shapes)| Judge { body, shapes }.preferred()).min().unwrap_or(WIDEST) {
        1 if !traits.uses_sub_groups && traits.size <= SMALL_KERNEL => 1,
        preferred => preferred.min(mapping.widest_batch(traits)).max(narrowest_batch(traits)),
    }
}

/// In a larger kernel, one loop says too little about the whole to give up vectors for it.
const SMALL_KERNEL: usize = 120;

struct Judge<'a> {
    body: &'a Body,
    shapes: &'a Shapes,
}

impl Judge<'_> {
    fn preferred(&self) -> usize {
        let Body { function, schedule, .. } = self.body;
        // A call spills every register anyway, and its cost is shared by more lanes.
        let is_routine = |op| {
            matches!(op, Op::Math(_))
                || matches!(op, Op::Service(service) if !matches!(service, Service::SubGroup(_)))
        };
        if function.all_insts().any(|inst| is_routine(inst.op) && self.lane_bytes(&inst.results) > 0) {
            return WIDEST;
        }
        let (homes, loaded) =
            (function.homes(), function.all_insts().map(|inst| self.lane_bytes(&inst.results)).max());
        schedule
            .loops
            .all
            .keys()
            .map(|id| self.preferred_by_loop(id, &homes))
            .fold(filling_the_registers(loaded.unwrap_or(0)), usize::min)
    }

    /// Whether nearly all the work is on the source's own wide vectors, with little of it for each load.
    fn streams_vectors(&self, packs: &Packs) -> bool {
        let Body { function, schedule, .. } = self.body;
        let (mut loaded, mut packed, mut weights) = (0, 0, [0u64; 2]);
        for &block in &schedule.order {
            for inst in function.insts_of(block).filter(|inst| self.lane_bytes(&inst.results) > 0) {
                let is_packed = packs.of(inst.results[0]).is_some();
                *(if let Op::Load { .. } = inst.op { &mut loaded } else { &mut packed }) +=
                    usize::from(is_packed) * inst.results.len();
                let cost = if matches!(inst.op, Op::Arith(_) | Op::Load { .. }) {
                    inst.results.len() as u64
                } else {
                    32
                };
                weights[usize::from(is_packed)] += cost << (3 * schedule.loops.depth(block).min(4));
            }
        }
        loaded > 0 && packed <= 4 * loaded && weights[1] >= 8 * weights[0]
    }

    /// The bytes that the varying ones among these values take in one lane.
    fn lane_bytes(&self, values: &[Value]) -> u64 {
        let varying = values.iter().filter(|&&value| self.shapes.of(value) == Shape::Varying);
        varying.map(|&value| self.body.function.type_of(value).bytes().max(4)).sum()
    }

    fn preferred_by_loop(&self, id: LoopId, homes: &SecondaryMap<Value, Option<Block>>) -> usize {
        let Body { function, schedule, .. } = self.body;
        let data = &schedule.loops.all[id];
        let is_divergent = self.shapes.divergent.contains(id);
        let insts = || data.blocks.iter().flat_map(|&block| function.insts_of(block));
        let is_inside = |value: Value| homes[value].is_some_and(|home| schedule.loops.contains(id, home));
        let walks = insts()
            .filter(|inst| self.is_scattered(inst) && self.advances_evenly(inst.args[0], &is_inside, 8))
            .count();
        let work = insts().filter(|inst| self.lane_bytes(&inst.results) > 0).count();
        // Each lane that walks along a row of its own needs a line of the cache, often in the same set. If
        // the rows also differ in length and there is little to compute, vectors only add work.
        if walks > 0 {
            return if is_divergent && work <= 8 * walks { 1 } else { NARROWEST };
        }
        let kept_for_exit = schedule
            .exit(id)
            .filter(|_| is_divergent)
            .map_or(0, |exit| 4 + self.lane_bytes(&function.blocks[exit].params));
        filling_the_registers(self.lane_bytes(&function.blocks[data.header].params) + kept_for_exit)
    }

    /// Whether it is a load for which neighbouring lanes may need different cache lines.
    fn is_scattered(&self, inst: &InstData) -> bool {
        matches!(inst.op, Op::Load { .. })
            && match self.shapes.of(inst.args[0]) {
                Shape::Uniform => false,
                Shape::Affine { stride, .. } => stride.unsigned_abs() > 64,
                Shape::Varying => true,
            }
    }

    /// Whether the distances between the lanes stay the same from trip to trip.
    fn advances_evenly(&self, value: Value, is_inside: &dyn Fn(Value) -> bool, depth: u32) -> bool {
        use crate::ir::Arith::*;
        if self.shapes.of(value) != Shape::Varying || !is_inside(value) {
            return true;
        }
        match self.body.function.as_arith(value) {
            Some((Add | Sub | Offset | Mul | Shl | SExtend | UExtend | Truncate, args)) => {
                depth > 0 && args.iter().all(|&arg| self.advances_evenly(arg, is_inside, depth - 1))
            }
            Some(_) => false,
            None => self.is_counter(value),
        }
    }

    /// Whether it is a loop's parameter to which each trip adds the same in all lanes.
    fn is_counter(&self, value: Value) -> bool {
        let Body { function, schedule, .. } = self.body;
        schedule.loops.all.iter().any(|(id, data)| {
            let index = function.blocks[data.header].params.iter().position(|&param| param == value);
            let next =
                index.map(|index| function.blocks[schedule.latch(id)].terminator.edges()[0].args[index]);
            matches!(next.and_then(|next| function.as_arith(next)), Some((crate::ir::Arith::Add, args))
                if args.contains(&value) && args.iter().any(|&arg| self.shapes.of(arg) == Shape::Uniform))
        })
    }
}

/// The size of all vector registers together.
pub fn register_bytes() -> u64 {
    if Isa::best() == Isa::Avx512 { 32 * 64 } else { 16 * 32 }
}

fn filling_the_registers(lane_bytes: u64) -> usize {
    1 << ((register_bytes() * 3 / 4 / lane_bytes.max(4)) as usize).clamp(NARROWEST, WIDEST).ilog2()
}
