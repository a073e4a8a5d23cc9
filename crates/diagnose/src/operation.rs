//! A command's submission or a user event, and all that is known to come before it.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use weftcl_host::config::settings;
use weftcl_host::{demangled, os};
use weftcl_runtime::observer::{Kinship, Record, Submission};
use weftcl_runtime::sys::*;
use weftcl_runtime::{Action, Context};

use super::past::{Past, Strands};
use super::site::CallSite;

/// What reports say of an operation.
#[derive(Clone)]
pub struct Label {
    /// Counts from 1, over all queues.
    pub number: u64,
    /// Zero for a user event.
    pub queue: u64,
    /// The kernel's name, or the kind of command.
    pub name: String,
    /// The name by which the application knows the kernel, which may be mangled.
    pub symbol: String,
    pub is_kernel: bool,
    /// For the order check, what tells the kernel from others of its name.
    pub kernel: Option<(u64, usize)>,
    /// Its sync point in a command buffer.
    pub step: Option<usize>,
    /// The number of the launch that enqueued it.
    pub parent: Option<u64>,
    pub has_event: bool,
    /// The memory that a kernel's arguments stand for, and their names.
    pub arguments: Vec<(Range<u64>, String)>,
}

pub struct Operation {
    pub label: Label,
    pub context: Weak<Context>,
    pub site: Arc<CallSite>,
    /// The host's launch that it descends from.
    pub root: Option<Arc<Operation>>,
    /// When it was made, it may have been waiting for a user event, directly or not.
    pub is_gated: bool,
    pub queued_at: u64,
    /// The key that represents the operation in a [`Past`].
    pub key: u64,
    /// The thread that enqueued it.
    pub thread: u64,
    /// Set if it must not run, since what was the host's memory may now be anything.
    pub lost_memory: OnceLock<()>,
    progress: Mutex<Progress>,
}

struct Progress {
    status: cl_int,
    /// Kept until they have all ended.
    predecessors: Vec<Arc<Operation>>,
    /// The operations known to precede this one. At first these are what the host has seen end and, for the shuffle,
    /// its predecessors' pasts. Once the operation is ready, the set is complete and includes the operation itself.
    past: Past,
    /// Where it ended in the trace: the track and the time.
    end: Option<(u64, u64)>,
}

impl Operation {
    pub fn new(submission: &Submission<'_>, number: u64, strands: &mut Strands, host: Past) -> Operation {
        let queue = submission.queue.map_or(0, |queue| queue.number);
        // The driver also makes events for itself, which have no handle.
        let (step, has_event) =
            (submission.step, submission.event.is_some_and(|it| it.identity.handle().is_some()));
        let name = match (submission.command.action(), step) {
            (_, None) => command_name(submission.command_type),
            (Action::Declared(declared), _) if declared.1.touches.len() == 1 => "fill",
            (Action::Declared(_), _) => "copy",
            _ => "barrier",
        };
        let relative = submission
            .kinship
            .map(|(Kinship::ChildOf(record) | Kinship::EndOf(record))| Operation::of(record));
        let parent = relative.as_ref().filter(|_| matches!(submission.kinship, Some(Kinship::ChildOf(_))));
        let name = match relative.as_ref().filter(|_| parent.is_none()) {
            Some(launch) => format!("children of {}", launch.label.name),
            None => name.into(),
        };
        let has_event = has_event || parent.is_some() && submission.event.is_some();
        let mut label = Label {
            number,
            queue,
            name,
            symbol: String::new(),
            is_kernel: false,
            kernel: None,
            step,
            parent: parent.map(|parent| parent.label.number),
            has_event,
            arguments: Vec::new(),
        };
        if let Action::Launch(launch) = submission.command.action() {
            let info = launch.kernel().info();
            (label.name, label.symbol, label.is_kernel) = (demangled(&info.name), info.name.clone(), true);
            label.kernel = settings().checks.order.then(|| launch.kernel().identity());
            for (index, (argument, parameter)) in launch.arguments().iter().zip(&info.parameters).enumerate()
            {
                label.arguments.extend(argument.region().map(|region| {
                    let name = format!("argument {index} {}", parameter.name).trim_end().to_owned();
                    (region.start()..region.start() + region.size(), name)
                }));
            }
        }
        let mut predecessors: Vec<_> = submission.after.iter().map(Operation::of).collect();
        predecessors.sort_by_key(|earlier| earlier.label.number);
        predecessors.dedup_by(|a, b| Arc::ptr_eq(a, b));
        let is_loose = parent.is_some() || submission.queue.is_some_and(|queue| !queue.is_in_order());
        // What the host has seen meanwhile does not order the commands of a kernel.
        let host = if parent.is_some() { host.floor() } else { host };
        let chained = is_loose.then(|| strands.next_in_chain(number, &predecessors)).flatten();
        let key = chained.unwrap_or_else(|| strands.next_in_queue(queue));
        let past = match settings().shuffle {
            Some(_) => Past::union(predecessors.iter().map(|each| each.past()).chain([host.only(key), host])),
            None => host,
        };
        Operation {
            label,
            site: CallSite::of(submission.site),
            root: relative.map(|relative| relative.root.clone().unwrap_or(relative)),
            is_gated: queue == 0
                || predecessors.iter().any(|earlier| earlier.is_gated && earlier.status() == CL_QUEUED),
            lost_memory: OnceLock::new(),
            thread: os::thread_id(),
            context: Arc::downgrade(submission.context),
            queued_at: os::now(),
            key,
            progress: Mutex::new(Progress { status: CL_QUEUED, predecessors, past, end: None }),
        }
    }

    pub fn of(record: &Record) -> Arc<Operation> {
        record.clone().downcast().expect("all records are made here")
    }

