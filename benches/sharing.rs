//! Counts what threads share while the scheduler's own source runs a chain of stencils, at several numbers of workers.
//!
//! Chunks sleep in place of computing, so a small machine behaves like a large one. A write is shared if another
//! thread was the last to write its pair of cache lines.

#![allow(dead_code, reason = "the driver uses more of these modules")]

#[path = "../src/runtime/agenda.rs"]
mod agenda;
#[path = "../src/runtime/chain.rs"]
mod chain;
#[path = "../src/runtime/chunks.rs"]
mod chunks;
#[path = "../src/runtime/followers.rs"]
mod followers;
#[path = "../src/runtime/graph.rs"]
mod graph;
#[path = "../src/runtime/job.rs"]
mod job;
#[path = "../src/runtime/portions.rs"]
mod portions;
#[path = "../src/runtime/ready.rs"]
mod ready;
#[path = "../src/runtime/scheduler.rs"]
mod scheduler;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{LazyLock, Mutex};
use std::thread::ThreadId;
use std::time::Duration;

use job::{Cut, Job, Size, Territory, Work};
use ready::{Priority, Route};
use scheduler::Scheduler;
use weftcl::testing::os;
use weftcl::testing::trail::{self, Obstacle, Trail};

const STEPS: u64 = 8;
const CHUNKS_PER_WORKER: u64 = 64;
/// What the scheduler is told that a chunk takes. It really sleeps far longer, so that the host's cores keep up.
const CHUNK_NANOS: u64 = 20_000;
const SLEEP: Duration = Duration::from_millis(2);

#[derive(Default)]
struct Counts {
    locks: u64,
    shared_writes: u64,
    last_writers: HashMap<usize, ThreadId>,
}

static COUNTS: LazyLock<Mutex<Counts>> = LazyLock::new(Mutex::default);

mod sync {
    use std::sync::atomic::{self, Ordering};
    pub use std::sync::{Condvar, MutexGuard};

    pub const POLLS: u32 = 2;

    fn note_write<T>(place: &T) {
        let (thread, mut counts) = (std::thread::current().id(), super::COUNTS.lock().unwrap());
        let before = counts.last_writers.insert(std::ptr::from_ref(place).addr() / 128, thread);
        counts.shared_writes += u64::from(before.is_some_and(|before| before != thread));
    }

    macro_rules! counted {
        ($($name:ident: $int:ty),*) => {$(
            pub struct $name(atomic::$name);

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
            super::COUNTS.lock().unwrap().locks += 1;
            self.0.lock().unwrap()
        }
    }

    pub fn pause() {
        std::thread::yield_now();
    }

    pub fn wait<'a, T>(signal: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        super::COUNTS.lock().unwrap().locks += 1;
        signal.wait(guard).unwrap()
    }

    pub fn spawn(work: impl FnOnce() + Send + 'static) -> bool {
        std::thread::Builder::new().spawn(work).is_ok()
    }
}

struct Step {
    number: u64,
    threads: usize,
    overlaps: bool,
    route: Route,
}

impl Work for Step {
    type Watcher = ();

    fn notify((): &(), _: i32) {}

    fn route(&self) -> &Route {
        &self.route
    }

    fn size(&self) -> Size {
        Size { units: CHUNKS_PER_WORKER * self.threads as u64, nanos_per_unit: CHUNK_NANOS, is_bounded: true }
    }

    fn cut(&self) -> Cut {
        Cut { threads: self.threads, is_ordered: false }
    }

    fn units_per_chunk(&self, _: usize) -> Result<u64, Obstacle> {
        self.overlaps.then_some(1).ok_or(Obstacle::Off)
    }

    fn can_run_here() -> bool {
        true
    }

    fn territory(&self, _: u64) -> Result<Territory, Obstacle> {
        let trail = |array: u64, halo: i64, is_write| {
            let cells = ((array as i64 % 2) << 32..).take(self.size().units as usize);
            Trail::through(cells.map(|cell| cell - halo..cell + 1 + halo), is_write)
        };
        let trails = vec![trail(self.number, 1, false), trail(self.number + 1, 0, true)];
        Ok(Territory { trails, is_watched: false })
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
        agenda::COMPLETE
    }
}

fn run_chain(scheduler: &'static Scheduler<Step>, threads: usize, overlaps: bool) {
    scheduler.edit_and_wait(None, |graph| {
        let route = Route { share: None, priority: Priority::Medium };
        (0..STEPS).fold(None, |earlier, number| {
            let node =
                graph.add(Some(Job::new(Step { number, threads, overlaps, route: route.clone() })), None);
            earlier.inspect(|&earlier| _ = graph.link(earlier, node, graph::Edge::Order));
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
            *COUNTS.lock().unwrap() = Counts::default();
            run_chain(scheduler, threads, overlaps);
            let Counts { locks, shared_writes, .. } = *COUNTS.lock().unwrap();
            let [locks, writes] = [locks, shared_writes]
                .map(|count| count as f64 / (STEPS * CHUNKS_PER_WORKER * threads as u64) as f64);
            println!("{threads:7}  {overlaps:7}  {locks:15.3}  {writes:23.3}");
        }
    }
}
