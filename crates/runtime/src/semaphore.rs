//! Binary semaphores. Each wait is paired with one signal, in the order of the calls, and so becomes an edge of the graph.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Context, Device, Event, Identity};
use crate::sys::*;

pub struct Semaphore {
    pub identity: Identity,
    pub context: Arc<Context>,
    pub device: Arc<Device>,
    /// As the application gave them.
    pub properties: Vec<u64>,
    unpaired: Mutex<Unpaired>,
}

/// At least one of the two is empty.
#[derive(Default)]
struct Unpaired {
    signals: VecDeque<Arc<Event>>,
    /// What stands in for the signals of waits that came first.
    awaited: VecDeque<Arc<Event>>,
}

impl Semaphore {
    pub fn new(context: Arc<Context>, device: Arc<Device>, properties: Vec<u64>) -> Semaphore {
        Semaphore { identity: Identity::default(), context, device, properties, unpaired: Mutex::default() }
    }

    /// Returns the event that a new wait has to follow.
    pub fn take_signal(&self) -> Arc<Event> {
        let unpaired = &mut *self.unpaired.lock();
        unpaired.signals.pop_front().unwrap_or_else(|| {
            let awaited = Event::outside_queues(self.context.clone(), CL_COMMAND_SEMAPHORE_SIGNAL_KHR);
            unpaired.awaited.push_back(awaited.clone());
            awaited
        })
    }

    /// Takes the event of a signal that has been enqueued.
    pub fn give_signal(&self, signal: &Arc<Event>) {
        let unpaired = &mut *self.unpaired.lock();
        match unpaired.awaited.pop_front() {
            Some(awaited) => awaited.end_with(signal),
            None => unpaired.signals.push_back(signal.clone()),
        }
    }

    pub fn is_signaled(&self) -> bool {
        self.unpaired.lock().signals.front().is_some_and(|signal| signal.poll() == CL_COMPLETE)
    }
}
