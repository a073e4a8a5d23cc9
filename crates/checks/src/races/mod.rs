//! The check for accesses of one launch that nothing orders.
//!
//! Each access is compared with the [`cells`] of its bytes, and recorded there. Most earlier accesses precede the last
//! barrier or are the work-item's own, which their [`stamp`] shows. The [`clocks`] decide about the others.

mod cells;
mod clocks;
mod report;
mod stamp;
mod sync_sets;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weftcl_exec::{Environment, FaultKind};
use weftcl_host::config::settings;
use weftcl_interpreter::{Column, LaneAccess, ProbeContext};
use weftcl_ir::{AccessRole, Ordering, Probe, ProbedAccess, SourceLine};
use weftcl_plan::ProbeSites;

use self::cells::{BLOCK_BYTES, CellAccess, CellVisit, RaceCandidate, ShadowBlock};
use self::clocks::{Clocks, GLOBAL, LOCAL, Releases};
use self::stamp::{Stamp, StampFormat};
use super::zone::{CheckedRegion, Home};

const SHARDS: usize = 61;

/// What the threads of a launch share.
pub struct RaceCheck {
    format: StampFormat,
    /// The blocks of global memory, by their number.
    shards: [Mutex<FxHashMap<u64, ShadowBlock>>; SHARDS],
    releases: Mutex<Releases>,
    bytes: AtomicU64,
    has_stopped: AtomicBool,
}

/// One thread's state of the race check.
#[derive(Default)]
pub struct RaceDetector {
    clocks: Clocks,
    local_blocks: Vec<ShadowBlock>,
    clashes: Vec<RaceCandidate>,
}

impl RaceCheck {
    pub fn new(environment: &Environment, sites: &ProbeSites) -> RaceCheck {
        let grid = environment.launch.grid;
        let format = StampFormat::new(sites.all.len() as u64, grid.items_per_unit(), grid.unit_count());
        let (releases, bytes, has_stopped) = Default::default();
        let shards = std::array::from_fn(|_| Mutex::default());
        let check = RaceCheck { format: format.unwrap_or_default(), shards, releases, bytes, has_stopped };
        if format.is_none() {
            check.stop(environment, || "the launch has too many work-items".into());
        }
        check
    }

    pub fn has_stopped(&self) -> bool {
        self.has_stopped.load(Relaxed)
    }

    #[cold]
    fn stop(&self, environment: &Environment, reason: impl FnOnce() -> String) {
        self.has_stopped.store(true, Relaxed);
        environment.report_between(FaultKind::Unchecked, None, [SourceLine::default(); 2], [0; 3], || {
            format!("the races check stops for the rest of the launch: {}", reason())
        });
    }

    fn spend(&self, environment: &Environment, bytes: u64) {
        let limit = settings().check_bytes;
        if self.bytes.fetch_add(bytes, Relaxed) + bytes > limit {
            self.stop(environment, || {
                format!("it needs more than the {} MiB of WEFTCL_CHECK_SIZE", limit >> 20)
            });
        }
    }

    fn check_time(&self, environment: &Environment, time: u64) {
        if time >= self.format.last_time() {
            self.stop(environment, || format!("a work-group has synchronised {time} times"));
        }
    }
}

impl RaceDetector {
    pub fn begin_unit(&mut self, environment: &Environment, sites: &ProbeSites, unit: u64) {
        if unit < self.clocks.unit {
            self.local_blocks.clear();
        }
        let items = if sites.has_fine_order { environment.launch.grid.items_per_unit() } else { 0 };
        self.clocks.reset(unit, items as usize, environment.plan.traits.sub_group_size as u32);
    }

    pub fn end_unit(&mut self, environment: &Environment) {
        self.clocks.copies.iter().for_each(|copy| report::abandoned_copy(environment, copy.starter));
    }

    pub fn open_barrier(&mut self, environment: &Environment, check: &RaceCheck) {
        self.clocks.open_barrier();
        check.check_time(environment, self.clocks.time);
    }

    /// Takes a probe that orders accesses. Gives the event of a copy.
    pub fn note(
        &mut self,
        context: &ProbeContext,
        check: &RaceCheck,
        lanes: &[u32],
        operands: &[Column],
    ) -> u64 {
        let (clocks, items) = (&mut self.clocks, lanes.iter().map(|lane| context.first_item + lane));
        let mut event = operands.first().map_or(0, |events| events.get(lanes[0]));
        match context.site().probe {
            Probe::GroupBarrier(fence) => clocks.pending_barrier = Some((fence, context.site().line)),
            Probe::SubGroupBarrier(fence) => clocks.sub_group_barrier(items, fence),
            Probe::Fence(fence) if context.sites.has_ordering_atomics => clocks.fence(items, fence),
            Probe::CopyStarts => event = clocks.start_copy(items, event, context.fault_site(lanes[0])),
            Probe::CopyAwaited => clocks.await_copies(event),
            _ => {}
        }
        check.check_time(context.environment, clocks.time.max(clocks.copy_of(context.first_item + lanes[0])));
        event
    }

