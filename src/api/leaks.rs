//! Lists, at exit, the objects that the application still holds.

use std::any::Any;

use weftcl_diagnose as diagnose;
use weftcl_runtime::{CommandBuffer, SamplerObject, Semaphore};

use super::handle;
use super::prelude::*;

pub fn report() {
    diagnose::check_leaks(|| {
        handle::held().iter().filter_map(|(handle, object)| Some((*handle, describe(&**object)?))).collect()
    });
}

fn describe(object: &dyn Any) -> Option<String> {
    fn plain<T: Object>(object: &dyn Any) -> Option<String> {
        object.is::<T>().then(|| T::NAME.to_owned())
    }
    if let Some(memory) = object.downcast_ref::<Memory>() {
        let kind = match (memory.image, memory.parent()) {
            (Some(_), _) => "image",
            _ if memory.pipe.is_some() => "pipe",
            (None, Some(_)) => "sub-buffer",
            (None, None) => "buffer",
        };
        Some(format!("{kind} of {} bytes", memory.size()))
    } else if let Some(kernel) = object.downcast_ref::<Kernel>() {
        Some(format!("kernel {}", weftcl_host::demangled(&kernel.info().name)))
    } else if let Some(event) = object.downcast_ref::<Event>() {
        Some(format!("event ({})", diagnose::command_name(event.command_type)))
    } else if let Some(device) = object.downcast_ref::<Device>() {
        device.parent.is_some().then(|| "sub-device".to_owned())
    } else {
        let others = [
            plain::<Context>,
            plain::<Queue>,
            plain::<Program>,
            plain::<SamplerObject>,
            plain::<Semaphore>,
            plain::<CommandBuffer>,
        ];
        others.iter().find_map(|name| name(object))
    }
}
