//! Work as the scheduler sees it, and how it is cut into chunks.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::ready::Route;
use super::sync::AtomicU64;

/// Work below this is not worth another thread's cache misses.
pub const SMALL_NANOS: u64 = 20_000;
const SHORTEST_CHUNK_NANOS: u64 = 5_000;
const LONGEST_CHUNK_NANOS: u64 = 200_000;
/// After this much work a thread chooses again, so that long commands take turns with the others.
const TURN_NANOS: u64 = 1_600_000;

#[derive(Clone, Copy, Debug)]
pub struct Size {
    /// Pieces that threads can run independently. Work with none needs no thread, and is only dropped.
    pub units: u64,
    pub nanos_per_unit: u64,
    /// The estimate cannot be far too low.
    pub is_bounded: bool,
}

impl Size {
    pub fn nanos(&self) -> u64 {
        self.units.saturating_mul(self.nanos_per_unit)
    }

    /// Whether one thread should run all of it.
    pub fn is_whole(&self) -> bool {
        self.units <= 1 || (self.is_bounded && self.nanos() <= SMALL_NANOS)
    }
}

pub trait Work: Send + Sync + 'static {
    type Watcher: Send;

    /// Tells a watcher of its node's new status. The scheduler's lock is held.
    fn notify(watcher: &Self::Watcher, status: i32);
    fn route(&self) -> &Route;
    fn size(&self) -> Size;
    /// It calls the application, so it must not run on the stack of a waiting thread.
    fn needs_worker(&self) -> bool;
    fn run(&self, units: Range<u64>);
    /// Gives the final status, after all units have run.
    fn finish(self) -> i32;
}

pub struct Job<W> {
    pub work: W,
    pub size: Size,
    next_unit: AtomicU64,
}

impl<W: Work> Job<W> {
    pub fn new(work: W) -> Arc<Job<W>> {
        Arc::new(Job { size: work.size(), work, next_unit: AtomicU64::new(0) })
    }

    pub fn has_units_left(&self) -> bool {
        self.size.is_whole() || self.next_unit.load(Relaxed) < self.size.units
    }

    /// Claims and runs a few chunks, while up to `threads` threads do the same.
    pub fn run_turn(&self, threads: usize) {
        let mut spent = 0;
        while spent < TURN_NANOS {
            let Size { nanos_per_unit, is_bounded, .. } = self.work.size();
            let units_in = |nanos: u64| (nanos / nanos_per_unit.max(1)).max(1);
            let end_of_chunk = |start: u64| {
                let left = self.size.units - start;
                // Chunks shrink towards the end, so that threads finish together. While the cost is a
                // guess they also start small, so that it is corrected before much depends on it.
                let fair = (left / (2 * threads as u64)).min(units_in(LONGEST_CHUNK_NANOS));
                let length = if is_bounded {
                    fair.max(units_in(SHORTEST_CHUNK_NANOS))
                } else {
                    fair.min(start).max(1)
                };
                start + length.min(left)
            };
            let claim = |start| (start < self.size.units).then(|| end_of_chunk(start));
            let Ok(start) = self.next_unit.fetch_update(Relaxed, Relaxed, claim) else { return };
            let end = end_of_chunk(start);
            self.work.run(start..end);
            spent += (end - start).saturating_mul(nanos_per_unit).clamp(SHORTEST_CHUNK_NANOS, TURN_NANOS);
        }
    }
}
