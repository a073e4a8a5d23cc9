//! Orders a block's instructions so that its values fit the registers.
//!
//! Code on `float16` has sixteen independent chains of arithmetic, step by step side by side, and LLVM
//! keeps that order. A few chains at a time hide latency just as well, and spill only in between.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Emitter;
use crate::device::native::shape::Shape;
use crate::device::native::width::register_bytes;
use crate::ir::{Block, InstData, Op, Value};

impl<'a> Emitter<'a, '_> {
    pub fn ordered_insts(&self, block: Block) -> Vec<&'a InstData> {
        let mut insts: Vec<&InstData> = self.body.function.insts_of(block).collect();
        let is_arith = |inst: &InstData| matches!(inst.op, Op::Arith(_));
        insts.chunk_by_mut(|a, b| is_arith(a) && is_arith(b)).for_each(|run| self.group_chains(run));
        insts
    }

    fn group_chains(&self, run: &mut [&InstData]) {
        if run.len() < 2 {
            return;
        }
        let is_varying = |value: Value| self.shapes.of(value) == Shape::Varying;
        let index_of: FxHashMap<Value, usize> = run.iter().map(|inst| inst.results[0]).zip(0..).collect();
        // Each instruction points towards the first one of its chain.
        let mut links: Vec<usize> = (0..run.len()).collect();
        let first_of = |links: &mut [usize], mut index: usize| {
            while links[index] != index {
                (links[index], index) = (links[links[index]], links[index]);
            }
            index
        };
        for (index, inst) in run.iter().enumerate() {
            for &source in
                inst.args.iter().filter(|&&arg| is_varying(arg)).filter_map(|arg| index_of.get(arg))
            {
                let (a, b) = (first_of(&mut links, index), first_of(&mut links, source));
                links[a.max(b)] = a.min(b);
            }
        }

        // What a chain takes in stands for the registers that it needs.
        let (mut needs, mut counted) = (vec![0; run.len()], FxHashSet::default());
        for (index, inst) in run.iter().enumerate() {
            for &input in inst
                .args
                .iter()
                .filter(|&&arg| is_varying(arg) && !index_of.contains_key(&arg) && counted.insert(arg))
            {
                needs[first_of(&mut links, index)] +=
                    self.body.function.type_of(input).bytes().max(4) * self.width as u64;
            }
        }
        let total: u64 = needs.iter().sum();
        let share = total.div_ceil(total.div_ceil(register_bytes() * 7 / 8).max(1)).max(1);
        let starts = needs.iter().scan(0, |sum, need| Some(std::mem::replace(sum, *sum + need)));
        let groups: Vec<u64> = starts.map(|start| start / share).collect();
        // Scalars come first: they depend on no vector.
        run.sort_by_cached_key(|inst| {
            is_varying(inst.results[0]).then(|| groups[first_of(&mut links, index_of[&inst.results[0]])])
        });
    }
}
