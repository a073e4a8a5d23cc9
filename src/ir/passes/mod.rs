//! The optimiser. The front end hands over unoptimised code, so every kernel comes through here.
//!
//! No pass recurses: they run on the application's threads, whose stacks may be small.

mod algebra;
mod bytes;
mod canonical;
mod copy;
mod flatten;
mod fold;
mod funnel;
mod hoist;
mod induction;
mod inline;
mod interleave;
mod pack;
mod promote;
mod reducible;
mod regions;
mod ssa;
mod tidy;
mod trips;
mod unroll;

pub use copy::compact;
pub use inline::{Callees, TooLarge};
pub use pack::run as pack_narrow_vectors;
pub use regions::cut_at_barriers;
pub use trips::{is_next_load, join_trips};

use super::Function;

/// Unrolling exposes constant indices, promotion exposes constant bounds, and so on in turns.
const MAX_ROUNDS: usize = 8;

/// Optimises a function whose callees are optimised already. The result is reducible.
pub fn optimize(source: &Function, callees: &impl Callees, is_kernel: bool) -> Result<Function, TooLarge> {
    let mut function = copy::compact(source);
    reducible::run(&mut function);
    promote::run(&mut function);
    simplify(&mut function);
    if inline::run(&mut function, callees, is_kernel)? {
        simplify(&mut function);
    }
    improve(&mut function);
    Ok(copy::compact(&function))
}

/// Does only what execution needs: the reference that the optimiser is tested against.
pub fn legalize(source: &Function, callees: &impl Callees) -> Result<Function, TooLarge> {
    let mut function = copy::compact(source);
    reducible::run(&mut function);
    inline::only_barriers(&mut function, callees)?;
    Ok(copy::compact(&function))
}

/// Repeats the passes that feed each other. Also worth running after values have become constants.
pub fn improve(function: &mut Function) {
    let mut unroll_budget = unroll::FUNCTION_BUDGET;
    for _ in 0..MAX_ROUNDS {
        if !promote::run(function) && !unroll::run(function, &mut unroll_budget) {
            break;
        }
        simplify(function);
    }
    simplify(function);
    if flatten::run(function) {
        simplify(function);
    }
}

/// The last steps, which would hinder inlining: interleaves private arrays and hoists invariants.
pub fn finish(function: &mut Function) {
    canonical::run(function);
    if induction::run(function) {
        simplify(function);
    }
    if interleave::run(function) {
        simplify(function);
    }
    hoist_invariants(function);
}

pub fn hoist_invariants(function: &mut Function) {
    canonical::run(function);
    hoist::run(function);
    simplify(function);
}

/// The form that executors need, which [`super::analysis::Schedule`] describes. Slots keep their numbers.
pub fn canonicalize(function: &Function) -> Function {
    let mut function = copy::compact_keeping_slots(function, function.slots.len());
    canonical::run(&mut function);
    function
}

pub fn simplify(function: &mut Function) {
    fold::run(function);
    tidy::run(function);
}

#[cfg(test)]
mod tests;
