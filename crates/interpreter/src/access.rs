//! Computes the address of each lane of an access, and checks its bounds.

use std::mem::MaybeUninit;
use std::num::NonZeroU64;

use weftcl_builtins::Region;
use weftcl_exec::{Environment, Frames, ItemAccess, PartialAccess};
use weftcl_ir::Type;
use weftcl_ir::analysis::Extension;
use weftcl_plan::Bound;

use super::batch::Batch;
use super::code::AccessStep;
use super::lanes::LaneView;
use super::mask::SetBits;
use super::partial::PartialLane;
use super::register::{Affine, LaneUniformity};
use super::{MAX_LANES, STRIP};

/// The addresses at which an access may start: the first `offsets` from `start + lane * lane_stride`.
#[derive(Clone, Copy, Default)]
pub struct LaneBounds {
    start: u64,
    offsets: u64,
    lane_stride: u64,
}

impl LaneBounds {
    #[inline(always)]
    fn of(region: Region, access: &AccessStep) -> LaneBounds {
        LaneBounds {
            start: region.start(),
            offsets: region.valid_offsets(access.size, access.is_write),
            lane_stride: 0,
        }
    }

    #[inline(always)]
    pub fn allows(&self, lane: usize, address: u64) -> bool {
        address.wrapping_sub(self.start).wrapping_sub(lane as u64 * self.lane_stride) < self.offsets
    }
}

/// The checked address of a whole strip, or of one lane.
pub enum LaneTarget {
    /// The whole strip is active and in bounds, and each lane is `access.size` bytes after the last.
    Strip {
        strip: usize,
        address: u64,
    },
    Lane {
        lane: usize,
        address: Option<u64>,
    },
}

fn attempt(access: &AccessStep, address: u64, frame: Region) -> ItemAccess {
    ItemAccess { address, size: access.size, is_write: access.is_write, bound: access.bound, frame }
}

impl Batch {
    #[inline(always)]
    fn bounds(&self, environment: &Environment, access: &AccessStep, address: u64) -> LaneBounds {
        let Frames { all, stride } = self.private.frames;
        let in_frames = |offset: u64, size: u64| LaneBounds {
            start: all.start() + offset,
            offsets: (size + 1).saturating_sub(access.size),
            lane_stride: stride,
        };
        let region = match access.bound {
            Bound::Slot(slot) => return in_frames(slot.offset, slot.size),
            Bound::Unknown if all.contains(address, 1) => return in_frames(0, stride),
            Bound::Object(_) | Bound::Unknown => {
                environment.region_for(&attempt(access, address, Region::EMPTY))
            }
        };
        LaneBounds::of(region, access)
    }

    /// Returns the address if it is uniform or affine, and in bounds in the whole rectangle of active lanes.
    #[inline(always)]
    pub fn regular_address(
        &self,
        environment: &Environment,
        access: &AccessStep,
    ) -> Option<(Affine, LaneBounds)> {
        let (base, index) = (self.registers.get(access.base), self.registers.get(access.index));
        if base.uniformity == LaneUniformity::Varying || index.uniformity == LaneUniformity::Varying {
            return None;
        }
        if let (LaneUniformity::Uniform, Bound::Object(object)) = (base.uniformity, access.bound)
            && let found @ Some(_) = self.in_object(
                base.affine.base,
                index.affine,
                access,
                environment.bindings.objects[object].region,
            )
        {
            return found;
        }
        self.any_regular_address(environment, access)
    }

    /// The usual case: one pointer, and an index that keeps all lanes inside its own object.
    #[inline(always)]
    fn in_object(
        &self,
        pointer: u64,
        index: Affine,
        access: &AccessStep,
        region: Region,
    ) -> Option<(Affine, LaneBounds)> {
        let (active, pointer) = (&self.active, pointer.wrapping_add(access.displacement));
        let bounds = LaneBounds::of(region, access);
        let extended = |bits: u64| match access.extension {
            Extension::None => bits,
            Extension::Signed => bits as i32 as u64,
            Extension::Unsigned => u64::from(bits as u32),
        };
        if index.is_uniform() {
            let address = pointer.wrapping_add(extended(index.base).wrapping_mul(access.scale));
            return bounds.allows(0, address).then_some((Affine::uniform(address), bounds));
        }
        // Within these limits no index wraps in its own type, and no product overflows.
        let wrapped = index.at(active.corner);
        let [across, down] = [0, 1].map(|axis| index.steps[axis].wrapping_mul(active.reach[axis] as i64));
        let low = (extended(wrapped) as i64).wrapping_add(across.min(0)).wrapping_add(down.min(0)) as u64;
        let high = low.wrapping_add(across.unsigned_abs()).wrapping_add(down.unsigned_abs());
        let is_small =
            (low | high | index.steps[0].unsigned_abs() | index.steps[1].unsigned_abs() | access.scale) >> 31
                == 0;
        let is_allowed =
            |index: u64| bounds.allows(0, pointer.wrapping_add(index.wrapping_mul(access.scale)));
        let exact =
            Affine { base: index.base.wrapping_add(extended(wrapped).wrapping_sub(wrapped)), ..index };
        (is_small && is_allowed(low) && is_allowed(high))
            .then(|| (exact.times(access.scale).plus(Affine::uniform(pointer)), bounds))
    }

