//! What all `clEnqueue*` calls have in common: a queue, a wait list and an event.

use smallvec::SmallVec;
use weftcl_runtime::{Custodian, EnqueueRequest, QueueFence, UnifiedUse};

use super::prelude::*;

pub type Events = SmallVec<[Arc<Event>; 4]>;

pub fn check_context<T: Object>(object: &Arc<T>, context: &Arc<Context>) -> Result<()> {
    let is_same = object.owner().is_some_and(|owner| Arc::ptr_eq(owner, context));
    ensure!(is_same, CL_INVALID_CONTEXT, "the {} belongs to another context", T::NAME);
    Ok(())
}

pub fn events_in(
    context: &Arc<Context>,
    handles: impl Iterator<Item = Handle<Event>>,
    code: cl_int,
) -> Result<Events> {
    let mut events = Events::new();
    for handle in handles {
        let event = handle.get_or(code)?;
        check_context(&event, context)?;
        events.push(event);
    }
    Ok(events)
}

pub struct Enqueue {
    pub queue: Arc<Queue>,
    pub wait_list: Events,
    event: Out<Handle<Event>>,
    fence: QueueFence,
    is_blocking: bool,
    /// The command also belongs to other queues.
    pub has_several_queues: bool,
}

impl Enqueue {
    pub fn new(
        queue: Handle<Queue>,
        wait_list: List<Handle<Event>>,
        event: Out<Handle<Event>>,
    ) -> Result<Enqueue> {
        let queue = super::queue::on_host(queue)?;
        let handles = wait_list.optional(CL_INVALID_EVENT_WAIT_LIST, "the wait list")?;
        let wait_list = events_in(&queue.context, handles, CL_INVALID_EVENT_WAIT_LIST)?;
        Ok(Enqueue {
            queue,
            wait_list,
            event,
            fence: QueueFence::default(),
            is_blocking: false,
            has_several_queues: false,
        })
    }

    pub fn blocking(self, is_blocking: cl_bool) -> Enqueue {
        Enqueue { is_blocking: is_blocking != CL_FALSE, ..self }
    }

    /// Enqueues a marker, or a barrier if it `holds_later` commands.
    pub fn fence(self, holds_later: bool) -> Result<()> {
        let fence = QueueFence { waits_for_earlier: self.wait_list.is_empty(), holds_later };
        let command_type = if holds_later { CL_COMMAND_BARRIER } else { CL_COMMAND_MARKER };
        Enqueue { fence, ..self }.command(command_type, Command::marker())
    }

    /// Enqueues the action that `make` gives, with all the memory that it asks for.
    pub fn run(
        &self,
        command_type: cl_command_type,
        make: impl FnOnce(&mut MemoryHolder<'_>) -> Result<Action>,
    ) -> Result<()> {
        self.command(command_type, MemoryHolder::command(&self.queue.context, make)?)
    }

    #[inline]
    pub fn command(&self, command_type: cl_command_type, mut command: Command) -> Result<()> {
        let context = &self.queue.context;
        let enqueuing = Custodian::is_needed().then(|| Custodian::admit(context, command.custodies()));
        let unified = command.claim_memory(&context.allocations);
        let result =
            self.submit(command_type, false, unified, |request| self.queue.enqueue(command, request));
        if enqueuing.map(drop).is_some() && self.is_blocking {
            context.return_to_host();
        }
        result
    }

    /// The application gets the event only if `submit` succeeds.
    pub fn submit(
        &self,
        command_type: cl_command_type,
        needs_event: bool,
        unified: UnifiedUse<'_>,
        submit: impl FnOnce(EnqueueRequest<'_>) -> Result<()>,
    ) -> Result<()> {
        let (is_wanted, uses_unified) = (!self.event.is_null(), !unified.is_empty());
        let new_event = if self.has_several_queues { Event::for_several_queues } else { Event::for_command };
        let event = (is_wanted || needs_event || uses_unified).then(|| new_event(&self.queue, command_type));
        let handle = event.as_ref().filter(|_| is_wanted).map(Object::name).transpose()?;
        let Enqueue { fence, is_blocking, ref wait_list, .. } = *self;
        submit(EnqueueRequest { command_type, wait_list, fence, is_blocking, event: event.as_ref() })?;
        event.iter().filter(|_| uses_unified).for_each(|event| unified.note(event));
        if let Some(handle) = handle {
            handle.retain()?;
            self.event.set(handle);
        }
        Ok(())
    }
}
