//! Work as the scheduler sees it, and how threads divide it.

use std::borrow::Cow;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::chunks::Chunks;
use super::partitions::Partitions;
use super::ready::Route;
use crate::window::{AccessWindow, Obstacle};

/// Work below this is not worth another thread's cache misses.
pub const SMALL_NANOS: u64 = 20_000;
/// Work below this takes less time than telling another thread of it.
const TINY_NANOS: u64 = 3_000;
const SHORTEST_RUN_NANOS: u64 = 5_000;
const LONGEST_RUN_NANOS: u64 = 200_000;
/// After this much work a thread chooses again, so that long commands take turns with the others.
pub const TURN_NANOS: u64 = 1_600_000;

#[derive(Clone, Copy, Debug)]
pub struct Size {
    /// Pieces that threads can run independently. Work with none needs no thread, and is only dropped.
    pub units: u64,
    pub nanos_per_unit: u64,
    /// Whether `nanos_per_unit` is known not to be far too low.
    pub is_bounded: bool,
}

impl Size {
    pub fn nanos(&self) -> u64 {
        self.units.saturating_mul(self.nanos_per_unit)
    }

    pub fn is_tiny(&self) -> bool {
        self.is_bounded && self.nanos() <= TINY_NANOS
    }

    /// Whether one thread should run all of it.
    pub fn is_whole(&self) -> bool {
        self.units <= 1 || (self.is_bounded && self.nanos() <= SMALL_NANOS)
    }
}

/// How work is divided among threads.
pub struct Partitioning {
    pub threads: usize,
    /// Units must be handed out in rising order.
    pub is_ordered: bool,
}

#[derive(Clone)]
pub struct AccessSet {
    /// Covers every byte that the work may read or write.
    pub windows: Vec<AccessWindow>,
    /// The host could observe the writes if they ran ahead.
    pub is_watched: bool,
}

pub trait Work: Sized + Send + Sync + 'static {
    type Watcher: Send;

    /// Tells a watcher of its node's new status. The scheduler's lock is held.
    fn notify(watcher: &Self::Watcher, status: i32);
    fn route(&self) -> &Route;
    fn size(&self) -> Size;
    fn partitioning(&self) -> Partitioning;
    fn units_per_chunk(&self, threads: usize) -> Result<u64, Obstacle>;
    fn access_set(&self, units_per_chunk: u64) -> Result<AccessSet, Obstacle>;
    /// Reports why this work runs whole although it is next to others in a chain.
    fn note_obstacle(&self, obstacle: Obstacle);
    /// Reports the time that it took to set up a chain behind this work, and that of the chunks which then ran ahead.
    fn note_chain(&self, _cost_nanos: u64, _nanos_ahead: u64) {}
    /// Whether [`Work::fuse`] is worth trying with this work, at the head or behind it.
    fn may_fuse(&self) -> bool {
        false
    }
    /// Gives work that has the effects of this one and of the first so many `followers`, which would run in this order.
    fn fuse(&self, _followers: &[&Self]) -> Option<(Self, usize)> {
        None
    }
    /// Whether the work calls the application, and so must not run on the stack of a waiting thread.
    fn needs_worker(&self) -> bool;
    /// Whether the calling thread, which is about to wait, has the stack to run work meanwhile.
    fn can_run_here() -> bool;
    /// Runs some units, and returns whether they succeeded.
    fn run(&self, units: Range<u64>) -> bool;
    /// Gives the final status, after all units have run.
    fn finish(self) -> i32;
}

/// Chains only save time, so a panic in their analysis must cost no more than that. Left alone, it would end the
/// thread, and its command would never complete.
pub fn analyse<T>(analysis: impl FnOnce() -> T) -> Result<T, Obstacle> {
    catch_unwind(AssertUnwindSafe(analysis)).map_err(|_| Obstacle::Panic)
}

pub struct Job<W> {
    pub work: W,
    pub size: Size,
    may_fuse: bool,
    has_run_ahead: AtomicBool,
    /// Made when a thread first looks at a job that is not whole.
    division: OnceLock<Box<Division>>,
}

struct Division {
    /// The partitions hand out chunks if the job has any, and otherwise units.
    partitions: Partitions,
    threads_per_partition: u64,
    chunks: Result<Chunks, Obstacle>,
    access_set: OnceLock<Result<AccessSet, Obstacle>>,
}

impl<W: Work> Job<W> {
    pub fn new(work: W) -> Arc<Job<W>> {
        let size = work.size();
        let may_fuse = !size.is_whole() && size.nanos() > SMALL_NANOS && work.may_fuse();
        Arc::new(Job {
            size,
            may_fuse,
            has_run_ahead: AtomicBool::new(false),
            work,
            division: OnceLock::new(),
        })
    }

