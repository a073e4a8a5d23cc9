//! Passes a node's changes of status on to its event, queue or observer.

use std::sync::Arc;

use weftcl_scheduler::{PREDECESSOR_BROKE, PREDECESSOR_FAILED};

use super::observed::Reporter;
use super::{Event, Queue};
use crate::sys::*;

pub enum Watcher {
    /// The event of a command that is one node.
    Whole(Arc<Event>),
    /// Marks a command buffer's event as submitted when its first node is.
    Ready(Arc<Event>),
    /// Marks a command buffer's event as running when a thread takes this node.
    Start(Arc<Event>),
    /// The event of a launch that enqueues others, up to the end of its own work.
    Parent(Arc<Event>),
    /// Ends the event of a command buffer, or of such a launch, with its last node.
    End(Arc<Event>),
    /// Ends an event that belongs to no queue.
    Relay(Arc<Event>),
    /// Stands in for an event, since the queue must hear if a failure keeps its command from running.
    Queue(Arc<Queue>),
    Observer(Box<Reporter>),
}

impl Watcher {
    /// For the node with which a command ends. `may_be_skipped` says whether it waits for others' results.
    #[inline]
    pub fn of_end(
        kind: fn(Arc<Event>) -> Watcher,
        event: Option<&Arc<Event>>,
        queue: &Arc<Queue>,
        may_be_skipped: bool,
    ) -> Option<Watcher> {
        event.cloned().map(kind).or_else(|| may_be_skipped.then(|| Watcher::Queue(queue.clone())))
    }

    pub fn notify(&self, status: cl_int) {
        if status == PREDECESSOR_BROKE
            && let Some(queue) = self.queue()
        {
            queue.failure.note("a command of the queue did not run, because one that it waited for failed");
        }
        match self {
            Watcher::Observer(reporter) => reporter.notify(status),
            Watcher::Whole(event) => event.advance(shown(status)),
            Watcher::Ready(event) if status == CL_SUBMITTED => event.advance(status),
            Watcher::Start(event) if status == CL_RUNNING && event.status() > CL_RUNNING => {
                event.advance(status)
            }
            Watcher::End(event) if status <= CL_COMPLETE => {
                // No thread was needed.
                if status == CL_COMPLETE && event.status() > CL_RUNNING {
                    event.advance(CL_RUNNING);
                }
                event.advance(event.own_failure().unwrap_or(shown(status)));
            }
            Watcher::Parent(event) if status > CL_COMPLETE => event.advance(status),
            Watcher::Parent(event) => event.end_own_work(shown(status)),
            Watcher::Relay(event) if status <= CL_COMPLETE => event.report_and_advance(shown(status)),
            _ => {}
        }
    }

    fn queue(&self) -> Option<&Arc<Queue>> {
        match self {
            Watcher::Whole(event) | Watcher::End(event) => event.owner(),
            Watcher::Queue(queue) => Some(queue),
            _ => None,
        }
    }
}

/// One of the scheduler's statuses, as the application sees it.
pub fn shown(status: cl_int) -> cl_int {
    if status == PREDECESSOR_BROKE { PREDECESSOR_FAILED } else { status }
}
