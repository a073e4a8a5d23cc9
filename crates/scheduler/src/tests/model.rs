//! Checks the order of commands, the limit on threads, and chunks that run ahead.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use crate::agenda::RUNNING;
use crate::*;

const THREADS: usize = 2;

/// Counts over all executions of a scenario.
static UNITS_RUN_AHEAD: AtomicU64 = AtomicU64::new(0);

/// Records what happened to a command. It uses std's atomics, so that reading it is no scheduling point for shuttle.
struct CommandLog {
    status: AtomicI32,
    units_run: AtomicU64,
    after: Vec<Arc<CommandLog>>,
    /// It is a step of a stencil: unit `i` reads cells `i - 1` to `i + 1` of one array, and writes cell `i` of another.
    arrays: Option<[i64; 2]>,
    ended: shuttle::sync::mpsc::Sender<()>,
}

struct ModelWork {
    record: Arc<CommandLog>,
    units: u64,
    needs_worker: bool,
    result: i32,
    route: Route,
    busy: Arc<AtomicUsize>,
    limit: usize,
    /// What its work waits for, as a native kernel may.
    awaits: Option<(&'static Scheduler<ModelWork>, NodeId)>,
}

impl Work for ModelWork {
    type Watcher = Arc<CommandLog>;

    fn notify(record: &Arc<CommandLog>, status: i32) {
        let before = record.status.swap(status, SeqCst);
        assert!(before > status && before > COMPLETE, "the status went from {before} to {status}");
        assert!(record.after.iter().all(|earlier| earlier.status.load(SeqCst) <= COMPLETE));
        if status <= COMPLETE {
            let _ = record.ended.send(());
        }
    }

    fn route(&self) -> &Route {
        &self.route
    }

    fn size(&self) -> Size {
        Size {
            units: self.units,
            nanos_per_unit: if self.units == 1 { 1 } else { 500_000 },
            is_bounded: true,
        }
    }

    fn partitioning(&self) -> Partitioning {
        Partitioning { threads: THREADS, is_ordered: false }
    }

    fn units_per_chunk(&self, _: usize) -> Result<u64, Obstacle> {
        self.record.arrays.map(|_| 1).ok_or(Obstacle::Opaque)
    }

    fn can_run_here() -> bool {
        true
    }

    fn access_set(&self, _: u64) -> Result<AccessSet, Obstacle> {
        let [read, written] = self.record.arrays.ok_or(Obstacle::Opaque)?;
        let window = |start: i64, length: i64, is_write| {
            AccessWindow::covering((start..).map(|at| at..at + length).take(self.units as usize), is_write)
        };
        Ok(AccessSet {
            windows: vec![window(read - 1, 3, false), window(written, 1, true)],
            is_watched: false,
        })
    }

    fn note_obstacle(&self, _: Obstacle) {}

    fn needs_worker(&self) -> bool {
        self.needs_worker
    }

    fn run(&self, units: Range<u64>) -> bool {
        if let Some((scheduler, node)) = self.awaits {
            scheduler.edit_and_wait(Some(&self.route), |_| Some(node));
        }
        assert!(self.busy.fetch_add(1, SeqCst) < self.limit, "too many threads compute");
        let bits = |units: Range<u64>| units.map(|unit| 1 << unit).sum::<u64>();
        for earlier in self.record.after.iter().filter(|earlier| earlier.status.load(SeqCst) > COMPLETE) {
            let ([read, written], [their_read, their_written]) =
                (self.record.arrays.unwrap(), earlier.arrays.unwrap());
            let halo = u64::from(read == their_written || written == their_read);
            let needed = bits(units.start.saturating_sub(halo)..self.units.min(units.end + halo));
            assert_eq!(earlier.units_run.load(SeqCst) & needed, needed, "a chunk ran too early");
            UNITS_RUN_AHEAD.fetch_add(1, SeqCst);
        }
        sync::pause();
        assert!(self.record.arrays.is_some() || self.record.status.load(SeqCst) == RUNNING);
        for unit in units {
            assert_eq!(self.record.units_run.fetch_or(1 << unit, SeqCst) >> unit & 1, 0, "a unit ran twice");
        }
        self.busy.fetch_sub(1, SeqCst);
        true
    }