    /// Holds only until the job starts.
    pub fn may_fuse(&self) -> bool {
        self.may_fuse && !self.has_run_ahead.load(Relaxed)
    }

    fn division(&self) -> &Division {
        self.division.get_or_init(|| {
            let Partitioning { threads, is_ordered } = self.work.partitioning();
            let units_per_chunk = analyse(|| self.work.units_per_chunk(threads)).flatten();
            let pieces = self.size.units.div_ceil(units_per_chunk.unwrap_or(1));
            let length = if is_ordered { pieces } else { pieces.div_ceil(threads as u64) };
            let partitions = Partitions::new(pieces, length);
            Box::new(Division {
                threads_per_partition: threads.div_ceil(partitions.count()) as u64,
                partitions,
                chunks: units_per_chunk.map(|units| Chunks::new(units, pieces, length)),
                access_set: OnceLock::new(),
            })
        })
    }

    pub fn is_divided(&self) -> bool {
        self.division.get().is_some()
    }

    pub fn divide(&self) {
        self.division();
    }

    pub fn has_units_left(&self) -> bool {
        self.division.get().is_none_or(|division| division.partitions.has_pieces_left())
    }

    pub fn chunks(&self) -> Result<&Chunks, Obstacle> {
        match self.size.is_whole() {
            true => Err(Obstacle::Small),
            false => self.division().chunks.as_ref().map_err(|obstacle| *obstacle),
        }
    }

    /// Returns the access windows. A job without chunks counts as a single chunk.
    pub fn access_set(&self) -> Result<Cow<'_, AccessSet>, Obstacle> {
        if self.size.is_whole() {
            return analyse(|| self.work.access_set(self.size.units))?.map(Cow::Owned);
        }
        let units = self.chunks().map_or(self.size.units, |chunks| chunks.units_each);
        let access_set =
            self.division().access_set.get_or_init(|| analyse(|| self.work.access_set(units)).flatten());
        access_set.as_ref().map(Cow::Borrowed).map_err(|obstacle| *obstacle)
    }

    /// Runs chunks that the caller has taken. Gives the time that they should take, unless they failed.
    pub fn run_chunks(&self, chunks: &Chunks, taken: Range<u64>) -> Option<u64> {
        if self.may_fuse() {
            self.has_run_ahead.store(true, Relaxed);
        }
        let units = taken.start * chunks.units_each..self.size.units.min(taken.end * chunks.units_each);
        let nanos = (units.end - units.start).saturating_mul(self.work.size().nanos_per_unit);
        self.work.run(units).then(|| taken.for_each(|chunk| chunks.note_done(chunk)))?;
        Some(nanos.min(TURN_NANOS))
    }

    /// Takes the next chunk that has not run ahead, from the partition `home` or, advancing `home`, from a later one.
    pub fn take_chunk(&self, chunks: &Chunks, home: &mut usize) -> Option<u64> {
        let next = || self.division().partitions.take(home, |_, _| 1).map(|taken| taken.start);
        std::iter::from_fn(next).find(|&chunk| chunks.take(chunk))
    }

    /// Takes and runs as much as fits in a short time, and returns that time. `home` is as for [`Job::take_chunk`].
    pub fn run_some(&self, home: &mut usize) -> Option<u64> {
        let Division { partitions, threads_per_partition, chunks, .. } = self.division();
        let Size { nanos_per_unit, is_bounded, .. } = self.work.size();
        let nanos_each = nanos_per_unit.saturating_mul(chunks.as_ref().map_or(1, |chunks| chunks.units_each));
        let pieces_in = |nanos: u64| nanos / nanos_each.max(1);
        // Runs shrink towards the end, so that threads finish together. While the cost is a guess they also
        // start small, so that it is corrected before much depends on it.
        let taken = partitions.take(home, |gone, left| {
            let fair = (left / (2 * threads_per_partition)).min(pieces_in(LONGEST_RUN_NANOS));
            if is_bounded { fair.max(pieces_in(SHORTEST_RUN_NANOS)) } else { fair.min(gone) }
        })?;
        let nanos = (taken.end - taken.start).saturating_mul(nanos_each);
        let Ok(chunks) = chunks else {
            self.work.run(taken);
            return Some(nanos.clamp(SHORTEST_RUN_NANOS, TURN_NANOS));
        };
        let (mut start, mut spent) = (taken.start, 0);
        while start < taken.end {
            let end = (start..taken.end).find(|&chunk| !chunks.take(chunk)).unwrap_or(taken.end);
            if start < end {
                spent += self.run_chunks(chunks, start..end).unwrap_or(0);
            }
            start = end + 1;
        }
        Some(spent)
    }
}
