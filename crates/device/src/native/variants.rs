//! A kernel's native code: one variant for each list of assumptions that was worth it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use weftcl_codegen::{Assumes, Assumptions};
use weftcl_exec::{Invocation, LaunchOutput, LoadedProgram};
use weftcl_ir::KernelInfo;
use weftcl_plan::{OutOfResources, Plan};

use super::NoCode;
use super::facts::RelevantFacts;
use super::jobs::CompileJob;
use super::profile::{Profile, SAMPLE_NANOS, WORTH_COMPILING};
use super::request::{CompileRequest, Effort};
use super::run::Runner;
use crate::DeviceSettings;

/// The longest wait for code that is on its way.
const PATIENCE: Duration = Duration::from_secs(20);
/// The nanoseconds that a kernel must have run before a launch waits for its code. The value is low, since a program
/// may time a kernel by its second launch, and by a single iteration of a loop.
const WORTH_HASTENING: u64 = 100_000;

/// All that the native tier keeps for one plan of a kernel.
pub struct Variants {
    pub(super) program: Arc<LoadedProgram>,
    /// The kernel's index in the program.
    index: usize,
    pub(super) plan: Arc<Plan>,
    pub(super) settings: DeviceSettings,
    relevant_facts: OnceCell<RelevantFacts>,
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
    launch: &'a Invocation<'a>,
    plan: &'a Plan,
    pub variant: &'a Variant,
}

impl NativeLaunch<'_> {
    /// Gives nothing, and runs nothing, if the thread's stack is too small for the code.
    pub fn try_run(self, units: Range<u64>, output: &LaunchOutput) -> Option<Result<(), OutOfResources>> {
        // SAFETY: the variant and the launch are of this plan, and its assumptions hold for the launch.
        unsafe { self.variant.runner.try_run(self.launch, self.plan, units, output) }
    }
}

impl Variants {
    pub fn new(
        program: Arc<LoadedProgram>,
        index: usize,
        plan: Arc<Plan>,
        settings: DeviceSettings,
    ) -> Arc<Variants> {
        let (relevant_facts, first, nanos, profile, pending_request, waiting, first_failure) =
            Default::default();
        Arc::new(Variants {
            program,
            index,
            plan,
            settings,
            relevant_facts,
            first,
            nanos,
            profile,
            pending_request,
            waiting,
            first_failure,
        })
    }

    pub(super) fn info(&self) -> &KernelInfo {
        &self.program.module.kernels[self.index]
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
    pub unsafe fn code_for<'a>(&'a self, launch: &'a Invocation) -> Option<NativeLaunch<'a>> {
        Some(NativeLaunch { launch, plan: &self.plan, variant: self.best_for(launch)? })
    }

    fn all(&self) -> impl Iterator<Item = &Variant> {
        std::iter::successors(self.first.get(), |variant| variant.next.get()).map(|variant| &**variant)
    }

    /// Returns the most specialised variant whose assumptions hold for the launch.
    pub fn best_for(&self, launch: &Invocation) -> Option<&Variant> {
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
    pub fn note_run(self: &Arc<Self>, launch: &Invocation, running: Option<&Variant>, nanos: u64) {
        let most = self.settings.assumes;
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
            let (wanted, most) = (
                profile.stable_facts(&facts, level),
                if may_compile { Effort::Compile } else { Effort::CacheOnly },
            );
            if running.is_none_or(|variant| variant.assumptions.facts().len() < wanted.facts().len())
                && let Some(request) = profile.add_samples(&wanted, samples, most)
            {
                CompileJob::new(self, wanted, request.clone()).run_in_background();
                if let (None, Some(mut pending_request)) = (running, self.pending_request.try_lock()) {
                    *pending_request = Some(request);
                }
            }
        }
    }

    /// Requests code for a launch that would be interpreted and waits for it, unless the kernel has hardly run.
    pub fn hasten(self: &Arc<Self>, launch: &Invocation) {
        if self.nanos.load(Relaxed) < WORTH_HASTENING || self.best_for(launch).is_some() {
            return;
        }
        let level = self.settings.assumes.min(Assumes::Structure);
        let asked = self.profile.try_lock().and_then(|mut profile| {
            let wanted = profile.stable_facts(&self.facts(launch), level);
            let request = profile.add_samples(&wanted, WORTH_COMPILING, Effort::Compile)?;
            CompileJob::new(self, wanted, request.clone()).run_in_background();
            Some(request)
        });
        if let Some(request) = asked.or_else(|| self.pending_request.try_lock()?.take()) {
            request.wait(PATIENCE);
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
