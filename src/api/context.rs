//! Contexts.

use std::ffi::{CString, c_char};

use weftcl_runtime::Destructors;

use super::device::devices_of_type;
use super::platform::{Platform, platform};
use super::prelude::*;

type ContextNotify = Option<extern "C" fn(*const c_char, *const c_void, usize, UserData)>;
pub type ObjectCallback<T> = Option<extern "C" fn(Handle<T>, UserData)>;

pub fn check_user_data(has_callback: bool, data: UserData) -> Result<()> {
    ensure!(has_callback || data.is_null(), CL_INVALID_VALUE, "user_data is given without a callback");
    Ok(())
}

fn new_context(
    properties: In<u64>,
    notify: ContextNotify,
    data: UserData,
    devices: impl FnOnce() -> Result<Vec<Arc<Device>>>,
) -> Result<Context> {
    let [platform, user_sync] =
        [CL_CONTEXT_PLATFORM, CL_CONTEXT_INTEROP_USER_SYNC].map(|name| name as cl_uint);
    let properties = properties.properties(&[platform, user_sync], CL_INVALID_PROPERTY)?;
    if let Some(platform) = properties.get(platform) {
        Handle::<Platform>::from_address(platform as usize).get()?;
    }
    let user_sync = properties.get(user_sync).unwrap_or(0);
    ensure!(
        user_sync <= 1,
        CL_INVALID_PROPERTY,
        "CL_CONTEXT_INTEROP_USER_SYNC is {user_sync}, which is no truth value"
    );
    check_user_data(notify.is_some(), data)?;
    let notify = notify.map(|notify| -> Box<dyn Fn(&str) + Send + Sync> {
        Box::new(move |message| {
            let message = CString::new(message.replace('\0', " ")).unwrap_or_default();
            notify(message.as_ptr(), std::ptr::null(), 0, data);
        })
    });
    Ok(Context::new(devices()?, properties.0, notify))
}

#[entry_point]
fn clCreateContext(
    properties: In<u64>,
    devices: List<Handle<Device>>,
    notify: ContextNotify,
    data: UserData,
) -> Result<Context> {
    new_context(properties, notify, data, || {
        let mut distinct = Vec::new();
        for device in devices.required("devices")? {
            let device = device.get()?;
            if !distinct.iter().any(|known| Arc::ptr_eq(known, &device)) {
                distinct.push(device);
            }
        }
        Ok(distinct)
    })
}

#[entry_point]
fn clCreateContextFromType(
    properties: In<u64>,
    kind: cl_device_type,
    notify: ContextNotify,
    data: UserData,
) -> Result<Context> {
    new_context(properties, notify, data, || Ok(devices_of_type(platform()?, kind)?.to_vec()))
}

#[entry_point]
fn clRetainContext(context: Handle<Context>) -> Result<()> {
    context.retain()
}

#[entry_point]
fn clReleaseContext(context: Handle<Context>) -> Result<()> {
    context.release()
}

#[entry_point]
fn clGetContextInfo(handle: Handle<Context>, name: cl_uint, reply: Reply) -> Result<()> {
    let context = handle.get()?;
    match name {
        CL_CONTEXT_REFERENCE_COUNT => reply.uint(handle.references()?),
        CL_CONTEXT_NUM_DEVICES => reply.uint(context.devices.len() as cl_uint),
        CL_CONTEXT_DEVICES => reply.handles(&context.devices),
        CL_CONTEXT_PROPERTIES => reply.list(&context.properties),
        _ => reply.unknown(name),
    }
}

pub fn add_destructor<T: Object>(
    destructors: &Destructors,
    handle: Handle<T>,
    callback: ObjectCallback<T>,
    data: UserData,
) -> Result<()> {
    let callback = callback.ok_or_else(|| error!(CL_INVALID_VALUE, "the callback is null"))?;
    destructors.push(Box::new(move || callback(handle, data)));
    Ok(())
}

#[entry_point]
fn clSetContextDestructorCallback(
    context: Handle<Context>,
    callback: ObjectCallback<Context>,
    data: UserData,
) -> Result<()> {
    add_destructor(&context.get()?.destructors, context, callback, data)
}

/// A device that may be used with the context.
pub fn device_in(context: &Context, device: Handle<Device>) -> Result<Arc<Device>> {
    let device = device.get()?;
    ensure!(
        device.is_within(&context.devices),
        CL_INVALID_DEVICE,
        "the device does not belong to the context"
    );
    Ok(device)
}
