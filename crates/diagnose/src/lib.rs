//! Observers of the runtime: the checks, the shuffle and the trace. `docs/checks.md` is their manual.
//!
//! They share one picture of the program, made of [`Operation`]s, behind one lock. The scheduler's lock may
//! be held when that is taken, never the other way round.

mod contents;
mod finding;
mod hazards;
mod host_memory;
mod leaks;
mod news;
mod objects;
mod operation;
mod order;
mod past;
mod portability;
mod rivals;
mod shuffle;
mod site;
mod stall;
mod trace;

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use weftcl_checks::{coverage, written};
use weftcl_exec::{Fault, Footprint};
use weftcl_host::config::{Check, Checks, settings, warn};
use weftcl_host::os;
use weftcl_host::os::PerProcess;
use weftcl_report::tally::TallyFile;
use weftcl_runtime::observer::{
    Activity, Contents, Gate, Hazard, Kinship, Observer, Record, Span, Storage, Submission,
};
use weftcl_runtime::sys::*;
use weftcl_runtime::{Action, Command, Context, Error, Mapping, Queue, observer};

use self::finding::{Findings, Mistake};
use self::hazards::Hazards;
use self::host_memory::HostMemory;
pub use self::leaks::{check_leaks, note_handle};
use self::news::{Channel, News};
use self::objects::Objects;
use self::operation::Operation;
pub use self::operation::command_name;
use self::order::OrderCheck;
use self::past::{Past, Strands};
use self::portability::PortabilityCheck;
use self::shuffle::Shuffle;
use self::site::CallSite;
use self::stall::StallCheck;
use self::trace::Trace;

/// Starts to observe, if a setting asks for it.
pub fn install() {
    let settings = settings();
    let writes_files = settings.trace.is_some() || settings.tally.is_some() || settings.coverage.is_some();
    if settings.checks != Checks::default() || settings.shuffle.is_some() || writes_files {
        drop(state());
        observer::observe(&Diagnostics);
    }
}

/// An entry point has failed. Programs find out what a device has by asking, so queries do not count.
pub fn note_failed_call(function: &str, error: &Error) {
    if settings().tally.is_some() && !function.starts_with("clGet") {
        state().tally.iter_mut().for_each(|tally| tally.count_failure(function, error.code, &error.message));
    }
}

/// Waits for the launches that need nothing more of the host, so that their findings are in the journal. One that
/// outlasts the limit may be meant to, and is not waited for again.
pub fn wait_for_launches() {
    const LIMIT: Duration = Duration::from_secs(10);
    let start = Instant::now();
    while !state().launches.is_empty() && start.elapsed() < LIMIT {
        std::thread::sleep(Duration::from_millis(1));
    }
    state().launches.clear();
}

#[derive(Default)]
struct State {
    /// How many operations there have been.
    count: u64,
    strands: Strands,
    /// What any thread of the host has seen end. Threads may tell each other in ways that no driver sees.
    host: Past,
    news: News,
    objects: Objects,
    /// For the check for leaks, where each handle was last given out.
    handles: FxHashMap<usize, Arc<CallSite>>,
    /// By number, the launches that have yet to end and wait for no user event.
    launches: FxHashSet<u64>,
    findings: Findings,
    order: OrderCheck,
    host_memory: HostMemory,
    portability: PortabilityCheck,
    hazards: Hazards,
    stall: StallCheck,
    shuffle: Option<Shuffle>,
    trace: Option<Trace>,
    tally: Option<TallyFile>,
}

fn state() -> MutexGuard<'static, State> {
    static STATE: PerProcess<Mutex<State>> = PerProcess::new(|| {
        let (shuffle, trace) = (settings().shuffle.map(Shuffle::new), settings().trace.as_deref());
        let tally = settings().tally.as_deref().and_then(|folder| {
            let complain =
                |problem: &_| warn(format_args!("cannot write in {}: {problem}", folder.display()));
            TallyFile::create(folder).inspect_err(complain).ok()
        });
        Mutex::new(State { shuffle, tally, trace: trace.and_then(Trace::create), ..State::default() })
    });
    STATE.get().lock().unwrap_or_else(PoisonError::into_inner)
}

impl State {
    /// The host has seen that these have ended.
    fn learn(&mut self, ended: &[Arc<Operation>]) {
        self.host = Past::union(ended.iter().map(|each| each.past()).chain([self.host.clone()]));
        self.host_memory.learnt(&self.host, &mut self.findings);
        if self.host.count() == self.count {
            (self.host, self.strands) = (Past::up_to(self.count), Strands::default());
            self.order.forget_accesses();
        }
    }

