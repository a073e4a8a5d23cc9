//! What a trace file holds when the program has ended.

use std::ffi::c_void;

use opencl3::event::{CL_COMPLETE, Event, create_user_event, set_user_event_status};
use opencl3::types::{cl_event, cl_int};
use serde_json::Value;

use crate::support::api::Cl;
use crate::support::in_child;

extern "C" fn set(_: cl_event, _: cl_int, next: *mut c_void) {
    set_user_event_status(next.cast(), CL_COMPLETE).unwrap();
}

extern "C" fn set_and_stay(event: cl_event, status: cl_int, next: *mut c_void) {
    set(event, status, next);
    loop {
        std::thread::park();
    }
}

#[test]
fn each_callback_shows_once_whether_or_not_it_has_returned() {
    let trace = tempfile::NamedTempFile::new().unwrap();
    if in_child(&[("WEFTCL_TRACE", trace.path().as_os_str())]).is_none() {
        let cl = Cl::open();
        let events = [(); 3].map(|()| Event::new(create_user_event(cl.context.get()).unwrap()));
        events[0].set_callback(CL_COMPLETE, set, events[1].get().cast()).unwrap();
        events[1].set_callback(CL_COMPLETE, set_and_stay, events[2].get().cast()).unwrap();
        set_user_event_status(events[0].get(), CL_COMPLETE).unwrap();
        return events[2].wait().unwrap();
    }
    let events: Vec<Value> = serde_json::from_slice(&std::fs::read(trace.path()).unwrap()).unwrap();
    let callbacks = events.iter().filter(|event| event["cat"] == "callback");
    let mut owners = Vec::from_iter(callbacks.map(|event| event["args"]["command"].as_u64().unwrap()));
    owners.sort_unstable();
    assert_eq!(owners, [1, 2]);
}
