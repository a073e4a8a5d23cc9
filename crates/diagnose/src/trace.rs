//! Writes a trace in Chrome's JSON format.
//!
//! The threads are one process of the trace, and each queue is another, with as many tracks as it has had
//! commands running at once. Events are written when they end, each time over the file's tail and with a new one, so
//! the file is whole whenever the program stops. The tail has the callbacks that still run, and the closing bracket.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};
use weftcl_device::Launch;
use weftcl_host::config::warn;
use weftcl_host::os;
use weftcl_runtime::sys::*;

use super::operation::Operation;
use super::{ActivityKind, ThreadActivity};

const THREADS: u64 = 1;
/// The process of queue 0, which stands for user events.
const FIRST_QUEUE: u64 = 2;
/// Tracks of queues are numbered above the usual ids of threads.
const FIRST_TRACK: u64 = 1 << 23;
const END: &str = "\n]\n";

pub struct Trace {
    /// `None` after a failed write.
    file: Option<File>,
    /// Where the tail starts.
    length: u64,
    tail_bytes: usize,
    /// They are written with each tail, since the program may exit before they return.
    running_callbacks: Vec<Arc<ThreadActivity>>,
    unwritten: String,
    origin: u64,
    known_threads: FxHashSet<u64>,
    /// For each queue, its tracks on which nothing is running.
    free_tracks: FxHashMap<u64, BTreeSet<u64>>,
    track_count: u64,
    arrow_count: u64,
    /// The operations, by number, that have stopped waiting and not yet ended.
    active: FxHashMap<u64, OpenSpan>,
}

#[derive(Default)]
struct OpenSpan {
    predecessors: Vec<Arc<Operation>>,
    /// The track and the time.
    start: Option<(u64, u64)>,
    /// The operation that takes over its track, to show the wait for its children.
    sequel: Option<u64>,
    is_native: bool,
    remarks: Vec<String>,
}

impl Trace {
    /// If another process is writing to `path`, this one adds its id to the name.
    pub fn create(path: &Path) -> Option<Trace> {
        let mut own = PathBuf::from(path);
        own.as_mut_os_string().push(format!(".{}", std::process::id()));
        let file = claim(path).or_else(|problem| match problem.kind() {
            io::ErrorKind::WouldBlock => claim(&own),
            _ => Err(problem),
        });
        let file =
            file.inspect_err(|problem| warn(format_args!("cannot write {}: {problem}", path.display())));
        let mut trace = Trace {
            file: Some(file.ok()?),
            length: 0,
            tail_bytes: 0,
            running_callbacks: Vec::new(),
            unwritten: format!("[\n{}", name_event("process_name", THREADS, 0, "threads")),
            origin: os::now(),
            known_threads: FxHashSet::default(),
            free_tracks: FxHashMap::default(),
            track_count: 0,
            arrow_count: 0,
            active: FxHashMap::default(),
        };
        trace.flush();
        Some(trace)
    }

    pub fn reached(&mut self, operation: &Operation, status: cl_int, predecessors: &[Arc<Operation>]) {
        self.active.entry(operation.label.number).or_default().predecessors.extend_from_slice(predecessors);
        if status <= CL_RUNNING {
            let start = self.started(operation, os::now());
            if status <= CL_COMPLETE {
                self.ended(operation, status, start);
            }
        }
    }

    pub fn continues(&mut self, launch: &Operation, end: &Operation) {
        self.active.entry(launch.label.number).or_default().sequel = Some(end.label.number);
    }

    pub fn launched(&mut self, operation: &Operation, launch: &Launch, is_watched: bool) {
        let active = self.active.entry(operation.label.number).or_default();
        (active.is_native, active.remarks) = (!is_watched && launch.is_native(), launch.remarks(is_watched));
    }