    fn check_order(&mut self, operation: &Arc<Operation>, submission: &Submission<'_>) {
        let State { order, host_memory, objects, findings, .. } = self;
        order.submitted(operation, submission.command);
        if let Action::Declared(declared) = submission.command.action()
            && let Some(Mapping::Ends(address)) = declared.1.mapping
            && let Some(object) = objects.at(address as u64)
        {
            host_memory.hand_over(object.bytes.clone(), findings);
        }
        host_memory.submitted(
            operation,
            submission,
            |bytes| !objects.overlap(bytes) || order.is_mapped(bytes),
            findings,
        );
    }

    fn holds_back(&mut self, channel: Channel, ended: &Operation) -> bool {
        settings().checks.order && self.news.holds_back(channel, ended, &self.host)
    }
}

struct Diagnostics;

impl Observer for Diagnostics {
    fn holds_commands(&self) -> bool {
        settings().shuffle.is_some()
    }

    fn site(&self) -> Record {
        let site = CallSite::here();
        // Resolve the names now, since the trace will need them under the lock.
        if settings().trace.is_some() {
            site.text();
        }
        site
    }

    fn flushed(&self, queue: &Queue) {
        state().portability.flushed(queue.number);
    }

    fn submitted(&self, submission: Submission<'_>) -> Record {
        let state = &mut *state();
        state.count += 1;
        let operation =
            Arc::new(Operation::new(&submission, state.count, &mut state.strands, state.host.clone()));
        state.launches.extend((operation.label.is_kernel && !operation.is_gated).then_some(state.count));
        if settings().checks.order {
            state.check_order(&operation, &submission);
        }
        if let (Some(Kinship::EndOf(launch)), Some(trace)) = (submission.kinship, &mut state.trace) {
            trace.continues(&Operation::of(launch), &operation);
        }
        if settings().checks.portability && submission.kinship.is_none() {
            state.portability.submitted(&operation, &submission, &state.host, &mut state.findings);
        }
        state.shuffle.iter_mut().for_each(|shuffle| shuffle.submitted(&operation, submission.command));
        operation
    }

    fn follows(&self, later: &Record, earlier: &Record) {
        let (later, earlier) = (Operation::of(later), Operation::of(earlier));
        // The shuffle knows nothing of this edge, and the host may be waiting behind it.
        if later.is_user_event() {
            state().shuffle.iter_mut().for_each(|shuffle| _ = shuffle.hint(&earlier));
        }
        later.add_predecessor(earlier);
    }

    fn held(&self, record: &Record, gate: Gate) {
        if let Some(shuffle) = &mut state().shuffle {
            shuffle.hold(Operation::of(record), gate);
        }
    }

    fn reached(&self, record: &Record, status: cl_int) {
        let (state, operation) = (&mut *state(), Operation::of(record));
        let predecessors = operation.advance(status, &state.host);
        state.host_memory.reached(&operation, status, &mut state.findings);
        if let Some(trace) = &mut state.trace {
            trace.reached(&operation, status, &predecessors);
        }
        if status <= CL_COMPLETE {
            state.launches.remove(&operation.label.number);
            state.order.ended(&operation);
            state.shuffle.iter_mut().for_each(|shuffle| shuffle.ended(&operation));
        }
    }

    fn has_lost_memory(&self, record: &Record) -> bool {
        Operation::of(record).lost_memory.get().is_some()
    }

    fn ran(&self, record: &Record, command: &Command, footprint: Option<&Footprint>, faults: &[Fault]) {
        let (operation, checks) = (Operation::of(record), settings().checks);
        let touched = footprint.map(Footprint::touched).unwrap_or_default();
        let State { order, objects, findings, tally, trace, .. } = &mut *state();
        if let Action::Launch(launch) = command.action() {
            coverage::launch_ended();
            tally.iter_mut().for_each(TallyFile::count_launch);
            trace.iter_mut().for_each(|trace| trace.launched(&operation, launch, footprint.is_some()));
        }
        for (fault, check) in faults.iter().filter_map(|fault| Some((fault, fault.finding()?))) {
            findings.report(Mistake::in_kernel(check, fault, &operation), || match check {
                Check::Memory => format!("{fault}\n  {operation} fails{}", operation.site.line()),
                _ => format!("{fault}\n  found in {operation}{}", operation.site.line()),
            });
        }
        if checks.uninit {
            contents::check_read(command, &operation, objects, findings);
            contents::follow(command, objects);
        }
        if checks.order {
            order.ran(&operation, touched, objects, findings);
        }
    }

    fn excuses(&self, record: &Record, fault: &Fault) -> bool {
        Mistake::in_kernel(Check::Memory, fault, &Operation::of(record)).is_excused()
    }

    fn polled(&self, record: &Record, status: cl_int) -> cl_int {
        let (state, operation) = (&mut *state(), Operation::of(record));
        if status >= CL_COMPLETE
            && settings().checks.portability
            && !state.host.has(&operation)
            && state.portability.withholds_status(&operation, state.count, &mut state.findings)
        {
            return CL_QUEUED;
        }
        if status == CL_COMPLETE && state.holds_back(Channel::Query, &operation) {
            return CL_RUNNING;
        }
        if status <= CL_COMPLETE {
            state.learn(&[operation]);
        } else {
            state.stall.polled(&operation);
            state.shuffle.iter_mut().for_each(|shuffle| shuffle.polled(&operation, state.count));
        }
        status
    }

