//! Checks that work which is fused, or run by the thread that enqueues it, runs once and in its queue's order.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use crate::*;

const UNITS: u64 = 3;

/// Counts over all executions.
static FUSIONS: AtomicU64 = AtomicU64::new(0);

/// Each unit appends the numbers of some steps to a list of its own. Tiny work does that for all lists.
struct Steps {
    numbers: Vec<usize>,
    is_tiny: bool,
    lists: Arc<Mutex<[Vec<usize>; UNITS as usize]>>,
    route: Route,
}

impl Work for Steps {
    type Watcher = (usize, Arc<Mutex<[Vec<usize>; UNITS as usize]>>);

    fn notify((number, lists): &Self::Watcher, status: i32) {
        assert!(status != COMPLETE || lists.lock().unwrap().iter().all(|list| list.contains(number)));
    }

    fn route(&self) -> &Route {
        &self.route
    }

    fn size(&self) -> Size {
        let (units, nanos_per_unit) = if self.is_tiny { (1, 1) } else { (UNITS, 30_000) };
        Size { units, nanos_per_unit, is_bounded: true }
    }

    fn partitioning(&self) -> Partitioning {
        Partitioning { threads: 2, is_ordered: false }
    }

    fn units_per_chunk(&self, _: usize) -> Result<u64, Obstacle> {
        Ok(1)
    }

    fn access_set(&self, _: u64) -> Result<AccessSet, Obstacle> {
        let window = AccessWindow::covering((0..UNITS as i64).map(|unit| unit..unit + 1), true);
        (!self.is_tiny)
            .then(|| AccessSet { windows: vec![window], is_watched: false })
            .ok_or(Obstacle::Opaque)
    }

    fn note_obstacle(&self, _: Obstacle) {}

    fn may_fuse(&self) -> bool {
        true
    }

    fn fuse(&self, followers: &[&Steps]) -> Option<(Steps, usize)> {
        sync::pause();
        let taken = followers.get(..followers.len().clamp(1, 2))?;
        FUSIONS.fetch_add(1, SeqCst);
        let numbers = [&self].into_iter().chain(taken).flat_map(|steps| steps.numbers.clone()).collect();
        Some((
            Steps { numbers, is_tiny: false, lists: self.lists.clone(), route: self.route.clone() },
            taken.len(),
        ))
    }

    fn needs_worker(&self) -> bool {
        false
    }

    fn can_run_here() -> bool {
        true
    }

    fn run(&self, units: Range<u64>) -> bool {
        for unit in if self.is_tiny { 0..UNITS } else { units } {
            sync::pause();
            self.lists.lock().unwrap()[unit as usize].extend(&self.numbers);
        }
        true
    }

    fn finish(self) -> i32 {
        COMPLETE
    }
}

fn scenario() {
    let scheduler: &'static Scheduler<Steps> = Box::leak(Box::new(Scheduler::new(2, 0)));
    let (mut order, lists) = (QueueOrder::new(true), Arc::new(Mutex::default()));
    for number in 0..8 {
        let route = Route { share: None, priority: Priority::Medium };
        let job =
            Job::new(Steps { numbers: vec![number], is_tiny: number % 5 == 0, lists: lists.clone(), route });
        scheduler.edit_and_run_tiny(|graph| {
            let node = graph.add(Some(job), Some((number, lists.clone())));
            order.append(graph, node, node, QueueFence::default());
            graph.start(node);
            Some(node)
        });
    }
    scheduler.edit_and_wait(None, |graph| order.end(graph));
    assert!(lists.lock().unwrap().iter().all(|list| list.iter().copied().eq(0..8)));
}

#[test]
fn fused_and_tiny_work_runs_once_and_in_order() {
    shuttle::check_random(scenario, 1500);
    shuttle::check_pct(scenario, 1500, 4);
    assert!(FUSIONS.load(SeqCst) > 0);
}
