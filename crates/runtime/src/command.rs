//! Commands as data, and how one runs.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use weftcl_device::{Launch, Outcome, stack_suits_native_code};
use weftcl_exec::{Footprint, RangeSet, Use};
use weftcl_host::config;
use weftcl_plan::OutOfResources;
use weftcl_scheduler::{AccessSet, Job, Obstacle, Partitioning, Route, Size, Work};

use super::family::Batch;
use super::observer::{Activity, Record, observer};
use super::operands::Held;
use super::watcher::Watcher;
use super::{Queue, Transfer, waiting};
use crate::sys::*;

/// A command is immutable, so a command buffer can run it many times. It keeps the memory that it uses alive: see
/// [`MemoryHolder`](super::MemoryHolder).
#[derive(Clone)]
pub struct Command {
    pub(super) action: Action,
    pub(super) held: Held,
}

#[derive(Clone)]
pub enum Action {
    /// Markers, barriers, maps and migrations only order other commands.
    Nothing,
    Transfer(Transfer),
    Launch(Launch),
    /// A function of the application.
    Call(Arc<dyn Fn() + Send + Sync>),
    /// Commands that one thread runs in turn.
    Sequence {
        commands: Arc<[Command]>,
        nanos: u64,
    },
    /// Tiny launches that a kernel has enqueued.
    Children(Arc<Batch>),
    /// An action with the bytes that it touches. Only an observer needs them.
    Declared(Arc<(Action, Declaration)>),
}

#[derive(Default)]
pub struct Declaration {
    pub touches: Vec<DeclaredAccess>,
    pub mapping: Option<Mapping>,
}

#[derive(Clone)]
pub struct DeclaredAccess {
    pub how: Use,
    pub bytes: RangeSet,
    /// The bytes were given by a pointer, which may well come from a map.
    pub is_by_pointer: bool,
}

/// The command maps or unmaps the bytes at an address.
#[derive(Clone, Copy)]
pub enum Mapping {
    Begins(usize),
    Ends(usize),
}

impl Command {
    /// Uses nothing and does nothing.
    pub fn marker() -> Command {
        Command { action: Action::Nothing, held: Held::default() }
    }

    pub fn action(&self) -> &Action {
        &self.action
    }

    pub(super) fn size(&self) -> Size {
        self.action.size()
    }
}

impl Action {
    #[inline]
    pub fn declaring(self, declare: impl FnOnce() -> Declaration) -> Action {
        if observer().is_some() { Action::Declared(Arc::new((self, declare()))) } else { self }
    }

    fn size(&self) -> Size {
        match self {
            Action::Nothing => Size { units: 0, nanos_per_unit: 0, is_bounded: true },
            Action::Transfer(transfer) => transfer.size(),
            Action::Launch(launch) => size_of_launch(launch),
            Action::Children(batch) => Size { units: 1, nanos_per_unit: batch.nanos(), is_bounded: false },
            Action::Call(_) => Size { units: 1, nanos_per_unit: u64::MAX, is_bounded: false },
            Action::Sequence { nanos, .. } => Size { units: 1, nanos_per_unit: *nanos, is_bounded: false },
            // The observer is told when the command runs, so even an empty one must run.
            Action::Declared(declared) => {
                let size = declared.0.size();
                Size { units: size.units.max(1), ..size }
            }
        }
    }

    fn run(&self, units: Range<u64>, outcome: &Outcome) -> Result<(), OutOfResources> {
        match self {
            Action::Nothing => {}
            Action::Transfer(transfer) => transfer.run(units),
            Action::Launch(launch) => launch.run(units, outcome)?,
            Action::Children(batch) => batch.run(outcome)?,
            Action::Call(function) => function(),
            Action::Declared(declared) => match &**declared {
                (Action::Transfer(transfer), Declaration { touches, .. })
                    if config::settings().checks.order && touches.iter().any(|touch| touch.is_by_pointer) =>
                {
                    transfer.run_guarded(units).then_some(()).ok_or_else(lost_memory)?
                }
                (action, _) => action.run(units, outcome)?,
            },
            Action::Sequence { commands, .. } => {
                commands
                    .iter()
                    .try_for_each(|command| command.action.run(0..command.size().units, outcome))?;
            }
        }
        Ok(())
    }
}

#[inline]
pub(super) fn size_of_launch(launch: &Launch) -> Size {
    let cost = launch.cost();
    Size { units: launch.unit_count(), nanos_per_unit: cost.nanos_per_unit, is_bounded: cost.is_bounded }
}

fn lost_memory() -> OutOfResources {
    OutOfResources("the host's memory for a transfer is not there".into())
}

/// One submission of a command.
pub struct Task {
    command: Command,
    queue: Arc<Queue>,
    outcome: Outcome,
    failure: OnceLock<OutOfResources>,
    record: Option<Record>,
}

impl Task {
    /// A command with nothing to do or hold needs no job.
    pub fn job(command: Command, queue: &Arc<Queue>) -> Option<Arc<Job<Task>>> {
        Task::job_with(command, queue, Outcome::default(), None)
    }

