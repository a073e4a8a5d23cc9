//! Does what native code leaves to the driver: services, rare operands of math, and accesses that fail a check.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use smallvec::SmallVec;
use weftcl_builtins::{LANES, Region, ServiceCall, math_routine, pointer, run_service};
use weftcl_codegen::{
    AccessKind, AccessSite, BoundsPart, CodeLayout, FrameEntry, HelperTask, ItemOrder, VectorAccess, scratch,
};
use weftcl_exec::{
    AtomicOperation, AtomicWord, Environment, FaultSite, Frames, ItemAccess, PartialAccess, ServiceCaller,
};
use weftcl_host::cpu::native_abi;
use weftcl_ir::analysis::Extension;
use weftcl_ir::{Atomic, Service, SourceLine, Type};
use weftcl_plan::Bound;

use super::frame::Frame;

/// What [`FrameEntry::Host`] points to.
pub struct Host<'a> {
    pub environment: Environment<'a>,
    pub layout: &'a CodeLayout,
    pub arena: Region,
    /// A panic cannot unwind through native code, so it waits here until the code returns.
    pub panic: Cell<Option<Box<dyn std::any::Any + Send>>>,
}

/// One call from native code.
struct HelperCall<'a> {
    host: &'a Host<'a>,
    frame: Frame,
    scratch: *mut u8,
    line: SourceLine,
    displacement: [u64; 3],
}

native_abi! {
    /// # Safety
    /// Only the code that was made with the frame's layout may call it.
    pub unsafe fn helper(frame: Frame, site: u32, scratch: *mut u8) {
        // SAFETY: as the caller promises.
        unsafe { help(frame, site, scratch) }
    }
}

/// # Safety
/// As for [`helper`].
#[inline(always)]
unsafe fn help(frame: Frame, site: u32, scratch: *mut u8) {
    // SAFETY: the runner put its host there, and keeps it alive while the code runs.
    let host = unsafe { &*pointer::<Host>(frame.get(FrameEntry::Host)) };
    let serve = || {
        let site = &host.layout.sites[site as usize];
        let request = HelperCall { host, frame, scratch, line: site.line, displacement: site.displacement };
        match &site.task {
            HelperTask::Access(access) => request.access(access),
            HelperTask::Service { service, operands, results } => (0..host.layout.width)
                .step_by(LANES)
                .for_each(|first| request.service(*service, operands, results, first)),
            HelperTask::Math { math, ty, lanes } => {
                let routine = math_routine(*math, &[*ty]);
                let [a, b, result] = [0, 1, 2].map(|slot| request.at(scratch::slot(slot)));
                // SAFETY: the code has put the operands in their slots, and a slot has room for all lanes.
                unsafe { routine(result, a, b, b, *lanes) }
            }
        }
    };
    if let Err(panic) = catch_unwind(AssertUnwindSafe(serve)) {
        host.panic.set(Some(panic));
    }
}

