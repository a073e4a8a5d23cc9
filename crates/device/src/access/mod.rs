//! Bounds the bytes that each chunk of a launch may touch, so that a later command can start on the rest.

mod account;
mod known;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;
use weftcl_scheduler::SMALL_NANOS;

use parking_lot::Mutex;
use weftcl_builtins::Region;
use weftcl_exec::{Argument, Invocation, Reach};
use weftcl_ir::ParameterKind;
use weftcl_ir::analysis::{MemorySite, Origin, Origins, ValueRanges, integer_slice, sites};
use weftcl_plan::{Bound, Plan};
use weftcl_scheduler::{AccessWindow, ChunkBytes, Obstacle};

pub use self::account::ChainAccount;
use self::known::{IdBox, LaunchBounds};

/// Larger kernels take longer to analyse, and gain less from the cache.
const MAX_INSTRUCTIONS: usize = 2_000;
/// With more private memory than this, a launch may well fail for lack of it.
const MAX_PRIVATE_BYTES: u64 = 16 << 10;
const MAX_WINDOWS_PER_OBJECT: usize = 8;
const MAX_SPLITS: usize = 64;
const REMEMBERED_ANALYSES: usize = 64;
/// An analysis must take no more than this fraction of the time of the launches that have asked for it.
const COST_DIVISOR: u64 = 8;
/// What each instruction is guessed to cost the analysis of one chunk, until that has been measured.
const NANOS_PER_INSTRUCTION: u64 = 50;

/// The part of the access analysis that all launches of a kernel share.
pub struct AccessAnalysis {
    /// The accesses of the kernel's own function to memory that other commands can see, with their objects.
    sites: Vec<(MemorySite, usize)>,
    /// The objects that called functions touch, and whether they write.
    callee_accesses: Vec<(usize, bool)>,
    /// The parameter words that addresses and branches depend on.
    steering: Vec<usize>,
    recent: Mutex<VecDeque<Inquiry>>,
    nanos_per_chunk: AtomicU64,
}

/// The launches that have the same windows.
struct Inquiry {
    key: Vec<u64>,
    /// Their time so far.
    nanos: u64,
    windows: Option<ObjectWindows>,
}

/// Pairs of an object and an access window, which is relative to the kernel's pointer to that object.
type ObjectWindows = Arc<[(usize, AccessWindow)]>;

impl AccessAnalysis {
    /// The error says why the kernel's launches must run whole.
    pub fn new(plan: &Plan) -> Result<AccessAnalysis, Obstacle> {
        let traits = &plan.traits;
        let obstacles = [
            (traits.prints, Obstacle::Prints),
            (traits.acts_outside_memory, Obstacle::Opaque),
            (traits.yields, Obstacle::MayWait),
            (traits.private_bytes > MAX_PRIVATE_BYTES, Obstacle::MayFail),
            (traits.size > MAX_INSTRUCTIONS, Obstacle::TooLarge),
        ];
        if let Some((_, reason)) = obstacles.into_iter().find(|(applies, _)| *applies) {
            return Err(reason);
        }
        let (mut own, mut callee_accesses) = (Vec::new(), Vec::new());
        for routine in &plan.routines {
            let origins = Origins::new(&routine.function, &routine.schedule.cfg);
            let is_entry = std::ptr::eq(routine, plan.entry());
            for site in sites(&routine.function, &routine.schedule) {
                let bound = match origins.of(site.target) {
                    Origin::Parameter(word) if site.pixel.is_some() && is_entry => Bound::Object(word),
                    _ if site.pixel.is_some() => Bound::Unknown,
                    origin => plan.bound_of(origin, routine),
                };
                match bound {
                    _ if plan.is_exclusive(bound) => {}
                    _ if site.is_signal => return Err(Obstacle::Signals),
                    Bound::Object(object) if is_entry => own.push((site, object)),
                    Bound::Object(object) => callee_accesses.push((object, site.is_write)),
                    _ => return Err(Obstacle::IndirectAccess),
                }
            }
        }
        callee_accesses.sort_unstable();
        callee_accesses.dedup();
        let kernel = &plan.entry().function;
        let slice = integer_slice(kernel, own.iter().flat_map(|(site, _)| site.coordinates()));
        let steering =
            (0..kernel.params().len()).filter(|&word| slice.contains(kernel.params()[word])).collect();
        let nanos_per_chunk = AtomicU64::new(kernel.size() as u64 * NANOS_PER_INSTRUCTION);
        Ok(AccessAnalysis {
            sites: own,
            callee_accesses,
            steering,
            recent: Mutex::default(),
            nanos_per_chunk,
        })
    }

