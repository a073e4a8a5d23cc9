//! The threads that make native code in the background.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender};

use super::NoCode;
use super::assumptions::{Assumes, Assumptions};
use super::compile::Order;
use super::profile::Effort;
use crate::config::{Topic, log};
use crate::cpu::DefaultFloatMode;
use crate::device::plan::Groups;
use crate::device::{Kernel, Launch};
use crate::os::{self, PerProcess};

/// A kernel with more instructions than this waits in a line of its own, and so holds up no small one.
const SLOW_TO_COMPILE: usize = 3_000;

/// Each thread starts when it is first needed, and never ends, so clang dies only with the host.
static QUICK_JOBS: PerProcess<Line> = PerProcess::new(start_thread);
static SLOW_JOBS: PerProcess<Line> = PerProcess::new(start_thread);

/// Each job comes with a channel that closes when it is done.
type Line = Sender<(Job, Sender<()>)>;

fn start_thread() -> Line {
    let (sender, jobs) = crossbeam_channel::unbounded::<(Job, _)>();
    // Without the thread, kernels stay in the interpreter.
    let _ = os::spawn("weftcl-native", move || jobs.into_iter().for_each(|(job, _done)| _ = job.run()));
    sender
}

pub struct Job {
    kernel: Weak<Kernel>,
    groups: Groups,
    size: usize,
    assumptions: Assumptions,
    effort: Effort,
}

impl Job {
    pub fn new(launch: &Launch, assumptions: Assumptions, effort: Effort) -> Job {
        let (kernel, size) = (Arc::downgrade(launch.kernel()), launch.prepared().plan.traits.size);
        Job { kernel, groups: launch.groups, size, assumptions, effort }
    }

    /// Gives a channel that closes when the job is done.
    pub fn send(self) -> Receiver<()> {
        let line = if self.size > SLOW_TO_COMPILE { &SLOW_JOBS } else { &QUICK_JOBS };
        let (done, end) = crossbeam_channel::bounded(0);
        let _ = line.get().send((self, done));
        end
    }

    /// Gives nothing if there was nothing to do.
    pub fn run(self) -> Option<()> {
        let kernel = self.kernel.upgrade()?;
        let prepared =
            kernel.prepared(self.groups).ok().filter(|it| !it.variants.covers(&self.assumptions))?;
        let (name, start, _mode) = (&kernel.info().name, Instant::now(), DefaultFloatMode::enter());
        let order = Order { program: &kernel.program, prepared, assumptions: &self.assumptions };
        let outcome = catch_unwind(AssertUnwindSafe(|| order.fill(self.effort)));
        let purpose = if self.assumptions.level() == Assumes::Values { " for its sizes" } else { "" };
        match outcome.unwrap_or(Err(NoCode::Panic)).transpose()? {
            Ok((runner, origin)) => {
                let (lanes, ran, took) =
                    (runner.layout.width, prepared.variants.milliseconds(), start.elapsed().as_millis());
                prepared.variants.add(self.assumptions, runner);
                log(
                    Topic::Perf,
                    format_args!(
                        "kernel {name} is native{purpose} with {lanes} lanes after {ran} ms: {origin} in {took} ms"
                    ),
                );
            }
            Err(reason) => {
                log(Topic::Perf, format_args!("kernel {name} stays in the interpreter{purpose}: {reason}"));
                let _ = prepared.variants.refusal.set(reason);
            }
        }
        Some(())
    }
}
