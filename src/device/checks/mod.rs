//! The checks inside a launch. The interpreter hands them each [probe](crate::ir::Probe) for a batch of work-items.
//!
//! All threads of a launch share an [`Inspection`], and each has an [`Inspector`] while it runs a chunk.

mod column;
mod misuse;
mod races;
mod sites;
mod uninit;
pub mod written;
mod zone;

use std::fmt;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

pub use self::column::Column;
pub use self::misuse::variable_name;
use self::races::{RaceCheck, Referee};
pub use self::sites::{ProbeSite, ProbeSites};
use self::uninit::Tracker;
use self::zone::{Home, Zones};
use super::FaultKind;
use super::environment::{Culprit, Environment};
use super::plan::Bound;
use super::private::Frames;
use crate::ir::{Manner, Probe, Touch};

#[derive(Default)]
pub struct Inspection {
    races: OnceCell<RaceCheck>,
    idle: Mutex<Vec<Inspector>>,
}

impl fmt::Debug for Inspection {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Inspection").finish_non_exhaustive()
    }
}

#[derive(Default)]
pub struct Inspector {
    zones: Zones,
    referee: Referee,
    tracker: Tracker,
}

/// A probe, and the batch that has come to it.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub environment: &'a Environment<'a>,
    pub sites: &'a ProbeSites,
    pub site: u32,
    pub unit: u64,
    /// The place in the unit of the batch's first lane.
    pub first_item: u32,
    pub frames: Frames,
}

/// One lane's access, which is inside its memory.
#[derive(Clone, Copy)]
pub struct Visit {
    pub address: u64,
    pub lane: u32,
}

/// What a store or atomic is about to write. See [`Probe::Access`].
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    pub values: &'a [Column],
    pub masks: &'a [Column],
    pub source: Column,
    pub due: Column,
}

impl Scene<'_> {
    fn site(&self) -> ProbeSite {
        self.sites.all[self.site as usize]
    }

    fn culprit(&self, lane: u32) -> Culprit {
        let work_item = work_item(self.environment, self.unit, self.first_item + lane);
        Culprit { work_item, line: self.site().line }
    }

    fn races(&self) -> Option<&RaceCheck> {
        race_check(self.environment)
    }

    /// `describe` says what the lane's work-item does.
    pub fn report(
        &self,
        kind: FaultKind,
        object: Option<usize>,
        lane: u32,
        describe: impl FnOnce() -> String,
    ) {
        self.environment.report(kind, object, self.culprit(lane), describe);
    }
}

fn race_check<'a>(environment: &Environment<'a>) -> Option<&'a RaceCheck> {
    environment.outcome.inspection()?.races.get().filter(|check| !check.has_stopped())
}

/// The global id, in the grid's order of dimensions, of a place in a unit.
fn work_item(environment: &Environment, unit: u64, item: u32) -> [u64; 3] {
    let (grid, item) = (&environment.launch.grid, item as usize);
    grid.units(unit..unit + 1).next().map_or([0; 3], |unit| {
        let [across, down, _] = unit.size;
        let within = [item % across, item / across % down, item / across / down];
        [0, 1, 2].map(|d| (unit.start[d] + within[d]).wrapping_add(grid.range.offset[d]) as u64)
    })
}

impl Inspection {
    pub fn lend(&self, environment: &Environment, sites: &ProbeSites) -> Inspector {
        if sites.checks.races {
            self.races.get_or_init(|| RaceCheck::new(environment, sites));
        }
        let mut inspector = self.idle.lock().pop().unwrap_or_default();
        inspector.tracker.bind(environment, sites);
        inspector.zones.bind(environment, sites);
        inspector
    }

    pub fn take_back(&self, inspector: Inspector) {
        self.idle.lock().push(inspector);
    }
}

impl Inspector {
    pub fn begin_unit(&mut self, environment: &Environment, sites: &ProbeSites, unit: u64) {
        self.tracker.begin_unit();
        self.referee.begin_unit(environment, sites, unit);
    }

    pub fn end_unit(&mut self, environment: &Environment) {
        self.referee.end_unit(environment);
    }

    pub fn open_barrier(&mut self, environment: &Environment) {
        if let Some(check) = race_check(environment) {
            self.referee.open_barrier(environment, check);
        }
    }

