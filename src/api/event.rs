//! Events, markers and barriers.

use super::enqueue::events_in;
use super::prelude::*;

type EventCallback = Option<extern "C" fn(Handle<Event>, cl_int, UserData)>;

#[unsafe(no_mangle)]
pub extern "C" fn clCreateUserEvent(context: Handle<Context>, errcode: Out<cl_int>) -> Handle<Event> {
    guard(context, errcode, || Event::for_user(context.get()?).publish()).unwrap_or(Handle::NULL)
}

#[unsafe(no_mangle)]
pub extern "C" fn clSetUserEventStatus(event: Handle<Event>, new_status: cl_int) -> cl_int {
    status(event, || {
        let event = event.get()?;
        ensure!(event.command_type == CL_COMMAND_USER, CL_INVALID_EVENT, "the event is not a user event");
        ensure!(
            new_status <= CL_COMPLETE,
            CL_INVALID_VALUE,
            "{new_status} is neither CL_COMPLETE nor an error"
        );
        event.set_user_status(new_status)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn clRetainEvent(event: Handle<Event>) -> cl_int {
    retain(event)
}

#[unsafe(no_mangle)]
pub extern "C" fn clReleaseEvent(event: Handle<Event>) -> cl_int {
    release(event)
}

#[unsafe(no_mangle)]
pub extern "C" fn clWaitForEvents(count: cl_uint, events: In<Handle<Event>>) -> cl_int {
    let first = events.slice(count as usize).and_then(<[_]>::first).copied().unwrap_or(Handle::NULL);
    status(first, || {
        let handles = events.non_empty_list(count, "event_list")?;
        Event::wait_for_all(&events_in(first.get()?.context(), handles, CL_INVALID_EVENT)?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn clSetEventCallback(
    event: Handle<Event>,
    trigger: cl_int,
    callback: EventCallback,
    data: UserData,
) -> cl_int {
    status(event, || {
        let event = event.get()?;
        let callback = callback.ok_or_else(|| error!(CL_INVALID_VALUE, "the callback is null"))?;
        ensure!(
            (CL_COMPLETE..=CL_SUBMITTED).contains(&trigger),
            CL_INVALID_VALUE,
            "status {trigger} has no callbacks"
        );
        ensure!(
            crate::runtime::callbacks_are_served(),
            CL_OUT_OF_RESOURCES,
            "could not start a thread for callbacks"
        );
        event.on_status(trigger, Box::new(move |event, status| callback(event.handle(), status, data)));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn clGetEventInfo(
    handle: Handle<Event>,
    name: cl_uint,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    status(handle, || {
        let (event, reply) = (handle.get()?, Reply(room, value, size));
        match name {
            CL_EVENT_COMMAND_QUEUE => reply.value(Handle::of(event.queue())),
            CL_EVENT_CONTEXT => reply.value(event.context().handle()),
            CL_EVENT_COMMAND_TYPE => reply.uint(event.command_type),
            CL_EVENT_COMMAND_EXECUTION_STATUS => reply.value(event.poll()),
            CL_EVENT_REFERENCE_COUNT => reply.uint(handle.references()?),
            _ => reply.unknown(name),
        }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn clGetEventProfilingInfo(
    event: Handle<Event>,
    name: cl_uint,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    status(event, || {
        let (event, reply) = (event.get()?, Reply(room, value, size));
        match name {
            CL_PROFILING_COMMAND_QUEUED => reply.ulong(event.time_of(CL_QUEUED)?),
            CL_PROFILING_COMMAND_SUBMIT => reply.ulong(event.time_of(CL_SUBMITTED)?),
            CL_PROFILING_COMMAND_START => reply.ulong(event.time_of(CL_RUNNING)?),
            CL_PROFILING_COMMAND_END | CL_PROFILING_COMMAND_COMPLETE => {
                reply.ulong(event.time_of(CL_COMPLETE)?)
            }
            _ => reply.unknown(name),
        }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn clEnqueueMarkerWithWaitList(
    queue: Handle<Queue>,
    waits: cl_uint,
    wait_list: In<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> cl_int {
    status(queue, || Enqueue::new(queue, waits, wait_list, event)?.fence(false))
}

#[unsafe(no_mangle)]
pub extern "C" fn clEnqueueBarrierWithWaitList(
    queue: Handle<Queue>,
    waits: cl_uint,
    wait_list: In<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> cl_int {
    status(queue, || Enqueue::new(queue, waits, wait_list, event)?.fence(true))
}

#[unsafe(no_mangle)]
pub extern "C" fn clEnqueueMarker(queue: Handle<Queue>, event: Out<Handle<Event>>) -> cl_int {
    if event.is_null() {
        return status(queue, || queue.get().and(Err(error!(CL_INVALID_VALUE, "event is null"))));
    }
    clEnqueueMarkerWithWaitList(queue, 0, In::NULL, event)
}

#[unsafe(no_mangle)]
pub extern "C" fn clEnqueueBarrier(queue: Handle<Queue>) -> cl_int {
    clEnqueueBarrierWithWaitList(queue, 0, In::NULL, Out::NULL)
}

#[unsafe(no_mangle)]
pub extern "C" fn clEnqueueWaitForEvents(
    queue: Handle<Queue>,
    count: cl_uint,
    events: In<Handle<Event>>,
) -> cl_int {
    status(queue, || {
        let mut barrier = Enqueue::new(queue, 0, In::NULL, Out::NULL)?;
        barrier.wait_list =
            events_in(&barrier.queue.context, events.non_empty_list(count, "event_list")?, CL_INVALID_EVENT)?;
        barrier.fence(true)
    })
}
