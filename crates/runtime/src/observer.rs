//! The interface through which the runtime reports to an observer. Without one, each hook costs a test of a pointer.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};

use weftcl_exec::{Fault, Footprint};
use weftcl_scheduler::NodeId;

pub use super::waiting::is_inside_command;
use super::{Command, Context, Event, Queue};
use crate::scheduler;
use crate::sys::*;

/// The observer's own notes on one submission of a command, or on a user event.
pub type Record = Arc<dyn Any + Send + Sync>;

/// The activity goes on until this is dropped.
pub type Span = Box<dyn Any>;

/// Calls may come with the scheduler's lock held, so an observer must not wait for the runtime in them.
pub trait Observer: Sync {
    /// Whether a ready command waits until the observer opens its [`Gate`].
    fn holds_commands(&self) -> bool;
    /// Captures the application's call that this thread is in. Called with none of the scheduler's locks held.
    fn site(&self) -> Record;
    fn flushed(&self, queue: &Queue);
    fn submitted(&self, submission: Submission<'_>) -> Record;
    /// Adds a predecessor to a record that is still waiting.
    fn follows(&self, later: &Record, earlier: &Record);
    /// Called when all predecessors of a held command have ended.
    fn held(&self, record: &Record, gate: Gate);
    /// Called before the application can see the status.
    fn reached(&self, record: &Record, status: cl_int);
    /// Whether the host has taken back memory that the command would use.
    fn has_lost_memory(&self, record: &Record) -> bool;
    /// The command has done its work, and still holds its memory.
    fn ran(&self, record: &Record, command: &Command, footprint: Option<&Footprint>, faults: &[Fault]);
    /// Whether the user has accepted this fault, so that it does not fail its command.
    fn excuses(&self, record: &Record, fault: &Fault) -> bool;
    /// Called when the application queries the status. Returns the status to report, which may be an earlier one.
    fn polled(&self, record: &Record, status: cl_int) -> cl_int;
    fn will_call_back(&self, record: &Record);
    /// Called before a callback, with no lock held, and may block. `status` is what the callback will receive.
    fn calls_back(&self, record: &Record, status: cl_int);
    /// May replace the records of ended commands by one that stands for them all.
    fn summarize(&self, records: &mut Vec<Record>);
    fn began(&self, activity: Activity<'_>) -> Option<Span>;
    fn allocated(&self, kind: Storage, bytes: Range<u64>, contents: Contents);
    fn freed(&self, bytes: Range<u64>);
    /// Called only under the `portability` check.
    fn hazard(&self, context: &Weak<Context>, hazard: Hazard<'_>);
}

pub struct Submission<'a> {
    pub context: &'a Arc<Context>,
    /// A user event has none.
    pub queue: Option<&'a Queue>,
    pub command_type: cl_command_type,
    pub command: &'a Command,
    /// Its sync point, if it comes from a command buffer.
    pub step: Option<usize>,
    pub event: Option<&'a Arc<Event>>,
    /// The call that enqueued or recorded it.
    pub site: &'a Record,
    pub is_blocking: bool,
    pub wait_list: &'a [Arc<Event>],
    /// What it directly waits for, ended or not.
    pub after: Vec<Record>,
    pub kinship: Option<Kinship<'a>>,
}

/// How a submission belongs to a launch that enqueues others. Its queue is then that of the host's launch.
#[derive(Clone, Copy)]
pub enum Kinship<'a> {
    ChildOf(&'a Record),
    /// It is empty, and waits for the launch's children.
    EndOf(&'a Record),
}

/// Something that a thread does for a while.
pub enum Activity<'a> {
    /// The thread waits in the named call until these records have ended.
    Wait(&'static str, Vec<Record>),
    Callback(&'a Record),
    Work(&'a Record),
    Build(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Buffer,
    Image,
    Svm,
    Unified,
}

/// What new memory holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Nothing,
    Given,
    /// The host may write the memory at any time, without a command.
    Hidden,
}

pub struct Gate(pub(super) NodeId);

impl Gate {
    /// Starts the command that `choose` gives. No status changes while it chooses.
    pub fn open(choose: impl FnOnce() -> Option<Gate>) {
        scheduler().edit(|graph| choose().into_iter().for_each(|gate| graph.start(gate.0)));
    }
}

static OBSERVER: OnceLock<&'static dyn Observer> = OnceLock::new();

/// Call it before any object is made.
pub fn observe(observer: &'static dyn Observer) {
    OBSERVER.get_or_init(|| observer);
}

pub fn is_observed() -> bool {
    observer().is_some()
}

#[inline]
pub(super) fn observer() -> Option<&'static dyn Observer> {
    OBSERVER.get().copied()
}

#[inline]
pub(super) fn span<'a>(activity: impl FnOnce() -> Activity<'a>) -> Option<Span> {
    observer()?.began(activity())
}

pub(super) fn bytes_at(address: usize, size: usize) -> Range<u64> {
    address as u64..(address + size) as u64
}

/// Something that need not work on another device. An object is named by its address.
pub enum Hazard<'a> {
    /// The host has changed bytes that it had not mapped for writing.
    HostWrite { object: u64, offset: u64 },
    /// A new object uses the application's memory, and so may another.
    HostMemory { object: u64, bytes: Range<u64>, is_writable: bool },
    /// A kernel has reached an allocation through a stored pointer.
    Undeclared { kernel: &'a str, object: u64 },
    /// One image is both a read-only and a write-only argument.
    ImageInPlace { kernel: &'a str, object: u64 },
}
