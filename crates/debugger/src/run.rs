//! Runs one launch under the debugger, in as many passes as going back takes.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use weftcl_capture::{LaunchMemory, Snapshot};
use weftcl_checks::Inspection;
use weftcl_device::{Launch, Outcome};
use weftcl_exec::{Argument, Directory, Grid, Invocation, LaunchOutput};
use weftcl_host::config::settings;
use weftcl_host::cpu::DefaultFloatMode;
use weftcl_interpreter::ProbeObserver;
use weftcl_plan::OutOfResources;

use crate::Subject;
use crate::breakpoints::Traps;
use crate::goal::{Goal, Halt, Moment};
use crate::group::Group;
use crate::observer::{PendingWrite, RunObserver};
use crate::program::{DebugKernel, DebugProgram};
use crate::session::Session;
use crate::watch::Watch;

/// About so many work-items run without probes between two looks at the session.
const ITEMS_AT_ONCE: u64 = 1 << 14;
/// A pass copies the memory again after this long, if that is also a good deal longer than copying takes.
const CHECKPOINT_INTERVAL: Duration = Duration::from_millis(30);

/// Unwinds the interpreter from inside a probe. It is no panic, and prints nothing.
pub struct EndOfPass;

pub struct Run<'a> {
    pub session: &'static Session,
    pub program: &'a Arc<DebugProgram>,
    kernel: &'a DebugKernel,
    /// No other run has it.
    pub number: u64,
    pub goal: Goal,
    pub now: Moment,
    pub group: Group,
    pub group_began: Instant,
    /// The work-item that the user last had.
    pub chosen: Option<(u64, usize)>,
    pub traps: Arc<Traps>,
    /// That of the session, when the breakpoints and watchpoints were taken from it.
    version: Option<u64>,
    all_watches: Vec<Watch>,
    /// Those that concern the running group.
    pub watches: Vec<Watch>,
    pub pending_write: Option<PendingWrite>,
    /// Those that have stopped it, since a later pass does not report them again.
    pub findings: Vec<(Moment, Halt)>,
    /// It only runs on a copy of the memory, to show where the real launch may be.
    pub is_rehearsal: bool,
    pub can_go_back: bool,
    /// The bytes that this pass has printed, and that any has.
    printed: [usize; 2],
}

/// What a run works on.
pub struct RunTarget<'a> {
    pub subject: &'a Arc<Subject>,
    pub launch: &'a Launch,
    pub outcome: &'a Outcome,
    pub invocation: Invocation<'a>,
    pub groups: Range<u64>,
}

/// The state before a group.
struct Checkpoint {
    group: u64,
    memory: Snapshot,
    printed: usize,
    /// The requests to device-side queues so far.
    requests: usize,
}

/// How a run goes back.
struct History {
    memory: Arc<LaunchMemory>,
    checkpoint: Option<Checkpoint>,
    copy_time: Duration,
    last_copy: Instant,
}

