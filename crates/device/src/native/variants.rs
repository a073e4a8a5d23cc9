//! A kernel's native code: one variant for each list of assumptions that was worth it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use weftcl_codegen::{Assumes, Assumptions};
use weftcl_exec::{Invocation, LaunchOutput};
use weftcl_host::config::{Native, Topic, log};
use weftcl_plan::{OutOfResources, Plan};

use super::contest::{Contest, ContestStep, Turn};
use super::facts::RelevantFacts;
use super::jobs::CompileJob;
use super::profile::{Profile, SAMPLE_NANOS, WORTH_COMPILING, WORTH_LOOKING};
use super::request::Effort;
use super::trial::Timing;
use super::{NoCode, pool, recent};
use crate::DeviceSettings;

/// The nanoseconds that a kernel must have run before a launch waits for its code. The value is low, since a program
/// may time a kernel by its second launch, and by a single iteration of a loop.
const WORTH_HASTENING: u64 = 100_000;
/// After a fork, a lock may never come free.
const LOCK_PATIENCE: Duration = Duration::from_millis(100);

/// All that the native tier keeps for one plan of a kernel. Equal kernels of different builds share it.
pub struct Variants {
    pub(super) name: String,
    pub(super) fingerprint: blake3::Hash,
    pub(super) plan: Arc<Plan>,
    pub(super) settings: DeviceSettings,
    relevant_facts: OnceCell<RelevantFacts>,
    /// A list that only grows, so that launches read it without a lock.
    first: OnceCell<Box<Variant>>,
    /// The time spent in the interpreter, and in code that could assume more.
    nanos: AtomicU64,
    /// The interpreter's latest time for a work-item, in picoseconds.
    interpreted_picos: AtomicU64,
    profile: Mutex<Profile>,
    /// Held while a launch waits for its code.
    waiting: Mutex<()>,
    /// The application has read the time of a launch from its event.
    pub is_timed_by_host: Arc<AtomicBool>,
    /// The first reason for which some code could not be made.
    pub(super) first_failure: OnceCell<NoCode>,
}

struct Variant {
    assumptions: Assumptions,
    level: Assumes,
    contest: Contest,
    next: OnceCell<Box<Variant>>,
}

/// A launch, and one form of a variant whose assumptions have been found to hold for it.
#[derive(Clone, Copy)]
pub struct NativeLaunch<'a> {
    launch: &'a Invocation<'a>,
    plan: &'a Plan,
    variant: &'a Variant,
    turn: Turn,
}

impl NativeLaunch<'_> {
    /// Gives nothing, and runs nothing, if it is the interpreter's turn or the thread's stack is too small for the code.
    pub fn try_run(self, units: Range<u64>, output: &LaunchOutput) -> Option<Result<(), OutOfResources>> {
        // SAFETY: the variant and the launch are of equal plans, and its assumptions hold for the launch.
        unsafe { self.variant.contest.runner(self.turn)?.try_run(self.launch, self.plan, units, output) }
    }

    pub fn is_native(self) -> bool {
        self.variant.contest.runner(self.turn).is_some()
    }

    pub fn is_challenge(self) -> bool {
        self.turn.is_challenge
    }
}

impl Variants {
    pub fn of(name: &str, plan: Arc<Plan>, settings: DeviceSettings) -> Arc<Variants> {
        let (
            relevant_facts,
            first,
            nanos,
            interpreted_picos,
            profile,
            waiting,
            is_timed_by_host,
            first_failure,
        ) = Default::default();
        let new = Variants {
            name: name.into(),
            fingerprint: plan.fingerprint(),
            plan,
            settings,
            relevant_facts,
            first,
            nanos,
            interpreted_picos,
            profile,
            waiting,
            is_timed_by_host,
            first_failure,
        };
        if settings.native == Native::Off { Arc::new(new) } else { recent::shared(new) }
    }

    fn relevant_facts(&self) -> &RelevantFacts {
        self.relevant_facts.get_or_init(|| RelevantFacts::new(&self.plan))
    }

    /// All that native code could assume of a launch.
    pub(super) fn facts(&self, launch: &Invocation) -> Assumptions {
        self.relevant_facts().answers(launch, &self.plan)
    }

