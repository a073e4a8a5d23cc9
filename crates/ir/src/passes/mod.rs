//! The optimiser. The front end hands over unoptimised code, so every kernel comes through here.
//!
//! No pass recurses: they run on the application's threads, whose stacks may be small.

mod algebra;
mod bytes;
mod canonical;
mod carry;
mod copy;
mod decide;
mod flags;
mod flatten;
mod fold;
mod forward;
mod funnel;
mod give_way;
mod hoist;
mod induction;
mod inline;
mod instrument;
mod interleave;
mod lone;
mod neighbours;
mod pack;
mod promote;
mod reducible;
mod regions;
mod ssa;
mod tail_calls;
mod tidy;
mod trips;
mod unroll;

use super::analysis::AnyLaunch;
use super::{Dialect, Function, Ssa};
pub use canonical::run as make_loops_canonical;
pub use carry::run as carry_cells;
pub use copy::{Renaming, compact};
pub use decide::run as decide_by_ranges;
pub use fold::{Folder, run as fold};
pub use forward::run as forward_values;
pub use give_way::{regroup, sees_others};
pub use hoist::run as hoist;
pub use inline::{Callees, TooLarge};
pub use instrument::{Instrumentation, run as instrument};
pub use lone::run as make_groups_lone;
pub use neighbours::run as join_neighbours;
pub use pack::run as pack_narrow_vectors;
pub use regions::{Regions, cut_into_regions};
pub use tail_calls::run as loop_tail_calls;
pub use tidy::{drop_dead_code, run as tidy};
pub use trips::join_trips;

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
    give_way::run(&mut function, callees);
    Ok(copy::compact(&function))
}

/// For a function with probes, which keep each access to memory in its place. Only private variables become values,
/// and no branch becomes a select.
pub fn optimize_probed(
    source: &Function,
    callees: &impl Callees,
    is_kernel: bool,
) -> Result<Function, TooLarge> {
    let tidy_up = |function: &mut Function| {
        simplify(function);
        instrument::drop_idle_probes(function);
        tidy::run(function);
    };
    let mut function = copy::compact(source);
    reducible::run(&mut function);
    promote::run(&mut function);
    tidy_up(&mut function);
    inline::run(&mut function, callees, is_kernel)?;
    let mut unroll_budget = unroll::FUNCTION_BUDGET;
    for _ in 0..MAX_ROUNDS {
        tidy_up(&mut function);
        if !promote::run(&mut function) && !unroll::run(&mut function, (0, 0), &mut unroll_budget) {
            break;
        }
    }
    tidy_up(&mut function);
    give_way::run(&mut function, callees);
    Ok(copy::compact(&function))
}

/// Does only what execution needs: the reference that the optimiser is tested against.
pub fn legalize(source: &Function, callees: &impl Callees) -> Result<Function, TooLarge> {
    let mut function = copy::compact(source);
    reducible::run(&mut function);
    inline::only_suspending(&mut function, callees)?;
    give_way::run(&mut function, callees);
    Ok(copy::compact(&function))
}

/// Repeats the passes that feed each other. Also worth running after values have become constants.
pub fn improve(function: &mut Function) {
    improve_unrolling(function, unroll::PLAIN_LIMITS);
}

/// The same, with the most trips and instructions of a loop that is unrolled.
pub fn improve_unrolling(function: &mut Function, limits: (usize, usize)) {
    let mut unroll_budget = unroll::FUNCTION_BUDGET;
    for _ in 0..MAX_ROUNDS {
        if !promote::run(function) && !unroll::run(function, limits, &mut unroll_budget) {
            break;
        }
        simplify(function);
    }
    simplify(function);
    if flags::run(function) {
        simplify(function);
    }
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
        decide::run(function, &AnyLaunch);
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
pub fn canonicalize<O: Dialect>(function: &Ssa<O>) -> Ssa<O> {
    let mut function = copy::compact_keeping_slots(function, function.slots.len());
    canonical::run(&mut function);
    function
}

pub fn simplify(function: &mut Function) {
    fold::run(function, algebra::rewrite);
    tidy::run(function);
}

#[cfg(test)]
mod tests;
