//! Estimates the cycles of each block from the costs of its operations, spills, mispredictions and latency.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use weftcl_ir::analysis::{LoopId, LoopNest};
use weftcl_ir::{Block, Inst, Terminator, Value};

use super::{BRANCH, LOAD, Model, STORE, price};
use crate::vector::{VectorCode, VectorFunction, VectorOp};

/// The average cycles lost by a branch on loaded data, and by each exit from a loop whose trip count depends on loaded
/// data.
const MISPREDICTION: f32 = 3.0;
const LOOP_EXIT_MISPREDICTION: f32 = 10.0;
/// The fraction of a spill's cost that counts, since loads and stores use other ports than arithmetic.
const SPILL_SHARE: f32 = 0.3;
/// The registers that an iteration needs beside those that its loop carries.
const WORKING_REGISTERS: f32 = 6.0;
/// The size of the out-of-order window, as the cycles needed to issue that many instructions.
const WINDOW: f32 = 50.0;

impl Model<'_> {
    /// The cycles that each block takes for one batch.
    pub fn function(&self, function: &VectorFunction) -> SecondaryMap<Block, f32> {
        let VectorFunction { code, weights, .. } = function;
        let nest = code.loop_nest();
        let mut prices = SecondaryMap::with_default(price(0.0, 0.0));
        code.blocks
            .values()
            .flat_map(|data| &data.insts)
            .for_each(|&inst| prices[inst] = self.inst(code, &code.insts[inst]));
        let (spills, is_loaded) = (self.spills(code, &nest), loaded_values(code, &nest));
        let (mut cycles, mut ready) =
            (SecondaryMap::<Block, f32>::new(), SecondaryMap::<Value, (Option<Block>, f32)>::new());
        for &block in &nest.cfg.order {
            let (mut issue, mut longest) = (spills[block], 0f32);
            for &inst in &code.blocks[block].insts {
                let own = code.insts[inst]
                    .args
                    .iter()
                    .map(|&arg| ready[arg])
                    .filter(|(home, _)| *home == Some(block));
                let done = own.fold(0f32, |latest, (_, time)| latest.max(time)) + prices[inst].latency;
                code.insts[inst].results.iter().for_each(|&result| ready[result] = (Some(block), done));
                (issue, longest) = (issue + prices[inst].issue, longest.max(done));
            }
            if let Terminator::Branch(condition, edges) = &code.blocks[block].terminator {
                let leaves = nest
                    .loops
                    .innermost(block)
                    .filter(|&id| edges.iter().any(|edge| !nest.loops.contains(id, edge.target)));
                let is_guessed =
                    is_loaded.contains(*condition) && !edges.iter().any(|edge| code.is_rare(edge.target));
                issue += BRANCH + if is_guessed && leaves.is_none() { MISPREDICTION } else { 0.0 };
                if let Some(id) = leaves.filter(|_| is_guessed) {
                    cycles[block] += LOOP_EXIT_MISPREDICTION * weights[nest.preheader(id)].frequency;
                }
            }
            cycles[block] += issue.max(exposed(longest, issue)) * weights[block].frequency;
        }
        add_chains_across_blocks(function, &nest, |inst| prices[inst].latency, &mut cycles);
        for (id, data) in nest
            .loops
            .all
            .iter()
            .filter(|&(id, data)| data.depth > function.batch_loops && nest.loops.is_innermost(id))
        {
            let (iterations, busy) =
                (weights[data.header].frequency, data.blocks.iter().map(|&block| cycles[block]).sum::<f32>());
            let per_entry = busy / weights[nest.preheader(id)].frequency.max(1e-9);
            let waiting = recurrence(code, &nest, id, |inst| prices[inst].latency) * iterations * per_entry
                / (per_entry + WINDOW);
            cycles[data.header] += (waiting - busy).max(0.0);
        }
        cycles
    }

    /// Estimates the cycles that each block spends on register spills.
    fn spills(&self, code: &VectorCode, nest: &LoopNest) -> SecondaryMap<Block, f32> {
        let (homes, mut left) = (code.homes(), SecondaryMap::<Value, u32>::new());
        // A value defined outside a loop can stay in memory at little cost.
        let is_local = |value: Value, block| {
            homes[value].is_some_and(|home| nest.loops.innermost(home) == nest.loops.innermost(block))
        };
        for &block in &nest.cfg.order {
            code.uses_in(block).filter(|&value| is_local(value, block)).for_each(|value| left[value] += 1);
        }
        let (mut spills, mut live) =
            (SecondaryMap::<Block, f32>::new(), FxHashMap::<Option<LoopId>, f32>::default());
        let available = self.target.registers as f32 - 2.0;
        for &block in &nest.cfg.order {
            let (live, data) = (live.entry(nest.loops.innermost(block)).or_default(), &code.blocks[block]);
            let ends: Vec<Value> = data.terminator.uses().collect();
            let insts = code.insts_of(block).map(|inst| (&inst.args[..], &inst.results[..]));
            for (args, results) in
                [(&[][..], &data.params[..])].into_iter().chain(insts).chain([(&ends[..], &[][..])])
            {
                for &arg in args.iter().filter(|&&arg| is_local(arg, block)) {
                    left[arg] -= 1;
                    *live -= if left[arg] == 0 { self.registers(code.type_of(arg)) } else { 0.0 };
                }
                let made: f32 = results
                    .iter()
                    .filter(|&&it| left[it] > 0)
                    .map(|&it| self.registers(code.type_of(it)))
                    .sum();
                *live += made;
                spills[block] +=
                    made * (1.0 - available / live.max(available)) * (LOAD + STORE) * SPILL_SHARE;
            }
        }
        // A spilled loop-carried value goes through memory on every iteration, so its full cost counts.
        for (_, data) in nest.loops.all.iter().filter(|&(id, _)| nest.loops.is_innermost(id)) {
            let params = code.blocks[data.header].params.iter();
            let carried: f32 = params.map(|&param| self.registers(code.type_of(param))).sum();
            let lost = carried + WORKING_REGISTERS - self.target.registers as f32;
            spills[data.header] += lost.max(0.0) * (LOAD + STORE);
        }
        spills
    }
}

