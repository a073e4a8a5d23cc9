//! Copies callees into their callers, the cheapest first, while a budget lasts.
//!
//! What is left stays a real call, except for a function that has a barrier or a yield point: executors can only
//! suspend the kernel's own body.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::copy::Renaming;
use crate::{Block, Edge, Function, FunctionId, Op, Terminator, Value};

/// A callee with up to this many instructions, plus one per parameter and result, is no larger than its call.
const TINY: usize = 16;
/// The instructions that inlining may add to a helper function, and to a kernel.
const FUNCTION_BUDGET: usize = 4_000;
const KERNEL_BUDGET: usize = 20_000;
/// Above this size, a callee is copied only into a kernel, so that a chain of calls is not quadratic.
const LARGE: usize = 2_000;
/// The instructions that the inlining of barriers may add to one function.
const BARRIER_LIMIT: usize = 1_000_000;

pub trait Callees {
    /// The optimised body of a function that is called.
    fn body(&self, id: FunctionId) -> &Function;
    /// Whether it, or a function that it calls, may see what other work-items write meanwhile.
    fn polls_memory(&self, id: FunctionId) -> bool;
}

#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "function {0} grows by more than {BARRIER_LIMIT} instructions when its calls that reach a barrier \
     or a waiting loop are inlined"
)]
pub struct TooLarge(String);

/// Returns whether anything was inlined.
pub fn run(function: &mut Function, callees: &dyn Callees, is_kernel: bool) -> Result<bool, TooLarge> {
    let mut budget = if is_kernel { KERNEL_BUDGET } else { FUNCTION_BUDGET };
    inline_chosen(function, callees, |callee, calls| {
        let (size, passed) = (callee.size(), callee.params().len() + callee.returns.len());
        // A kernel is often a wrapper around the function of the same name.
        let is_free = size <= TINY + passed || is_kernel && calls == 1;
        let is_affordable = size * calls <= budget && (is_kernel || size <= LARGE);
        if is_affordable && !is_free {
            budget -= size * calls;
        }
        is_free || is_affordable
    })
}

pub fn only_suspending(function: &mut Function, callees: &dyn Callees) -> Result<bool, TooLarge> {
    inline_chosen(function, callees, |_, _| false)
}

fn inline_chosen(
    function: &mut Function,
    callees: &dyn Callees,
    mut is_worthwhile: impl FnMut(&Function, usize) -> bool,
) -> Result<bool, TooLarge> {
    let mut calls: FxHashMap<FunctionId, usize> = FxHashMap::default();
    function.callees().for_each(|callee| *calls.entry(callee).or_default() += 1);
    let mut candidates: Vec<_> =
        calls.into_iter().map(|(id, calls)| (callees.body(id).size(), calls, id)).collect();
    candidates.sort_unstable_by_key(|&(size, calls, id)| (size * calls, id));

    let (mut chosen, mut forced) = (FxHashSet::default(), 0);
    for (size, calls, id) in candidates {
        let suspends = callees.body(id).all_insts().any(|inst| inst.op.suspends());
        forced += if suspends { size * calls } else { 0 };
        if suspends || is_worthwhile(callees.body(id), calls) {
            chosen.insert(id);
        }
    }
    if forced > BARRIER_LIMIT {
        return Err(TooLarge(function.name.clone()));
    }

    let mut returned = SecondaryMap::<Value, Option<Value>>::new();
    for mut block in function.blocks.keys() {
        let terminator = std::mem::take(&mut function.blocks[block].terminator);
        for inst in std::mem::take(&mut function.blocks[block].insts) {
            match function.insts[inst].op {
                Op::Call(id) if chosen.contains(&id) => {
                    let args = function.insts[inst].args.clone();
                    (block, _) = splice(function, block, &args, callees.body(id));
                    let results = function.insts[inst].results.iter().zip(&function.blocks[block].params);
                    results.for_each(|(&result, &param)| returned[result] = Some(param));
                }
                _ => function.blocks[block].insts.push(inst),
            }
        }
        function.blocks[block].terminator = terminator;
    }
    for block in function.blocks.keys() {
        function.map_uses_in(block, |value| returned[value].unwrap_or(value));
    }
    Ok(!chosen.is_empty())
}

/// Ends `block` with a copy of the callee. Returns the block after it, whose parameters are the results.
pub fn splice(function: &mut Function, block: Block, args: &[Value], callee: &Function) -> (Block, Renaming) {
    let mut renaming = Renaming::default();
    renaming.copy(Some(callee), function, &callee.cfg().order);
    let enter = Edge::new(renaming.blocks[&callee.entry()], args);
    function.blocks[block].terminator = Terminator::Jump(enter);
    let after = function.add_block(&callee.returns);
    for &copy in renaming.blocks.values() {
        if let Terminator::Return(values) = &function.blocks[copy].terminator {
            function.blocks[copy].terminator = Terminator::Jump(Edge::new(after, values));
        }
    }
    (after, renaming)
}
