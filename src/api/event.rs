//! Events, markers and barriers.

use super::enqueue::events_in;
use super::prelude::*;

type EventCallback = Option<extern "C" fn(Handle<Event>, cl_int, UserData)>;

#[entry_point]
fn clCreateUserEvent(context: Handle<Context>) -> Result<Handle<Event>> {
    Event::outside_queues(context.get()?, CL_COMMAND_USER).publish()
}

#[entry_point]
fn clSetUserEventStatus(event: Handle<Event>, new_status: cl_int) -> Result<()> {
    let event = event.get()?;
    ensure!(event.command_type == CL_COMMAND_USER, CL_INVALID_EVENT, "the event is not a user event");
    ensure!(new_status <= CL_COMPLETE, CL_INVALID_VALUE, "{new_status} is neither CL_COMPLETE nor an error");
    event.set_user_status(new_status)
}

#[entry_point]
fn clRetainEvent(event: Handle<Event>) -> Result<()> {
    event.retain()
}

#[entry_point]
fn clReleaseEvent(event: Handle<Event>) -> Result<()> {
    event.release()
}

#[entry_point]
fn clWaitForEvents(events: List<Handle<Event>>) -> Result<()> {
    let handles = events.required("event_list")?;
    let first = events.iter().next().unwrap_or_default().get()?;
    Event::wait_for_all(&events_in(first.context(), handles, CL_INVALID_EVENT)?)
}

#[entry_point]
fn clSetEventCallback(
    event: Handle<Event>,
    trigger: cl_int,
    callback: EventCallback,
    data: UserData,
) -> Result<()> {
    let event = event.get()?;
    let callback = callback.ok_or_else(|| error!(CL_INVALID_VALUE, "the callback is null"))?;
    ensure!(
        (CL_COMPLETE..=CL_SUBMITTED).contains(&trigger),
        CL_INVALID_VALUE,
        "status {trigger} has no callbacks"
    );
    ensure!(
        weftcl_runtime::callbacks_are_served(),
        CL_OUT_OF_RESOURCES,
        "could not start a thread for callbacks"
    );
    event.on_status(trigger, Box::new(move |event, status| callback(event.handle(), status, data)));
    Ok(())
}

#[entry_point]
fn clGetEventInfo(handle: Handle<Event>, name: cl_uint, reply: Reply) -> Result<()> {
    let event = handle.get()?;
    match name {
        CL_EVENT_COMMAND_QUEUE => reply.value(Handle::of(event.queue())),
        CL_EVENT_CONTEXT => reply.value(event.context().handle()),
        CL_EVENT_COMMAND_TYPE => reply.uint(event.command_type),
        CL_EVENT_COMMAND_EXECUTION_STATUS => reply.value(event.poll()),
        CL_EVENT_REFERENCE_COUNT => reply.uint(handle.references()?),
        _ => reply.unknown(name),
    }
}

#[entry_point]
fn clGetEventProfilingInfo(event: Handle<Event>, name: cl_uint, reply: Reply) -> Result<()> {
    let event = event.get()?;
    match name {
        CL_PROFILING_COMMAND_QUEUED => reply.ulong(event.time_of(CL_QUEUED)?),
        CL_PROFILING_COMMAND_SUBMIT => reply.ulong(event.time_of(CL_SUBMITTED)?),
        CL_PROFILING_COMMAND_START => reply.ulong(event.time_of(CL_RUNNING)?),
        CL_PROFILING_COMMAND_END => reply.ulong(event.own_end()?),
        CL_PROFILING_COMMAND_COMPLETE => reply.ulong(event.time_of(CL_COMPLETE)?),
        _ => reply.unknown(name),
    }
}

#[entry_point]
fn clEnqueueMarkerWithWaitList(
    queue: Handle<Queue>,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    Enqueue::new(queue, wait_list, event)?.fence(false)
}

#[entry_point]
fn clEnqueueBarrierWithWaitList(
    queue: Handle<Queue>,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    Enqueue::new(queue, wait_list, event)?.fence(true)
}

#[entry_point]
fn clEnqueueMarker(queue: Handle<Queue>, event: Out<Handle<Event>>) -> Result<()> {
    queue.get()?;
    ensure!(!event.is_null(), CL_INVALID_VALUE, "event is null");
    clEnqueueMarkerWithWaitList(queue, List::NULL, event)
}

#[entry_point]
fn clEnqueueBarrier(queue: Handle<Queue>) -> Result<()> {
    clEnqueueBarrierWithWaitList(queue, List::NULL, Out::NULL)
}

#[entry_point]
fn clEnqueueWaitForEvents(queue: Handle<Queue>, events: List<Handle<Event>>) -> Result<()> {
    let mut barrier = Enqueue::new(queue, List::NULL, Out::NULL)?;
    barrier.wait_list = events_in(&barrier.queue.context, events.required("event_list")?, CL_INVALID_EVENT)?;
    barrier.fence(true)
}