impl HelperCall<'_> {
    fn at(&self, offset: u64) -> *mut u8 {
        self.scratch.wrapping_add(offset as usize)
    }

    /// Reads element `number` of the array at `offset` in the scratch area.
    fn read<T: Copy>(&self, offset: u64, number: usize) -> T {
        // SAFETY: sites are asked only for what their code has put there.
        unsafe { self.at(offset).cast::<T>().add(number).read() }
    }

    fn active_lanes(&self) -> impl Iterator<Item = usize> + Clone {
        let active: u64 = self.read(scratch::ACTIVE, 0);
        let rests = std::iter::successors(Some(active), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
    }

    fn frames(&self) -> Frames {
        let (Host { environment, layout, arena, .. }, start) =
            (self.host, self.frame.get(FrameEntry::Private));
        let stride = environment.plan.private_memory.frame_stride();
        Frames { all: arena.part(start.wrapping_sub(arena.start()), stride * layout.width as u64), stride }
    }

    fn fault_site(&self, lane: usize) -> FaultSite {
        let words = |entry: fn(u8) -> FrameEntry| [0, 1, 2].map(|d| self.frame.get(entry(d)));
        let (range, [across, down, _]) = (&self.host.environment.launch.grid.range, words(FrameEntry::Size));
        let (mut position, mut group) = (words(FrameEntry::Position), words(FrameEntry::Group));
        (position[0], group[0]) = (position[0] + lane as u64, self.frame.get(FrameEntry::RunningGroup));
        position = [0, 1, 2].map(|d| position[d] + self.displacement[d]);
        match self.host.layout.item_order {
            ItemOrder::Range => group = [0; 3],
            ItemOrder::Rows => {}
            ItemOrder::Linear => {
                position = [position[0] % across, position[0] / across % down, position[0] / across / down]
            }
        }
        let work_item = [0, 1, 2]
            .map(|d| (group[d] * range.local[d] as u64 + position[d]).wrapping_add(range.offset[d] as u64));
        FaultSite { work_item, line: self.line }
    }

    /// Runs a service for up to [`LANES`] lanes, starting at `first`.
    fn service(&self, service: Service, operand_types: &[Type], result_types: &[Type], first: usize) {
        let slot = |(number, ty): (usize, &Type)| self.at(scratch::slot(number) + first as u64 * ty.bytes());
        let operands: SmallVec<[_; 8]> = (0..).zip(operand_types).map(|it| slot(it).cast_const()).collect();
        let results: SmallVec<[_; 4]> = (operands.len()..).zip(result_types).map(slot).collect();
        let caller = ServiceCaller {
            environment: &self.host.environment,
            frames: self.frames(),
            fault_site: &|lane| self.fault_site(first + lane),
        };
        let active = (self.read::<u64>(scratch::ACTIVE, 0) >> first) as u32;
        let call = ServiceCall {
            context: &caller,
            active,
            operands: &operands,
            operand_types,
            results: &results,
            result_types,
        };
        // SAFETY: the types were verified, and each pointer is to a slot of its own.
        unsafe { run_service(service, &call) };
    }

    fn access(&self, site: &AccessSite) {
        let VectorAccess { kind, element, count, is_packed, .. } = site.access;
        let (size, lanes) = (element.bytes() as usize, if site.has_values { site.offsets.len() } else { 1 });
        let mut was_refused = false;
        for lane in self.active_lanes() {
            let access = self.allowed_bytes(site, lane);
            let value = |index: usize| {
                let place =
                    if is_packed { lane % lanes * count + index } else { index * lanes + lane % lanes };
                self.at(scratch::VALUES).wrapping_add(place * size)
            };
            // A value that the lanes share is zero if any of them may not read it.
            let is_settled = was_refused && !site.has_values;
            was_refused |= access.inside.len() < size * count;
            // SAFETY: only bytes that were found to be allowed are touched, and the site has room for its values.
            unsafe {
                match kind {
                    AccessKind::Read if is_settled => {}
                    AccessKind::Read => (0..count).for_each(|index| access.load(index, size, value(index))),
                    AccessKind::Write => (0..count).for_each(|index| access.store(index, size, value(index))),
                    AccessKind::Atomic(kind) => {
                        let run = match size {
                            2 => run_atomic::<u16>,
                            4 => run_atomic::<u32>,
                            _ => run_atomic::<u64>,
                        };
                        run(kind, element, &access, [value(0), value(1)])
                    }
                }
            }
        }
    }

    /// A lane's address, and the bytes from there that it may move.
    fn allowed_bytes(&self, site: &AccessSite, lane: usize) -> PartialAccess {
        let (Host { environment, layout, .. }, access) = (self.host, &site.access);
        let (number, step) = (if site.has_indices { lane } else { 0 }, site.steps[lane]);
        let narrow = || self.read::<u32>(scratch::INDEX, number).wrapping_add(step as u32);
        let index = match access.extension {
            Extension::None => self.read::<u64>(scratch::INDEX, number).wrapping_add_signed(step),
            Extension::Signed => narrow() as i32 as u64,
            Extension::Unsigned => narrow().into(),
        };
        let start = self.read::<u64>(scratch::BASE, 0).wrapping_add_signed(site.offsets[lane]);
        let (address, size, is_write) =
            (start.wrapping_add(index.wrapping_mul(access.scale as u64)), access.bytes(), access.is_write());
        let lane =
            if site.offsets.len() < layout.width { self.frame.get(FrameEntry::Lane) as usize } else { lane };
        if let (Bound::Slot(slot), true) = (access.bound, access.is_element) {
            if index < slot.size / size {
                return PartialAccess { address, inside: 0..size as usize };
            }
            environment.refuse_element(index as u32, slot.size / size, is_write, self.fault_site(lane));
            return PartialAccess { address, inside: 0..0 };
        }
        let frames = self.frames();
        let attempt =
            ItemAccess { address, size, is_write, bound: access.bound, frame: frames.of_lane(lane) };
        let region = environment.region_for(&attempt);
        if !region.allows(address, size, is_write) {
            return PartialAccess {
                address,
                inside: environment.report_out_of_bounds(&attempt, self.fault_site(lane)),
            };
        }
        if let Some(bounds) = access.bounds {
            let is_frame = region == attempt.frame;
            let words = if is_frame { [0, 0, 1] } else { [region.start(), region.size(), 0] };
            for (part, word) in
                [BoundsPart::Start, BoundsPart::Size, BoundsPart::IsFrame].into_iter().zip(words)
            {
                self.frame.set_if_used(layout, FrameEntry::Bounds(bounds, part), word);
            }
        }
        PartialAccess { address, inside: 0..size as usize }
    }
}

/// Leaves the old value in the place of the first operand.
///
/// # Safety
/// The word's allowed bytes must be allowed for the operation, and the two places must have room for a `T` each.
unsafe fn run_atomic<T: AtomicWord>(kind: Atomic, ty: Type, word: &PartialAccess, places: [*mut u8; 2]) {
    let (action, places) = (AtomicOperation::new(kind, ty), places.map(|place| place.cast::<T>()));
    // SAFETY: as the caller promises.
    unsafe {
        let operands = places.map(|place| place.read());
        places[0].write(match word.inside.len() == size_of::<T>() {
            true => action.run(word.address, operands),
            false => action.run_bytewise(word, operands),
        });
    }
}
