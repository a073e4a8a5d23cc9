//! Launches that kernels enqueue. A launch of the host and all that descend from it are a *family*.
//!
//! A running kernel only records its requests. They go into the graph when its own work has ended, so the device never
//! calls up into the scheduler, and no descendant is on anybody's stack.

mod batch;
mod member;
mod placing;
mod requests;

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weftcl_device::Launch;
use weftcl_exec::{Argument, ArgumentsFirst, Directory};
use weftcl_profile::profile;

pub(super) use self::batch::Batch;
pub(super) use self::member::Member;
use self::placing::Placement;
use super::built::Built;
use super::observer::{Record, observer};
use super::operands::Held;
use super::{Action, Command, EnqueueRequest, Event, Queue};
use crate::scheduler;

struct Family {
    /// The host's queue. Its device runs all members, and it hears of their failures.
    queue: Arc<Queue>,
    root: Launch,
    /// The memory of the host's launch, which blocks may have captured.
    _held: Held,
    program: Arc<Built>,
    directory: Arc<dyn Directory>,
    /// What follows a block's own arguments: those of the host, if it may have captured an image.
    inherited: Vec<Argument>,
    device_queues: Vec<Arc<Queue>>,
    default_queue: u64,
    /// An observer's notes on the host's call.
    site: Option<Record>,
    events: Mutex<EventTable>,
}

/// The events that kernels hold, with their counts of references. No handle is used twice.
#[derive(Default)]
struct EventTable {
    entries: FxHashMap<u64, (Arc<Event>, i64)>,
    last_handle: u64,
}

impl EventTable {
    fn add(&mut self, event: Arc<Event>) -> Option<u64> {
        (self.entries.len() < profile().limits.device_events).then(|| {
            self.last_handle += 1;
            self.entries.insert(self.last_handle, (event, 1));
            self.last_handle
        })
    }

    fn get(&self, handle: u64) -> Option<Arc<Event>> {
        self.entries.get(&handle).map(|(event, _)| event.clone())
    }

    /// Returns the event if that was its last reference.
    fn change_references(&mut self, handle: u64, change: i64) -> Option<Arc<Event>> {
        let (_, references) = self.entries.get_mut(&handle)?;
        *references += change;
        (*references <= 0).then(|| self.entries.remove(&handle))?.map(|(event, _)| event)
    }
}

impl Command {
    /// Whether it is a launch that may enqueue others.
    #[inline]
    pub fn enqueues(&self) -> bool {
        (self.held.program.is_some() || self.held.member.is_some())
            && matches!(&self.action, Action::Launch(launch) if launch.kernel().enqueues())
    }
}

/// Enqueues a launch of the host that [may enqueue others](Command::enqueues).
#[cold]
pub(super) fn enqueue(queue: &Arc<Queue>, mut command: Command, request: &EnqueueRequest<'_>) {
    let (Action::Launch(root), Some(program)) = (&command.action, &command.held.program) else {
        unreachable!("the host's launch holds its program")
    };
    program.prepare_blocks();
    let has_images = root.arguments().iter().any(|argument| matches!(argument, Argument::Image(_)));
    let registry = &queue.context.device_queues;
    let family = Arc::new(Family {
        queue: queue.clone(),
        root: root.clone(),
        _held: command.held.clone(),
        program: program.clone(),
        directory: Arc::new(ArgumentsFirst::new(root.arguments(), queue.context.allocations.clone())),
        inherited: if has_images { root.arguments().to_vec() } else { Vec::new() },
        device_queues: registry.of(&queue.device).into_iter().map(|(queue, _)| queue).collect(),
        default_queue: registry.default_of(&queue.device).map_or(0, |queue| queue.number),
        site: observer().map(|observer| observer.site()),
        events: Mutex::default(),
    });
    command.held.member = Some(Arc::new(Member::new(family.clone(), None)));
    scheduler().edit(|graph| Placement { family: &family, graph, request, parent: None }.add(command));
}
