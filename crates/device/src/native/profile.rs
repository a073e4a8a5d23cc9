//! Decides which code is worth making, from samples of where a kernel's time goes.
//!
//! A kernel first gets code that serves any sizes and arguments. Launches that keep coming with the same ones
//! then get code of their own. A fact that keeps changing is no longer assumed.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use weftcl_codegen::{Assumes, Assumptions, Fact};

use super::request::{CompileRequest, Effort};

/// The time that one sample stands for.
pub const SAMPLE_NANOS: u64 = 1_000_000;
/// After this many samples it pays to look for code in the cache, and after this many to run clang.
const WORTH_LOOKING: u64 = 3;
pub const WORTH_COMPILING: u64 = 60;
/// A fact with more values than this keeps changing.
const MAX_VALUES: usize = 3;
/// The most variants that are asked for at each level. Those that assume only the layout are never refused.
const MAX_VARIANTS: usize = 6;
/// The most lists of assumptions whose samples are counted.
const MAX_WISHES: usize = 64;
/// After an attempt has failed, the kernel must run this many times as long as that took before the next one.
const RETRY_FACTOR: u64 = 20;

#[derive(Default)]
pub struct Profile {
    values: FxHashMap<Fact, Vec<u64>>,
    wishes: Vec<Candidate>,
}

struct Candidate {
    assumptions: Assumptions,
    samples: u64,
    /// The latest attempt to get the code, unless that is to be repeated.
    request: Option<Arc<CompileRequest>>,
    /// No new attempt is made with fewer samples than this.
    not_before: u64,
}

impl Candidate {
    fn effort(&self) -> Option<Effort> {
        self.request.as_ref().map(|request| request.effort)
    }

    /// Forgets an attempt that a fork has lost, or that failed for a reason that may pass. The wait after a
    /// failure at least doubles the samples, so a lasting one costs little.
    fn forget_failed_request(&mut self) {
        let Some(request) = self.request.take_if(|it| it.is_orphaned() || it.setback().is_some()) else {
            return;
        };
        if let Some(wasted) = request.setback() {
            let penalty = RETRY_FACTOR * wasted.as_nanos() as u64 / SAMPLE_NANOS;
            self.not_before = self.samples.saturating_add(self.samples.max(penalty));
        }
    }
}

impl Profile {
    /// Notes a launch's facts, and gives those that may be assumed at this level, or else at a lower one.
    pub fn steady(&mut self, launch: &Assumptions, level: Assumes) -> Assumptions {
        for &(fact, value) in launch.facts() {
            let seen = self.values.entry(fact).or_default();
            if seen.len() <= MAX_VALUES && !seen.contains(&value) {
                seen.push(value);
            }
        }
        let steady = launch.keeping(|fact| self.values[&fact].len() <= MAX_VALUES);
        let levels = [Assumes::Values, Assumes::Structure].into_iter().filter(|&lower| lower <= level);
        let has_room = |wanted: &Assumptions| {
            let is_rival = |wish: &&Candidate| {
                wish.effort() == Some(Effort::Compile) && wish.assumptions.level() == wanted.level()
            };
            self.wishes.iter().any(|wish| wish.assumptions == *wanted && is_rival(&wish))
                || self.wishes.len() < MAX_WISHES
                    && self.wishes.iter().filter(is_rival).count() < MAX_VARIANTS
        };
        levels
            .map(|level| steady.up_to(level))
            .find(has_room)
            .unwrap_or_else(|| launch.up_to(Assumes::Layout))
    }

    /// Adds samples for code that is wanted. Gives a request for the effort that has become worthwhile, up to `most`.
    pub fn wish(
        &mut self,
        assumptions: &Assumptions,
        samples: u64,
        most: Effort,
    ) -> Option<Arc<CompileRequest>> {
        let known = self.wishes.iter().position(|wish| wish.assumptions == *assumptions);
        let index = known.unwrap_or_else(|| {
            self.wishes.push(Candidate {
                assumptions: assumptions.clone(),
                samples: 0,
                request: None,
                not_before: 0,
            });
            self.wishes.len() - 1
        });
        let wish = &mut self.wishes[index];
        wish.forget_failed_request();
        wish.samples = wish.samples.saturating_add(samples);
        let steps = [(WORTH_COMPILING, Effort::Compile), (WORTH_LOOKING, Effort::CacheOnly)];
        let (_, effort) =
            steps.into_iter().find(|&(needed, effort)| wish.samples >= needed && effort <= most)?;
        let is_due = wish.effort() < Some(effort) && wish.samples >= wish.not_before;
        is_due.then(|| wish.request.insert(CompileRequest::new(effort)).clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(local: u64, step: u64) -> Assumptions {
        Assumptions(vec![(Fact::Axis, 0), (Fact::Local(0), local), (Fact::Argument(1), step)])
    }

    #[test]
    fn each_effort_is_asked_for_once_when_it_has_become_worthwhile() {
        let mut profile = Profile::default();
        let asked = (1..200)
            .filter_map(|sample| Some((sample, profile.wish(&launch(8, 1), 1, Effort::Compile)?.effort)));
        assert_eq!(
            Vec::from_iter(asked),
            [(WORTH_LOOKING, Effort::CacheOnly), (WORTH_COMPILING, Effort::Compile)]
        );
    }

    #[test]
    fn an_attempt_that_may_succeed_later_is_repeated_ever_more_rarely() {
        let attempts = |wasted| {
            let mut profile = Profile::default();
            let attempt = |_: &u64| {
                profile
                    .wish(&launch(8, 1), WORTH_COMPILING, Effort::Compile)
                    .map(|it| it.end(wasted))
                    .is_some()
            };
            Vec::from_iter((1..50).filter(attempt))
        };
        assert_eq!(attempts(None), [1]);
        assert_eq!(attempts(Some(std::time::Duration::ZERO)), [1, 2, 4, 8, 16, 32]);
        assert_eq!(attempts(Some(std::time::Duration::from_millis(60))), [1, 21, 42]);
    }

    #[test]
    fn a_fact_that_keeps_changing_is_dropped_and_the_others_stay() {
        let mut profile = Profile::default();
        let kept = [1, 2, 3, 1, 4, 1].map(|step| profile.steady(&launch(8, step), Assumes::Values));
        assert_eq!(
            kept.each_ref().map(|it| it.get(Fact::Argument(1))),
            [Some(1), Some(2), Some(3), Some(1), None, None]
        );
        assert!(kept.iter().all(|it| it.get(Fact::Local(0)) == Some(8)));
    }

    #[test]
    fn any_number_of_local_sizes_is_served_by_few_variants() {
        let mut profile = Profile::default();
        let compiled: Vec<Assumptions> = (1..100)
            .filter_map(|local| {
                let wanted = profile.steady(&launch(local, 1), Assumes::Structure);
                profile.wish(&wanted, WORTH_COMPILING, Effort::Compile).map(|_| wanted)
            })
            .collect();
        assert_eq!(
            Vec::from_iter(compiled.iter().map(|it| it.get(Fact::Local(0)))),
            [Some(1), Some(2), Some(3), None]
        );
    }
}
