//! The scheduler's threads, locks and atomics. The tests and the benchmark substitute their own modules.

pub use std::sync::atomic::{AtomicU8, AtomicU64};

pub use weftcl_host::os::lock::{Condvar, Mutex, MutexGuard, linger, pause, wait};

/// How many times an idle thread looks for work before it sleeps.
pub const POLLS: u32 = 50;

pub fn spawn(work: impl FnOnce() + Send + 'static) -> bool {
    weftcl_host::os::spawn("worker", work).is_ok()
}

pub use weftcl_host::os::stay_near;
