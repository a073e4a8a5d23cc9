//! Threads and locks for the tests, which shuttle schedules.

pub use shuttle::sync::MutexGuard;
pub use shuttle::sync::atomic::{AtomicU8, AtomicU64};

pub const POLLS: u32 = 2;

pub struct Mutex<T>(shuttle::sync::Mutex<T>);
pub use shuttle::sync::Condvar;

impl<T> Mutex<T> {
    pub fn new(value: T) -> Mutex<T> {
        Mutex(shuttle::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

pub fn pause() {
    shuttle::thread::yield_now();
}

pub fn linger() -> u64 {
    pause();
    6_000
}

pub fn wait<'a, T>(signal: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    signal.wait(guard).unwrap()
}

/// Workers never end, so they are detached tasks, which an execution does not wait for.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> bool {
    drop(shuttle::future::spawn(async { work() }));
    true
}

pub fn stay_near(_worker: usize, _workers: usize) {}