    /// Whether an aligned access tells no check anything, as a read of a written input does not.
    pub fn is_idle(&self, bound: Bound, touch: Touch) -> bool {
        let Bound::Object(object) = bound else { return false };
        let zone = self.zones.of_object(object);
        let is_quiet = zone.is_closed && !zone.is_contested && !self.tracker.follows(zone);
        is_quiet && touch.manner != Manner::Unused && misuse::is_intended(zone, touch)
    }

    pub fn has_unwritten(&mut self, scene: &Scene, bound: Bound, visits: &[Visit], size: u64) -> bool {
        let mut is_found = false;
        self.zones.split(scene, bound, visits, |zone, visits| {
            is_found = is_found || self.tracker.has_unwritten(scene, zone, visits, size);
        });
        is_found
    }

    /// The mask and source of the value of `size` bytes that a lane loads.
    pub fn shadow(&mut self, scene: &Scene, bound: Bound, visit: Visit, size: u64) -> [u64; 2] {
        let mut shadow = [0; 2];
        self.zones
            .split(scene, bound, &[visit], |zone, _| shadow = self.tracker.shadow(scene, zone, visit, size));
        shadow
    }

    /// Comes before the access itself. Addresses of unknown origin come with the pointers that they were computed from.
    pub fn access(
        &mut self,
        scene: &Scene,
        bound: Bound,
        visits: &[Visit],
        bases: Option<Column>,
        payload: Payload,
    ) {
        let Probe::Access(touch) = scene.site().probe else { return };
        if let Some(object) = bound.object().filter(|_| scene.sites.checks.memory) {
            misuse::check_reach(scene, object, touch, visits);
        }
        self.zones.split(scene, bound, visits, |zone, visits| {
            if scene.sites.checks.memory {
                misuse::check(scene, zone, touch, visits, bases);
            }
            if touch.writes {
                self.tracker.store(scene, zone, touch, visits, payload);
            }
            if let Some(check) =
                scene.races().filter(|_| zone.is_contested && touch.manner != Manner::Internal)
            {
                self.referee.access(scene, check, zone, touch, visits, payload.values);
            }
        });
    }

    /// The lanes have read these addresses atomically.
    pub fn observe(&mut self, scene: &Scene, bound: Bound, visits: &[Visit]) {
        let (Probe::Observed(ordering), Some(check)) = (scene.site().probe, scene.races()) else { return };
        self.zones.split(scene, bound, visits, |zone, visits| {
            self.referee.observe(scene, check, ordering, matches!(zone.home, Home::Global(_)), visits);
        });
    }

    /// A store that hangs over the edge of its memory still writes these bytes.
    pub fn write_part(&mut self, scene: &Scene, bound: Bound, visit: Visit, size: u64) {
        self.zones
            .split(scene, bound, &[visit], |zone, _| self.tracker.write(scene, zone, visit.address, size));
    }

    /// Runs a probe that has no address. Gives its result, if it has one.
    pub fn note(&mut self, scene: &Scene, lanes: &[u32], operands: &[Column]) -> u64 {
        let first_where = |test: &dyn Fn(u32) -> bool| lanes.iter().copied().find(|&lane| test(lane));
        match (scene.site().probe, operands) {
            (Probe::Declare, &[addresses, size, _]) => self.tracker.declare(scene, lanes, addresses, size),
            (Probe::Use(purpose), &[sources]) => {
                if let Some(lane) = first_where(&|lane| sources.get(lane) != 0) {
                    uninit::report(scene, lane, sources.get(lane), purpose.into());
                }
            }
            (Probe::Divisor, &[divisors]) => {
                if let Some(lane) = first_where(&|lane| divisors.get(lane) == 0) {
                    scene.report(FaultKind::Division, None, lane, || "divides an integer by zero".into());
                }
            }
            (Probe::Subscript, &[indices, length]) => {
                if let Some(lane) = first_where(&|lane| indices.get(lane) >= length.get(lane)) {
                    scene.report(FaultKind::Subscript, None, lane, || {
                        let (index, length) = (indices.get(lane) as i64, length.get(lane));
                        format!("uses element {index} of a private array of {length}")
                    });
                }
            }
            _ => return scene.races().map_or(0, |check| self.referee.note(scene, check, lanes, operands)),
        }
        0
    }
}

/// The result of [`Probe::Read`].
pub fn mark_as_read(source: u64, site: u32) -> u64 {
    uninit::Source(source).read_at(site).0
}