    /// Writes what has not ended of these and of all that they wait for, since the program may now be stopped.
    pub fn stuck(&mut self, awaited: &[Arc<Operation>]) {
        self.add(name_event("thread_name", THREADS, FIRST_TRACK, "stuck"));
        let (mut worklist, mut seen, now) = (awaited.to_vec(), FxHashSet::default(), os::now());
        while let Some(operation) = worklist.pop() {
            let (number, predecessors) = (operation.label.number, operation.predecessors());
            if operation.has_ended() || !seen.insert(number) {
                continue;
            }
            self.arrow_count += 1;
            for (phase, time) in [("b", operation.queued_at), ("e", now)] {
                self.add(
                    json!({"ph": phase, "cat": "stuck", "name": operation.to_string(), "id": self.arrow_count,
                    "pid": THREADS, "tid": FIRST_TRACK, "ts": self.time(time),
                    "args": {"command": number, "after": numbers(&predecessors), "site": operation.site.text()}}),
                );
            }
            worklist.extend(predecessors);
        }
        self.flush();
    }

    /// Gives the operation a track and a time, unless it has them.
    fn started(&mut self, operation: &Operation, time: u64) -> (u64, u64) {
        let (number, queue) = (operation.label.number, operation.label.queue);
        if let Some(start) = self.active.get(&number).and_then(|active| active.start) {
            return start;
        }
        let name = if queue == 0 { "user events".to_owned() } else { format!("queue {queue}") };
        if !self.free_tracks.contains_key(&queue) {
            self.add(name_event("process_name", FIRST_QUEUE + queue, 0, &name));
        }
        let track = self.free_tracks.entry(queue).or_default().pop_first().unwrap_or_else(|| {
            self.track_count += 1;
            self.add(name_event("thread_name", FIRST_QUEUE + queue, FIRST_TRACK + self.track_count, &name));
            FIRST_TRACK + self.track_count
        });
        *self.active.entry(number).or_default().start.insert((track, time))
    }

    fn ended(&mut self, operation: &Operation, status: cl_int, (track, start): (u64, u64)) {
        let (label, end) = (&operation.label, os::now().max(start + 2));
        let (process, number) = (FIRST_QUEUE + label.queue, label.number);
        let OpenSpan { predecessors, sequel, is_native, remarks, .. } =
            self.active.remove(&number).unwrap_or_default();
        match sequel {
            Some(sequel) => self.active.entry(sequel).or_default().start = Some((track, end)),
            None => _ = self.free_tracks.entry(label.queue).or_default().insert(track),
        }
        operation.set_end(track, end);

        let mut details = json!({
            "command": number,
            "after": numbers(&predecessors),
            "queued": self.time(operation.queued_at),
            "status": status,
            "site": operation.site.text(),
            // A user event ends on the thread that sets it.
            "thread": if operation.is_user_event() { os::thread_id() } else { operation.thread },
        });
        if label.is_kernel {
            details["native"] = is_native.into();
            details["remarks"] = remarks.into();
        }
        let waits_for_children = operation.root.is_some() && label.parent.is_none();
        if !waits_for_children
            && predecessors.iter().filter_map(|earlier| earlier.end()).any(|(_, time)| time > start + 2)
        {
            details["overlapped"] = true.into();
        }
        if let Some(parent) = label.parent {
            details["parent"] = parent.into();
        }
        if let Some(step) = label.step {
            details["step"] = step.into();
        }
        let category = if label.is_kernel { "kernel" } else { "command" };
        self.add(self.span((category, &label.name), (process, track), [start, end], details));
        for (phase, time) in [("b", operation.queued_at), ("e", start)] {
            self.add(json!({"ph": phase, "cat": "queued", "name": "queued", "id": number, "pid": process,
                "tid": track, "ts": self.time(time), "args": {"command": number, "name": label.name}}));
        }
        for earlier in predecessors {
            let Some((earlier_track, earlier_end)) = earlier.end() else { continue };
            self.arrow_count += 1;
            let tail = ("s", FIRST_QUEUE + earlier.label.queue, earlier_track, earlier_end - 1);
            for (phase, process, track, time) in [tail, ("f", process, track, earlier_end.max(start) + 1)] {
                self.add(json!({"ph": phase, "bp": "e", "cat": "dependency", "name": "after",
                    "id": self.arrow_count, "pid": process, "tid": track, "ts": self.time(time)}));
            }
        }
        self.flush();
    }

