//! What the scheduler needs of threads. The model check replaces this module.

pub use std::sync::atomic::AtomicU64;

pub use parking_lot::{Condvar, Mutex, MutexGuard};

/// How many times an idle thread looks for work before it sleeps.
pub const POLLS: u32 = 50;

/// Spins for the time between two looks. Looking rarely leaves the cache line with the busy thread.
pub fn pause() {
    let end = crate::os::now() + 1500;
    while crate::os::now() < end {
        std::hint::spin_loop();
    }
}

pub fn wait<'a, T>(signal: &Condvar, mut guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    signal.wait(&mut guard);
    guard
}

pub fn spawn(work: impl FnOnce() + Send + 'static) -> bool {
    crate::os::spawn("weftcl-worker", work).is_ok()
}
