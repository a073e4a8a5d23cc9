//! State that a forked child does not share with its parent.

use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

static FORKS: AtomicU64 = AtomicU64::new(0);

/// How many forks lie between the process that loaded the driver and this one.
pub fn fork_depth() -> u64 {
    FORKS.load(Ordering::Relaxed)
}

/// A value that is made at first use and never dropped. A forked child makes its own, since the
/// parent's threads are gone there and may have left locks held.
pub struct PerProcess<T> {
    current: AtomicPtr<(u64, T)>,
    make: fn() -> T,
}

impl<T: Sync + Send> PerProcess<T> {
    pub const fn new(make: fn() -> T) -> PerProcess<T> {
        PerProcess { current: AtomicPtr::new(std::ptr::null_mut()), make }
    }

    pub fn get(&'static self) -> &'static T {
        loop {
            let current = self.current.load(Ordering::Acquire);
            // SAFETY: the pointer is null or came from a box that is never freed.
            match unsafe { current.as_ref() } {
                Some((depth, value)) if *depth == fork_depth() => return value,
                _ => self.replace(current),
            }
        }
    }

    /// The loser of a race leaks its value.
    #[cold]
    fn replace(&self, old: *mut (u64, T)) {
        extern "C" fn count_fork() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        static COUNTING: std::sync::Once = std::sync::Once::new();
        COUNTING.call_once(|| super::on_fork(None, None, Some(count_fork)));
        let new = Box::into_raw(Box::new((fork_depth(), (self.make)())));
        let _ = self.current.compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire);
    }
}
