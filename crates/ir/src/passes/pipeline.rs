//! Puts the passes on the scalar IR in order.

use super::names::*;
use super::*;
use crate::analysis::{AnyLaunch, Launches, LoopId};
use crate::{Function, InstData, Module, Op};

/// The limit on alternating unrolling, which exposes constant indices, and promotion, which exposes constant bounds.
const MAX_ROUNDS: usize = 8;
/// The most loop levels that scalar promotion moves an access out of.
const MAX_PROMOTION_DEPTH: usize = 3;
/// The most loops of one function that are unswitched, each of which is copied.
const MAX_UNSWITCHES: usize = 7;

impl PassManager<'_> {
    /// Optimises a function whose callees are optimised already. The result is reducible.
    pub fn optimize(
        &self,
        source: &Function,
        callees: &dyn Callees,
        is_kernel: bool,
    ) -> Result<Function, TooLarge> {
        let mut function = self.reducible_copy(source);
        self.run(PROMOTE, &mut function, promote::run);
        self.simplify(&mut function);
        if self.inline(&mut function, callees, Some(is_kernel))? {
            self.simplify(&mut function);
        }
        self.improve(&mut function, UnrollLimits::USUAL);
        // A block may hold several swaps, and each round replaces the first.
        for _ in 0..MAX_ROUNDS {
            if !self.run(CAS_UPDATES, &mut function, cas_updates::run) {
                break;
            }
            self.simplify(&mut function);
        }
        Ok(self.with_yield_points(function, callees))
    }

    /// Like `optimize`, for a function with probes, which keep each access to memory in its place. Only private
    /// variables become values, and no branch becomes a select.
    pub fn optimize_probed(
        &self,
        source: &Function,
        callees: &dyn Callees,
        is_kernel: bool,
    ) -> Result<Function, TooLarge> {
        let tidy_up = |function: &mut Function| {
            self.simplify(function);
            instrument::drop_idle_probes(function);
            tidy::run(function);
        };
        let mut function = self.reducible_copy(source);
        self.run(PROMOTE, &mut function, promote::run);
        tidy_up(&mut function);
        self.inline(&mut function, callees, Some(is_kernel))?;
        tidy_up(&mut function);
        self.promote_and_unroll(&mut function, UnrollLimits::ONLY_FOR_ARRAYS, tidy_up);
        tidy_up(&mut function);
        Ok(self.with_yield_points(function, callees))
    }

    /// Does only what execution needs. The result is the reference that the optimiser is tested against.
    pub fn legalize(&self, source: &Function, callees: &dyn Callees) -> Result<Function, TooLarge> {
        let mut function = self.reducible_copy(source);
        self.inline(&mut function, callees, None)?;
        Ok(self.with_yield_points(function, callees))
    }

    /// Turns private variables into values, which shows where unoptimised code passes its parameters and results.
    pub(super) fn in_values(&self, source: &Function) -> Function {
        let mut function = self.reducible_copy(source);
        for _ in 0..MAX_ROUNDS {
            let has_changed = self.run(PROMOTE, &mut function, promote::run);
            self.simplify(&mut function);
            if !has_changed {
                break;
            }
        }
        compact(&function)
    }

    fn reducible_copy(&self, source: &Function) -> Function {
        let mut function = compact(source);
        self.run(REDUCIBLE, &mut function, reducible::run);
        function
    }

    /// If `is_kernel` is `None`, only functions with a barrier or a yield point are inlined.
    fn inline(
        &self,
        function: &mut Function,
        callees: &dyn Callees,
        is_kernel: Option<bool>,
    ) -> Result<bool, TooLarge> {
        let outcome = match is_kernel.filter(|_| self.is_enabled(INLINE)) {
            Some(is_kernel) => self.run(INLINE, function, |it| Some(inline::run(it, callees, is_kernel))),
            None => self.run(INLINE_BARRIERS, function, |it| Some(inline::only_suspending(it, callees))),
        };
        outcome.unwrap_or(Ok(false))
    }

    fn with_yield_points(&self, mut function: Function, callees: &dyn Callees) -> Function {
        self.run(YIELD_POINTS, &mut function, |it| yield_points::run(it, callees));
        compact(&function)
    }

    fn promote_and_unroll(
        &self,
        function: &mut Function,
        limits: UnrollLimits,
        tidy_up: impl Fn(&mut Function),
    ) {
        let mut budget = unroll::FUNCTION_BUDGET;
        for _ in 0..MAX_ROUNDS {
            if !self.run(PROMOTE, function, promote::run)
                && !self.run(UNROLL, function, |it| unroll::run(it, limits, &mut budget))
            {
                break;
            }
            tidy_up(function);
        }
    }

    /// Repeats the passes that feed each other. It is worth running again after values have become constants.
    pub fn improve(&self, function: &mut Function, limits: UnrollLimits) {
        self.promote_and_unroll(function, limits, |function| self.simplify(function));
        self.simplify(function);
        if self.run(BOOL_PARAMS, function, bool_params::run) {
            self.simplify(function);
        }
        if self.run(IF_CONVERT, function, if_convert::run) {
            self.simplify(function);
        }
    }

    /// Runs the last passes before a plan is made. They come last because they would hinder inlining.
    pub fn finish(&self, function: &mut Function) {
        if self.run(SPLIT_POINTERS, function, split_pointers::run) {
            self.simplify(function);
        }
        canonicalize_loops(function);
        if self.run(POINTER_OFFSETS, function, pointer_offsets::run) {
            self.simplify(function);
        }
        if self.run(INTERLEAVE, function, interleave::run) {
            self.simplify(function);
            self.apply_ranges(function, &AnyLaunch);
            self.promote_in_loops(function);
        }
        self.hoist_invariants(function);
    }

    pub fn promote_in_loops(&self, function: &mut Function) {
        if self.is_enabled(PROMOTE) && self.run(LOOP_ARRAYS, function, loop_arrays::run) {
            self.run(PROMOTE, function, promote::run);
            self.simplify(function);
        }
    }

    /// Replaces the branches whose arms make alike accesses by selects. Returns whether there were any.
    pub fn merge_arms(&self, function: &mut Function) -> bool {
        let has_merged = self.run(MERGE_ARMS, function, merge_arms::run);
        if has_merged {
            self.simplify(function);
            self.run(IF_CONVERT, function, if_convert::run);
            self.simplify(function);
        }
        has_merged
    }

    /// Moves a few invariant branches out of loops that have at most so many instructions.
    pub fn unswitch(&self, function: &mut Function, most_instructions: usize) {
        for _ in 0..MAX_UNSWITCHES {
            canonicalize_loops(function);
            if !self.run(UNSWITCH, function, |it| unswitch::run(it, most_instructions)) {
                break;
            }
            self.simplify(function);
        }
    }

    pub fn simplify(&self, function: &mut Function) {
        let rules: fold::Rules<Op> =
            if self.is_enabled(ALGEBRA) { algebra::rewrite } else { |_, _, _, _| None };
        self.run(SIMPLIFY, function, |function| {
            fold::run(function, rules);
            tidy::run(function);
        });
    }

    pub fn hoist_invariants(&self, function: &mut Function) {
        canonicalize_loops(function);
        self.run(HOIST, function, hoist::run);
        self.simplify(function);
    }

    pub fn apply_ranges(&self, function: &mut Function, launches: &dyn Launches) {
        self.run(VALUE_RANGES, function, |it| value_ranges::run(it, launches));
        self.simplify(function);
    }

    /// Rewrites a kernel for work-groups of one work-item.
    pub fn assume_single_item(&self, kernel: &mut Function, module: &Module) {
        self.run(SINGLE_ITEM, kernel, |it| single_item::run(it, module));
        self.simplify(kernel);
        self.improve(kernel, UnrollLimits::USUAL);
    }

    /// In a kernel with yield points, regroups the sub-group before each operation that `needs_it` accepts.
    pub fn regroup(&self, kernel: &mut Function, needs_it: impl Fn(Op) -> bool) {
        self.run(REGROUP, kernel, |it| yield_points::regroup(it, needs_it));
    }

    /// All functions of a kernel must go through this, since it adds shadows to their parameters and results.
    pub fn instrument(&self, function: &mut Function, checks: Instrumentation, is_kernel: bool) {
        self.run(INSTRUMENT, function, |it| instrument::run(it, checks, is_kernel));
        self.simplify(function);
        instrument::drop_idle_probes(function);
    }

    pub fn forward_stores(&self, function: &mut Function, launches: &dyn Launches) {
        self.run(STORE_FORWARDING, function, |it| store_forwarding::run(it, launches));
        self.hoist_invariants(function);
    }

    pub fn promote_scalars(&self, function: &mut Function, launches: &dyn Launches) {
        for _ in 0..MAX_PROMOTION_DEPTH {
            if !self.run(SCALAR_PROMOTION, function, |it| scalar_promotion::run(it, launches)) {
                break;
            }
            self.hoist_invariants(function);
        }
    }

    pub fn coalesce(&self, function: &mut Function, launches: &dyn Launches) {
        self.run(COALESCE, function, |it| coalesce::run(it, launches));
        self.simplify(function);
    }

    /// Makes accesses as wide as they can be. `is_wanted` picks the loads for which a loop is worth unrolling.
    pub fn widen(
        &self,
        function: &mut Function,
        launches: &dyn Launches,
        is_wanted: impl Fn(LoopId, &InstData) -> bool,
    ) {
        self.run(UNROLL_LOADS, function, |it| unroll_loads::run(it, launches, is_wanted));
        self.run(WIDEN_ACCESSES, function, widen_accesses::run);
        self.hoist_invariants(function);
    }
}
