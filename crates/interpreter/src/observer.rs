//! Defines the interface through which the interpreter passes [probes](weftcl_ir::Probe) to the checks and other tools.

use weftcl_builtins::PixelAccess;
use weftcl_exec::{Environment, FaultKind, FaultSite, Frames};
use weftcl_ir::ProbedAccess;
use weftcl_plan::{Bound, ProbeSite, ProbeSites};

use crate::{ActiveLanes, Column};

/// Receives each probe that one thread runs, for a whole batch of work-items at a time. By default it ignores them.
#[allow(unused_variables)]
pub trait ProbeObserver {
    /// The thread is about to run some units of a launch.
    fn begin(&mut self, environment: &Environment, sites: &ProbeSites) {}
    fn begin_unit(&mut self, environment: &Environment, sites: &ProbeSites, unit: u64) {}
    fn end_unit(&mut self, environment: &Environment) {}
    /// All work-items that will reach a barrier have arrived, and it is about to open.
    fn open_barrier(&mut self, environment: &Environment) {}

    /// For coverage: so many work-items of the thread's units have come to each site of a line or a branch.
    fn counted(&mut self, environment: &Environment, sites: &ProbeSites, counts: &[u64]) {}
    /// The lanes have come to a [`weftcl_ir::SourceProbe`].
    fn follow(&mut self, context: &ProbeContext, lanes: &ActiveLanes, operands: &[Column]) {}

    /// Whether it is to hear of an access at all. The checks also want those that are out of bounds.
    fn wants_access(&mut self, touch: ProbedAccess) -> bool {
        true
    }
    /// Whether an aligned access of this kind is of no interest, so that its lanes need not be listed.
    fn is_idle(&self, bound: Bound, touch: ProbedAccess) -> bool {
        true
    }
    /// Comes before the access itself. Addresses of unknown origin come with the pointers that they were computed from.
    fn access(
        &mut self,
        context: &ProbeContext,
        bound: Bound,
        visits: &[LaneAccess],
        bases: Option<Column>,
        payload: Payload,
    ) {
    }
    /// A store that is partly out of bounds still writes these bytes.
    fn write_part(&mut self, context: &ProbeContext, bound: Bound, visit: LaneAccess, size: u64) {}
    /// Whether an image access of this kind is of interest, so that its pixels must be listed.
    fn watches_images(&self, environment: &Environment, is_write: bool) -> bool {
        false
    }
    /// Comes before an image access. Writes the source of each lane that reads an unwritten pixel into `sources`.
    fn access_pixels(&mut self, context: &ProbeContext, pixels: &[PixelAccess], sources: &mut [u64]) {}
    /// The lanes have read these addresses atomically, and will use the results. Or they spin on them.
    fn observe(&mut self, context: &ProbeContext, bound: Bound, visits: &[LaneAccess]) {}
    /// Runs a probe that has no address. Returns its result, if it has one.
    fn note(&mut self, context: &ProbeContext, lanes: &[u32], operands: &[Column]) -> u64 {
        0
    }

    /// Whether any of the lanes is about to load `size` bytes that have not all been written.
    fn has_unwritten(
        &mut self,
        context: &ProbeContext,
        bound: Bound,
        visits: &[LaneAccess],
        size: u64,
    ) -> bool {
        false
    }
    /// The mask and source of the value of `size` bytes that a lane loads.
    fn shadow(&mut self, context: &ProbeContext, bound: Bound, visit: LaneAccess, size: u64) -> [u64; 2] {
        [0; 2]
    }
    /// The result of [`weftcl_ir::Probe::Read`].
    fn mark_as_read(&self, source: u64, site: u32) -> u64 {
        source
    }
}

/// A probe, and the batch that has come to it.
#[derive(Clone, Copy)]
pub struct ProbeContext<'a> {
    pub environment: &'a Environment<'a>,
    pub sites: &'a ProbeSites,
    pub site: u32,
    pub unit: u64,
    /// The index within the unit of the batch's first work-item.
    pub first_item: u32,
    /// How many work-items the batch has.
    pub lanes: u32,
    pub frames: Frames,
}

/// One lane's access, which is in bounds.
#[derive(Clone, Copy)]
pub struct LaneAccess {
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

impl ProbeContext<'_> {
    #[inline]
    pub fn site(&self) -> ProbeSite {
        self.sites.all[self.site as usize]
    }

    pub fn fault_site(&self, lane: u32) -> FaultSite {
        let work_item = work_item(self.environment, self.unit, self.first_item + lane);
        FaultSite { work_item, line: self.site().line }
    }

    /// Reports a fault in a lane. `describe` says what the lane's work-item does.
    pub fn report(
        &self,
        kind: FaultKind,
        object: Option<usize>,
        lane: u32,
        describe: impl FnOnce() -> String,
    ) {
        self.environment.report(kind, object, self.fault_site(lane), describe);
    }
}

/// The global id, in the grid's order of dimensions, of the work-item with index `item` in a unit.
pub fn work_item(environment: &Environment, unit: u64, item: u32) -> [u64; 3] {
    let (grid, item) = (environment.launch.grid, item as usize);
    grid.units(unit..unit + 1).next().map_or([0; 3], |unit| {
        let [across, down, _] = unit.size;
        let within = [item % across, item / across % down, item / across / down];
        [0, 1, 2].map(|d| (unit.start[d] + within[d]).wrapping_add(grid.range.offset[d]) as u64)
    })
}
