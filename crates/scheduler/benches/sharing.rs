//! Counts what threads share while the scheduler runs a chain of stencils, at several numbers of workers.
//!
//! Chunks sleep in place of computing, so a small machine behaves like a large one. A write is shared if another
//! thread was the last to write its pair of cache lines.

use std::ops::Range;
use std::time::Duration;

use weftcl_scheduler::*;

const STEPS: u64 = 8;
const CHUNKS_PER_WORKER: u64 = 64;
/// What the scheduler is told that a chunk takes. It really sleeps far longer, so that the host's cores keep up.
const CHUNK_NANOS: u64 = 20_000;
const SLEEP: Duration = Duration::from_millis(2);

struct Stencil {
    number: u64,
    threads: usize,
    overlaps: bool,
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
        Partitioning { threads: self.threads, is_ordered: false }
    }

    fn units_per_chunk(&self, _: usize) -> Result<u64, Obstacle> {
        self.overlaps.then_some(1).ok_or(Obstacle::Off)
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
        std::thread::sleep(SLEEP * (units.end - units.start) as u32);
        true
    }

    fn finish(self) -> i32 {
        COMPLETE
    }
}

fn run_chain(scheduler: &'static Scheduler<Stencil>, threads: usize, overlaps: bool) {
    scheduler.edit_and_wait(None, |graph| {
        let route = Route { share: None, priority: Priority::Medium };
        (0..STEPS).fold(None, |earlier, number| {
            let node =
                graph.add(Some(Job::new(Stencil { number, threads, overlaps, route: route.clone() })), None);
            earlier.inspect(|&earlier| _ = graph.link(earlier, node, Dependency::Order));
            graph.start(node);
            Some(node)
        })
    });
}

fn main() {
    println!("workers  overlap  locks per chunk  shared writes per chunk");
    for threads in [2, 16, 64] {
        let scheduler = Box::leak(Box::new(Scheduler::new(threads, 0)));
        run_chain(scheduler, threads, false);
        for overlaps in [false, true] {
            take_sharing_counts();
            run_chain(scheduler, threads, overlaps);
            let SharingCounts { locks, shared_writes, .. } = take_sharing_counts();
            let [locks, writes] = [locks, shared_writes]
                .map(|count| count as f64 / (STEPS * CHUNKS_PER_WORKER * threads as u64) as f64);
            println!("{threads:7}  {overlaps:7}  {locks:15.3}  {writes:23.3}");
        }
    }
}