    pub fn observed_job(command: Command, queue: &Arc<Queue>, record: &Record) -> Option<Arc<Job<Task>>> {
        let (checks, counts_lines) = (config::settings().checks, config::settings().coverage.is_some());
        let outcome = match &command.action {
            Action::Launch(launch) if checks.order => Outcome::watched(launch.footprint()),
            Action::Launch(_) if checks.look_inside_kernels() || counts_lines => {
                Outcome::watched(Footprint::default())
            }
            _ => Outcome::default(),
        };
        Task::job_with(command, queue, outcome, Some(record.clone()))
    }

    #[inline(always)]
    fn job_with(
        command: Command,
        queue: &Arc<Queue>,
        mut outcome: Outcome,
        record: Option<Record>,
    ) -> Option<Arc<Job<Task>>> {
        if matches!(command.action, Action::Nothing) && command.held.is_empty() {
            return None;
        }
        command.held.member.iter().for_each(|member| outcome.set_device_queues(member.clone()));
        Some(Job::new(Task { command, queue: queue.clone(), outcome, failure: OnceLock::new(), record }))
    }

    /// Tells whether the step went well. An error or a panic fails the command, and leaves the thread alive.
    #[inline(always)]
    fn attempt(&self, step: impl FnOnce() -> Result<(), OutOfResources>) -> bool {
        let result = catch_unwind(AssertUnwindSafe(step));
        let result = result.unwrap_or_else(|_| Err(OutOfResources("internal error in the driver".into())));
        result.map_err(|failure| self.failure.set(failure)).is_ok()
    }
}

impl Work for Task {
    type Watcher = Watcher;

    fn notify(watcher: &Watcher, status: i32) {
        watcher.notify(status);
    }

    fn route(&self) -> &Route {
        &self.queue.route
    }

    fn size(&self) -> Size {
        self.command.size()
    }

    fn partitioning(&self) -> Partitioning {
        self.command.partitioning(&self.queue)
    }

    fn units_per_chunk(&self, threads: usize) -> Result<u64, Obstacle> {
        self.command.units_per_chunk(&self.queue, threads as u64)
    }

    fn access_set(&self, units_per_chunk: u64) -> Result<AccessSet, Obstacle> {
        self.command.access_set(&self.queue, units_per_chunk)
    }

    fn note_obstacle(&self, obstacle: Obstacle) {
        self.command.log_obstacle(obstacle);
    }

    fn note_chain(&self, cost_nanos: u64, nanos_ahead: u64) {
        if let Action::Launch(launch) = &self.command.action {
            launch.note_chain(cost_nanos, nanos_ahead);
        }
    }

    fn may_fuse(&self) -> bool {
        self.record.is_none() && self.command.may_fuse(&self.queue)
    }

    fn fuse(&self, followers: &[&Task]) -> Option<(Task, usize)> {
        let commands = Vec::from_iter([&self].into_iter().chain(followers).map(|task| &task.command));
        let (command, count) = Command::fused(&commands)?;
        let (queue, outcome, failure) = (self.queue.clone(), Outcome::default(), OnceLock::new());
        Some((Task { command, queue, outcome, failure, record: None }, count - 1))
    }

    fn needs_worker(&self) -> bool {
        matches!(self.command.action, Action::Call(_))
    }

    fn can_run_here() -> bool {
        stack_suits_native_code()
    }

    fn run(&self, units: Range<u64>) -> bool {
        if self.record.as_ref().is_some_and(|record| observer().is_some_and(|it| it.has_lost_memory(record)))
        {
            self.failure.get_or_init(lost_memory);
        }
        if self.failure.get().is_some() {
            return false;
        }
        let _span = self.record.as_ref().and_then(|record| observer()?.began(Activity::Work(record)));
        let _hosting = self.needs_worker().then(|| waiting::Hosting::begin(self.route()));
        self.attempt(|| self.command.action.run(units, &self.outcome))
    }

    fn finish(mut self) -> i32 {
        let printed = self.outcome.take_printed();
        if !printed.is_empty() {
            weftcl_host::os::write_to_c_stdout(&printed);
        }
        let faults = self.outcome.take_faults();
        if let Some(record) = &self.record
            && let Some(observer) = observer()
        {
            self.attempt(|| {
                observer.ran(record, &self.command, self.outcome.footprint(), &faults);
                Ok(())
            });
        }
        if let Some(member) = &self.command.held.member {
            self.attempt(|| member.submit_requests());
        }
        if !faults.is_empty() && super::faults::settle(&faults, &self.queue, self.record.as_ref()) {
            return CL_OUT_OF_RESOURCES;
        }
        let Some(failure) = self.failure.get() else { return CL_COMPLETE };
        self.queue.failure.note(&format!("an earlier command of the queue failed: {failure}"));
        config::warn(format_args!("a command failed: {failure}"));
        self.queue.context.report_later(format!("a command failed: {failure}"));
        CL_OUT_OF_RESOURCES
    }
}
