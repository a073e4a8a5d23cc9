//! Decides which code is worth making, from samples of where a kernel's time goes.
//!
//! A kernel first gets a variant that serves any sizes and arguments. Launches that repeat the same ones then get a
//! specialised variant. A fact that keeps changing is no longer assumed.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use weftcl_codegen::{Assumes, Assumptions, Fact};

use super::request::{CompileRequest, Effort};

/// The time that one sample stands for.
pub const SAMPLE_NANOS: u64 = 1_000_000;
/// After this many samples it pays to look for code in the cache, and after this many to run clang.
pub const WORTH_LOOKING: u64 = 1;
pub const WORTH_COMPILING: u64 = 60;
/// A fact with more values than this keeps changing.
const MAX_VALUES: usize = 3;
/// The most variants that are asked for at each level. Those that assume only the layout are never refused.
const MAX_VARIANTS: usize = 6;
/// The most lists of assumptions whose samples are counted.
const MAX_CANDIDATES: usize = 64;
/// After an attempt has failed, the kernel must run this many times as long as that took before the next one.
const RETRY_FACTOR: u64 = 20;

#[derive(Default)]
pub struct Profile {
    values: FxHashMap<Fact, Vec<u64>>,
    candidates: Vec<Candidate>,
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

    /// Forgets an attempt that a fork has lost, or that failed for a transient reason. The wait after a failure at
    /// least doubles the samples, so a lasting one costs little.
    fn forget_failed_request(&mut self) {
        let Some(request) = self.request.take_if(|it| it.is_orphaned() || it.wasted_time().is_some()) else {
            return;
        };
        if let Some(wasted) = request.wasted_time() {
            let penalty = RETRY_FACTOR * wasted.as_nanos() as u64 / SAMPLE_NANOS;
            self.not_before = self.samples.saturating_add(self.samples.max(penalty));
        }
    }
}

impl Profile {
    /// Notes a launch's facts, and gives those that may be assumed at this level, or else at a lower one.
    pub fn stable_facts(&mut self, launch: &Assumptions, level: Assumes) -> Assumptions {
        for &(fact, value) in launch.facts() {
            let seen = self.values.entry(fact).or_default();
            if seen.len() <= MAX_VALUES && !seen.contains(&value) {
                seen.push(value);
            }
        }
        let stable = launch.keeping(|fact| self.values[&fact].len() <= MAX_VALUES);
        let levels = [Assumes::Values, Assumes::Structure].into_iter().filter(|&lower| lower <= level);
        let has_room = |wanted: &Assumptions| {
            let is_rival = |candidate: &&Candidate| {
                candidate.effort() == Some(Effort::Compile) && candidate.assumptions.level() == wanted.level()
            };
            self.candidates.iter().any(|candidate| candidate.assumptions == *wanted && is_rival(&candidate))
                || self.candidates.len() < MAX_CANDIDATES
                    && self.candidates.iter().filter(is_rival).count() < MAX_VARIANTS
        };
        levels
            .map(|level| stable.up_to(level))
            .find(has_room)
            .unwrap_or_else(|| launch.up_to(Assumes::Layout))
    }

    /// The requests for code that are still being worked on, with what each assumes.
    pub fn open_requests(&self) -> impl Iterator<Item = (&Assumptions, &Arc<CompileRequest>)> {
        let all = self.candidates.iter().filter_map(|it| Some((&it.assumptions, it.request.as_ref()?)));
        all.filter(|(_, request)| !request.has_ended() && !request.is_orphaned())
    }

    /// Credits samples to a candidate variant. Returns a request if more effort, up to `most`, has become worthwhile.
    pub fn add_samples(
        &mut self,
        assumptions: &Assumptions,
        samples: u64,
        most: Effort,
    ) -> Option<Arc<CompileRequest>> {
        let known = self.candidates.iter().position(|candidate| candidate.assumptions == *assumptions);
        let index = known.unwrap_or_else(|| {
            self.candidates.push(Candidate {
                assumptions: assumptions.clone(),
                samples: 0,
                request: None,
                not_before: 0,
            });
            self.candidates.len() - 1
        });
        let candidate = &mut self.candidates[index];
        candidate.forget_failed_request();
        candidate.samples = candidate.samples.saturating_add(samples);
        let steps = [(WORTH_COMPILING, Effort::Compile), (WORTH_LOOKING, Effort::CacheOnly)];
        let (_, effort) =
            steps.into_iter().find(|&(needed, effort)| candidate.samples >= needed && effort <= most)?;
        let is_due = candidate.effort() < Some(effort) && candidate.samples >= candidate.not_before;
        is_due.then(|| candidate.request.insert(CompileRequest::new(effort)).clone())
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
        let asked = (1..200).filter_map(|sample| {
            Some((sample, profile.add_samples(&launch(8, 1), 1, Effort::Compile)?.effort))
        });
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
                    .add_samples(&launch(8, 1), WORTH_COMPILING, Effort::Compile)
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
        let kept = [1, 2, 3, 1, 4, 1].map(|step| profile.stable_facts(&launch(8, step), Assumes::Values));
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
                let wanted = profile.stable_facts(&launch(local, 1), Assumes::Structure);
                profile.add_samples(&wanted, WORTH_COMPILING, Effort::Compile).map(|_| wanted)
            })
            .collect();
        assert_eq!(
            Vec::from_iter(compiled.iter().map(|it| it.get(Fact::Local(0)))),
            [Some(1), Some(2), Some(3), None]
        );
    }
}
