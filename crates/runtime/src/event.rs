//! Events: what the application sees of a node. A command that nobody asks about has none.

use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use smallvec::SmallVec;
use weftcl_host::os;
use weftcl_scheduler::{Dependency, NodeId, SkipCause};

use super::observer::{Activity, Observer, Record, Submission, observer, span};
use super::watcher::Watcher;
use super::{Command, Context, GraphEditor, Identity, Queue, callbacks, waiting};
use crate::sys::*;
use crate::{Result, ensure, scheduler};

type StatusCallback = Box<dyn FnOnce(&Arc<Event>, cl_int) + Send>;
type Callbacks = SmallVec<[(Trigger, StatusCallback); 1]>;

/// When a callback is made.
#[derive(Clone, Copy, PartialEq)]
enum Trigger {
    /// On the thread for callbacks, once the status is this or later.
    Status(cl_int),
    /// At the end, under the scheduler's lock.
    BeforeSuccessors,
}

enum EventSource {
    Command(Arc<Queue>),
    /// A command buffer on several queues, of which this one decides on profiling and hears of failures.
    SeveralQueues(Arc<Queue>),
    User(Arc<Context>),
}

pub struct Event {
    pub identity: Identity,
    pub command_type: cl_command_type,
    source: EventSource,
    /// The value only decreases, and only under the scheduler's lock.
    status: AtomicI32,
    /// It ended while its queue had a failure to report.
    follows_failure: AtomicBool,
    /// When each status was reached, indexed by it.
    times: [AtomicU64; 4],
    /// Tells its kernel that the application reads its times.
    is_timed: OnceLock<Arc<AtomicBool>>,
    /// A user event gets its node when something first waits for it.
    node: OnceLock<NodeId>,
    callbacks: Mutex<Callbacks>,
    /// When the own work of a launch that enqueues others ended, and with which status.
    own_end: OnceLock<(u64, cl_int)>,
    record: OnceLock<Record>,
}

impl Event {
    fn new(source: EventSource, command_type: cl_command_type, status: cl_int) -> Arc<Event> {
        let event = Event {
            identity: Identity::default(),
            command_type,
            source,
            status: AtomicI32::new(status),
            follows_failure: AtomicBool::new(false),
            times: Default::default(),
            is_timed: OnceLock::new(),
            node: OnceLock::new(),
            callbacks: Mutex::default(),
            own_end: OnceLock::new(),
            record: OnceLock::new(),
        };
        event.stamp(status);
        Arc::new(event)
    }

    pub fn for_command(queue: &Arc<Queue>, command_type: cl_command_type) -> Arc<Event> {
        Event::new(EventSource::Command(queue.clone()), command_type, CL_QUEUED)
    }

    pub fn for_several_queues(owner: &Arc<Queue>, command_type: cl_command_type) -> Arc<Event> {
        Event::new(EventSource::SeveralQueues(owner.clone()), command_type, CL_QUEUED)
    }

    /// A user event, or one that stands in for a command which has yet to be enqueued.
    pub fn outside_queues(context: Arc<Context>, command_type: cl_command_type) -> Arc<Event> {
        let event = Event::new(EventSource::User(context), command_type, CL_SUBMITTED);
        if let Some(observer) = observer() {
            event.attach_record(observer.submitted(Submission {
                context: event.context(),
                queue: None,
                command_type,
                command: &Command::marker(),
                step: None,
                event: None,
                site: &observer.site(),
                is_blocking: false,
                wait_list: &[],
                after: Vec::new(),
                kinship: None,
            }));
        }
        event
    }

    /// The queue of a command that has just one.
    pub fn queue(&self) -> Option<&Arc<Queue>> {
        self.owner().filter(|_| matches!(self.source, EventSource::Command(_)))
    }

    pub(super) fn owner(&self) -> Option<&Arc<Queue>> {
        match &self.source {
            EventSource::Command(queue) | EventSource::SeveralQueues(queue) => Some(queue),
            EventSource::User(_) => None,
        }
    }

