//! What native code leaves to the driver: services, shared atomics, and accesses that fail a check.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use smallvec::SmallVec;

use super::frame::{
    AccessKind, AccessSite, BASE_SPILL, Frame, INDEX_SPILL, Layout, STAND_IN_OFFSET, Task, VALUE_SPILL,
};
use super::mapping::WIDEST;
use crate::device::Region;
use crate::device::atomic::{Action, AtomicWord, MISALIGNED};
use crate::device::bindings::{Caller, Environment, Stray};
use crate::device::builtins::{ServiceCall, run_service};
use crate::device::memory::pointer;
use crate::device::plan::Bound;
use crate::ir::analysis::Extension;
use crate::ir::{Atomic, Service, SourceLine, Type};

/// What [`Frame::host`] points to.
pub struct Host<'a> {
    pub environment: Environment<'a>,
    pub layout: &'a Layout,
    pub arena: Region,
    pub has_strayed: Cell<bool>,
    /// A panic cannot unwind through native code, so it waits here until the code returns.
    pub panic: Cell<Option<Box<dyn std::any::Any + Send>>>,
}

/// One call from native code.
struct Request<'a> {
    host: &'a Host<'a>,
    frame: *mut Frame,
    line: SourceLine,
    active: u32,
}

/// # Safety
/// Only the code that was made with the frame's layout may call it.
pub unsafe extern "C" fn helper(frame: *mut Frame, site: u32, active: u32, base: u64, index: u64) {
    // SAFETY: the runner put its host there, and keeps it alive while the code runs.
    let host = unsafe { &*(*frame).host.cast::<Host>() };
    let serve = || {
        let site = &host.layout.sites[site as usize];
        let request = Request { host, frame, line: site.line, active };
        match &site.task {
            Task::Access(access) => request.access(access, base, index),
            Task::Service { service, operands, results } => request.service(*service, operands, results),
        }
    };
    if let Err(panic) = catch_unwind(AssertUnwindSafe(serve)) {
        host.panic.set(Some(panic));
    }
}

