//! Command queues. A queue holds no commands: it only adds edges to the one graph.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use weftcl_profile::profile;
use weftcl_scheduler::{Dependency, NodeId, Priority, QueueFence, QueueOrder, Route};

use super::command::Task;
use super::failure::UnreportedFailure;
use super::observed::{self, History};
use super::observer::{Activity, observer};
use super::watcher::Watcher;
use super::{Action, Command, Context, Device, Event, GraphEditor, Identity, family, waiting};
use crate::sys::*;
use crate::{Result, scheduler};

/// Aligned, so that the count of references, which each command changes, shares no cache line with the fields.
#[repr(align(64))]
pub struct Queue {
    pub identity: Identity,
    /// Counts from 1, in the order of creation.
    pub number: u64,
    pub context: Arc<Context>,
    pub device: Arc<Device>,
    pub flags: cl_command_queue_properties,
    /// As the application gave them.
    pub properties: Vec<u64>,
    /// The bytes that a device-side queue has for commands, and those that are taken.
    pub size: u32,
    pub(super) taken: AtomicU64,
    pub(super) route: Route,
    pub(super) failure: UnreportedFailure,
    /// Locked only under the scheduler's lock.
    order: Mutex<QueueOrder>,
    /// Also locked only under the scheduler's lock. It is kept only for an observer.
    pub(super) history: Mutex<History>,
}

/// How a command is to be enqueued.
pub struct EnqueueRequest<'a> {
    pub command_type: cl_command_type,
    pub wait_list: &'a [Arc<Event>],
    pub fence: QueueFence,
    pub is_blocking: bool,
    /// Receives the command's status.
    pub event: Option<&'a Arc<Event>>,
}

impl Queue {
    pub fn new(
        context: Arc<Context>,
        device: Arc<Device>,
        flags: cl_command_queue_properties,
        priority: Priority,
        properties: Vec<u64>,
    ) -> Queue {
        let route = Route { share: device.share.clone(), priority };
        let order = Mutex::new(QueueOrder::new(flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0));
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (number, (identity, size, taken, history, failure)) =
            (COUNT.fetch_add(1, Ordering::Relaxed) + 1, Default::default());
        Queue {
            identity,
            number,
            context,
            device,
            flags,
            properties,
            size,
            taken,
            route,
            failure,
            order,
            history,
        }
    }

    pub fn with_size(self, size: u32) -> Queue {
        Queue { size, ..self }
    }

    pub fn is_profiled(&self) -> bool {
        self.flags & CL_QUEUE_PROFILING_ENABLE != 0
    }

    pub fn is_in_order(&self) -> bool {
        self.flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0
    }

    pub fn enqueue(self: &Arc<Queue>, command: Command, request: EnqueueRequest<'_>) -> Result<()> {
        // A blocking call learns through an event whether its wait list failed.
        let needs_event = request.is_blocking && !request.wait_list.is_empty();
        let event = request
            .event
            .cloned()
            .or_else(|| needs_event.then(|| Event::for_command(self, request.command_type)));
        if let (Some(event), Action::Launch(launch), true) = (&event, command.action(), self.is_profiled()) {
            launch.prepare_for_profiling().into_iter().for_each(|flag| event.set_when_timed(flag));
        }
        if command.enqueues() {
            family::enqueue(self, command, &request);
            return Ok(());
        }
        if let Some(observer) = observer() {
            observed::enqueue(observer, self, command, &request, event.as_ref());
            return if request.is_blocking { self.end_blocking_call(event.as_deref()) } else { Ok(()) };
        }
        let job = Task::job(command, self);
        let insert = |graph: &mut GraphEditor<'_>| {
            let watcher =
                Watcher::of_end(Watcher::Whole, event.as_ref(), self, !request.wait_list.is_empty());
            let node = graph.add(job, watcher);
            self.append(graph, node, node, request.fence);
            request.wait_list.iter().for_each(|earlier| earlier.precede(graph, node));
            event.iter().for_each(|event| event.attach(node));
            graph.start(node);
            Some(node)
        };
        if request.is_blocking {
            waiting::edit_and_wait(insert);
            return self.end_blocking_call(event.as_deref());
        }
        // On a GPU no command has ended when its call returns, and a program that counts on it should fail here too.
        match profile().is_stand_in() {
            true => _ = scheduler().edit(insert),
            false => scheduler().edit_and_run_tiny(insert),
        }
        Ok(())
    }

    fn end_blocking_call(&self, event: Option<&Event>) -> Result<()> {
        let reported = self.failure.report();
        event.map_or(Ok(()), Event::check_success).and(reported)
    }

    /// Makes the failure of a node count as one of this queue too.
    pub(super) fn inherit_failure(self: &Arc<Queue>, graph: &mut GraphEditor<'_>, node: NodeId) {
        let watcher_node = graph.add(None, Some(Watcher::Queue(self.clone())));
        graph.link(node, watcher_node, Dependency::Result);
        graph.start(watcher_node);
    }

    #[inline]
    pub(super) fn append(&self, graph: &mut GraphEditor<'_>, first: NodeId, last: NodeId, fence: QueueFence) {
        self.order.lock().append(graph, first, last, fence);
    }

    /// Only tells the observer, since commands start without a flush.
    pub fn flush(&self) {
        observer().inspect(|observer| observer.flushed(self));
    }

    /// Waits for the commands enqueued so far.
    pub fn finish(&self) -> Result<()> {
        let _span = observer().and_then(|observer| {
            observer
                .began(Activity::Wait("clFinish", scheduler().edit(|_| self.history.lock().all(observer))))
        });
        waiting::edit_and_wait(|graph| self.order.lock().end(graph));
        self.context.return_to_host();
        self.failure.report()
    }
}
