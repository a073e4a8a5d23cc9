//! Checks that commands still complete when their access analysis panics.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::*;

const UNITS: u64 = 64;

#[derive(Clone, Copy, PartialEq)]
enum PanicsIn {
    Chunks,
    AccessSet,
    Chain,
}

struct Faulty {
    route: Route,
    panics_in: PanicsIn,
    units_run: Arc<AtomicU64>,
}

impl Faulty {
    /// This kind of panic does not alarm shuttle's hook.
    fn panic_if(&self, place: PanicsIn) {
        if self.panics_in == place {
            std::panic::resume_unwind(Box::new(()));
        }
    }
}

impl Work for Faulty {
    type Watcher = ();

    fn notify(_: &(), _: i32) {}

    fn route(&self) -> &Route {
        &self.route
    }

    fn size(&self) -> Size {
        Size { units: UNITS, nanos_per_unit: 100_000, is_bounded: true }
    }

    fn partitioning(&self) -> Partitioning {
        Partitioning { threads: 2, is_ordered: false }
    }

    fn units_per_chunk(&self, _: usize) -> Result<u64, Obstacle> {
        self.panic_if(PanicsIn::Chunks);
        Ok(1)
    }

    fn access_set(&self, _: u64) -> Result<AccessSet, Obstacle> {
        self.panic_if(PanicsIn::AccessSet);
        Ok(AccessSet { windows: vec![AccessWindow::stationary(0..1, true)], is_watched: true })
    }

    fn note_obstacle(&self, _: Obstacle) {
        self.panic_if(PanicsIn::Chain);
    }

    fn needs_worker(&self) -> bool {
        false
    }

    fn can_run_here() -> bool {
        true
    }

    fn run(&self, units: Range<u64>) -> bool {
        self.units_run.fetch_add(units.end - units.start, SeqCst);
        true
    }

    fn finish(self) -> i32 {
        COMPLETE
    }
}

#[test]
fn commands_run_whole_when_the_analysis_of_their_chain_panics() {
    for panics_in in [PanicsIn::Chunks, PanicsIn::AccessSet, PanicsIn::Chain] {
        shuttle::check_random(
            move || {
                let (scheduler, units_run) = (Box::leak(Box::new(Scheduler::new(2, 0))), Arc::default());
                let job = || {
                    let route = Route { share: None, priority: Priority::Medium };
                    Some(Job::new(Faulty { route, panics_in, units_run: Arc::clone(&units_run) }))
                };
                scheduler.edit_and_wait(None, |graph| {
                    let [first, second] = [job(), job()].map(|job| graph.add(job, None));
                    graph.link(first, second, Dependency::Result);
                    graph.start(second);
                    graph.start(first);
                    Some(second)
                });
                assert_eq!(units_run.load(SeqCst), 2 * UNITS);
            },
            20,
        );
    }
}
