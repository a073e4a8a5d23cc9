//! Optimises the scalar IR. The front end hands over unoptimised code, so every kernel comes through here.
//!
//! `names` lists the passes, and `pipeline` puts them in order. No pass recurses, because they run on the application's
//! threads, whose stacks may be small.

mod algebra;
mod bool_params;
mod bytes;
mod canonical;
mod cas_updates;
mod coalesce;
mod copy;
mod finite_math;
mod fold;
mod funnel;
mod hoist;
mod if_convert;
mod inline;
mod instrument;
mod interleave;
mod loop_arrays;
mod manager;
mod merge_arms;
pub mod names;
mod phases;
mod pipeline;
mod pointer_offsets;
mod promote;
mod reducible;
mod replace;
mod scalar_promotion;
mod single_item;
mod split_pointers;
mod ssa;
mod store_forwarding;
mod tail_calls;
#[cfg(test)]
mod tests;
mod tidy;
mod unroll;
mod unroll_loads;
mod unswitch;
mod value_ranges;
mod widen_accesses;
mod yield_points;

pub use canonical::run as canonicalize_loops;
pub use copy::{Renaming, canonical_copy, compact};
pub use finite_math::run as assume_finite;
pub use fold::{Folder, run as fold};
pub use hoist::run as hoist;
pub use inline::{Callees, TooLarge, splice};
pub use instrument::Instrumentation;
pub use manager::{Dump, Pass, PassManager};
pub use phases::{Phases, Wait, cut_into_phases};
pub use replace::replace_insts;
pub use tail_calls::run as loop_tail_calls;
pub use tidy::{drop_dead_code, run as tidy};
pub use unroll::UnrollLimits;
pub use unswitch::applies_to as can_unswitch;
pub use yield_points::{may_wait, polls_memory};