    /// Returns a copy of the last of these to end, with all of them in its past.
    pub fn summary(ended: &[Arc<Operation>]) -> Option<Arc<Operation>> {
        let last = ended.iter().max_by_key(|each| each.end().map(|(_, time)| time))?;
        let past = Past::union(ended.iter().map(|each| each.past()));
        let progress = Progress { status: CL_COMPLETE, predecessors: Vec::new(), past, end: last.end() };
        let (label, context, site) = (last.label.clone(), last.context.clone(), last.site.clone());
        Some(Arc::new(Operation {
            label,
            context,
            site,
            root: None,
            lost_memory: OnceLock::new(),
            progress: Mutex::new(progress),
            ..**last
        }))
    }

    /// Sets the status. Returns the predecessors when the operation stops waiting for them.
    pub fn advance(&self, status: cl_int, host: &Past) -> Vec<Arc<Operation>> {
        let mut progress = self.progress.lock();
        let predecessors = std::mem::take(&mut progress.predecessors);
        if std::mem::replace(&mut progress.status, status) == CL_QUEUED {
            // A user event follows all that the host knows when it sets it.
            let known = if self.is_user_event() { host } else { &progress.past }.clone();
            let own = known.only(self.key);
            progress.past = Past::union(predecessors.iter().map(|each| each.past()).chain([known, own]));
        }
        predecessors
    }

    pub fn add_predecessor(&self, earlier: Arc<Operation>) {
        self.progress.lock().predecessors.push(earlier);
    }

    /// The operation that the host knows this one by.
    pub fn of_host(&self) -> &Operation {
        self.root.as_deref().unwrap_or(self)
    }

    pub fn status(&self) -> cl_int {
        self.progress.lock().status
    }

    pub fn has_ended(&self) -> bool {
        self.status() <= CL_COMPLETE
    }

    pub fn is_user_event(&self) -> bool {
        self.label.queue == 0
    }

    pub fn predecessors(&self) -> Vec<Arc<Operation>> {
        self.progress.lock().predecessors.clone()
    }

    pub fn past(&self) -> Past {
        self.progress.lock().past.clone()
    }

    pub fn end(&self) -> Option<(u64, u64)> {
        self.progress.lock().end
    }

    pub fn set_end(&self, track: u64, time: u64) {
        self.progress.lock().end = Some((track, time));
    }
}

impl Label {
    /// The same for each repeat of a command, whatever its queue.
    pub fn kind(&self) -> String {
        format!("{}{}", if self.is_kernel { "kernel " } else { "" }, self.name)
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Label { number, queue, step, parent, .. } = self.label;
        if self.is_user_event() {
            return write!(out, "{} #{number}", self.label.name);
        }
        if let Some(parent) = parent {
            return write!(out, "#{number} ({}, enqueued by #{parent})", self.label.kind());
        }
        let step = step.map(|step| format!(", step {step} of a command buffer")).unwrap_or_default();
        write!(out, "#{number} ({}{step}, queue {queue})", self.label.kind())
    }
}

pub fn command_name(command_type: cl_command_type) -> &'static str {
    match command_type {
        CL_COMMAND_NDRANGE_KERNEL | CL_COMMAND_TASK => "kernel",
        CL_COMMAND_NATIVE_KERNEL => "native kernel",
        CL_COMMAND_READ_BUFFER | CL_COMMAND_READ_BUFFER_RECT => "read buffer",
        CL_COMMAND_WRITE_BUFFER | CL_COMMAND_WRITE_BUFFER_RECT => "write buffer",
        CL_COMMAND_COPY_BUFFER | CL_COMMAND_COPY_BUFFER_RECT => "copy buffer",
        CL_COMMAND_FILL_BUFFER => "fill buffer",
        CL_COMMAND_READ_IMAGE => "read image",
        CL_COMMAND_WRITE_IMAGE => "write image",
        CL_COMMAND_COPY_IMAGE => "copy image",
        CL_COMMAND_FILL_IMAGE => "fill image",
        CL_COMMAND_COPY_IMAGE_TO_BUFFER => "copy image to buffer",
        CL_COMMAND_COPY_BUFFER_TO_IMAGE => "copy buffer to image",
        CL_COMMAND_MAP_BUFFER => "map buffer",
        CL_COMMAND_MAP_IMAGE => "map image",
        CL_COMMAND_UNMAP_MEM_OBJECT => "unmap",
        CL_COMMAND_MIGRATE_MEM_OBJECTS | CL_COMMAND_SVM_MIGRATE_MEM | CL_COMMAND_MIGRATEMEM_INTEL => {
            "migrate"
        }
        CL_COMMAND_MARKER => "marker",
        CL_COMMAND_BARRIER => "barrier",
        CL_COMMAND_USER => "user event",
        CL_COMMAND_SEMAPHORE_SIGNAL_KHR => "semaphore signal",
        CL_COMMAND_SEMAPHORE_WAIT_KHR => "semaphore wait",
        CL_COMMAND_SVM_FREE => "free SVM",
        CL_COMMAND_SVM_MEMCPY => "copy SVM",
        CL_COMMAND_SVM_MEMFILL => "fill SVM",
        CL_COMMAND_SVM_MAP => "map SVM",
        CL_COMMAND_SVM_UNMAP => "unmap SVM",
        CL_COMMAND_READ_GLOBAL_VARIABLE_INTEL => "read variable",
        CL_COMMAND_WRITE_GLOBAL_VARIABLE_INTEL => "write variable",
        CL_COMMAND_MEMCPY_INTEL => "copy memory",
        CL_COMMAND_MEMFILL_INTEL => "fill memory",
        CL_COMMAND_MEMADVISE_INTEL => "advise",
        CL_COMMAND_COMMAND_BUFFER_KHR => "command buffer",
        _ => "command",
    }
}
