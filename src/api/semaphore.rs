//! cl_khr_semaphore.

use weftcl_runtime::{Semaphore, UnifiedUse};

use super::context::device_in;
use super::prelude::*;

#[entry_point(unexported)]
fn clCreateSemaphoreWithPropertiesKHR(context: Handle<Context>, properties: In<u64>) -> Result<Semaphore> {
    let (context, mut words) = (context.get()?, Vec::new());
    ensure!(!properties.is_null(), CL_INVALID_VALUE, "sema_props is null");
    let mut next = || {
        // SAFETY: the list goes on until its terminator, after which nothing is read.
        words.push(unsafe { properties.item(words.len()) });
        words[words.len() - 1]
    };
    let (mut has_type, mut device) = (false, None);
    while let name @ 1.. = next() {
        match cl_uint::try_from(name) {
            Ok(CL_SEMAPHORE_TYPE_KHR) if !std::mem::replace(&mut has_type, true) => {
                let kind = next();
                ensure!(
                    kind == u64::from(CL_SEMAPHORE_TYPE_BINARY_KHR),
                    CL_INVALID_PROPERTY,
                    "{kind} is no type of semaphore"
                );
            }
            Ok(CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR) if device.is_none() => {
                device = Some(device_in(&context, Handle::from_address(next() as usize))?);
                ensure!(next() == 0, CL_INVALID_DEVICE, "a semaphore has only one device");
            }
            _ => bail!(CL_INVALID_PROPERTY, "the property {name:#x} is not supported, or is given twice"),
        }
    }
    ensure!(has_type, CL_INVALID_VALUE, "the properties lack CL_SEMAPHORE_TYPE_KHR");
    ensure!(
        device.is_some() || context.devices.len() == 1,
        CL_INVALID_PROPERTY,
        "the context has several devices, and the properties name none"
    );
    let device = device.unwrap_or_else(|| context.devices[0].clone());
    Ok(Semaphore::new(context, device, words))
}

fn semaphores_for(enqueue: &Enqueue, handles: List<Handle<Semaphore>>) -> Result<Vec<Arc<Semaphore>>> {
    ensure!(handles.count() > 0, CL_INVALID_VALUE, "num_sema_objects is zero");
    let check = |handle: Handle<Semaphore>| {
        let semaphore = handle.get()?;
        check_context(&semaphore, &enqueue.queue.context)?;
        ensure!(
            enqueue.queue.device.is_within(std::slice::from_ref(&semaphore.device)),
            CL_INVALID_COMMAND_QUEUE,
            "the semaphore is for another device"
        );
        Ok(semaphore)
    };
    let semaphores =
        handles.optional(CL_INVALID_SEMAPHORE_KHR, "sema_objects")?.map(check).collect::<Result<_>>()?;
    ensure!(
        enqueue.wait_list.iter().all(|event| event.status() >= CL_COMPLETE),
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
        "an event in the wait list has failed"
    );
    Ok(semaphores)
}

#[entry_point(unexported)]
fn clEnqueueWaitSemaphoresKHR(
    queue: Handle<Queue>,
    semaphores: List<Handle<Semaphore>>,
    _payloads: In<u64>,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let mut enqueue = Enqueue::new(queue, wait_list, event)?;
    let semaphores = semaphores_for(&enqueue, semaphores)?;
    enqueue.wait_list.extend(semaphores.iter().map(|semaphore| semaphore.take_signal()));
    enqueue.command(CL_COMMAND_SEMAPHORE_WAIT_KHR, Command::marker())
}

#[entry_point(unexported)]
fn clEnqueueSignalSemaphoresKHR(
    queue: Handle<Queue>,
    semaphores: List<Handle<Semaphore>>,
    _payloads: In<u64>,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    let semaphores = semaphores_for(&enqueue, semaphores)?;
    enqueue.submit(CL_COMMAND_SEMAPHORE_SIGNAL_KHR, true, UnifiedUse::Of(Default::default()), |request| {
        let signal = request.event;
        enqueue.queue.enqueue(Command::marker(), request)?;
        signal.inspect(|signal| semaphores.iter().for_each(|semaphore| semaphore.give_signal(signal)));
        Ok(())
    })
}

#[entry_point(unexported)]
fn clGetSemaphoreInfoKHR(handle: Handle<Semaphore>, name: cl_uint, reply: Reply) -> Result<()> {
    let semaphore = handle.get()?;
    match name {
        CL_SEMAPHORE_CONTEXT_KHR => reply.value(semaphore.context.handle()),
        CL_SEMAPHORE_REFERENCE_COUNT_KHR => reply.uint(handle.references()?),
        CL_SEMAPHORE_PROPERTIES_KHR => reply.list(&semaphore.properties),
        CL_SEMAPHORE_TYPE_KHR => reply.uint(CL_SEMAPHORE_TYPE_BINARY_KHR),
        CL_SEMAPHORE_PAYLOAD_KHR => reply.ulong(semaphore.is_signaled().into()),
        CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR => reply.value(semaphore.device.handle()),
        _ => reply.unknown(name),
    }
}

/// It belongs to cl_khr_external_semaphore, but programs load it along with the others.
#[entry_point(unexported)]
fn clGetSemaphoreHandleForTypeKHR(semaphore: Handle<Semaphore>) -> Result<()> {
    semaphore.get().and(Err(error!(CL_INVALID_VALUE, "no semaphore can be exported")))
}

#[entry_point(unexported)]
fn clRetainSemaphoreKHR(semaphore: Handle<Semaphore>) -> Result<()> {
    semaphore.retain()
}

#[entry_point(unexported)]
fn clReleaseSemaphoreKHR(semaphore: Handle<Semaphore>) -> Result<()> {
    semaphore.release()
}