    pub fn context(&self) -> &Arc<Context> {
        match &self.source {
            EventSource::Command(queue) | EventSource::SeveralQueues(queue) => &queue.context,
            EventSource::User(context) => context,
        }
    }

    pub fn status(&self) -> cl_int {
        self.status.load(Ordering::Acquire)
    }

    /// The status, as the application learns it.
    pub fn poll(&self) -> cl_int {
        let status = self.status();
        self.observed().map_or(status, |(observer, record)| observer.polled(record, status))
    }

    pub fn record(&self) -> Option<&Record> {
        self.record.get()
    }

    pub(super) fn attach_record(&self, record: Record) {
        self.record.get_or_init(|| record);
    }

    fn observed(&self) -> Option<(&'static dyn Observer, &Record)> {
        Some((observer()?, self.record()?))
    }

    fn is_profiled(&self) -> bool {
        self.owner().is_some_and(|queue| queue.is_profiled())
    }

    /// When the command reached `status`.
    pub fn time_of(&self, status: cl_int) -> Result<u64> {
        ensure!(
            self.is_profiled(),
            CL_PROFILING_INFO_NOT_AVAILABLE,
            "the event is not from a profiling queue"
        );
        ensure!(
            self.status() == CL_COMPLETE,
            CL_PROFILING_INFO_NOT_AVAILABLE,
            "the command has not completed"
        );
        self.is_timed.get().inspect(|flag| flag.store(true, Ordering::Relaxed));
        Ok(self.times[status as usize].load(Ordering::Relaxed))
    }

    /// When the command's own work ended, which may be before its children did.
    pub fn own_end(&self) -> Result<u64> {
        self.time_of(CL_COMPLETE).map(|complete| self.own_end.get().map_or(complete, |&(time, _)| time))
    }

    pub(super) fn end_own_work(&self, status: cl_int) {
        self.own_end.get_or_init(|| (os::now(), status));
    }

    pub(super) fn own_failure(&self) -> Option<cl_int> {
        self.own_end.get().map(|&(_, status)| status).filter(|&status| status < CL_COMPLETE)
    }

    pub(super) fn set_when_timed(&self, flag: Arc<AtomicBool>) {
        self.is_timed.get_or_init(|| flag);
    }

    fn stamp(&self, status: cl_int) {
        if status >= CL_COMPLETE && self.is_profiled() {
            self.times[status as usize].store(os::now(), Ordering::Relaxed);
        }
    }

    pub(super) fn advance(self: &Arc<Event>, status: cl_int) {
        self.stamp(status);
        if status <= CL_COMPLETE && self.owner().is_some_and(|queue| queue.failure.is_pending()) {
            self.follows_failure.store(true, Ordering::Relaxed);
        }
        let mut callbacks = self.callbacks.lock();
        self.status.store(status, Ordering::Release);
        if callbacks.is_empty() {
            return;
        }
        for (trigger, callback) in std::mem::take(&mut *callbacks) {
            self.call_or_keep(callback, trigger, status, &mut callbacks);
        }
    }

    fn call_or_keep(
        self: &Arc<Event>,
        callback: StatusCallback,
        trigger: Trigger,
        status: cl_int,
        kept: &mut Callbacks,
    ) {
        match trigger {
            Trigger::Status(trigger) if status <= trigger => self.call(callback, trigger, status),
            Trigger::BeforeSuccessors if status <= CL_COMPLETE => callback(self, status),
            _ => kept.push((trigger, callback)),
        }
    }

    fn call(self: &Arc<Event>, callback: StatusCallback, trigger: cl_int, status: cl_int) {
        let event = self.clone();
        callbacks::defer(Box::new(move || {
            let status = if status < 0 { status } else { trigger };
            let _span = event.observed().and_then(|(observer, record)| {
                observer.calls_back(record, status);
                observer.began(Activity::Callback(record))
            });
            callback(&event, status);
        }));
    }

    /// Calls back once, when the status is `trigger` or later.
    pub fn on_status(self: &Arc<Event>, trigger: cl_int, callback: StatusCallback) {
        self.observed().inspect(|(observer, record)| observer.will_call_back(record));
        let callbacks = &mut self.callbacks.lock();
        self.call_or_keep(callback, Trigger::Status(trigger), self.status(), callbacks);
    }