impl<'a> Run<'a> {
    pub fn new(
        session: &'static Session,
        program: &'a Arc<DebugProgram>,
        kernel: &'a DebugKernel,
        goal: Goal,
    ) -> Run<'a> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Run {
            session,
            program,
            kernel,
            number: COUNT.fetch_add(1, Relaxed),
            is_rehearsal: matches!(goal, Goal::Stuck(_)),
            goal,
            now: Moment::default(),
            group: Group::default(),
            group_began: Instant::now(),
            chosen: None,
            traps: Arc::default(),
            version: None,
            all_watches: Vec::new(),
            watches: Vec::new(),
            pending_write: None,
            findings: Vec::new(),
            can_go_back: true,
            printed: [0; 2],
        }
    }

    pub fn complete(&mut self, target: &RunTarget) -> Result<(), OutOfResources> {
        let (_mode, start, own) = (DefaultFloatMode::enter(), Instant::now(), target.invocation);
        let regions = own
            .arguments
            .iter()
            .filter_map(Argument::reachable)
            .chain(own.program.variables.values().copied());
        // SAFETY: the launch holds its memory until this returns.
        let memory = Arc::new(unsafe {
            LaunchMemory::new(regions.filter(|it| it.is_writable()), own.directory.cloned())
        });
        let directory = own.directory.map(|_| memory.clone() as Arc<dyn Directory>);
        let (launch, grid) = (target.launch.with_directory(directory.clone()), Grid::of_groups(own.range));
        let invocation = Invocation { directory: directory.as_ref(), grid: &grid, ..own };
        let mut target = RunTarget { launch: &launch, invocation, groups: target.groups.clone(), ..*target };
        let mut history =
            History { memory, checkpoint: None, copy_time: start.elapsed(), last_copy: Instant::now() };
        let first = target.groups.start;
        self.show_printed(target.outcome.output());
        self.printed = [0; 2];
        loop {
            let result = catch_unwind(AssertUnwindSafe(|| self.pass(&target, &mut history)));
            self.show_printed(target.outcome.output());
            match (result, &self.goal) {
                (Err(panic), _) if !panic.is::<EndOfPass>() => resume_unwind(panic),
                (Err(_), Goal::Leave) => return Ok(()),
                (Err(_), _) | (Ok(Ok(())), Goal::Search(_)) => {}
                (Ok(result), _) => return result,
            }
            self.goal = std::mem::replace(&mut self.goal, Goal::Continue).after_search();
            history.checkpoint.take_if(|it| Moment { group: it.group, tick: 0 } >= self.goal.latest_start());
            history.memory.restore(history.checkpoint.as_ref().map(|it| &it.memory));
            history.last_copy = Instant::now();
            let (group, printed) =
                history.checkpoint.as_ref().map_or((first, 0), |it| (it.group, it.printed));
            (target.groups.start, self.printed[0]) = (group, printed);
            if let Some(queues) = target.outcome.output().device_queues() {
                queues.rewind(history.checkpoint.as_ref().map_or(0, |it| it.requests));
            }
            if let Goal::Search(search) = &mut self.goal {
                search.since = Some(if group == first { 0 } else { group });
            }
        }
    }

    fn pass(&mut self, target: &RunTarget, history: &mut History) -> Result<(), OutOfResources> {
        let RunTarget { subject, launch, outcome, invocation, groups } = target;
        // The checks have to see a launch from its start.
        let inspection = settings().checks.look_inside_kernels().then(Inspection::default);
        let (at_once, mut plain) =
            (ITEMS_AT_ONCE.div_ceil(invocation.grid.items_per_unit()), groups.start..groups.start);
        let (session, program) = (self.session, self.program);
        let run_plainly = |groups: Range<u64>| match groups.is_empty() {
            true => Ok(()),
            false => {
                session.keeping_track(subject, launch, groups.clone(), || launch.run_groups(groups, outcome))
            }
        };
        for (unit, number) in invocation.grid.units(groups.clone()).zip(groups.clone()) {
            self.take_changes(invocation, number);
            let sub_group_size = self.kernel.plan.traits.sub_group_size;
            let may_stop = || {
                !self.watches.is_empty()
                    || self.traps.may_spring(program, invocation.range, sub_group_size, unit)
            };
            let needs_probes = inspection.is_some()
                || self.is_rehearsal
                || session.is_interrupted()
                || self.goal.needs(number).unwrap_or_else(may_stop);
            plain.end = number + u64::from(!needs_probes);
            if needs_probes || plain.end - plain.start >= at_once {
                run_plainly(std::mem::replace(&mut plain, number + 1..number + 1))?;
                self.show_printed(outcome.output());
            }
            if !needs_probes {
                continue;
            }
            if inspection.is_none()
                && history.last_copy.elapsed() > CHECKPOINT_INTERVAL.max(4 * history.copy_time)
            {
                history.checkpoint = None;
                history.checkpoint = history.memory.snapshot().map(|memory| Checkpoint {
                    group: number,
                    memory,
                    printed: self.printed[0],
                    requests: outcome.output().device_queues().map_or(0, |queues| queues.checkpoint()),
                });
                history.last_copy = Instant::now();
            }
            self.can_go_back = history.memory.is_whole();
            let mut run_group = |checks: Option<&mut dyn ProbeObserver>| {
                self.run_group(invocation, number, outcome.output(), checks)
            };
            match &inspection {
                Some(inspection) => inspection.with_observer(|checks| run_group(Some(checks))),
                None => run_group(None),
            }?;
        }
        run_plainly(plain)
    }

    /// Brings the breakpoints and watchpoints up to date, for a group.
    pub fn take_changes(&mut self, launch: &Invocation, group: u64) {
        let version = self.session.version();
        if self.version.replace(version) != Some(version) {
            (self.traps, self.all_watches) =
                (self.session.traps(self.program, launch.kernel), self.session.watches());
        }
        self.watches.clear();
        self.watches.extend(
            self.all_watches.iter().filter(|it| it.concerns(launch, Some((self.number, group)))).cloned(),
        );
    }

    fn run_group(
        &mut self,
        launch: &Invocation,
        number: u64,
        output: &LaunchOutput,
        checks: Option<&mut dyn ProbeObserver>,
    ) -> Result<(), OutOfResources> {
        let DebugKernel { plan, interpreter } = self.kernel;
        let mut observer = RunObserver { run: self, checks: checks.map(|it| it as _), faults_seen: 0 };
        // SAFETY: the interpreter only ever gets this plan.
        match unsafe { interpreter.run(launch, plan, number..number + 1, output, Some(&mut observer), None) }
        {
            Err(weftcl_interpreter::Stop::Failed(failure)) => Err(failure),
            _ => Ok(()),
        }
    }

    /// Writes what the kernel has printed, apart from what an earlier pass has written.
    pub fn show_printed(&mut self, output: &LaunchOutput) {
        let (text, [done, shown]) = (output.drain_printed(), self.printed);
        if let Some(new @ [_, ..]) = text.get(shown - done..).filter(|_| !self.is_rehearsal) {
            weftcl_host::os::write_to_c_stdout(new);
        }
        self.printed = [done + text.len(), shown.max(done + text.len())];
    }
}