    /// Estimates the bytes per unit of the array that the launch traverses fastest. The result is never zero.
    pub fn bytes_per_unit(&self, launch: &Invocation, plan: &Plan) -> u64 {
        let of_object = |object: usize| {
            let (_, region, _) = shared_object(launch, plan, object)?;
            // A launch may use a small part of a large buffer.
            let sizes = self.sites.iter().filter(|(_, own)| *own == object).map(|(site, _)| site.size);
            let most = sizes.sum::<u64>() * launch.grid.items_per_unit();
            Some((region.size() / launch.grid.unit_count()).min(if plan.traits.has_loop {
                u64::MAX
            } else {
                most
            }))
        };
        let all = (0..plan.words.len()).filter_map(of_object);
        all.fold(launch.grid.items_per_unit(), u64::max)
    }

    /// Returns the launch's access windows for chunks of `chunk_units` units, in absolute addresses. The analysis may
    /// take a share of `launch_nanos`.
    pub fn windows(
        &self,
        launch: &Invocation,
        plan: &Plan,
        chunk_units: u64,
        launch_nanos: u64,
    ) -> Result<Vec<AccessWindow>, Obstacle> {
        let analysis = self.analyse_if_worth_it(launch, plan, chunk_units, launch_nanos)?;
        let placed = analysis.iter().filter_map(|(object, window)| {
            let (address, region, reach) = shared_object(launch, plan, *object)?;
            let bytes = |region: Region| region.start() as i64..(region.start() + region.size()) as i64;
            let placed =
                window.placed(address as i64, &reach.extent(region).map_or(i64::MIN..i64::MAX, bytes));
            // Nothing tells whether the host is watching another allocation.
            let is_lost =
                reach.extent(region).is_none() && placed.is_write && !placed.stays_in(&bytes(region));
            Some(if is_lost { Err(Obstacle::IndirectAccess) } else { Ok(placed) })
        });
        placed.collect()
    }

    /// Launches whose arguments keep changing would each pay for an analysis, so those get one only if it is cheap.
    fn analyse_if_worth_it(
        &self,
        launch: &Invocation,
        plan: &Plan,
        chunk_units: u64,
        launch_nanos: u64,
    ) -> Result<ObjectWindows, Obstacle> {
        let key = self.key(launch, plan, chunk_units);
        // After a fork the lock may never come free.
        let known = self.recent.try_lock().and_then(|mut recent| {
            let inquiry = recent.iter_mut().find(|it| it.key == key)?;
            inquiry.nanos = inquiry.nanos.saturating_add(launch_nanos);
            Some((inquiry.nanos, inquiry.windows.clone()))
        });
        let nanos = match known {
            Some((_, Some(windows))) => return Ok(windows),
            Some((nanos, None)) => nanos,
            None => launch_nanos,
        };
        let (chunks, start) = (launch.grid.unit_count().div_ceil(chunk_units) + 1, Instant::now());
        let cost = chunks * self.nanos_per_chunk.load(Relaxed);
        let is_worth_it = cost <= SMALL_NANOS.max(nanos / COST_DIVISOR);
        let windows = is_worth_it.then(|| self.analyse(launch, plan, chunk_units));
        if is_worth_it {
            self.nanos_per_chunk.store(start.elapsed().as_nanos() as u64 / chunks, Relaxed);
        }
        if let Some(mut recent) = self.recent.try_lock() {
            recent.retain(|it| it.key != key);
            recent.truncate(REMEMBERED_ANALYSES - 1);
            recent.push_front(Inquiry { key, nanos, windows: windows.clone() });
        }
        windows.ok_or(Obstacle::Costly)
    }

    /// Builds the cache key, from everything that an analysis depends on.
    fn key(&self, launch: &Invocation, plan: &Plan, chunk_units: u64) -> Vec<u64> {
        let range = launch.range;
        let sizes = [range.offset, range.global, range.local].into_iter().flatten();
        let mut key: Vec<u64> = sizes.map(|size| size as u64).collect();
        key.extend([range.dimensions.into(), chunk_units]);
        let types = plan.entry().function.types_of(plan.entry().function.params());
        for &index in &self.steering {
            let word = &plan.words[index];
            match (&word.kind, &launch.arguments[word.parameter]) {
                (ParameterKind::Struct { .. }, Argument::Bytes(bytes)) => {
                    key.extend(bytes.iter().map(|&byte| u64::from(byte)));
                }
                (_, Argument::Image(image)) => {
                    let pitches = [image.row_pitch, image.slice_pitch];
                    key.extend(image.extent.into_iter().chain(pitches).map(|size| size as u64));
                }
                (_, argument) => key.push(argument.bits(types[index], word.element)),
            }
        }
        key
    }

