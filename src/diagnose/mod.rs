//! Observers of the runtime: the checks, the shuffle and the trace. `docs/debugging.md` is their manual.
//!
//! They share one picture of the program, made of [`Operation`]s, behind one lock. The scheduler's lock may
//! be held when that is taken, never the other way round.

mod contents;
mod finding;
mod leaks;
mod objects;
mod operation;
mod order;
mod shuffle;
mod stall;
mod trace;

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use self::finding::Findings;
pub use self::leaks::check_leaks;
use self::objects::Objects;
pub use self::operation::command_name;
use self::operation::{Operation, Past};
use self::order::OrderCheck;
use self::shuffle::Shuffle;
use self::stall::StallCheck;
use self::trace::Trace;
use crate::config::{Check, Checks, settings};
use crate::device::{Fault, Footprint, written};
use crate::os::{self, PerProcess};
use crate::runtime::Command;
use crate::runtime::observer::{self, Activity, Contents, Gate, Observer, Record, Span, Storage, Submission};
use crate::sys::*;

/// Starts to observe, if a setting asks for it.
pub fn install() {
    let settings = settings();
    if settings.checks != Checks::default() || settings.shuffle.is_some() || settings.trace.is_some() {
        drop(state());
        observer::observe(&Diagnostics);
    }
}

#[derive(Default)]
struct State {
    /// How many operations there have been.
    count: u64,
    /// The same for each queue. Zero stands for user events.
    queue_lengths: FxHashMap<u64, u64>,
    /// What any thread of the host has seen end. Threads may tell each other in ways that no driver sees.
    host: Past,
    objects: Objects,
    findings: Findings,
    order: OrderCheck,
    stall: StallCheck,
    shuffle: Option<Shuffle>,
    trace: Option<Trace>,
}

fn state() -> MutexGuard<'static, State> {
    static STATE: PerProcess<Mutex<State>> = PerProcess::new(|| {
        let (shuffle, trace) = (settings().shuffle.map(Shuffle::new), settings().trace.as_deref());
        Mutex::new(State { shuffle, trace: trace.and_then(Trace::create), ..State::default() })
    });
    STATE.get().lock().unwrap_or_else(PoisonError::into_inner)
}

impl State {
    /// The host has seen that these have ended.
    fn learn(&mut self, ended: &[Arc<Operation>]) {
        self.host = Past::union(ended.iter().map(|each| each.past()).chain([self.host.clone()]));
        if self.host.count() == self.count {
            self.order.forget_accesses();
        }
    }
}

struct Diagnostics;

impl Observer for Diagnostics {
    fn holds_commands(&self) -> bool {
        settings().shuffle.is_some()
    }

    fn submitted(&self, submission: Submission<'_>) -> Record {
        let state = &mut *state();
        let length = state.queue_lengths.entry(submission.queue.map_or(0, |queue| queue.number)).or_default();
        (state.count, *length) = (state.count + 1, *length + 1);
        let operation = Arc::new(Operation::new(&submission, state.count, *length, state.host.clone()));
        if settings().checks.order {
            state.order.submitted(&operation, submission.command);
        }
        operation
    }

    fn held(&self, record: &Record, gate: Gate) {
        if let Some(shuffle) = &mut state().shuffle {
            shuffle.hold(Operation::of(record), gate);
        }
    }

    fn reached(&self, record: &Record, status: cl_int) {
        let (state, operation) = (&mut *state(), Operation::of(record));
        let predecessors = operation.advance(status, &state.host);
        if let Some(trace) = &mut state.trace {
            trace.reached(&operation, status, &predecessors);
        }
        if status <= CL_COMPLETE {
            state.order.ended(&operation);
            state.shuffle.iter_mut().for_each(|shuffle| shuffle.ended(&operation));
        }
    }

    fn ran(&self, record: &Record, command: &Command, footprint: Option<&Footprint>, faults: &[Fault]) {
        let (operation, checks) = (Operation::of(record), settings().checks);
        let touched = footprint.map(Footprint::touched).unwrap_or_default();
        let State { order, objects, findings, .. } = &mut *state();
        for (fault, check) in faults.iter().filter_map(|fault| Some((fault, fault.finding()?))) {
            findings.report_once(check, format!("{:?}", fault.source), &operation, || match check {
                Check::Memory => format!("{fault}\n  {operation} fails"),
                _ => format!("{fault}\n  found in {operation}"),
            });
        }
        if checks.uninit {
            contents::follow(command, objects);
        }
        if checks.order {
            order.ran(&operation, touched, objects, findings);
        }
    }

    fn asked_about(&self, record: &Record, status: Option<cl_int>) {
        let (state, operation) = (&mut *state(), [Operation::of(record)]);
        if status.is_some_and(|status| status <= CL_COMPLETE) {
            state.learn(&operation);
        } else if let Some(shuffle) = &mut state.shuffle {
            shuffle.demand(&operation, state.count);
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
            Activity::Work(record) => Doing::Work(Operation::of(record)),
            Activity::Build(call) => Doing::Build(call),
            Activity::Callback(record) => Doing::Callback(Operation::of(record)),
            Activity::Wait(call, records) => Doing::Wait(call, records.iter().map(Operation::of).collect()),
        };
        let (state, occupation) = (&mut *state(), Arc::new(Occupation::new(doing)));
        if let (Doing::Wait(_, awaited), Some(shuffle)) = (&occupation.doing, &mut state.shuffle) {
            shuffle.demand(awaited, state.count);
            if observer::is_inside_command() {
                shuffle.wait_inside(awaited);
            }
        }
        if settings().checks.stall {
            state.stall.began(&occupation);
        }
        Some(Box::new(Ending(occupation)))
    }

    fn allocated(&self, kind: Storage, bytes: Range<u64>, contents: Contents) {
        if settings().checks.uninit && contents != Contents::Hidden {
            written::follow(bytes.clone(), contents == Contents::Given);
        }
        state().objects.insert(kind, bytes);
    }

    fn freed(&self, bytes: Range<u64>) {
        written::forget(bytes.clone());
        let state = &mut *state();
        state.order.freed(bytes.clone());
        state.objects.remove(bytes);
    }
}

enum Doing {
    Wait(&'static str, Vec<Arc<Operation>>),
    Callback(Arc<Operation>),
    Work(Arc<Operation>),
    Build(&'static str),
}

/// What a thread has been doing since `start`.
struct Occupation {
    doing: Doing,
    thread: u64,
    start: u64,
}

impl Occupation {
    fn new(doing: Doing) -> Occupation {
        // SAFETY: the call has no arguments and cannot fail.
        Occupation { doing, thread: unsafe { libc::gettid() } as u64, start: os::now() }
    }
}

struct Ending(Arc<Occupation>);

impl Drop for Ending {
    fn drop(&mut self) {
        let state = &mut *state();
        if let Doing::Wait(_, awaited) = &self.0.doing {
            state.learn(awaited);
        }
        state.stall.ended(&self.0);
        if let Some(trace) = &mut state.trace {
            trace.occupied(&self.0);
        }
    }
}
