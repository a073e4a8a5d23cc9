//! The checks inside a launch. They observe the interpreter, which hands them each probe for a batch of work-items.
//!
//! All threads of a launch share an [`Inspection`], and each has an [`Inspector`] while it runs a chunk.

pub mod coverage;
mod images;
mod misuse;
mod numbers;
mod portability;
mod races;
mod spins;
mod uninit;
pub mod written;
mod zone;

use self::spins::Spinners;
use self::zone::CheckedRegion;
use std::fmt;
use std::sync::Arc;
use weftcl_builtins::PixelAccess;
use weftcl_ir::ImageAccess;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use weftcl_exec::{Environment, FaultKind};
use weftcl_interpreter::{Column, LaneAccess, Payload, ProbeContext, ProbeObserver};
use weftcl_ir::{AccessRole, Probe, ProbedAccess};
use weftcl_plan::{Bound, ProbeSites};

use self::races::{RaceCheck, RaceDetector};
use self::uninit::Tracker;
use self::zone::{CheckedRegions, Home};

#[derive(Default)]
pub struct Inspection {
    races: Arc<OnceCell<RaceCheck>>,
    idle: Mutex<Vec<Inspector>>,
}

impl fmt::Debug for Inspection {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Inspection").finish_non_exhaustive()
    }
}

#[derive(Default)]
struct Inspector {
    races: Arc<OnceCell<RaceCheck>>,
    regions: CheckedRegions,
    detector: RaceDetector,
    tracker: Tracker,
    spinners: Spinners,
}

impl Inspection {
    /// Lends this thread an observer for the time that it runs a chunk.
    pub fn with_observer<T>(&self, run: impl FnOnce(&mut dyn ProbeObserver) -> T) -> T {
        let idle = self.idle.lock().pop();
        let mut inspector =
            idle.unwrap_or_else(|| Inspector { races: self.races.clone(), ..Inspector::default() });
        let result = run(&mut inspector);
        self.idle.lock().push(inspector);
        result
    }
}

impl ProbeObserver for Inspector {
    fn begin(&mut self, environment: &Environment, sites: &ProbeSites) {
        if sites.checks.races {
            self.races.get_or_init(|| RaceCheck::new(environment, sites));
        }
        self.tracker.bind(environment, sites);
        self.regions.bind(environment, sites);
    }

    fn counted(&mut self, environment: &Environment, sites: &ProbeSites, counts: &[u64]) {
        coverage::add_counts(environment.launch.program, &sites.all, counts);
    }

    fn begin_unit(&mut self, environment: &Environment, sites: &ProbeSites, unit: u64) {
        // Coverage alone has nothing to reset, and its units may be tiny.
        if !environment.launch.program.module.has_access_probes {
            return;
        }
        self.tracker.begin_unit();
        self.spinners.clear();
        self.detector.begin_unit(environment, sites, unit);
    }

    fn end_unit(&mut self, environment: &Environment) {
        if running(&self.races).is_some() {
            self.detector.end_unit(environment);
        }
    }

    fn open_barrier(&mut self, environment: &Environment) {
        if let Some(check) = running(&self.races) {
            self.detector.open_barrier(environment, check);
        }
    }

    fn is_idle(&self, bound: Bound, touch: ProbedAccess) -> bool {
        let Bound::Object(object) = bound else { return false };
        let zone = self.regions.of_object(object);
        let is_quiet =
            zone.is_closed && !zone.may_race && !self.tracker.follows(zone) && self.spinners.is_empty();
        is_quiet && touch.role != AccessRole::Unused && misuse::is_intended(zone, touch)
    }

    fn has_unwritten(
        &mut self,
        context: &ProbeContext,
        bound: Bound,
        visits: &[LaneAccess],
        size: u64,
    ) -> bool {
        let mut is_found = false;
        self.regions.split(context, bound, visits, |zone, visits| {
            is_found = is_found || self.tracker.has_unwritten(context, zone, visits, size);
        });
        is_found
    }

    fn shadow(&mut self, context: &ProbeContext, bound: Bound, visit: LaneAccess, size: u64) -> [u64; 2] {
        let mut shadow = [0; 2];
        self.regions.split(context, bound, &[visit], |zone, _| {
            shadow = self.tracker.shadow(context, zone, visit, size)
        });
        shadow
    }

