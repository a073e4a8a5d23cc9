//! One attempt to get native code: from the cache, or else from clang.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use weftcl_codegen::{Assumes, Assumptions, Form};
use weftcl_host::config::{Topic, log};
use weftcl_host::cpu::DefaultFloatMode;
use weftcl_host::os;

use super::compile::{CodeSpec, Contender};
use super::contest::Contest;
use super::facts::SLOW_TO_COMPILE;
use super::pool::JobKind;
use super::request::{CompileRequest, Effort, PATIENCE};
use super::store::{Standing, Store};
use super::{NoCode, Variants};

/// After so many compiles of a variant have been lost, a process no longer waits for it at its exit.
const HOPELESS_LOSSES: u32 = 3;
/// An exit waits for a kernel's first compile for this share of the kernel's CPU time, divided by the number of CPUs.
const GRACE_SHARE: f64 = 0.25;

pub struct CompileJob {
    kernel: Weak<Variants>,
    size: usize,
    assumptions: Assumptions,
    /// A further form for a variant that exists.
    challenger: Option<Form>,
    request: Arc<CompileRequest>,
}

impl CompileJob {
    pub fn new(kernel: &Arc<Variants>, assumptions: Assumptions, request: Arc<CompileRequest>) -> CompileJob {
        let size = kernel.plan.traits.size;
        CompileJob { kernel: Arc::downgrade(kernel), size, assumptions, challenger: None, request }
    }

    pub fn for_challenger(kernel: &Arc<Variants>, assumptions: Assumptions, form: Form) -> CompileJob {
        CompileJob {
            challenger: Some(form),
            ..CompileJob::new(kernel, assumptions, CompileRequest::new(Effort::Compile))
        }
    }

    pub fn request(&self) -> &Arc<CompileRequest> {
        &self.request
    }

    pub fn kind(&self) -> JobKind {
        match self.request.effort {
            _ if self.challenger.is_some() => JobKind::Challenger,
            Effort::CacheOnly => JobKind::Load,
            // On a thread of its own, it delays no small kernel.
            Effort::Compile if self.size > SLOW_TO_COMPILE => JobKind::Large,
            Effort::Compile => JobKind::Small,
        }
    }

    pub fn run_now(self) {
        if let Err(problem) = os::on_large_stack(|| self.run()) {
            self.give_up(problem);
        }
    }

    pub fn give_up(&self, problem: std::io::Error) {
        self.end(Err(NoCode::NoThread(problem)), Instant::now());
    }

    pub fn run(&self) {
        // Constants are folded as the kernel would compute them.
        let flushes = self.kernel.upgrade().is_some_and(|kernel| kernel.plan.traits.flushes_denormals);
        let (start, _mode) = (Instant::now(), DefaultFloatMode::enter_flushing(flushes));
        let work = || match (self.kernel.upgrade(), self.challenger) {
            (Some(kernel), Some(form)) => self.make_challenger(&kernel, form),
            (Some(kernel), None) if kernel.contest_of(&self.assumptions).is_none() => {
                self.make_variant(&kernel, start)
            }
            _ => Ok(()),
        };
        self.end(catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(NoCode::Panic)), start);
    }

    fn make_variant(&self, kernel: &Arc<Variants>, start: Instant) -> Result<(), NoCode> {
        let store = Store::new(kernel, &self.assumptions);
        let standing = kernel.settings.trials.then(|| store.standing()).flatten();
        let form = standing.as_ref().map_or(kernel.settings.form, |standing| standing.best);
        let spec = CodeSpec { kernel, assumptions: &self.assumptions, form };
        let (first, origin) = match (spec.load(&store)?, self.request.effort) {
            (Some(loaded), _) => (loaded, "taken from the cache"),
            (None, Effort::Compile) => (self.compile(&spec, &store)?, "compiled"),
            (None, Effort::CacheOnly) => {
                // An earlier process found it worth compiling, and ended too soon.
                if store.unfinished_compiles() > 0 {
                    kernel.request_compile(&self.assumptions);
                }
                return Ok(());
            }
        };
        let (name, purpose, actual) = (&kernel.name, self.purpose(), first.actual_form());
        let (ran, took) = (kernel.milliseconds(), start.elapsed().as_millis());
        let untested =
            || Standing { best: form, is_interpreter_faster: false, untried: first.alternatives.clone() };
        let standing = kernel.settings.trials.then(|| standing.unwrap_or_else(untested));
        let is_slower = standing.as_ref().is_some_and(|standing| standing.is_interpreter_faster);
        let caveat = if is_slower { ", but the interpreter has proved faster" } else { "" };
        kernel.add(self.assumptions.clone(), Contest::new(first, standing, store));
        log(
            Topic::Perf,
            format_args!(
                "kernel {name} is native{purpose} with {actual} after {ran} ms: {origin} in {took} ms{caveat}"
            ),
        );
        Ok(())
    }

    /// An exit waits briefly for a first attempt at a compile, and longer if an earlier process has lost one.
    fn compile(&self, spec: &CodeSpec, store: &Store) -> Result<Contender, NoCode> {
        let losses = store.unfinished_compiles();
        if (1..HOPELESS_LOSSES).contains(&losses) {
            self.request.await_at_exit(|| PATIENCE);
        } else if losses == 0 && store.is_kept() && self.assumptions.level() < Assumes::Values {
            let kernel = self.kernel.clone();
            self.request.await_at_exit(move || {
                let ran = Duration::from_millis(kernel.upgrade().map_or(0, |kernel| kernel.milliseconds()));
                ran.mul_f64(GRACE_SHARE / os::cpu_count() as f64)
            });
        }
        store.put_unfinished_compiles(losses.saturating_add(1));
        let result = spec.compile(store);
        store.put_unfinished_compiles(0);
        result
    }

    fn make_challenger(&self, kernel: &Variants, form: Form) -> Result<(), NoCode> {
        let Some(contest) = kernel.contest_of(&self.assumptions) else { return Ok(()) };
        let spec = CodeSpec { kernel, assumptions: &self.assumptions, form };
        let loaded = spec.load(contest.store())?;
        contest.enter(Some(loaded.map_or_else(|| spec.compile(contest.store()), Ok)?));
        Ok(())
    }

    fn end(&self, result: Result<(), NoCode>, start: Instant) {
        let may_succeed_later = result.as_ref().is_err_and(NoCode::is_transient);
        if let (Err(reason), Some(kernel)) = (result, self.kernel.upgrade()) {
            let (name, purpose) = (&kernel.name, self.purpose());
            if let Some((form, contest)) = self.challenger.zip(kernel.contest_of(&self.assumptions)) {
                log(Topic::Perf, format_args!("kernel {name} cannot try {form}{purpose}: {reason}"));
                contest.enter(None);
            } else {
                log(Topic::Perf, format_args!("kernel {name} stays in the interpreter{purpose}: {reason}"));
                let _ = kernel.first_failure.set(reason);
            }
        }
        self.request.end(may_succeed_later.then(|| start.elapsed()));
    }

    fn purpose(&self) -> &'static str {
        if self.assumptions.level() == Assumes::Values { " for its sizes" } else { "" }
    }
}