/// The part of some code's latency that is not hidden. The more iterations fit the out-of-order window, the less.
fn exposed(latency: f32, issue: f32) -> f32 {
    latency * issue / (issue + WINDOW)
}

/// Adds to each loop the latency of dependency chains that span several blocks, as inlined math functions do.
fn add_chains_across_blocks(
    VectorFunction { code, weights, .. }: &VectorFunction,
    nest: &LoopNest,
    latency: impl Fn(Inst) -> f32,
    cycles: &mut SecondaryMap<Block, f32>,
) {
    let mut ready = SecondaryMap::<Value, (Option<LoopId>, f32)>::new();
    let mut totals = SecondaryMap::<LoopId, (f32, f32)>::new();
    for &block in nest.cfg.order.iter().filter(|&&block| !code.is_rare(block)) {
        let Some(id) = nest.loops.innermost(block) else { continue };
        let header = nest.loops.all[id].header;
        let share = (weights[block].frequency / weights[header].frequency.max(1e-9)).min(1.0);
        let time = |(home, time): (Option<LoopId>, f32)| if home == Some(id) { time } else { 0.0 };
        let (busy, longest) = &mut totals[id];
        *busy += cycles[block];
        for &inst in &code.blocks[block].insts {
            let start = code.insts[inst].args.iter().fold(0f32, |latest, &arg| latest.max(time(ready[arg])));
            let done = start + latency(inst) * share;
            code.insts[inst].results.iter().for_each(|&result| ready[result] = (Some(id), done));
            *longest = longest.max(done);
        }
        for edge in code.blocks[block].terminator.edges().iter().filter(|edge| edge.target != header) {
            for (&param, &arg) in code.blocks[edge.target].params.iter().zip(&edge.args) {
                ready[param] = (Some(id), time(ready[param]).max(time(ready[arg])));
            }
        }
    }
    for (id, &(busy, longest)) in totals.iter().filter(|(_, (busy, _))| *busy > 0.0) {
        let header = nest.loops.all[id].header;
        let iterations = weights[header].frequency.max(1e-9);
        cycles[header] += (exposed(longest, busy / iterations) * iterations - busy).max(0.0);
    }
}

/// The values that depend on what the kernel reads.
pub fn loaded_values(code: &VectorCode, nest: &LoopNest) -> EntitySet<Value> {
    let mut loaded = EntitySet::new();
    for &block in nest.cfg.order.iter().chain(&nest.cfg.order) {
        for inst in code.insts_of(block) {
            if matches!(inst.op, VectorOp::Access(_)) || inst.args.iter().any(|&arg| loaded.contains(arg)) {
                loaded.extend(inst.results.iter().copied());
            }
        }
        for edge in code.blocks[block].terminator.edges() {
            let passed = code.blocks[edge.target].params.iter().zip(&edge.args);
            passed.for_each(|(&param, &arg)| _ = loaded.contains(arg) && loaded.insert(param));
        }
    }
    loaded
}

/// The latency per iteration of a loop's longest carried dependency, found by simulating three iterations.
fn recurrence(code: &VectorCode, nest: &LoopNest, id: LoopId, latency: impl Fn(Inst) -> f32) -> f32 {
    let (mut ready, data) = (FxHashMap::<Value, f32>::default(), &nest.loops.all[id]);
    let iteration = |ready: &mut FxHashMap<Value, f32>| {
        for &block in data.blocks.iter().filter(|&&block| !code.is_rare(block)) {
            for &inst in &code.blocks[block].insts {
                let start = code.insts[inst]
                    .args
                    .iter()
                    .filter_map(|arg| ready.get(arg))
                    .fold(0f32, |a, &b| a.max(b));
                ready.extend(code.insts[inst].results.iter().map(|&result| (result, start + latency(inst))));
            }
            for edge in code.blocks[block].terminator.edges() {
                let times: Vec<f32> =
                    edge.args.iter().map(|arg| ready.get(arg).copied().unwrap_or(0.0)).collect();
                for (&param, time) in code.blocks[edge.target].params.iter().zip(times) {
                    ready.entry(param).and_modify(|known| *known = known.max(time)).or_insert(time);
                }
            }
        }
        code.blocks[data.header]
            .params
            .iter()
            .map(|param| ready.get(param).copied().unwrap_or(0.0))
            .collect::<Vec<f32>>()
    };
    let [first, _, third] = [(); 3].map(|()| iteration(&mut ready));
    first.into_iter().zip(third).fold(0f32, |longest, (first, third)| longest.max((third - first) / 2.0))
}