    fn access(
        &mut self,
        context: &ProbeContext,
        bound: Bound,
        visits: &[LaneAccess],
        bases: Option<Column>,
        payload: Payload,
    ) {
        let Probe::Access(touch) = context.site().probe else { return };
        if let Some(object) = bound.object().filter(|_| context.sites.checks.memory) {
            misuse::check_reach(context, object, touch, visits);
        }
        if touch.writes && !self.spinners.is_empty() {
            self.spinners.check_write(context, visits);
        }
        self.regions.split(context, bound, visits, |zone, visits| {
            if context.sites.checks.memory {
                misuse::check(context, zone, touch, visits, bases);
            }
            if touch.writes {
                self.tracker.store(context, zone, touch, visits, payload);
            }
            if let Some(check) =
                running(&self.races).filter(|_| zone.may_race && touch.role != AccessRole::Internal)
            {
                self.detector.access(context, check, zone, touch, visits, payload.values);
            }
        });
    }

    fn watches_images(&self, environment: &Environment, is_write: bool) -> bool {
        // An image that is only read needs a look only if it is partly unwritten, or something else writes its bytes.
        let is_watched = |zone: &CheckedRegion| {
            let is_suspect = zone.may_race || self.tracker.follows(zone);
            is_suspect
                && zone.image_access(environment).is_some_and(|it| {
                    it != if is_write { ImageAccess::ReadOnly } else { ImageAccess::WriteOnly }
                })
        };
        self.regions.objects().iter().any(is_watched)
    }

    fn access_pixels(&mut self, context: &ProbeContext, pixels: &[PixelAccess], sources: &mut [u64]) {
        self.check_pixels(context, pixels, sources);
    }

    fn observe(&mut self, context: &ProbeContext, bound: Bound, visits: &[LaneAccess]) {
        if context.site().probe == Probe::Spin {
            return self.spinners.spin(context, visits);
        }
        let (Probe::Observed(ordering), Some(check)) = (context.site().probe, running(&self.races)) else {
            return;
        };
        self.regions.split(context, bound, visits, |zone, visits| {
            self.detector.observe(context, check, ordering, matches!(zone.home, Home::Global(_)), visits);
        });
    }

    fn write_part(&mut self, context: &ProbeContext, bound: Bound, visit: LaneAccess, size: u64) {
        self.regions.split(context, bound, &[visit], |zone, _| {
            self.tracker.write(context, zone, visit.address, size)
        });
    }

    fn note(&mut self, context: &ProbeContext, lanes: &[u32], operands: &[Column]) -> u64 {
        let first_where = |test: &dyn Fn(u32) -> bool| lanes.iter().copied().find(|&lane| test(lane));
        match (context.site().probe, operands) {
            (Probe::Declare, &[addresses, size, _]) => self.tracker.declare(context, lanes, addresses, size),
            (Probe::SpinEnds, _) => self.spinners.leave(context, lanes),
            (Probe::Use(purpose), &[sources]) => {
                if let Some(lane) = first_where(&|lane| sources.get(lane) != 0) {
                    uninit::report(context, lane, sources.get(lane), purpose.into());
                }
            }
            (Probe::Unportable(kind), &[conditions]) => {
                if let Some(lane) = first_where(&|lane| conditions.get(lane) != 0) {
                    context.report(FaultKind::Unportable, None, lane, || portability::describe(kind).into());
                }
            }
            (Probe::NotFinite, &[conditions, result, ref inputs @ ..]) => {
                if let Some(lane) = first_where(&|lane| conditions.get(lane) != 0) {
                    context.report(FaultKind::NotFinite, None, lane, || {
                        numbers::not_finite(result, inputs, lane)
                    });
                }
            }
            (Probe::Overflow(operation), &[conditions, x, y]) => {
                if let Some(lane) = first_where(&|lane| conditions.get(lane) != 0) {
                    context.report(FaultKind::Overflow, None, lane, || {
                        numbers::overflow(operation, [x, y], lane)
                    });
                }
            }
            (Probe::Divisor, &[divisors]) => {
                if let Some(lane) = first_where(&|lane| divisors.get(lane) == 0) {
                    context.report(FaultKind::Division, None, lane, || "divides an integer by zero".into());
                }
            }
            (Probe::Subscript, &[indices, length]) => {
                if let Some(lane) = first_where(&|lane| indices.get(lane) >= length.get(lane)) {
                    context.report(FaultKind::Subscript, None, lane, || {
                        let (index, length) = (indices.get(lane) as i64, length.get(lane));
                        format!("uses element {index} of a private array of {length}")
                    });
                }
            }
            _ => {
                return running(&self.races)
                    .map_or(0, |check| self.detector.note(context, check, lanes, operands));
            }
        }
        0
    }

    fn mark_as_read(&self, source: u64, site: u32) -> u64 {
        uninit::UninitSource(source).read_at(site).0
    }
}

/// The race check, unless it is off or has given up.
fn running(races: &OnceCell<RaceCheck>) -> Option<&RaceCheck> {
    races.get().filter(|check| !check.has_stopped())
}
