//! The commands that may use unified memory, which a blocking free has to wait for.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::observer::{Activity, Record, observer, span};
use super::{AllocationTable, Event, SharedMemory, waiting};
use crate::sys::CL_COMPLETE;

#[derive(Default)]
pub struct Users(Mutex<Submissions>);

#[derive(Default)]
struct Submissions {
    /// The graph holds an event until its command has ended.
    events: Vec<Weak<Event>>,
    /// An observer must also hear of those that have ended.
    records: Vec<Record>,
}

impl Submissions {
    fn summarize(&mut self) {
        observer().inspect(|observer| observer.summarize(&mut self.records));
    }
}

impl Users {
    fn add(&self, event: &Arc<Event>) {
        let all = &mut *self.0.lock();
        if all.events.len() == all.events.capacity() {
            all.events.retain(|event| event.strong_count() > 0);
            all.events.reserve(all.events.len());
            all.summarize();
        }
        all.events.push(Arc::downgrade(event));
        all.records.extend(event.record().cloned());
    }

    /// Waits for the commands that have been added to any of the lists. Their failures are for other calls to report.
    pub(super) fn wait_for_all(lists: [&Users; 2], call: &'static str) {
        let (mut pending, mut records) = (Vec::new(), Vec::new());
        for list in lists {
            let all = &mut *list.0.lock();
            all.events.retain(|event| {
                let event = event.upgrade().filter(|event| event.status() > CL_COMPLETE);
                event.map(|event| pending.push(event)).is_some()
            });
            all.summarize();
            records.extend_from_slice(&all.records);
        }
        let _span = span(|| Activity::Wait(call, records));
        if !pending.is_empty() {
            waiting::edit_and_wait(|graph| {
                let all = graph.add(None, None);
                pending.iter().for_each(|event| event.precede(graph, all));
                graph.start(all);
                Some(all)
            });
        }
    }
}

/// The unified memory that a command may use.
pub enum UnifiedUse<'a> {
    Of(SmallVec<[Arc<SharedMemory>; 4]>),
    Anywhere(&'a AllocationTable),
}

impl UnifiedUse<'_> {
    pub fn is_empty(&self) -> bool {
        match self {
            UnifiedUse::Of(named) => named.is_empty(),
            UnifiedUse::Anywhere(table) => !table.has_unified_memory(),
        }
    }

    /// Call it when the command has been enqueued.
    pub fn note(&self, event: &Arc<Event>) {
        match self {
            UnifiedUse::Of(named) => {
                named.iter().flat_map(|memory| &memory.unified).for_each(|unified| unified.users.add(event))
            }
            UnifiedUse::Anywhere(table) => table.indirect_users.add(event),
        }
    }
}