    /// Must be called on the activity's own thread, whose role names the track.
    pub fn activity_began(&mut self, thread_activity: &Arc<ThreadActivity>) {
        if self.known_threads.insert(thread_activity.thread) {
            let role = os::thread_role().unwrap_or("host");
            self.add(name_event("thread_name", THREADS, thread_activity.thread, role));
        }
        if let ActivityKind::Callback(_) = thread_activity.doing {
            self.running_callbacks.push(thread_activity.clone());
        }
    }

    pub fn activity_ended(&mut self, thread_activity: &Arc<ThreadActivity>) {
        self.running_callbacks.retain(|running| !Arc::ptr_eq(running, thread_activity));
        if let ActivityKind::Work(on) = &thread_activity.doing {
            // Chunks may run ahead of the command's status.
            self.started(on, thread_activity.start);
        }
        self.add(self.span_until_now(thread_activity));
        self.flush();
    }

    fn span_until_now(&self, thread_activity: &ThreadActivity) -> Value {
        let (title, details) = match &thread_activity.doing {
            ActivityKind::Wait(call, awaited) => (("wait", *call), json!({"after": numbers(awaited)})),
            ActivityKind::Build(call) => (("build", *call), json!({})),
            ActivityKind::Callback(of) => (("callback", "callback"), json!({"command": of.label.number})),
            ActivityKind::Work(on) => (("work", &*on.label.name), json!({"command": on.label.number})),
        };
        self.span(title, (THREADS, thread_activity.thread), [thread_activity.start, os::now()], details)
    }

    /// Converts a clock reading to microseconds since the trace began.
    fn time(&self, nanos: u64) -> f64 {
        nanos.saturating_sub(self.origin) as f64 / 1e3
    }

    fn span(
        &self,
        (category, name): (&str, &str),
        (process, track): (u64, u64),
        [start, end]: [u64; 2],
        details: Value,
    ) -> Value {
        json!({"ph": "X", "cat": category, "name": name, "pid": process, "tid": track,
            "ts": self.time(start), "dur": (end - start) as f64 / 1e3, "args": details})
    }

    fn add(&mut self, event: Value) {
        self.unwritten += ",\n";
        self.unwritten += &event.to_string();
    }

    fn flush(&mut self) {
        let settled_bytes = self.unwritten.len();
        for callback in self.running_callbacks.clone() {
            self.add(self.span_until_now(&callback));
        }
        // Nothing of the old tail may be left over.
        let mut text = std::mem::take(&mut self.unwritten) + END;
        text += &" ".repeat(self.tail_bytes.saturating_sub(text.len()));
        let Some(file) = &self.file else { return };
        if let Err(problem) = os::write_at(file, text.as_bytes(), self.length) {
            warn(format_args!("the trace ends here: {problem}"));
            let close =
                || file.set_len(self.length).and_then(|()| os::write_at(file, END.as_bytes(), self.length));
            let _ = os::without_signals(close);
            self.file = None;
        }
        self.length += settled_bytes as u64;
        self.tail_bytes = text.len() - settled_bytes;
    }
}

fn claim(path: &Path) -> io::Result<File> {
    let file =
        os::above_standard_streams(File::options().write(true).create(true).truncate(false).open(path)?)?;
    file.try_lock()?;
    file.set_len(0)?;
    Ok(file)
}

fn name_event(kind: &str, process: u64, track: u64, name: &str) -> Value {
    json!({"ph": "M", "name": kind, "pid": process, "tid": track, "args": {"name": name}})
}

fn numbers(operations: &[Arc<Operation>]) -> Vec<u64> {
    operations.iter().map(|operation| operation.label.number).collect()
}
