//! The fixed chunks of a job that may overlap with others, and which of them have run.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;

use super::sync::AtomicU8;

const FREE: u8 = 0;
/// A chunk that failed stays in this state.
const TAKEN: u8 = 1;
const DONE: u8 = 2;

#[repr(align(128))]
struct CacheLine([AtomicU8; 128]);

/// Marks are sequentially consistent: of two threads that end neighbouring chunks, one must see both done.
pub struct Chunks {
    pub units_each: u64,
    pub count: u64,
    per_partition: u64,
    /// Each partition's marks begin on a new line.
    lines: Box<[CacheLine]>,
}

impl Chunks {
    pub fn new(units_each: u64, count: u64, per_partition: u64) -> Chunks {
        let lines = 0..count.div_ceil(per_partition) * per_partition.div_ceil(128);
        let lines = lines.map(|_| CacheLine(std::array::from_fn(|_| AtomicU8::new(FREE)))).collect();
        Chunks { units_each, count, per_partition, lines }
    }

    fn mark(&self, chunk: u64) -> &AtomicU8 {
        let place = chunk / self.per_partition * self.per_partition.next_multiple_of(128)
            + chunk % self.per_partition;
        &self.lines[place as usize / 128].0[place as usize % 128]
    }

    pub fn is_free(&self, chunk: u64) -> bool {
        self.mark(chunk).load(SeqCst) == FREE
    }

    /// Claims a chunk, and returns false if another thread already has.
    pub fn take(&self, chunk: u64) -> bool {
        self.is_free(chunk) && self.mark(chunk).compare_exchange(FREE, TAKEN, SeqCst, SeqCst).is_ok()
    }

    pub fn note_done(&self, chunk: u64) {
        self.mark(chunk).store(DONE, SeqCst);
    }

    pub fn are_done(&self, chunks: Range<u64>) -> bool {
        chunks.rev().all(|chunk| self.mark(chunk).load(SeqCst) == DONE)
    }
}
