//! The check for objects that are alive at exit.

use std::collections::BTreeMap;
use std::sync::Weak;

use weftcl_host::config::{Check, settings};
use weftcl_host::os;
use weftcl_runtime::observer;
use weftcl_runtime::observer::Storage;

use super::finding::{Mistake, announce};
use super::site::CallSite;
use super::{State, state};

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
    let held = held();
    let State { handles, objects, findings, .. } = &mut *state();
    let held = held.into_iter().filter_map(|(handle, object)| Some((object, handles.get(&handle)?)));
    let shared = objects.iter().filter(|object| matches!(object.kind, Storage::Svm | Storage::Unified));
    let shared = shared.map(|object| (format!("{} of {} bytes", object.noun(), object.size()), &object.site));
    let (mut counts, mut is_in_journal) = (BTreeMap::<String, usize>::new(), true);
    for (object, site) in held.chain(shared) {
        // The program has ended, so its context's callback may be gone.
        let mut mistake =
            Mistake { key: String::new(), ..Mistake::at(Check::Leaks, "leak", site, &Weak::new()) };
        mistake.marks.extend(object.split(' ').next().map(String::from));
        is_in_journal &=
            findings.add_to_journal(&mistake, 1, || format!("never released: {object}{}", site.line()));
        if !mistake.is_excused() {
            *counts.entry(object + &site.line()).or_default() += 1;
        }
    }
    if !counts.is_empty() {
        let list: String = counts.iter().map(|(leak, count)| format!("\n  {count} x {leak}")).collect();
        announce(&format!("leaks: these objects were never released{list}"), is_in_journal);
    }
}
