//! Runs divergent control flow.
//!
//! Lanes wait at the start of a block, and the earliest block with lanes runs next. Instructions write whole strips
//! whatever the mask: only a block's parameters collect values from different lanes at different times, so only moves
//! along edges need to blend.

use super::batch::{Batch, Pause};
use super::code::{Jump, StepIndex};
use super::lanes::true_lanes;
use super::mask::{ActiveLanes, Mask};
use super::register::{LaneUniformity, TypedRegister};

/// A batch yields after passing this many yield points without its lanes diverging.
const YIELD_INTERVAL: u32 = 4;
/// It yields after this many in any case, since lanes may diverge on each iteration without leaving the loop.
const MOST_ITERATIONS: u32 = 2 * super::MAX_LANES as u32;

#[derive(Clone, Copy)]
pub struct WaitingLanes {
    label: StepIndex,
    mask: Mask,
    strips: u32,
    count: usize,
}

impl Batch {
    /// Takes all active lanes along an edge, and returns the step to run next.
    #[inline(always)]
    pub(super) fn follow(&mut self, edge: &Jump) -> StepIndex {
        if self.waiting.last().is_some_and(|earliest| earliest.label <= edge.target) {
            return self.join_waiting(edge);
        }
        self.move_first(edge, self.active.strips);
        edge.target
    }

    #[inline(always)]
    pub(super) fn branch(&mut self, condition: TypedRegister, edges: &[Jump; 2]) -> StepIndex {
        self.lane_use[0] += self.active.count as u64;
        self.lane_use[1] +=
            (self.active.strips.count_ones() as usize * super::STRIP).min(self.tile.lanes) as u64;
        let register = self.registers.get(condition);
        if register.uniformity == LaneUniformity::Uniform {
            return if register.affine.base != 0 { self.follow(&edges[0]) } else { self.follow(&edges[1]) };
        }
        self.diverge(condition, edges)
    }

    #[inline(always)]
    fn diverge(&mut self, condition: TypedRegister, edges: &[Jump; 2]) -> StepIndex {
        let view = self.registers.view(condition);
        // SAFETY: the condition is a `Bool` that is not uniform.
        let [taken, others] = self.active.part(
            #[inline(always)]
            |word| unsafe { true_lanes(view, word) },
        );
        if taken.1 == 0 || others.1 == 0 {
            return self.follow(&edges[usize::from(taken.1 == 0)]);
        }
        self.spins = 0;
        let ((sooner, lanes), (later, rest)) = match edges[0].target < edges[1].target {
            true => ((&edges[0], taken), (&edges[1], others)),
            false => ((&edges[1], others), (&edges[0], taken)),
        };
        let before = self.active.count;
        self.active = ActiveLanes::among(lanes.0, lanes.1, self.tile.width);
        self.send(later, rest.0, rest.1, before - self.active.count);
        self.follow(sooner)
    }

    /// Runs an edge's moves when no lane waits at its target yet, so whole registers move and keep their uniformity.
    #[inline(always)]
    fn move_first(&mut self, edge: &Jump, strips: u32) {
        for step in &edge.moves {
            match step.is_last_use {
                true => self.registers.hand_over(step.from, step.to),
                false => self.registers.copy(step.from, step.to, strips),
            }
        }
    }

    /// Takes the active lanes to a block that is not before the earliest one with waiting lanes, and wakes those.
    #[inline(always)]
    fn join_waiting(&mut self, edge: &Jump) -> StepIndex {
        // At the end of an `if`, usually all lanes meet again.
        if let [only] = &self.waiting[..]
            && only.label == edge.target
            && only.count + self.active.count == self.everyone.count
        {
            for step in &edge.moves {
                self.registers.blend(step.from, step.to, &self.active.mask, self.active.strips);
            }
            self.waiting.clear();
            self.active = self.everyone;
            return edge.target;
        }
        self.send(edge, self.active.mask, self.active.strips, self.active.count);
        self.wake_earliest()
    }

    #[inline(always)]
    fn send(&mut self, edge: &Jump, mask: Mask, strips: u32, count: usize) {
        let later = self.waiting.iter().rposition(|waiting| waiting.label >= edge.target);
        match later {
            Some(index) if self.waiting[index].label == edge.target => {
                edge.moves.iter().for_each(|step| self.registers.blend(step.from, step.to, &mask, strips));
                let waiting = &mut self.waiting[index];
                (waiting.strips, waiting.count) = (waiting.strips | strips, waiting.count + count);
                waiting.mask |= mask;
            }
            _ => {
                self.move_first(edge, strips);
                self.waiting.push(WaitingLanes { label: edge.target, mask, strips, count });
                let place = later.map_or(0, |index| index + 1);
                if place + 1 < self.waiting.len() {
                    self.waiting[place..].rotate_right(1);
                }
            }
        }
    }

    #[inline(always)]
    fn wake_earliest(&mut self) -> StepIndex {
        let WaitingLanes { label, mask, strips, count } =
            self.waiting.pop().expect("lanes were just sent somewhere");
        self.active = if count == self.everyone.count {
            self.everyone
        } else {
            ActiveLanes::among(mask, strips, self.tile.width)
        };
        label
    }

    pub(super) fn should_yield(&mut self) -> bool {
        (self.spins, self.iterations) =
            ((self.spins + 1) % YIELD_INTERVAL, (self.iterations + 1) % MOST_ITERATIONS);
        self.spins == 0 || self.iterations == 0
    }

    /// Hands the waiting lanes to another batch. They may hold the lock that the active ones want, or be on
    /// their way to a barrier.
    pub fn split_off(&mut self, other: &mut Batch) {
        other.registers.assign(&self.registers);
        (other.tile, other.private, other.everyone, other.active) =
            (self.tile, self.private, self.everyone, self.active);
        std::mem::swap(&mut self.waiting, &mut other.waiting);
        (self.is_alone, other.is_alone, self.is_split, other.is_split) = (false, false, true, true);
        (other.next, other.spins, other.pause) = (other.wake_earliest(), 0, Pause::Ready);
    }

    /// Lets a regrouping batch go on without the lanes in `held`. Those must be split off, and come to the
    /// same step again.
    pub fn release(&mut self, held: Mask) {
        let (free, held) = (self.active.mask & !held, self.active.mask & held);
        if free.is_empty() {
            return;
        }
        (self.active, self.pause) = (ActiveLanes::new(free, self.tile.width), Pause::Ready);
        if !held.is_empty() {
            let ActiveLanes { mask, strips, count, .. } = ActiveLanes::new(held, self.tile.width);
            self.waiting.push(WaitingLanes { label: self.next - 1, mask, strips, count });
        }
    }

    /// Merges in the lanes of a batch that has stopped at the same step, and marks that batch as done.
    pub fn take_back(&mut self, other: &mut Batch, needed: &[TypedRegister]) {
        needed
            .iter()
            .for_each(|&operand| self.registers.adopt(&mut other.registers, operand, &other.active.mask));
        let mut mask = self.active.mask;
        mask |= other.active.mask;
        (self.active, other.pause) = (ActiveLanes::new(mask, self.tile.width), Pause::Done);
    }
}