    /// Calls a short function of the driver when the command has ended, before any that waits for it can run.
    pub(super) fn before_successors(self: &Arc<Event>, callback: StatusCallback) {
        let callbacks = &mut self.callbacks.lock();
        self.call_or_keep(callback, Trigger::BeforeSuccessors, self.status(), callbacks);
    }

    pub(super) fn report_and_advance(self: &Arc<Event>, status: cl_int) {
        self.observed().inspect(|(observer, record)| observer.reached(record, status));
        self.advance(status);
    }

    /// Makes an event that belongs to no queue end when another does.
    pub(super) fn end_with(self: &Arc<Event>, cause: &Event) {
        scheduler().edit(|graph| {
            self.observed()
                .zip(cause.record())
                .inspect(|((observer, own), cause)| observer.follows(own, cause));
            let relay = graph.add(None, Some(Watcher::Relay(self.clone())));
            cause.precede(graph, relay);
            self.attach_late(graph, relay);
            graph.start(relay);
        });
    }

    pub fn set_user_status(self: &Arc<Event>, status: cl_int) -> Result<()> {
        scheduler().edit(|graph| {
            ensure!(
                self.status() > CL_COMPLETE,
                CL_INVALID_OPERATION,
                "the user event's status was set before"
            );
            self.report_and_advance(status);
            if let Some(&node) = self.node.get() {
                if status < 0 {
                    graph.skip(node, SkipCause::Cancelled);
                }
                graph.start(node);
            }
            Ok(())
        })
    }

    pub(super) fn attach(&self, node: NodeId) {
        self.node.get_or_init(|| node);
    }

    /// The same, for an event that something may be waiting for already.
    pub(super) fn attach_late(&self, graph: &mut GraphEditor<'_>, node: NodeId) {
        let awaited = *self.node.get_or_init(|| node);
        if awaited != node {
            graph.link(node, awaited, Dependency::Result);
            graph.start(awaited);
        }
    }

    /// Makes `node` wait for this event, and fail if it does.
    pub(super) fn precede(&self, graph: &mut GraphEditor<'_>, node: NodeId) {
        match self.status() {
            CL_COMPLETE => {}
            ..CL_COMPLETE => {
                let is_unreported = self.failed_queue().is_some_and(|queue| queue.failure.is_pending());
                graph.skip(node, if is_unreported { SkipCause::Broken } else { SkipCause::Cancelled });
            }
            _ => {
                let own = *self.node.get_or_init(|| graph.add(None, None));
                // The node is gone after a fork: only the parent process could still end this event.
                if !graph.link(own, node, Dependency::Result) {
                    graph.skip(node, SkipCause::Cancelled);
                }
            }
        }
    }

    pub fn wait_for_all(events: &[Arc<Event>]) -> Result<()> {
        let records = || events.iter().filter_map(|event| event.record().cloned()).collect();
        let _span = span(|| Activity::Wait("clWaitForEvents", records()));
        if events.iter().any(|event| event.status() > CL_COMPLETE) {
            waiting::edit_and_wait(|graph| {
                let all = graph.add(None, None);
                events.iter().for_each(|event| event.precede(graph, all));
                graph.start(all);
                Some(all)
            });
        }
        events.first().inspect(|event| event.context().return_to_host());
        let queues = events.iter().filter_map(|event| event.failed_queue());
        let mut reported = Ok(());
        for queue in queues {
            reported = reported.and(queue.failure.report());
        }
        events.iter().try_for_each(|event| event.check_success()).and(reported)
    }

    /// Returns the event's queue, if that had an unreported failure when the event ended.
    fn failed_queue(&self) -> Option<&Arc<Queue>> {
        self.owner().filter(|_| self.follows_failure.load(Ordering::Relaxed))
    }

    pub(super) fn check_success(&self) -> Result<()> {
        let status = self.status();
        ensure!(
            status == CL_COMPLETE,
            CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
            "an awaited event ended with status {status}"
        );
        Ok(())
    }
}
