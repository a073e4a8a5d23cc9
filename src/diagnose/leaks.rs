//! The check for objects that are alive at exit.

use std::collections::BTreeMap;

use super::{finding, state};
use crate::config::{Check, settings};
use crate::os;
use crate::runtime::observer::{self, Storage};

/// `held` describes the objects of which the application has a reference.
pub fn check_leaks(held: impl FnOnce() -> Vec<String>) {
    // A forked child's objects are its parent's.
    if !observer::is_observed() || !settings().checks.leaks || os::fork_depth() > 0 {
        return;
    }
    let mut leaks = held();
    let state = state();
    let shared = state.objects.iter().filter(|object| matches!(object.kind, Storage::Svm | Storage::Unified));
    leaks.extend(shared.map(|object| format!("{} of {} bytes", object.noun(), object.size())));
    let mut counts = BTreeMap::<&str, usize>::new();
    leaks.iter().for_each(|leak| *counts.entry(leak).or_default() += 1);
    if !leaks.is_empty() {
        let list: String = counts.iter().map(|(leak, count)| format!("\n  {count} x {leak}")).collect();
        // The program has ended, so its context's callback may be gone.
        finding::publish(Check::Leaks, &format!("these objects were never released{list}"));
    }
}
