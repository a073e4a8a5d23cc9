//! Locks for threads that sleep.
//!
//! These are the standard library's without poisoning. The parking_lot crate keeps sleeping threads in a global
//! table, which would be full of dead ones in a forked child.

use std::sync::PoisonError;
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

pub fn wait<'a, T>(signal: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    signal.wait(guard).unwrap_or_else(PoisonError::into_inner)
}

const PAUSES_PER_LINGER: u32 = 4;
const PAUSE_NANOS: u64 = 1500;

/// Spins for the time between two looks. Looking rarely leaves the cache line with the busy thread.
pub fn pause() {
    let end = super::now() + PAUSE_NANOS;
    while super::now() < end {
        std::hint::spin_loop();
    }
}

/// Waits a moment for another thread, which may need this very CPU. Returns the nanoseconds that have passed.
pub fn linger() -> u64 {
    let start = super::now();
    std::thread::yield_now();
    (0..PAUSES_PER_LINGER).for_each(|_| pause());
    super::now() - start
}
