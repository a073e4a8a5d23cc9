//! Emits sub-group operations as shuffles, in the order of steps that the IR prescribes.

use weftcl_ir::{Arith, InstData, SubGroup, Value};

use super::Vectoriser;
use crate::vector::BuildVectors;

impl Vectoriser<'_, '_> {
    pub fn sub_group(&mut self, operation: SubGroup, inst: &InstData) -> Value {
        let (operand, width) = (self.vector(inst.args[0]), self.lanes());
        let size = self.input.given.plan.traits.sub_group_size;
        let padding = match operation {
            SubGroup::Reduce { op, .. } | SubGroup::Scan { op, .. } => {
                SubGroup::identity(op, self.b.element_of(operand))
            }
            SubGroup::Ballot | SubGroup::Shuffle => 0,
        };
        let padding = self.b.constant(self.b.type_of(operand), padding);
        let values = self.b.blend(self.mask, operand, padding);
        let steps = |lanes: usize| (0..lanes.ilog2()).map(|step| 1usize << step);
        let own_start = |lane: usize| lane - lane % size;
        // Lanes below the step take the second operand of the shuffle.
        let from_step = |step: usize, back: usize| {
            (0..width).map(move |lane| if lane % size >= step { lane - back } else { width + lane })
        };
        let b = &mut self.b;
        match operation {
            SubGroup::Reduce { op, cluster } => {
                steps(usize::from(cluster).min(size)).fold(values, |all, step| {
                    let low = if op.commutes() {
                        all
                    } else {
                        b.shuffle(all, all, (0..width).map(|lane| lane & !step))
                    };
                    let high = b.shuffle(
                        all,
                        all,
                        (0..width).map(|lane| if op.commutes() { lane ^ step } else { lane | step }),
                    );
                    b.arith(op, &[low, high])
                })
            }
            SubGroup::Scan { op, exclusive } => {
                let start = if exclusive { b.shuffle(values, padding, from_step(1, 1)) } else { values };
                steps(size).fold(start, |all, step| {
                    let below = b.shuffle(all, padding, from_step(step, step));
                    let combined = b.arith(op, &[below, all]);
                    b.shuffle(combined, all, from_step(step, 0))
                })
            }
            SubGroup::Ballot => {
                let starts: Vec<i64> = (0..width).map(|lane| own_start(lane) as i64).collect();
                let (bits, starts) = (b.bits(values), b.numbers(SubGroup::ballot_type(width), &starts));
                let all = b.splat(bits, width);
                let own = b.arith(Arith::UShr, &[all, starts]);
                b.with_constant(Arith::And, own, SubGroup::full_ballot(size))
            }
            SubGroup::Shuffle => {
                let picks = if self.uniformity(inst.args[1]).is_uniform() {
                    self.held(inst.args[1])
                } else {
                    self.vector(inst.args[1])
                };
                let picks = self.b.with_constant(Arith::And, picks, size as u64 - 1);
                let picked = (0..width).map(|lane| {
                    let pick = self.b.lane(picks, lane);
                    let pick = self.b.plus(pick, own_start(lane) as i64);
                    self.b.extract(values, pick)
                });
                let picked: Vec<Value> = picked.collect();
                self.b.build(&picked)
            }
        }
    }
}
