//! The threads that make native code in the background.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Weak};
use std::time::Instant;

use weftcl_codegen::{Assumes, Assumptions};
use weftcl_host::config::{Topic, log};
use weftcl_host::cpu::DefaultFloatMode;
use weftcl_host::os;
use weftcl_host::os::PerProcess;
use weftcl_host::os::lock::Mutex;

use super::compile::CodeSpec;
use super::request::CompileRequest;
use super::{NoCode, Variants};

/// A kernel with more instructions than this compiles on a separate thread, so that it delays no small one.
const SLOW_TO_COMPILE: usize = 3_000;

/// Each thread starts when it is first needed, and never ends, so clang dies only with the host.
static QUICK_JOBS: PerProcess<Mutex<Option<Sender<CompileJob>>>> = PerProcess::new(Mutex::default);
static SLOW_JOBS: PerProcess<Mutex<Option<Sender<CompileJob>>>> = PerProcess::new(Mutex::default);

fn start_thread() -> std::io::Result<Sender<CompileJob>> {
    let (sender, jobs) = channel::<CompileJob>();
    os::spawn("native", move || jobs.into_iter().for_each(|job| job.run())).map(|()| sender)
}

pub struct CompileJob {
    kernel: Weak<Variants>,
    size: usize,
    assumptions: Assumptions,
    request: Arc<CompileRequest>,
}

impl CompileJob {
    pub fn new(kernel: &Arc<Variants>, assumptions: Assumptions, request: Arc<CompileRequest>) -> CompileJob {
        CompileJob { kernel: Arc::downgrade(kernel), size: kernel.plan.traits.size, assumptions, request }
    }

    pub fn run_in_background(self) {
        let line = if self.size > SLOW_TO_COMPILE { &SLOW_JOBS } else { &QUICK_JOBS };
        let mut line = line.get().lock();
        match line.take().map_or_else(start_thread, Ok) {
            Ok(sender) => _ = line.insert(sender).send(self),
            Err(problem) => self.end(Err(NoCode::NoThread(problem)), Instant::now()),
        }
    }

    pub fn run_now(self) {
        if let Err(problem) = os::on_large_stack(|| self.run()) {
            self.end(Err(NoCode::NoThread(problem)), Instant::now());
        }
    }

    fn run(&self) {
        let (start, _mode) = (Instant::now(), DefaultFloatMode::enter());
        let result = catch_unwind(AssertUnwindSafe(|| self.make_code(start)));
        self.end(result.unwrap_or(Err(NoCode::Panic)), start);
    }

    fn make_code(&self, start: Instant) -> Result<(), NoCode> {
        let Some(kernel) = self.kernel.upgrade().filter(|it| !it.covers(&self.assumptions)) else {
            return Ok(());
        };
        let spec = CodeSpec { kernel: &kernel, assumptions: &self.assumptions };
        let Some((runner, origin)) = spec.load_or_compile(self.request.effort)? else { return Ok(()) };
        let (name, purpose, lanes) = (&kernel.info().name, self.purpose(), runner.layout.width);
        let (ran, took) = (kernel.milliseconds(), start.elapsed().as_millis());
        kernel.add(self.assumptions.clone(), runner);
        log(
            Topic::Perf,
            format_args!(
                "kernel {name} is native{purpose} with {lanes} lanes after {ran} ms: {origin} in {took} ms"
            ),
        );
        Ok(())
    }

    fn end(&self, result: Result<(), NoCode>, start: Instant) {
        let may_succeed_later = result.as_ref().is_err_and(NoCode::is_transient);
        if let (Err(reason), Some(kernel)) = (result, self.kernel.upgrade()) {
            let (name, purpose) = (&kernel.info().name, self.purpose());
            log(Topic::Perf, format_args!("kernel {name} stays in the interpreter{purpose}: {reason}"));
            let _ = kernel.first_failure.set(reason);
        }
        self.request.end(may_succeed_later.then(|| start.elapsed()));
    }

    fn purpose(&self) -> &'static str {
        if self.assumptions.level() == Assumes::Values { " for its sizes" } else { "" }
    }
}