    fn will_call_back(&self, record: &Record) {
        let (state, operation) = (&mut *state(), Operation::of(record));
        state.stall.will_call_back(&operation);
        state.shuffle.iter_mut().for_each(|shuffle| _ = shuffle.hint(&operation));
    }

    fn calls_back(&self, record: &Record, status: cl_int) {
        let operation = Operation::of(record);
        let is_held = status == CL_COMPLETE && state().holds_back(Channel::Callback, &operation);
        if is_held {
            news::delay_callback(&operation);
        }
        let state = &mut *state();
        state.stall.calls_back(&operation);
        if status <= CL_COMPLETE {
            state.learn(&[operation]);
        }
    }

    fn summarize(&self, records: &mut Vec<Record>) {
        let ended = records.extract_if(.., |record| Operation::of(record).has_ended());
        let ended: Vec<_> = ended.map(|record| Operation::of(&record)).collect();
        records.extend(Operation::summary(&ended).map(|summary| summary as Record));
    }

    fn began(&self, activity: Activity<'_>) -> Option<Span> {
        let doing = match activity {
            Activity::Work(_) | Activity::Build(_) if settings().trace.is_none() => return None,
            Activity::Work(record) => ActivityKind::Work(Operation::of(record)),
            Activity::Build(call) => ActivityKind::Build(call),
            Activity::Callback(record) => ActivityKind::Callback(Operation::of(record)),
            Activity::Wait(call, records) => {
                ActivityKind::Wait(call, records.iter().map(Operation::of).collect())
            }
        };
        let (state, thread_activity) = (&mut *state(), Arc::new(ThreadActivity::new(doing)));
        if let (ActivityKind::Wait(_, awaited), Some(shuffle)) = (&thread_activity.doing, &mut state.shuffle)
        {
            shuffle.demand(awaited, state.count);
            if observer::is_inside_command() {
                shuffle.wait_inside(awaited);
            }
        }
        match &thread_activity.doing {
            _ if !settings().checks.portability => {}
            ActivityKind::Wait(call, awaited) => {
                state.portability.began_to_wait(call, awaited, &mut state.findings)
            }
            ActivityKind::Callback(owner) => portability::note_callback(Some(owner.clone())),
            _ => {}
        }
        if settings().checks.stall {
            state.stall.began(&thread_activity);
        }
        if let Some(trace) = &mut state.trace {
            trace.activity_began(&thread_activity);
        }
        Some(Box::new(ActivityGuard(thread_activity)))
    }

    fn allocated(&self, kind: Storage, bytes: Range<u64>, contents: Contents) {
        if settings().checks.uninit && contents != Contents::Hidden {
            written::follow(bytes.clone(), contents == Contents::Given);
        }
        let (site, state) = (CallSite::here(), &mut *state());
        state.host_memory.hand_over(bytes.clone(), &mut state.findings);
        state.objects.insert(kind, bytes, site);
    }

    fn freed(&self, bytes: Range<u64>) {
        written::forget(bytes.clone());
        let state = &mut *state();
        state.order.freed(bytes.clone());
        state.portability.freed(&bytes);
        state.hazards.freed(bytes.start);
        state.objects.remove(bytes);
    }

    fn hazard(&self, context: &Weak<Context>, hazard: Hazard<'_>) {
        let State { hazards, objects, findings, .. } = &mut *state();
        hazards.note(context, hazard, objects, findings);
    }
}

enum ActivityKind {
    Wait(&'static str, Vec<Arc<Operation>>),
    Callback(Arc<Operation>),
    Work(Arc<Operation>),
    Build(&'static str),
}

/// What a thread has been doing since `start`.
struct ThreadActivity {
    doing: ActivityKind,
    thread: u64,
    start: u64,
}

impl ThreadActivity {
    fn new(doing: ActivityKind) -> ThreadActivity {
        ThreadActivity { doing, thread: os::thread_id(), start: os::now() }
    }
}

struct ActivityGuard(Arc<ThreadActivity>);

impl Drop for ActivityGuard {
    fn drop(&mut self) {
        let state = &mut *state();
        match &self.0.doing {
            ActivityKind::Wait(call, awaited) => {
                state.portability.waited(call, awaited, &mut state.findings);
                state.learn(awaited);
            }
            ActivityKind::Callback(_) => portability::note_callback(None),
            _ => {}
        }
        state.stall.ended(&self.0);
        if let Some(trace) = &mut state.trace {
            trace.activity_ended(&self.0);
        }
    }
}