    fn finish(self) -> i32 {
        assert_eq!(self.record.units_run.load(SeqCst), (1 << self.units) - 1);
        self.result
    }
}

#[derive(Clone)]
struct World {
    scheduler: &'static Scheduler<ModelWork>,
    order: Arc<Mutex<QueueOrder>>,
    route: Route,
    busy: Arc<AtomicUsize>,
    limit: usize,
    awaited_by_work: Option<NodeId>,
    arrays: Option<[i64; 2]>,
    ended: shuttle::sync::mpsc::Sender<()>,
}

type Enqueued = (NodeId, Arc<CommandLog>);

impl World {
    fn new(is_in_order: bool, share: Option<usize>) -> (World, shuttle::sync::mpsc::Receiver<()>) {
        let (ended, ends) = shuttle::sync::mpsc::channel();
        let world = World {
            scheduler: Box::leak(Box::new(Scheduler::new(THREADS, 0))),
            order: Arc::new(Mutex::new(QueueOrder::new(is_in_order))),
            route: Route {
                share: share.map(|threads| Share::new(threads, None)),
                priority: Priority::Medium,
            },
            busy: Arc::default(),
            limit: share.unwrap_or(THREADS),
            awaited_by_work: None,
            arrays: None,
            ended,
        };
        (world, ends)
    }

    fn enqueue(&self, units: u64, result: i32, gate: Option<NodeId>, waits: &[&Enqueued]) -> Enqueued {
        let after = waits.iter().map(|(_, record)| record.clone()).collect();
        let World { route, busy, limit, ended, arrays, .. } = self.clone();
        let record = Arc::new(CommandLog {
            status: AtomicI32::new(3),
            units_run: AtomicU64::new(0),
            after,
            arrays,
            ended,
        });
        let job = Job::new(ModelWork {
            record: record.clone(),
            units,
            needs_worker: units == 2 || self.awaited_by_work.is_some(),
            awaits: self.awaited_by_work.map(|node| (self.scheduler, node)),
            result,
            route,
            busy,
            limit,
        });
        self.scheduler.edit(|graph| {
            let node = graph.add(Some(job), Some(record.clone()));
            self.order.lock().unwrap().append(graph, node, node, QueueFence::default());
            gate.into_iter().for_each(|gate| assert!(graph.link(gate, node, Dependency::Result)));
            for (earlier, record) in waits {
                let status = record.status.load(SeqCst);
                if !graph.link(*earlier, node, Dependency::Result) && status < 0 {
                    graph.skip(
                        node,
                        if status == PREDECESSOR_FAILED { SkipCause::Cancelled } else { SkipCause::Broken },
                    );
                }
            }
            graph.start(node);
            (node, record)
        })
    }