    #[inline(never)]
    fn any_regular_address(
        &self,
        environment: &Environment,
        access: &AccessStep,
    ) -> Option<(Affine, LaneBounds)> {
        let (base, index) = (self.registers.get(access.base), self.registers.get(access.index));
        let index = match access.extension {
            Extension::None => index.affine,
            extension => index.affine.widen(Type::I32, extension == Extension::Signed, &self.active)?,
        };
        let address = base.affine.plus(index.times(access.scale)).plus(Affine::uniform(access.displacement));
        let bounds = self.bounds(environment, access, address.at(self.active.corner));
        let mut offset = address.plus(Affine::uniform(bounds.start.wrapping_neg()));
        if bounds.lane_stride != 0 {
            offset = offset.plus(self.tile.linear(0, bounds.lane_stride.wrapping_neg()));
        }
        let (_, highest) = offset.range(Type::I64, false, &self.active)?;
        ((highest as u64) < bounds.offsets).then_some((address, bounds))
    }

    /// Checks the active lanes one by one, or a strip at once where its indices are consecutive.
    #[inline(always)]
    pub fn visit_targets(
        &mut self,
        environment: &Environment,
        access: &AccessStep,
        mut visit: impl FnMut(LaneTarget),
    ) {
        let is_base_uniform = self.registers.get(access.base).uniformity == LaneUniformity::Uniform;
        let views = (self.registers.view(access.base), self.registers.view(access.index));
        // SAFETY: the base is an `I64`, and the extension tells the index's type.
        unsafe {
            match (access.extension, is_base_uniform && !matches!(access.bound, Bound::Slot(_))) {
                (Extension::Signed, true) => self.visit_indexed::<u32>(
                    environment,
                    access,
                    views,
                    |index| index as i32 as u64,
                    &mut visit,
                ),
                (Extension::Unsigned, true) => {
                    self.visit_indexed::<u32>(environment, access, views, u64::from, &mut visit)
                }
                (Extension::None, true) => {
                    self.visit_indexed::<u64>(environment, access, views, |index| index, &mut visit)
                }
                (_, false) => self.visit_scattered(environment, access, views, &mut visit),
            }
        }
    }

    /// # Safety
    /// The views are of a uniform `I64` and of an `I`.
    #[inline(always)]
    unsafe fn visit_indexed<I: super::lanes::LaneWord>(
        &mut self,
        environment: &Environment,
        access: &AccessStep,
        (base, indices): (LaneView, LaneView),
        widen: impl Fn(I) -> u64 + Copy,
        visit: &mut impl FnMut(LaneTarget),
    ) {
        // SAFETY: as the caller promises.
        let (base, first) =
            unsafe { (base.get::<u64>(0).wrapping_add(access.displacement), indices.get(self.active.first)) };
        let scale = access.scale;
        let address_of = move |index: I| base.wrapping_add(widen(index).wrapping_mul(scale));
        let (mut bounds, size) = (self.bounds(environment, access, address_of(first)), access.size);
        // Small indices times a small scale cannot wrap, so checking zero and the greatest covers all. They are read again
        // below, which is sound because an index is never borrowed.
        let greatest = self.registers.greatest(access.index, &self.active.mask, self.active.strips);
        let are_allowed = (greatest | scale) >> 31 == 0
            && bounds.lane_stride == 0
            && bounds.allows(0, base)
            && bounds.allows(0, base.wrapping_add(greatest * scale));
        for strip in SetBits(self.active.strips) {
            // SAFETY: as the caller promises.
            let (index, lanes) = (unsafe { indices.strip_reader::<I>(strip) }, self.active.mask.strip(strip));
            let (start, end) = (address_of(index(0)), address_of(index(STRIP - 1)));
            let is_whole = lanes == u32::MAX && bounds.lane_stride == 0;
            if is_whole && scale == size && end.wrapping_sub(start) == (STRIP as u64 - 1) * scale {
                let mut differences = I::default();
                for lane in 0..STRIP {
                    differences =
                        differences | (index(lane) ^ index(0).wrapping_add(I::from_word(lane as u64)));
                }
                if differences == I::default() && bounds.allows(0, start) && bounds.allows(0, end) {
                    visit(LaneTarget::Strip { strip, address: start });
                    continue;
                }
            }
            if are_allowed {
                let mut visit_lane = |lane: usize| {
                    visit(LaneTarget::Lane {
                        lane: strip * STRIP + lane,
                        address: Some(address_of(index(lane))),
                    })
                };
                if is_whole {
                    for lane in 0..STRIP {
                        visit_lane(lane);
                    }
                } else {
                    for lane in SetBits(lanes) {
                        visit_lane(lane);
                    }
                }
                continue;
            }
            for lane in SetBits(lanes) {
                let (address, lane) = (address_of(index(lane)), strip * STRIP + lane);
                if !bounds.allows(lane, address) {
                    bounds = self.bounds_or_report(environment, access, lane, address);
                    if !bounds.allows(lane, address) {
                        visit(LaneTarget::Lane { lane, address: None });
                        continue;
                    }
                }
                visit(LaneTarget::Lane { lane, address: Some(address) });
            }
        }
    }

