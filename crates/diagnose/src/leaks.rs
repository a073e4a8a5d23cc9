//! The check for objects that are alive at exit.

use std::collections::BTreeMap;

use weftcl_host::config::{Check, settings};
use weftcl_host::os;
use weftcl_runtime::observer;
use weftcl_runtime::observer::Storage;

use super::site::CallSite;
use super::{finding, state};

/// Notes the call that gives an object its handle.
pub fn note_handle(handle: usize) {
    if observer::is_observed() && settings().checks.leaks {
        let site = CallSite::here();
        state().handles.insert(handle, site);
    }
}

/// `held` describes the objects of which the application has a reference, each after its handle.
pub fn check_leaks(held: impl FnOnce() -> Vec<(usize, String)>) {
    // A forked child's objects are its parent's.
    if !observer::is_observed() || !settings().checks.leaks || os::fork_depth() > 0 {
        return;
    }
    let (held, state) = (held(), state());
    let place = |handle| state.handles.get(&handle).map(|site| site.line()).unwrap_or_default();
    let shared = state.objects.iter().filter(|object| matches!(object.kind, Storage::Svm | Storage::Unified));
    let shared =
        shared.map(|object| format!("{} of {} bytes{}", object.noun(), object.size(), object.site.line()));
    let mut counts = BTreeMap::<String, usize>::new();
    for leak in held.into_iter().map(|(handle, object)| object + &place(handle)).chain(shared) {
        *counts.entry(leak).or_default() += 1;
    }
    if !counts.is_empty() {
        let list: String = counts.iter().map(|(leak, count)| format!("\n  {count} x {leak}")).collect();
        // The program has ended, so its context's callback may be gone.
        finding::publish(Check::Leaks, &format!("these objects were never released{list}"));
    }
}
