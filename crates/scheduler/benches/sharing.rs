//! Counts what threads share while the scheduler runs a chain of stencils, at several numbers of workers.
//!
//! Chunks sleep in place of computing, so a small machine behaves like a large one. A write is shared if another
//! thread was the last to write its pair of cache lines.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use weftcl_scheduler::*;

const STEPS: u64 = 8;
const CHUNKS_PER_WORKER: u64 = 64;
/// What the scheduler is told that a chunk takes. It really sleeps far longer, so that the host's cores keep up.
const CHUNK_NANOS: u64 = 20_000;
const SLEEP: Duration = Duration::from_millis(2);

/// The memory nodes of the imagined machine.
const NODES: f64 = 2.0;

/// The chunks that workers have run, and those of them whose data is on another node.
static CHUNKS: AtomicU64 = AtomicU64::new(0);
static REMOTE_CHUNKS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Whole,
    Overlapped,
    /// As for a kernel that prints, or whose loops may wait.
    Ordered,
}

struct Stencil {
    number: u64,
    threads: usize,
    mode: Mode,
    route: Route,
}

impl Work for Stencil {
    type Watcher = ();

    fn notify((): &(), _: i32) {}

    fn route(&self) -> &Route {
        &self.route
    }

    fn size(&self) -> Size {
        Size { units: CHUNKS_PER_WORKER * self.threads as u64, nanos_per_unit: CHUNK_NANOS, is_bounded: true }
    }

    fn partitioning(&self) -> Partitioning {
        Partitioning { threads: self.threads, is_ordered: self.mode == Mode::Ordered }
    }

    fn units_per_chunk(&self, _: usize) -> Result<u64, Obstacle> {
        (self.mode == Mode::Overlapped).then_some(1).ok_or(Obstacle::Off)
    }

    fn can_run_here() -> bool {
        true
    }

    fn access_set(&self, _: u64) -> Result<AccessSet, Obstacle> {
        let window = |array: u64, halo: i64, is_write| {
            let cells = ((array as i64 % 2) << 32..).take(self.size().units as usize);
            AccessWindow::covering(cells.map(|cell| cell - halo..cell + 1 + halo), is_write)
        };
        let windows = vec![window(self.number, 1, false), window(self.number + 1, 0, true)];
        Ok(AccessSet { windows, is_watched: false })
    }

    fn note_obstacle(&self, _: Obstacle) {}

    fn needs_worker(&self) -> bool {
        false
    }

    fn run(&self, units: Range<u64>) -> bool {
        for (unit, place) in units.clone().zip(worker_place().into_iter().cycle()) {
            let [own, data] =
                [place, unit as f64 / self.size().units as f64].map(|share| (share * NODES) as u32);
            CHUNKS.fetch_add(1, Relaxed);
            REMOTE_CHUNKS.fetch_add((own != data).into(), Relaxed);
        }
        std::thread::sleep(SLEEP * (units.end - units.start) as u32);
        true
    }

    fn finish(self) -> i32 {
        COMPLETE
    }
}

fn run_chain(scheduler: &'static Scheduler<Stencil>, threads: usize, mode: Mode) {
    scheduler.edit_and_wait(None, |graph| {
        let route = Route { share: None, priority: Priority::Medium };
        (0..STEPS).fold(None, |earlier, number| {
            let node =
                graph.add(Some(Job::new(Stencil { number, threads, mode, route: route.clone() })), None);
            earlier.inspect(|&earlier| _ = graph.link(earlier, node, Dependency::Order));
            graph.start(node);
            Some(node)
        })
    });
}

fn main() {
    println!("workers  mode        locks per chunk  shared writes per chunk  remote chunks");
    for threads in [2, 16, 64] {
        let scheduler = Box::leak(Box::new(Scheduler::new(threads, 0)));
        run_chain(scheduler, threads, Mode::Whole);
        for mode in [Mode::Whole, Mode::Overlapped, Mode::Ordered] {
            take_sharing_counts();
            let take_chunks = || [&REMOTE_CHUNKS, &CHUNKS].map(|count| count.swap(0, Relaxed) as f64);
            take_chunks();
            run_chain(scheduler, threads, mode);
            let SharingCounts { locks, shared_writes, .. } = take_sharing_counts();
            let [locks, writes] = [locks, shared_writes]
                .map(|count| count as f64 / (STEPS * CHUNKS_PER_WORKER * threads as u64) as f64);
            let ([remote, all], mode) = (take_chunks(), format!("{mode:?}"));
            println!("{threads:7}  {mode:10}  {locks:15.3}  {writes:23.3}  {:13.2}", remote / all);
        }
    }
}
