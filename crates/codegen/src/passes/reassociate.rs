//! Reassociates integer sums so that the term with the longest latency is added last.
//!
//! Each round of a hash waits for the one before, and adds several terms of which only one is new. LLVM reorders a sum
//! only if all its terms are made in the same block, and it adds a constant last.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use weftcl_ir::passes::drop_dead_code;
use weftcl_ir::{Arith, Block, Definition, Inst, InstData, Value};

use super::PassContext;
use crate::vector::{VectorCode, VectorFunction, VectorOp};

const ADD: VectorOp = VectorOp::Arith(Arith::Add);
/// If a term takes at least this many cycles, a constant is added before it and not after.
const LONG_WAIT: f32 = 12.0;

/// When each value is ready, counted from the start of the block that makes it.
#[derive(Default)]
struct Times(SecondaryMap<Value, (Option<Block>, f32)>);

impl Times {
    fn of(&self, value: Value, block: Block) -> Option<f32> {
        let (home, time) = self.0[value];
        (home == Some(block)).then_some(time)
    }
}

pub fn run(VectorFunction { code, .. }: &mut VectorFunction, context: &mut PassContext) {
    let (mut uses, mut times) = (SecondaryMap::<Value, u32>::new(), Times::default());
    code.blocks.keys().flat_map(|block| code.uses_in(block)).for_each(|value| uses[value] += 1);
    let mut with_constants = Vec::new();
    for block in code.blocks.keys() {
        for inst in std::mem::take(&mut code.blocks[block].insts) {
            let early_sum = terms(code, inst, &uses, |term| times.of(term, block)).map(|[a, b, late]| {
                let sum = code.add_inst(ADD, &[a, b], &[code.type_of(late)], code.insts[inst].line);
                code.insts[inst].args = [code.insts[sum].results[0], late].into_iter().collect();
                sum
            });
            for inst in early_sum.into_iter().chain([inst]) {
                let data = &code.insts[inst];
                let start = data.args.iter().filter_map(|&arg| times.of(arg, block)).fold(0.0, f32::max);
                let done = start + context.model.inst(code, data).latency;
                data.results.iter().for_each(|&result| times.0[result] = (Some(block), done));
                code.blocks[block].insts.push(inst);
            }
            with_constants.extend(sum_with_constant(code, inst, |term| times.of(term, block)));
        }
    }
    hide_constants(code, &with_constants);
    drop_dead_code(code);
}

/// The terms of a sum of vectors, the earlier one first. Scalars are mostly addresses, whose constants are best added
/// last.
fn in_order(
    code: &VectorCode,
    sum: &InstData<VectorOp>,
    time: impl Fn(Value) -> Option<f32>,
) -> Option<[Value; 2]> {
    let &[a, b] = &sum.args[..] else { return None };
    (sum.op == ADD && code.type_of(a).lanes > 1).then(|| if time(a) <= time(b) { [a, b] } else { [b, a] })
}

/// The inner sum of `(a + constant) + late`.
fn sum_with_constant(code: &VectorCode, inst: Inst, time: impl Fn(Value) -> Option<f32>) -> Option<Inst> {
    let [sum, late] = in_order(code, &code.insts[inst], &time)?;
    let Definition::Result(inner) = code.values[sum].definition else { return None };
    let has_constant =
        in_order(code, &code.insts[inner], &time)?.iter().any(|&it| code.as_constant(it).is_some());
    (has_constant && time(late)? >= LONG_WAIT).then_some(inner)
}

/// Replaces the sums' constants by splats in the entry block. LLVM selects instructions block by block, so it does not
/// see those as constants.
fn hide_constants(code: &mut VectorCode, sums: &[Inst]) {
    let (entry, mut splats) = (code.entry(), FxHashMap::default());
    for &sum in sums {
        for place in 0..2 {
            let (term, line) = (code.insts[sum].args[place], code.insts[sum].line);
            let (Some(bits), ty) = (code.as_constant(term), code.type_of(term)) else { continue };
            code.insts[sum].args[place] = *splats.entry(term).or_insert_with(|| {
                let scalar = code.constant(ty.element.into(), bits);
                let splat = code.add_inst(VectorOp::Splat, &[scalar], &[ty], line);
                code.blocks[entry].insts.insert(0, splat);
                code.insts[splat].results[0]
            });
        }
    }
}

/// The terms of `(a + late) + b`, with the late one last, if `b` is ready before it.
fn terms(
    code: &VectorCode,
    inst: Inst,
    uses: &SecondaryMap<Value, u32>,
    time: impl Fn(Value) -> Option<f32>,
) -> Option<[Value; 3]> {
    let [b, sum] = in_order(code, &code.insts[inst], &time)?;
    let [a, late] = in_order(code, code.producer(sum).filter(|_| uses[sum] == 1)?, &time)?;
    // A block parameter may be loop-carried, so its ready time is unknown.
    let is_known = |term| code.producer(term).is_some() || code.as_constant(term).is_some();
    (time(b) < time(late) && is_known(a) && is_known(b)).then_some([a, b, late])
}
