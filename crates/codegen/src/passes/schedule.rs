//! Orders a block's arithmetic so that its values fit the registers.
//!
//! Code on `float16` has sixteen independent chains of arithmetic, interleaved, and LLVM keeps that order. A few chains
//! at a time hide latency just as well, and spill only in between.

use rustc_hash::{FxHashMap, FxHashSet};
use weftcl_ir::{Inst, Value};

use super::PassContext;
use crate::cost::Model;
use crate::vector::{VectorCode, VectorFunction, VectorOp};

pub fn run(VectorFunction { code, .. }: &mut VectorFunction, context: &mut PassContext) {
    for block in code.blocks.keys() {
        let mut insts = std::mem::take(&mut code.blocks[block].insts);
        let is_arith = |&inst: &Inst| matches!(code.insts[inst].op, VectorOp::Arith(_) | VectorOp::Splat);
        let runs = insts.chunk_by_mut(|a, b| is_arith(a) && is_arith(b)).filter(|run| run.len() > 1);
        runs.for_each(|run| group_chains(code, run, &context.model));
        code.blocks[block].insts = insts;
    }
}

fn group_chains(code: &VectorCode, run: &mut [Inst], model: &Model) {
    // Scalars and their splats depend on no vector here. They come first, and join no chains.
    let is_chained = |inst: Inst| {
        code.insts[inst].op != VectorOp::Splat && code.type_of(code.insts[inst].results[0]).lanes > 1
    };
    let chained = run.iter().enumerate().filter(|&(_, &inst)| is_chained(inst));
    let index_of: FxHashMap<Value, usize> =
        chained.map(|(index, &inst)| (code.insts[inst].results[0], index)).collect();
    // A union-find forest: each instruction links towards the first one of its dependency chain.
    let mut links: Vec<usize> = (0..run.len()).collect();
    let first_of = |links: &mut [usize], mut index: usize| {
        while links[index] != index {
            (links[index], index) = (links[links[index]], links[index]);
        }
        index
    };
    for (index, &inst) in run.iter().enumerate() {
        for &source in code.insts[inst].args.iter().filter_map(|arg| index_of.get(arg)) {
            let (a, b) = (first_of(&mut links, index), first_of(&mut links, source));
            links[a.max(b)] = a.min(b);
        }
    }

    // The size of a chain's inputs approximates the registers that it needs.
    let (mut needs, mut counted) = (vec![0; run.len()], FxHashSet::default());
    for (index, &inst) in run.iter().enumerate().filter(|&(_, &inst)| is_chained(inst)) {
        let is_input = |&&arg: &&Value| {
            let is_shared = code.as_constant(arg).is_some()
                || code.producer(arg).is_some_and(|it| it.op == VectorOp::Splat);
            !is_shared && !index_of.contains_key(&arg) && counted.insert(arg)
        };
        let inputs = code.insts[inst].args.iter().filter(is_input);
        needs[first_of(&mut links, index)] +=
            inputs.map(|&input| model.registers(code.type_of(input)) as u64).sum::<u64>();
    }
    let total: u64 = needs.iter().sum();
    let groups = total.div_ceil(model.target.registers * 7 / 8);
    if groups > 1 {
        let starts = needs.iter().scan(0, |sum, need| Some(std::mem::replace(sum, *sum + need)));
        let groups: Vec<u64> = starts.map(|start| start / total.div_ceil(groups)).collect();
        run.sort_by_cached_key(|&inst| {
            index_of.get(&code.insts[inst].results[0]).map(|&index| groups[first_of(&mut links, index)])
        });
    }
}
