//! Warns, once for each place, of the faults of a launch that no check reports.

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use weftcl_exec::{Fault, FaultKind, FaultSource};
use weftcl_host::config::{Check, warn};
use weftcl_host::os::PerProcess;

use super::Queue;
use super::observer::{Record, observer};

static WARNED: PerProcess<Mutex<FxHashSet<FaultSource>>> = PerProcess::new(Mutex::default);

/// Warns of the faults, and returns whether the launch fails.
#[cold]
pub fn settle(faults: &[Fault], queue: &Queue, record: Option<&Record>) -> bool {
    for fault in faults.iter().filter(|fault| fault.finding().is_none() && !fault.is_ignored()) {
        if WARNED.get().lock().insert(fault.source) {
            warn(format_args!("warning: {fault}"));
            queue.context.report_later(fault.to_string());
        }
    }
    let is_excused = |fault| observer().zip(record).is_some_and(|(it, record)| it.excuses(record, fault));
    let fatal = faults.iter().find(|&fault| {
        fault.source.kind == FaultKind::Abort || fault.finding() == Some(Check::Memory) && !is_excused(fault)
    });
    fatal
        .inspect(|fault| queue.failure.note(&format!("an earlier command of the queue failed: {fault}")))
        .is_some()
}