    /// # Safety
    /// The launch must be of this kernel, with a grid that was made for this plan.
    pub unsafe fn code_for<'a>(&'a self, launch: &'a Invocation, is_timed: bool) -> Option<NativeLaunch<'a>> {
        let variant = self.best_for(launch)?;
        Some(NativeLaunch { launch, plan: &self.plan, variant, turn: variant.contest.next_turn(is_timed) })
    }

    pub fn runs_natively(&self, launch: &Invocation) -> bool {
        self.best_for(launch)
            .is_some_and(|Variant { contest, .. }| contest.runner(contest.next_turn(false)).is_some())
    }

    /// See [`Contest::settled_picos`].
    pub fn settled_picos(&self, launch: &Invocation) -> Option<u64> {
        self.best_for(launch)?.contest.settled_picos()
    }

    /// The results of the trials of the variant that serves a launch.
    pub fn verdicts(&self, launch: &Invocation) -> Vec<String> {
        self.best_for(launch).map(|variant| variant.contest.verdicts()).unwrap_or_default()
    }

    fn all(&self) -> impl Iterator<Item = &Variant> {
        std::iter::successors(self.first.get(), |variant| variant.next.get()).map(|variant| &**variant)
    }

    /// Returns the most specialised variant whose assumptions hold for the launch.
    fn best_for(&self, launch: &Invocation) -> Option<&Variant> {
        self.all().fold(None, |best: Option<&Variant>, variant| {
            let is_better =
                best.is_none_or(|best| best.assumptions.facts().len() < variant.assumptions.facts().len());
            if is_better && self.relevant_facts().hold(&variant.assumptions, launch, &self.plan) {
                Some(variant)
            } else {
                best
            }
        })
    }

    /// The forms of the code for these very assumptions.
    pub(super) fn contest_of(&self, wanted: &Assumptions) -> Option<&Contest> {
        self.all().find(|variant| variant.assumptions == *wanted).map(|variant| &variant.contest)
    }

    pub(super) fn add(&self, assumptions: Assumptions, contest: Contest) {
        let mut new =
            Box::new(Variant { level: assumptions.level(), assumptions, contest, next: OnceCell::new() });
        let mut place = &self.first;
        while let Err((taken, back)) = place.try_insert(new) {
            (place, new) = (&taken.next, back);
        }
    }

    /// Why a launch has no code.
    pub fn why_interpreted(&self, launch: &Invocation) -> String {
        match self.first_failure.get() {
            _ if self.best_for(launch).is_some() => "the interpreter has proved faster".into(),
            Some(reason) => reason.to_string(),
            None if self.nanos.load(Relaxed) < WORTH_COMPILING * SAMPLE_NANOS => {
                "it ran too briefly to be worth it".into()
            }
            None => "its code was not ready yet".into(),
        }
    }

    pub(super) fn milliseconds(&self) -> u64 {
        self.nanos.load(Relaxed) / 1_000_000
    }

    /// Records a run that was timed. It took place in `running`, or else in the interpreter for lack of code.
    #[inline]
    pub fn note_timing(self: &Arc<Self>, running: Option<NativeLaunch>, nanos: u64, items: u64) {
        let timing = Timing { nanos, items };
        let Some(NativeLaunch { variant, turn, .. }) = running else {
            return self.interpreted_picos.store(timing.picos_per_item(), Relaxed);
        };
        // A variant that assumes more may be about to replace this one.
        let may_compile = || self.profile.try_lock().is_some_and(|it| it.open_requests().next().is_none());
        match variant.contest.note(turn, timing, self.interpreted_picos.load(Relaxed), may_compile) {
            Some(ContestStep::Compile(form)) => {
                pool::submit(CompileJob::for_challenger(self, variant.assumptions.clone(), form))
            }
            Some(ContestStep::Report(verdict)) => {
                log(Topic::Perf, format_args!("kernel {} had a trial: {verdict}", self.name))
            }
            None => {}
        }
    }