    pub fn observe(
        &mut self,
        context: &ProbeContext,
        check: &RaceCheck,
        ordering: Ordering,
        is_global: bool,
        visits: &[LaneAccess],
    ) {
        let reads = visits.iter().map(|visit| (context.first_item + visit.lane, visit.address));
        self.clocks.observe(&mut check.releases.lock(), reads, ordering, is_global);
    }

    pub fn access(
        &mut self,
        context: &ProbeContext,
        check: &RaceCheck,
        zone: &CheckedRegion,
        touch: ProbedAccess,
        visits: &[LaneAccess],
        values: &[Column],
    ) {
        let (Some(first), ordering) = (visits.first(), touch.role.ordering()) else { return };
        let (space, start) = if let Home::Local(start) = zone.home { (LOCAL, start) } else { (GLOBAL, 0) };
        let is_copy = matches!(touch.role, AccessRole::Async { .. });
        let time =
            if is_copy { self.clocks.copy_of(context.first_item + first.lane) } else { self.clocks.time };
        let stamp = Stamp { unit: context.unit, is_copy, time, item: context.first_item, site: context.site };
        let horizon = check.format.horizon(stamp, self.clocks.barrier[space], space == LOCAL);
        let kind = match (ordering.is_some(), touch.writes) {
            (false, true) => CellAccess::Write,
            (false, false) => CellAccess::Read,
            (true, true) => CellAccess::AtomicWrite,
            (true, false) => CellAccess::AtomicRead,
        };
        self.clocks.is_dirty |= ordering.is_none();
        let size = u64::from(touch.size);
        let width =
            if visits.iter().fold(size | start, |bits, visit| bits | visit.address) % 4 == 0 { 4 } else { 1 };
        for offset in (0..size).step_by(width as usize) {
            self.run_pass(
                context,
                check,
                &CellVisit { kind, horizon, offset, width, start, values },
                space == LOCAL,
                visits,
            );
            if !self.clashes.is_empty() {
                self.report_races(context, check, zone, stamp, offset);
            }
        }
        if let Some(ordering) = ordering.filter(|_| touch.writes && context.sites.has_ordering_atomics) {
            let writes = visits.iter().map(|visit| (context.first_item + visit.lane, visit.address));
            let mut releases = check.releases.lock();
            let before = releases.bytes();
            self.clocks.release(&mut releases, writes, ordering, space == GLOBAL);
            check.spend(context.environment, releases.bytes() - before);
            check.check_time(context.environment, self.clocks.time);
        }
    }

    fn run_pass(
        &mut self,
        context: &ProbeContext,
        check: &RaceCheck,
        pass: &CellVisit,
        is_local: bool,
        visits: &[LaneAccess],
    ) {
        let number = |visit: &LaneAccess| pass.place(visit) / BLOCK_BYTES;
        for visits in visits.chunk_by(|one, next| number(one) == number(next)) {
            let number = number(&visits[0]);
            if is_local {
                if self.local_blocks.len() <= number as usize {
                    self.local_blocks.resize_with(number as usize + 1, ShadowBlock::default);
                }
                self.local_blocks[number as usize].visit(pass, visits, &mut self.clashes);
            } else if !check.has_stopped() {
                let mut shard = check.shards[number as usize % SHARDS].lock();
                let block = shard.entry(number).or_default();
                if block.visit(pass, visits, &mut self.clashes) {
                    check.spend(context.environment, block.growth());
                }
            }
        }
    }

    /// Reports the clashes that nothing finer than a barrier orders. `first` stands for the batch's first lane.
    fn report_races(
        &mut self,
        context: &ProbeContext,
        check: &RaceCheck,
        zone: &CheckedRegion,
        first: Stamp,
        offset: u64,
    ) {
        let space = if let Home::Local(_) = zone.home { LOCAL } else { GLOBAL };
        let (releases, mut reported) =
            (context.sites.has_ordering_atomics.then(|| check.releases.lock()), None);
        for RaceCandidate { earlier, visit } in self.clashes.drain(..) {
            let (earlier, later) =
                (check.format.unpack(earlier), Stamp { item: first.item + visit.lane, ..first });
            let is_acquired = |all: &Releases| {
                let is_atomic =
                    report::touch_of(context, earlier).is_some_and(|it| it.role.ordering().is_some());
                self.clocks.has_acquired(all, later.item, earlier, is_atomic, space)
            };
            if reported != Some(earlier.site)
                && !self.clocks.orders(earlier, later, space)
                && !releases.as_deref().is_some_and(is_acquired)
            {
                reported = Some(earlier.site);
                report::race(
                    context,
                    zone,
                    visit.address + offset,
                    [earlier, later],
                    self.clocks.unfenced_barrier[space],
                );
            }
        }
    }
}