    /// # Safety
    /// The views are of the access's base and index.
    #[inline(always)]
    unsafe fn visit_scattered(
        &mut self,
        environment: &Environment,
        access: &AccessStep,
        (bases, indices): (LaneView, LaneView),
        visit: &mut impl FnMut(LaneTarget),
    ) {
        let mut bounds = LaneBounds::default();
        let active = self.active;
        active.for_each(|lane| {
            // SAFETY: as the caller promises.
            let (base, index) = unsafe {
                let index = match access.extension {
                    Extension::None => indices.get::<u64>(lane),
                    Extension::Signed => indices.get::<u32>(lane) as i32 as u64,
                    Extension::Unsigned => indices.get::<u32>(lane).into(),
                };
                (bases.get::<u64>(lane), index)
            };
            let address =
                base.wrapping_add(index.wrapping_mul(access.scale)).wrapping_add(access.displacement);
            if !bounds.allows(lane, address) {
                bounds = self.bounds_or_report(environment, access, lane, address);
            }
            visit(LaneTarget::Lane { lane, address: bounds.allows(lane, address).then_some(address) });
        });
    }

    /// Looks up the bounds for a lane that is outside the previous ones. Reports a fault if it is outside these too.
    #[inline(never)]
    fn bounds_or_report(
        &mut self,
        environment: &Environment,
        access: &AccessStep,
        lane: usize,
        address: u64,
    ) -> LaneBounds {
        let bounds = self.bounds(environment, access, address);
        if !bounds.allows(lane, address) {
            self.report_out_of_bounds(environment, access, lane, address);
        }
        bounds
    }

    #[cold]
    pub fn report_out_of_bounds(
        &mut self,
        environment: &Environment,
        access: &AccessStep,
        lane: usize,
        address: u64,
    ) {
        let attempt = attempt(access, address, self.private.frames.of_lane(lane));
        let inside =
            environment.report_out_of_bounds(&attempt, self.fault_site(environment, lane, access.line));
        // A step without values only records the access, so it has no bytes to move.
        if !access.values.is_empty() && !inside.is_empty() {
            self.partial_lanes.push(PartialLane { lane, part: PartialAccess { address, inside } });
        }
    }

    /// Calls `visit` with stretches of lanes, each as its first lane, its length, its first address and the
    /// step between addresses. They cover the rectangle of active lanes.
    #[inline(always)]
    pub fn for_each_stretch(&self, address: Affine, mut visit: impl FnMut(usize, usize, u64, i64)) {
        let (active, width) = (&self.active, self.tile.width);
        if let Some(step) = self.registers.linear_step(address) {
            let start = address.base.wrapping_add((step as u64).wrapping_mul(active.first as u64));
            return visit(active.first, active.last - active.first + 1, start, step);
        }
        let ([column, top], [across, down]) = (active.corner, active.reach);
        let mut start = address.at(active.corner);
        for row in top..=top + down {
            visit(row * width + column, across + 1, start, address.steps[0]);
            start = start.wrapping_add_signed(address.steps[1]);
        }
    }
}

impl Batch {
    /// Checks the active lanes, and calls `visit` with each one's address. One copy of the checks serves all such callers.
    #[inline(always)]
    pub fn visit_addresses(
        &mut self,
        environment: &Environment,
        access: &AccessStep,
        mut visit: impl FnMut(usize, Option<u64>),
    ) {
        let mut addresses = [MaybeUninit::uninit(); MAX_LANES];
        self.find_addresses(environment, access, &mut addresses);
        self.active.for_each(|lane| {
            // SAFETY: each active lane has been visited.
            visit(lane, unsafe { addresses[lane % MAX_LANES].assume_init() }.map(NonZeroU64::get))
        });
    }

    #[inline(never)]
    fn find_addresses(
        &mut self,
        environment: &Environment,
        access: &AccessStep,
        addresses: &mut [MaybeUninit<Option<NonZeroU64>>; MAX_LANES],
    ) {
        self.visit_targets(
            environment,
            access,
            #[inline(always)]
            |target| {
                target.for_each_lane(
                    access.size,
                    #[inline(always)]
                    |lane, address| {
                        addresses[lane % MAX_LANES].write(address.and_then(NonZeroU64::new));
                    },
                )
            },
        );
    }
}

impl LaneTarget {
    #[inline(always)]
    pub fn for_each_lane(self, size: u64, mut visit: impl FnMut(usize, Option<u64>)) {
        match self {
            LaneTarget::Strip { strip, address } => {
                (0..STRIP).for_each(|lane| visit(strip * STRIP + lane, Some(address + lane as u64 * size)))
            }
            LaneTarget::Lane { lane, address } => visit(lane, address),
        }
    }
}
