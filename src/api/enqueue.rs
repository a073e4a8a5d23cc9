//! What all `clEnqueue*` calls have in common: a queue, a wait list and an event.

use smallvec::SmallVec;

use super::prelude::*;
use crate::runtime::{Fence, Request};

pub type Events = SmallVec<[Arc<Event>; 4]>;

pub fn check_context<T: Object>(object: &Arc<T>, context: &Arc<Context>) -> Result<()> {
    let is_same = object.owner().is_some_and(|owner| Arc::ptr_eq(owner, context));
    ensure!(is_same, CL_INVALID_CONTEXT, "the {} belongs to another context", T::NAME);
    Ok(())
}

pub fn events_in(context: &Arc<Context>, handles: &[Handle<Event>], code: cl_int) -> Result<Events> {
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
    fence: Fence,
    is_blocking: bool,
}

impl Enqueue {
    pub fn new(
        queue: Handle<Queue>,
        waits: cl_uint,
        wait_list: In<Handle<Event>>,
        event: Out<Handle<Event>>,
    ) -> Result<Enqueue> {
        let queue = queue.get()?;
        let handles = wait_list.list(waits, CL_INVALID_EVENT_WAIT_LIST, "the wait list")?;
        let wait_list = events_in(&queue.context, handles, CL_INVALID_EVENT_WAIT_LIST)?;
        Ok(Enqueue { queue, wait_list, event, fence: Fence::default(), is_blocking: false })
    }

    pub fn blocking(self, is_blocking: cl_bool) -> Enqueue {
        Enqueue { is_blocking: is_blocking != CL_FALSE, ..self }
    }

    /// Makes the command a marker or a barrier.
    pub fn fence(self, holds_later: bool) -> Enqueue {
        Enqueue { fence: Fence { waits_for_earlier: self.wait_list.is_empty(), holds_later }, ..self }
    }

    /// Enqueues the command that `make` gives for the queue's context.
    pub fn run(
        self,
        command_type: cl_command_type,
        make: impl FnOnce(&Arc<Context>) -> Result<Command>,
    ) -> Result<()> {
        let command = make(&self.queue.context)?;
        self.submit(command_type, false, |request| self.queue.enqueue(command, request))
    }

    /// The application gets the event only if `submit` succeeds.
    pub fn submit(
        &self,
        command_type: cl_command_type,
        needs_event: bool,
        submit: impl FnOnce(Request<'_>) -> Result<()>,
    ) -> Result<()> {
        let is_wanted = !self.event.is_null();
        let event = (is_wanted || needs_event).then(|| Event::for_command(&self.queue, command_type));
        let handle = event.as_ref().filter(|_| is_wanted).map(Object::name).transpose()?;
        let Enqueue { fence, is_blocking, ref wait_list, .. } = *self;
        submit(Request { command_type, wait_list, fence, is_blocking, event: event.as_ref() })?;
        if let Some(handle) = handle {
            handle.retain()?;
            self.event.set(handle);
        }
        Ok(())
    }
}