    /// Adds up the time of a run in `running` or in the interpreter, and requests code once that is worth it.
    pub fn note_heat(self: &Arc<Self>, launch: &Invocation, running: Option<NativeLaunch>, nanos: u64) {
        let (most, running) = (self.settings.assumes, running.map(|code| code.variant));
        if running.is_some_and(|variant| variant.level >= most) {
            return;
        }
        let before = self.nanos.fetch_add(nanos, Relaxed);
        let samples = before.saturating_add(nanos) / SAMPLE_NANOS - before / SAMPLE_NANOS;
        // A sample is not worth waiting for, and after a fork the lock may never come free.
        let Some(mut profile) = (samples > 0).then(|| self.profile.try_lock()).flatten() else { return };
        let facts = self.facts(launch);
        let candidates = [(most, running.is_some()), (most.min(Assumes::Structure), true)];
        for (level, may_compile) in candidates.into_iter().take(if running.is_some() { 1 } else { 2 }) {
            let wanted = profile.stable_facts(&facts, level);
            let most = if may_compile { Effort::Compile } else { Effort::CacheOnly };
            if running.is_none_or(|variant| variant.assumptions.facts().len() < wanted.facts().len())
                && let Some(request) = profile.add_samples(&wanted, samples, most)
            {
                pool::submit(CompileJob::new(self, wanted, request));
            }
        }
    }

    pub(super) fn request_compile(self: &Arc<Self>, wanted: &Assumptions) {
        let request = self.profile.lock().add_samples(wanted, WORTH_COMPILING, Effort::Compile);
        request.into_iter().for_each(|request| pool::submit(CompileJob::new(self, wanted.clone(), request)));
    }

    /// Before a kernel's first chunk, waits for the code that the cache has for the launch.
    #[inline]
    pub fn await_cached_code(self: &Arc<Self>, launch: &Invocation) {
        if self.first.get().is_some() || self.nanos.load(Relaxed) > 0 {
            return;
        }
        let Some(mut profile) = self.profile.try_lock_for(LOCK_PATIENCE) else { return };
        let (facts, most) = (self.facts(launch), self.settings.assumes);
        for level in [most, most.min(Assumes::Structure)] {
            let wanted = profile.stable_facts(&facts, level);
            if let Some(request) = profile.add_samples(&wanted, WORTH_LOOKING, Effort::CacheOnly) {
                pool::submit(CompileJob::new(self, wanted, request));
            }
        }
        let requests = profile.open_requests().map(|(_, request)| request.clone());
        let loads: Vec<_> = requests.filter(|request| request.effort == Effort::CacheOnly).collect();
        drop(profile);
        loads.iter().for_each(|load| load.wait());
    }

    /// Requests code for a launch that would be interpreted and waits for it, unless the kernel has hardly run.
    pub fn hasten(self: &Arc<Self>, launch: &Invocation) {
        if self.nanos.load(Relaxed) < WORTH_HASTENING || self.best_for(launch).is_some() {
            return;
        }
        let Some(mut profile) = self.profile.try_lock_for(LOCK_PATIENCE) else { return };
        let wanted = profile.stable_facts(&self.facts(launch), self.settings.assumes.min(Assumes::Structure));
        if let Some(request) = profile.add_samples(&wanted, WORTH_COMPILING, Effort::Compile) {
            pool::submit(CompileJob::new(self, wanted.clone(), request));
        }
        let open = profile.open_requests().find(|(it, _)| **it == wanted).map(|(_, request)| request.clone());
        drop(profile);
        if let Some(request) = open {
            pool::expedite(&request);
            request.wait();
        }
    }

    /// Compiles now, unless some code serves the launch. Only the first launch gets code for its values.
    pub fn wait_for_code(self: &Arc<Self>, launch: &Invocation) {
        if self.best_for(launch).is_some() {
            return;
        }
        let _turn = self.waiting.lock();
        let most = self.settings.assumes;
        let level = if self.first.get().is_none() { most } else { most.min(Assumes::Structure) };
        let mut profile = self.profile.lock();
        let wanted = profile.stable_facts(&self.facts(launch), level);
        if let Some(request) = profile.add_samples(&wanted, WORTH_COMPILING, Effort::Compile) {
            CompileJob::new(self, wanted, request).run_now();
        }
    }
}
