//! Estimates how often each block runs for one batch.

use cranelift_entity::SecondaryMap;
use weftcl_ir::analysis::MemoryFacts;
use weftcl_ir::{Arith, Block, Terminator};

use crate::specialise::Body;
use crate::uniformity::BodyUniformity;

/// The trip count assumed when it is unknown, and the cap on any estimate.
const USUAL_ITERATIONS: f32 = 24.0;
const MOST_ITERATIONS: f32 = 512.0;
/// The trip count assumed for a compare-and-swap loop.
const RETRY_ITERATIONS: f32 = 1.2;
const RARELY: f32 = 1e-3;

pub fn frequencies(
    body: &Body,
    facts: &MemoryFacts,
    uniformities: &BodyUniformity,
    width: usize,
) -> SecondaryMap<Block, f32> {
    let Body { function, schedule, .. } = body;
    let doublings = width.ilog2() as f32;
    let mut frequencies = SecondaryMap::<Block, f32>::new();
    frequencies[function.entry()] = 1.0;
    for &block in &schedule.order {
        // Divergent lanes reconverge, so a block runs no more often than its dominator.
        let arriving = frequencies[block]
            .min(schedule.dominators.parent(block).map_or(1.0, |parent| frequencies[parent]));
        frequencies[block] = match (schedule.loops.headed_by(block), schedule.left_through(block)) {
            (Some(id), _) => {
                let retries = body.is_cas_loop(id);
                let usual = if retries { RETRY_ITERATIONS } else { USUAL_ITERATIONS };
                let iterations = facts
                    .ranges
                    .max_iterations(id)
                    .map_or(usual, |iterations| (iterations as f32).min(MOST_ITERATIONS));
                arriving
                    * iterations
                    * if uniformities.divergent.contains(id) { 1.0 + 0.45 * doublings.sqrt() } else { 1.0 }
            }
            (None, Some(id)) => frequencies[schedule.preheader(id)],
            (None, None) => arriving,
        };
        let terminator = &function.blocks[block].terminator;
        let shares = match terminator {
            Terminator::Branch(condition, edges) => {
                let leaves = |side: usize| schedule.left_through(edges[side].target).is_some();
                let ends = |side: usize| {
                    let target = &function.blocks[edges[side].target];
                    target.insts.is_empty() && matches!(target.terminator, Terminator::Return(_))
                };
                let is_seldom = |side: usize| leaves(side) || function.is_rare(edges[side].target);
                let first = match function.as_arith(*condition) {
                    _ if is_seldom(0) => RARELY,
                    _ if is_seldom(1) => 1.0 - RARELY,
                    Some((Arith::Eq, _)) => 0.2,
                    Some((Arith::Ne, _)) => 0.8,
                    _ if ends(0) => 0.1,
                    _ if ends(1) => 0.9,
                    _ => 0.5,
                };
                // A side runs if any lane takes it, and neighbours tend to agree.
                let chances = if uniformities.of(function, *condition).is_uniform() {
                    1.0
                } else {
                    1.0 + 0.6 * doublings
                };
                [first, 1.0 - first].map(|share: f32| 1.0 - (1.0 - share).powf(chances))
            }
            _ => [1.0; 2],
        };
        let onward = terminator.edges().iter().zip(shares);
        for (edge, share) in
            onward.filter(|(edge, _)| schedule.position(edge.target) > schedule.position(block))
        {
            frequencies[edge.target] += frequencies[block] * share;
        }
    }
    frequencies
}