impl Request<'_> {
    fn lanes(&self) -> impl Iterator<Item = usize> {
        let mut bits = self.active;
        std::iter::from_fn(move || {
            let lane = (bits != 0).then_some(bits.trailing_zeros() as usize)?;
            bits &= bits - 1;
            Some(lane)
        })
    }

    fn spill<T>(&self, slot: usize) -> *mut T {
        // SAFETY: the frame is valid, and only an address is taken.
        unsafe { (&raw mut (*self.frame).spills[slot]).cast() }
    }

    fn spilled<T: Copy>(&self, slot: usize, lane: usize) -> T {
        // SAFETY: a slot is initialised, aligned and has room for all lanes of any integer.
        unsafe { self.spill::<T>(slot).add(lane % WIDEST).read() }
    }

    fn work_item(&self, lane: usize) -> [u64; 3] {
        // SAFETY: the frame is valid.
        let (first_id, position) = unsafe { ((*self.frame).first_id, (*self.frame).position) };
        let position = self.host.layout.mapping.position_of(position.map(|along| along as usize), lane);
        [0, 1, 2].map(|d| first_id[d].wrapping_add(position[d] as u64))
    }

    fn service(&self, service: Service, operand_types: &[Type], result_types: &[Type]) {
        let operands: SmallVec<[_; 8]> =
            (0..operand_types.len()).map(|slot| self.spill::<u8>(slot).cast_const()).collect();
        let results: SmallVec<[_; 4]> =
            (0..result_types.len()).map(|slot| self.spill::<u8>(operands.len() + slot)).collect();
        let work_item = &|lane| self.work_item(lane);
        let surroundings = &Caller {
            environment: &self.host.environment,
            private: self.host.arena,
            line: self.line,
            work_item,
        };
        let call = ServiceCall {
            surroundings,
            active: self.active,
            operands: &operands,
            operand_types,
            results: &results,
            result_types,
        };
        // SAFETY: the types were verified, and each pointer is to a spill slot of its own.
        unsafe { run_service(service, &call) };
    }

    fn access(&self, site: &AccessSite, base: u64, index: u64) {
        let address_of = |lane: usize| {
            let along =
                |first: u64, stride: i64| first.wrapping_add((stride as u64).wrapping_mul(lane as u64));
            let base =
                site.base_stride.map_or_else(|| self.spilled(BASE_SPILL, lane), |stride| along(base, stride));
            let narrow = || {
                site.index_stride
                    .map_or_else(|| self.spilled(INDEX_SPILL, lane), |stride| along(index, stride) as u32)
            };
            let index = match site.extension {
                Extension::None => site
                    .index_stride
                    .map_or_else(|| self.spilled(INDEX_SPILL, lane), |stride| along(index, stride)),
                Extension::Signed => narrow() as i32 as u64,
                Extension::Unsigned => narrow().into(),
            };
            base.wrapping_add(index.wrapping_mul(site.scale)).wrapping_add(site.displacement)
        };
        let mut known = Region::EMPTY;
        let mut checked = |lane: usize| {
            Some(address_of(lane)).filter(|&address| self.check(site, lane, address, &mut known))
        };
        let size = site.element.bytes() as usize;
        match site.kind {
            AccessKind::Load(stride) => self.lanes().for_each(|lane| {
                let to = self
                    .frame
                    .cast::<u8>()
                    .wrapping_add(STAND_IN_OFFSET)
                    .wrapping_offset(lane as isize * stride as isize);
                // SAFETY: the address was checked, and the stand-in has room for the strides that code uses.
                unsafe {
                    match checked(lane) {
                        Some(address) => to.copy_from_nonoverlapping(pointer(address), size * site.count),
                        None => {
                            to.write_bytes(0, size * site.count);
                            for (byte, memory) in self.overhang(site, address_of(lane), false) {
                                to.add(byte).write(memory.read());
                            }
                        }
                    }
                }
            }),
            AccessKind::Store => self.lanes().for_each(|lane| {
                let value = |index: usize| self.spill::<u8>(VALUE_SPILL + index).wrapping_add(lane * size);
                // SAFETY: only bytes that were checked are written.
                unsafe {
                    match checked(lane).map(pointer::<u8>) {
                        Some(to) => (0..site.count).for_each(|index| {
                            to.add(index * size).copy_from_nonoverlapping(value(index), size)
                        }),
                        None => {
                            for (byte, memory) in self.overhang(site, address_of(lane), true) {
                                memory.write(value(byte / size).add(byte % size).read());
                            }
                        }
                    }
                }
            }),
            AccessKind::Atomic(action) if size == 4 => self.atomic::<u32>(site, action, checked),
            AccessKind::Atomic(action) => self.atomic::<u64>(site, action, checked),
        }
    }

    /// The allowed bytes of an access that failed its check: each one's number and address.
    fn overhang(
        &self,
        site: &AccessSite,
        address: u64,
        is_write: bool,
    ) -> impl Iterator<Item = (usize, *mut u8)> {
        let stray = Stray { address, size: site.bytes(), is_write, object: site.bound.object() };
        let inside =
            if let Bound::Slot(_) = site.bound { 0..0 } else { stray.bytes_inside(&self.host.environment) };
        inside.map(move |byte| (byte as usize, pointer(address.wrapping_add(byte))))
    }

    fn atomic<T: AtomicWord>(
        &self,
        site: &AccessSite,
        action: Action,
        mut checked: impl FnMut(usize) -> Option<u64>,
    ) {
        let mut aligned = |lane: usize| {
            let address = checked(lane)?;
            let is_aligned = address.is_multiple_of(size_of::<T>() as u64);
            if !is_aligned {
                self.host.environment.report(self.work_item(lane), self.line, || MISALIGNED.into());
            }
            is_aligned.then_some(address)
        };
        let operands = |lane: usize| [0, 1].map(|operand| self.spilled::<T>(VALUE_SPILL + operand, lane));
        let mut results = [T::default(); WIDEST];
        if site.base_stride != Some(0) || site.index_stride != Some(0) {
            for (lane, address) in self.lanes().filter_map(|lane| Some((lane, aligned(lane)?))) {
                // SAFETY: the address was checked, and is aligned.
                results[lane] = unsafe { action.run(address, operands(lane)) };
            }
        } else if let Some(address) = self.lanes().next().and_then(aligned) {
            // All lanes at once, so that the batch pays for one locked instruction.
            let change_all = |word: T| {
                self.lanes().fold(word, |old, lane| {
                    results[lane] = old;
                    action.apply(old, operands(lane))
                })
            };
            // SAFETY: the address was checked, and is aligned.
            unsafe { T::update(address, change_all) };
        }
        // SAFETY: a spill slot has room for all lanes.
        unsafe { self.spill::<[T; WIDEST]>(VALUE_SPILL).write(results) };
    }

    /// Whether a lane may make its access. `known` is memory that an earlier lane was allowed.
    #[inline(always)]
    fn check(&self, site: &AccessSite, lane: usize, address: u64, known: &mut Region) -> bool {
        known.contains(address, site.bytes()) || self.look_up(site, lane, address, known)
    }

    fn look_up(&self, site: &AccessSite, lane: usize, address: u64, known: &mut Region) -> bool {
        let (Host { environment, layout, arena, .. }, size) = (self.host, site.bytes());
        let is_write =
            !matches!(site.kind, AccessKind::Load(_) | AccessKind::Atomic(Action { kind: Atomic::Load, .. }));
        let region = match site.bound {
            Bound::Object(object) => environment.bindings.objects[object].region,
            Bound::Unknown => environment
                .find(address, size, is_write, *arena)
                .map_or(Region::EMPTY, |object| object.region),
            Bound::Slot(slot) => {
                // SAFETY: the frame is valid.
                let offset = address
                    .wrapping_sub(unsafe { (*self.frame).private } + slot.offset * layout.width as u64);
                let (element, length) = (offset / (size * layout.width as u64), slot.size / size);
                if site.is_element && element >= length {
                    environment.report_stray_element(element as u32, length, self.work_item(lane), self.line);
                    return false;
                }
                if site.is_element
                    || offset.wrapping_sub(lane as u64 * slot.stride) < (slot.size + 1).saturating_sub(size)
                {
                    return true;
                }
                Region::EMPTY
            }
        };
        if address.wrapping_sub(region.start()) >= region.valid_offsets(size, is_write) {
            if !self.host.has_strayed.replace(true) {
                let object = site.bound.object();
                environment.report_stray(
                    &Stray { address, size, is_write, object },
                    self.work_item(lane),
                    self.line,
                );
            }
            return false;
        }
        *known = region;
        for (entry, word) in site.cache.into_iter().flatten().zip([region.start(), region.size()]) {
            // SAFETY: the table follows the frame, and has this entry.
            unsafe { self.frame.add(1).cast::<u64>().add(entry).write(word) };
        }
        true
    }
}
