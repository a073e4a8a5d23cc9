//! What the scheduler needs of threads. The model check replaces this module.
//!
//! These are the standard library's locks, because parking_lot keeps sleeping threads in a global table,
//! which would be full of dead ones in a forked child.

use std::sync::PoisonError;
pub use std::sync::atomic::{AtomicU8, AtomicU64};
pub use std::sync::{Condvar, MutexGuard};

#[derive(Default)]
pub struct Mutex<T>(std::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Mutex<T> {
        Mutex(std::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// How many times an idle thread looks for work before it sleeps.
pub const POLLS: u32 = 50;

/// Spins for the time between two looks. Looking rarely leaves the cache line with the busy thread.
pub fn pause() {
    let end = crate::os::now() + 1500;
    while crate::os::now() < end {
        std::hint::spin_loop();
    }
}

pub fn wait<'a, T>(signal: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    signal.wait(guard).unwrap_or_else(PoisonError::into_inner)
}

pub fn spawn(work: impl FnOnce() + Send + 'static) -> bool {
    crate::os::spawn("worker", work).is_ok()
}