    fn finish(&self) {
        self.scheduler.edit_and_wait(None, |graph| self.order.lock().unwrap().end(graph));
    }
}

fn status((_, record): &Enqueued) -> i32 {
    record.status.load(SeqCst)
}

fn check(scenario: fn()) {
    shuttle::check_random(scenario, 1500);
    shuttle::check_pct(scenario, 1500, 4);
}

#[test]
fn work_ends_without_a_waiter() {
    check(|| {
        let (world, ends) = World::new(false, None);
        for _ in 0..2 {
            let top = world.enqueue(1, COMPLETE, None, &[]);
            let sides =
                [world.enqueue(10, COMPLETE, None, &[&top]), world.enqueue(1, COMPLETE, None, &[&top])];
            let bottom = world.enqueue(1, COMPLETE, None, &[&sides[0], &sides[1]]);
            (0..4).for_each(|_| ends.recv().unwrap());
            assert_eq!(status(&bottom), COMPLETE);
        }
    });
}

#[test]
fn waiters_and_workers_share_the_threads() {
    fn scenario(share: Option<usize>) {
        let (world, _ends) = World::new(false, share);
        let hosts = [1, 2, 3].map(|units| {
            let world = world.clone();
            shuttle::thread::spawn(move || {
                let first = world.enqueue(units, COMPLETE, None, &[]);
                let second = world.enqueue(1, COMPLETE, None, &[&first]);
                world.finish();
                assert_eq!(status(&second), COMPLETE);
            })
        });
        hosts.into_iter().for_each(|host| host.join().unwrap());
    }
    check(|| scenario(None));
    check(|| scenario(Some(1)));
}

#[test]
fn failure_follows_wait_lists_and_not_queue_order() {
    check(|| {
        let (world, _ends) = World::new(true, None);
        let scheduler = world.scheduler;
        let gate = scheduler.edit(|graph| graph.add(None, None));
        let broken = world.enqueue(3, -5, None, &[]);
        let gated = world.enqueue(1, COMPLETE, Some(gate), &[]);
        let setter = shuttle::thread::spawn(move || {
            scheduler.edit(|graph| {
                graph.skip(gate, SkipCause::Cancelled);
                graph.start(gate);
            });
        });
        let victims =
            [world.enqueue(1, COMPLETE, None, &[&gated]), world.enqueue(1, COMPLETE, None, &[&broken])];
        let survivor = world.enqueue(1, COMPLETE, None, &[]);
        world.finish();
        setter.join().unwrap();
        assert_eq!((status(&broken), status(&survivor)), (-5, COMPLETE));
        for (victim, expected) in [
            (&gated, PREDECESSOR_FAILED),
            (&victims[0], PREDECESSOR_FAILED),
            (&victims[1], PREDECESSOR_BROKE),
        ] {
            assert_eq!((status(victim), victim.1.units_run.load(SeqCst)), (expected, 0));
        }
    });
}

#[test]
fn work_that_waits_on_every_thread_is_not_stuck() {
    fn scenario(share: Option<usize>) {
        let (world, ends) = World::new(false, share);
        // Work that resumes after a wait may exceed the thread limit.
        let world = World { limit: usize::MAX, ..world };
        let gate = world.scheduler.edit(|graph| graph.add(None, None));
        let awaited = world.enqueue(2, COMPLETE, Some(gate), &[]);
        let waiting = World { awaited_by_work: Some(awaited.0), ..world.clone() };
        let waiters = [(); THREADS + 1].map(|()| waiting.enqueue(1, COMPLETE, None, &[]));
        world.scheduler.edit(|graph| graph.start(gate));
        (0..THREADS + 2).for_each(|_| ends.recv().unwrap());
        let last = world.enqueue(3, COMPLETE, None, &[]);
        ends.recv().unwrap();
        assert!(waiters.iter().chain([&last]).all(|command| status(command) == COMPLETE));
    }
    check(|| scenario(None));
    check(|| scenario(Some(1)));
}

#[test]
fn chunks_run_ahead_once_and_only_after_their_neighbours() {
    check(|| {
        let (world, _ends) = World::new(false, None);
        let step = |arrays, gate, waits: &[&Enqueued]| {
            World { arrays: Some(arrays), ..world.clone() }.enqueue(6, COMPLETE, gate, waits)
        };
        let gate = world.scheduler.edit(|graph| graph.add(None, None));
        // Two roots feed the third step, and the fourth overwrites what that reads.
        let (first, beside) = (step([0, 100], None, &[]), step([0, 200], None, &[]));
        let joined = step([100, 200], None, &[&first, &beside]);
        let back = step([200, 100], None, &[&joined]);
        let gated = step([100, 200], Some(gate), &[&back]);
        world.scheduler.edit_and_wait(None, |_| Some(back.0));
        world.scheduler.edit(|graph| {
            graph.skip(gate, SkipCause::Cancelled);
            graph.start(gate);
        });
        world.finish();
        assert_eq!(
            (status(&back), status(&gated), gated.1.units_run.load(SeqCst)),
            (COMPLETE, PREDECESSOR_FAILED, 0)
        );
    });
    assert!(UNITS_RUN_AHEAD.load(SeqCst) > 0);
}
