//! Hands out a job's pieces. Each worker slot has its own partition, so threads share no counter until one runs out.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::sync::AtomicU64;

/// Two cache lines, since CPUs fetch them in pairs.
#[repr(align(128))]
struct Partition {
    next: AtomicU64,
    all: Range<u64>,
}

pub struct Partitions(Box<[Partition]>);

impl Partitions {
    /// Each partition but the last has `length` pieces.
    pub fn new(pieces: u64, length: u64) -> Partitions {
        let starts = (0..pieces.div_ceil(length)).map(|index| index * length);
        let all = starts.map(|start| start..pieces.min(start.saturating_add(length)));
        Partitions(all.map(|all| Partition { next: AtomicU64::new(all.start), all }).collect())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn has_pieces_left(&self) -> bool {
        self.0.iter().any(|partition| partition.next.load(Relaxed) < partition.all.end)
    }

    /// Takes from the front of partition `home`, or else of the next one that has pieces, which becomes `home`.
    /// `length` is told how many pieces of the partition are gone, and how many are left.
    pub fn take(&self, home: &mut usize, length: impl Fn(u64, u64) -> u64) -> Option<Range<u64>> {
        for _ in 0..self.0.len() {
            *home %= self.0.len();
            let Partition { next, all } = &self.0[*home];
            let end_of =
                |start: u64| start + length(start - all.start, all.end - start).clamp(1, all.end - start);
            if let Ok(start) =
                next.fetch_update(Relaxed, Relaxed, |start| (start < all.end).then(|| end_of(start)))
            {
                return Some(start..end_of(start));
            }
            *home += 1;
        }
        None
    }
}