    fn analyse(&self, launch: &Invocation, plan: &Plan, chunk_units: u64) -> ObjectWindows {
        let (entry, count) = (plan.entry(), launch.grid.unit_count().div_ceil(chunk_units));
        let boxes_of = |chunk: u64| {
            launch.grid.boxes(chunk * chunk_units..launch.grid.unit_count().min((chunk + 1) * chunk_units))
        };
        let bytes_in = |ids: &IdBox| {
            let known = LaunchBounds { launch, plan, ids };
            let ranges = ValueRanges::given(&entry.function, &entry.schedule, &|value| known.bounds(value));
            let of_site = |(site, object): &(MemorySite, usize)| known.bytes_of(site, *object, &ranges);
            Vec::from_iter(self.sites.iter().map(|site| of_site(site).unwrap_or(ANYWHERE)))
        };
        let usual = boxes_of(count / 2).max_by_key(|ids| ids.iter().map(Range::len).product::<usize>());
        let usual = usual.map(|ids| bytes_in(&ids)).unwrap_or_default();
        let (mut pieces, mut splits) = (vec![Vec::<ChunkBytes>::new(); self.sites.len()], 0);
        for chunk in 0..count {
            let mut pending: Vec<IdBox> = boxes_of(chunk).collect();
            while let Some(ids) = pending.pop() {
                let found = bytes_in(&ids);
                // Where an index wraps round, a part of the box reaches to the far end and the rest does not.
                let is_wide = |(own, usual): (&Range<i64>, &Range<i64>)| {
                    own.end - own.start > 8 * (usual.end - usual.start)
                };
                match halves(&ids).filter(|_| splits < MAX_SPLITS && found.iter().zip(&usual).any(is_wide)) {
                    Some(halves) => {
                        pending.extend(halves);
                        splits += 1;
                    }
                    None => pieces.iter_mut().zip(found).for_each(|(all, bytes)| all.push((chunk, bytes))),
                }
            }
        }
        let own = self.sites.iter().zip(&pieces).flat_map(|((site, object), pieces)| {
            AccessWindow::fitted(pieces, site.is_write).into_iter().map(|window| (*object, window))
        });
        let called = self
            .callee_accesses
            .iter()
            .map(|&(object, is_write)| (object, AccessWindow::stationary(ANYWHERE, is_write)));
        merge_windows(own.chain(called)).into()
    }
}

/// Cuts a box across its slowest dimension.
fn halves(ids: &IdBox) -> Option<[IdBox; 2]> {
    let along = (0..3).rfind(|&d| ids[d].len() > 1)?;
    let (middle, mut halves) = (ids[along].start.midpoint(ids[along].end), [ids.clone(), ids.clone()]);
    (halves[0][along].end, halves[1][along].start) = (middle, middle);
    Some(halves)
}

const ANYWHERE: Range<i64> = -AccessWindow::FAR..AccessWindow::FAR;

/// Merges windows that move together. An object that still has too many gets one that covers all of it.
fn merge_windows(windows: impl Iterator<Item = (usize, AccessWindow)>) -> Vec<(usize, AccessWindow)> {
    let mut kept: Vec<(usize, AccessWindow)> = Vec::new();
    for (object, mut window) in windows {
        let is_rival =
            |(other, known): &(usize, AccessWindow)| *other == object && known.is_write == window.is_write;
        if kept.iter().filter(|known| is_rival(known)).count() >= MAX_WINDOWS_PER_OBJECT {
            kept.retain(|known| !is_rival(known));
            window = AccessWindow::stationary(ANYWHERE, window.is_write);
        }
        kept.retain(|(other, known)| {
            window.joined(known).filter(|_| *other == object).map(|both| window = both).is_none()
        });
        kept.push((object, window));
    }
    kept
}

/// The kernel's pointer to an object that other commands can see, the object, and what else the pointer may reach.
fn shared_object(launch: &Invocation, plan: &Plan, object: usize) -> Option<(u64, Region, Reach)> {
    let Some(word) = plan.words.get(object) else {
        let region = launch.program.variables[plan.variables[object - plan.words.len()].id];
        return Some((region.start(), region, Reach::Object));
    };
    match &launch.arguments[word.parameter] {
        &Argument::Pointer { address, region, reach } => Some((address, region, reach)),
        Argument::Image(image) => Some((image.pixels.start(), image.pixels, Reach::Object)),
        _ => None,
    }
}
