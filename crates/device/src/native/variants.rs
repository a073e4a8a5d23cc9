//! A kernel's native code: one variant for each list of assumptions that was worth it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use weftcl_codegen::{Assumes, Assumptions};
use weftcl_exec::LaunchOutput;
use weftcl_plan::OutOfResources;

use super::NoCode;
use super::jobs::CompileJob;
use super::profile::{Profile, SAMPLE_NANOS, WORTH_COMPILING};
use super::request::{CompileRequest, Effort};
use super::run::Runner;
use crate::Launch;

/// The longest wait for code that is on its way.
const PATIENCE: Duration = Duration::from_secs(20);
/// The nanoseconds that a kernel must have run before a launch waits for its code. The value is low, since a program
/// may time a kernel by its second launch, and by a single iteration of a loop.
const WORTH_HASTENING: u64 = 100_000;

#[derive(Default)]
pub struct Variants {
    /// A list that only grows, so that launches read it without a lock.
    first: OnceCell<Box<Variant>>,
    /// The time spent in the interpreter, and in code that could assume more.
    nanos: AtomicU64,
    profile: Mutex<Profile>,
    /// The last request that the interpreter made, until somebody waits for it.
    pending_request: Mutex<Option<Arc<CompileRequest>>>,
    /// Held while a launch waits for its code.
    waiting: Mutex<()>,
    /// The first reason for which some code could not be made.
    pub(super) first_failure: OnceCell<NoCode>,
}

pub struct Variant {
    assumptions: Assumptions,
    level: Assumes,
    runner: Runner,
    next: OnceCell<Box<Variant>>,
}

/// A launch, and code whose assumptions have been found to hold for it.
#[derive(Clone, Copy)]
pub struct NativeLaunch<'a> {
    launch: &'a Launch,
    pub variant: &'a Variant,
}

impl NativeLaunch<'_> {
    pub fn of(launch: &Launch) -> Option<NativeLaunch<'_>> {
        Some(NativeLaunch { launch, variant: launch.prepared().variants.best_for(launch)? })
    }

    /// Gives nothing, and runs nothing, if the thread's stack is too small for the code.
    pub fn try_run(self, units: Range<u64>, output: &LaunchOutput) -> Option<Result<(), OutOfResources>> {
        let (invocation, plan) = (self.launch.invocation(), &self.launch.prepared().plan);
        // SAFETY: the variant is one of this plan's, and its assumptions hold for the launch.
        unsafe { self.variant.runner.try_run(&invocation, plan, units, output) }
    }
}

impl Variants {
    fn all(&self) -> impl Iterator<Item = &Variant> {
        std::iter::successors(self.first.get(), |variant| variant.next.get()).map(|variant| &**variant)
    }

    /// Returns the most specialised variant whose assumptions hold for the launch.
    fn best_for(&self, launch: &Launch) -> Option<&Variant> {
        self.all().fold(None, |best: Option<&Variant>, variant| {
            let is_better =
                best.is_none_or(|best| best.assumptions.facts().len() < variant.assumptions.facts().len());
            if is_better && launch.satisfies(&variant.assumptions) { Some(variant) } else { best }
        })
    }

    /// Whether there is code for these very assumptions.
    pub(super) fn covers(&self, wanted: &Assumptions) -> bool {
        self.all().any(|variant| variant.assumptions == *wanted)
    }

    pub(super) fn add(&self, assumptions: Assumptions, runner: Runner) {
        let mut new =
            Box::new(Variant { level: assumptions.level(), assumptions, runner, next: OnceCell::new() });
        let mut place = &self.first;
        while let Err((taken, back)) = place.try_insert(new) {
            (place, new) = (&taken.next, back);
        }
    }

    /// Why a launch has no code.
    pub fn why_interpreted(&self) -> String {
        match self.first_failure.get() {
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

    /// Records the time of a run in the variant `running`, or in the interpreter, and requests code once it adds up.
    pub fn note_run(&self, launch: &Launch, running: Option<&Variant>, nanos: u64) {
        let most = launch.kernel().settings.assumes;
        if running.is_some_and(|variant| variant.level >= most) {
            return;
        }
        let before = self.nanos.fetch_add(nanos, Relaxed);
        let samples = before.saturating_add(nanos) / SAMPLE_NANOS - before / SAMPLE_NANOS;
        // A sample is not worth waiting for, and after a fork the lock may never come free.
        let Some(mut profile) = (samples > 0).then(|| self.profile.try_lock()).flatten() else { return };
        let facts = launch.facts();
        let candidates = [(most, running.is_some()), (most.min(Assumes::Structure), true)];
        for (level, may_compile) in candidates.into_iter().take(if running.is_some() { 1 } else { 2 }) {
            let (wanted, most) = (
                profile.stable_facts(&facts, level),
                if may_compile { Effort::Compile } else { Effort::CacheOnly },
            );
            if running.is_none_or(|variant| variant.assumptions.facts().len() < wanted.facts().len())
                && let Some(request) = profile.add_samples(&wanted, samples, most)
            {
                CompileJob::new(launch, wanted, request.clone()).run_in_background();
                if let (None, Some(mut pending_request)) = (running, self.pending_request.try_lock()) {
                    *pending_request = Some(request);
                }
            }
        }
    }

    /// Requests code for a launch that would be interpreted and waits for it, unless the kernel has hardly run.
    pub fn hasten(&self, launch: &Launch) {
        if self.nanos.load(Relaxed) < WORTH_HASTENING || self.best_for(launch).is_some() {
            return;
        }
        let level = launch.kernel().settings.assumes.min(Assumes::Structure);
        let asked = self.profile.try_lock().and_then(|mut profile| {
            let wanted = profile.stable_facts(&launch.facts(), level);
            let request = profile.add_samples(&wanted, WORTH_COMPILING, Effort::Compile)?;
            CompileJob::new(launch, wanted, request.clone()).run_in_background();
            Some(request)
        });
        if let Some(request) = asked.or_else(|| self.pending_request.try_lock()?.take()) {
            request.wait(PATIENCE);
        }
    }

    /// Compiles now, unless some code serves the launch. Only the first launch gets code for its values.
    pub fn wait_for_code(&self, launch: &Launch) {
        if self.best_for(launch).is_some() {
            return;
        }
        let _turn = self.waiting.lock();
        let most = launch.kernel().settings.assumes;
        let level = if self.first.get().is_none() { most } else { most.min(Assumes::Structure) };
        let mut profile = self.profile.lock();
        let wanted = profile.stable_facts(&launch.facts(), level);
        if let Some(request) = profile.add_samples(&wanted, WORTH_COMPILING, Effort::Compile) {
            CompileJob::new(launch, wanted, request).run_now();
        }
    }
}
