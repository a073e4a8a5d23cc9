//! Threads and locks for the benchmark, which count what threads share.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::sync::atomic::{self, Ordering};
pub use std::sync::{Condvar, MutexGuard};
use std::thread::ThreadId;

pub use weftcl_host::os::lock::linger;

#[derive(Default)]
pub struct SharingCounts {
    pub locks: u64,
    pub shared_writes: u64,
    last_writers: HashMap<usize, ThreadId>,
}

static COUNTS: LazyLock<std::sync::Mutex<SharingCounts>> = LazyLock::new(std::sync::Mutex::default);

/// Gives the counts so far, and starts anew.
pub fn take_sharing_counts() -> SharingCounts {
    std::mem::take(&mut COUNTS.lock().unwrap())
}

pub const POLLS: u32 = 2;

fn note_write<T>(place: &T) {
    let (thread, mut counts) = (std::thread::current().id(), COUNTS.lock().unwrap());
    let before = counts.last_writers.insert(std::ptr::from_ref(place).addr() / 128, thread);
    counts.shared_writes += u64::from(before.is_some_and(|before| before != thread));
}

macro_rules! counted {
    ($($name:ident: $int:ty),*) => {$(
        pub struct $name(atomic::$name);

        #[allow(dead_code, reason = "each width uses some of the operations")]
        impl $name {
            pub fn new(value: $int) -> $name {
                $name(atomic::$name::new(value))
            }

            pub fn load(&self, order: Ordering) -> $int {
                self.0.load(order)
            }

            pub fn store(&self, value: $int, order: Ordering) {
                note_write(self);
                self.0.store(value, order)
            }

            pub fn fetch_add(&self, value: $int, order: Ordering) -> $int {
                note_write(self);
                self.0.fetch_add(value, order)
            }

            pub fn compare_exchange(&self, old: $int, new: $int, set: Ordering, get: Ordering) -> Result<$int, $int> {
                note_write(self);
                self.0.compare_exchange(old, new, set, get)
            }

            pub fn fetch_update(&self, set: Ordering, get: Ordering, mut update: impl FnMut($int) -> Option<$int>) -> Result<$int, $int> {
                self.0.fetch_update(set, get, |old| update(old).inspect(|_| note_write(self)))
            }
        }
    )*};
}

counted!(AtomicU8: u8, AtomicU64: u64);

pub struct Mutex<T>(std::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Mutex<T> {
        Mutex(std::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        COUNTS.lock().unwrap().locks += 1;
        self.0.lock().unwrap()
    }
}

pub fn pause() {
    std::thread::yield_now();
}

pub fn wait<'a, T>(signal: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    COUNTS.lock().unwrap().locks += 1;
    signal.wait(guard).unwrap()
}

pub fn spawn(work: impl FnOnce() + Send + 'static) -> bool {
    std::thread::Builder::new().spawn(work).is_ok()
}

thread_local! {
    static PLACE: std::cell::Cell<Option<f64>> = const { std::cell::Cell::new(None) };
}

pub fn stay_near(worker: usize, workers: usize) {
    PLACE.set(Some(worker as f64 / workers as f64));
}

/// The share of the workers that come before this thread, which decides its memory node. A waiting thread has none.
pub fn worker_place() -> Option<f64> {
    PLACE.get()
}
