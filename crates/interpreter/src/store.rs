//! Runs stores. Where lanes write the same address, the last one wins.

use weftcl_builtins::pointer;
use weftcl_exec::Environment;
use weftcl_host::cpu::per_isa;
use weftcl_ir::MAX_ACCESS_VALUES;

use super::STRIP;
use super::access::LaneTarget;
use super::batch::Batch;
use super::code::AccessStep;
use super::lanes::{LaneView, LaneWord};
use super::load::copy_lanes;
use super::mask::SetBits;
use super::register::Affine;

per_isa! {
    /// The access's values must be of `T`'s size.
    pub unsafe fn store<T: LaneWord>(batch: &mut Batch, environment: &Environment, access: &AccessStep) {
        let address = batch.regular_address(environment, access).map(|(address, _)| address);
        if let [value] = access.values[..] {
            let view = batch.registers.view(value);
            // SAFETY: the view is of a `T`, and a regular address has been checked.
            unsafe {
                match address {
                    Some(address) => store_regular::<T>(batch, view, address),
                    None => scatter::<T>(batch, environment, access, view),
                }
            }
            return batch.finish_partial_lanes(access);
        }
        let mut views = [batch.registers.view(access.values[0]); MAX_ACCESS_VALUES];
        views.iter_mut().zip(&access.values).for_each(|(view, &value)| *view = batch.registers.view(value));
        // SAFETY: the views are of `T`s, and a regular address has been checked.
        unsafe {
            match (address, &views[..access.values.len()]) {
                (Some(address), &[a, b]) => store_vectors::<T>(batch, &[a, b], address),
                (Some(address), &[a, b, c, d]) => store_vectors::<T>(batch, &[a, b, c, d], address),
                (Some(address), views) => store_vectors::<T>(batch, views, address),
                (None, &[a, b]) => batch.visit_addresses(environment, access, |lane, address| write_lane::<T>(&[a, b], lane, address)),
                (None, views) => batch.visit_addresses(environment, access, |lane, address| {
                    write_lane::<T>(views, lane, address)
                }),
            }
        }
        batch.finish_partial_lanes(access);
    }
}

/// # Safety
/// The views must be of `T`s and hold the lane, and the address must be allowed for all of them.
#[inline(always)]
unsafe fn write_lane<T: LaneWord>(views: &[LaneView], lane: usize, address: Option<u64>) {
    for (index, (view, address)) in views.iter().zip(address.into_iter().cycle()).enumerate() {
        // SAFETY: as the caller promises.
        unsafe { pointer::<T>(address).add(index).write_unaligned(view.get(lane)) };
    }
}

/// # Safety
/// The views must be of `T`s, and `address` allowed in the whole rectangle of active lanes.
#[inline(always)]
unsafe fn store_vectors<T: LaneWord>(batch: &Batch, views: &[LaneView], address: Affine) {
    let active = &batch.active;
    batch.for_each_stretch(
        address,
        #[inline(always)]
        |first, length, mut address, step| {
            for lane in first..first + length {
                if active.mask.contains(lane) {
                    // SAFETY: as the caller promises.
                    unsafe { write_lane::<T>(views, lane, Some(address)) };
                }
                address = address.wrapping_add_signed(step);
            }
        },
    );
}

/// # Safety
/// The view must be of a `T`, and `address` allowed in the whole rectangle of active lanes.
#[inline(always)]
unsafe fn store_regular<T: LaneWord>(batch: &Batch, view: LaneView, address: Affine) {
    let (active, size) = (&batch.active, size_of::<T>());
    let is_whole_rectangle = active.count == active.rectangle_size();
    // SAFETY: only active lanes are written, as the caller allows.
    unsafe {
        if address.is_uniform() {
            write_lane::<T>(&[view], active.last, Some(address.base));
        } else if batch.registers.linear_step(address) == Some(size as i64) {
            store_consecutive::<T>(batch, view, pointer(address.base));
        } else if is_whole_rectangle && address.steps[0] == size as i64 && view.lane_mask == usize::MAX {
            batch.for_each_stretch(
                address,
                #[inline(always)]
                |first, length, start, _| {
                    copy_lanes(view.start.cast::<T>().add(first), pointer(start), length);
                },
            );
        } else {
            store_vectors::<T>(batch, &[view], address);
        }
    }
}

/// # Safety
/// The view must be of a `T`, and the active lanes of the array at `start` must be writable.
#[inline(always)]
pub unsafe fn store_consecutive<T: LaneWord>(batch: &Batch, view: LaneView, start: *mut T) {
    for strip in SetBits(batch.active.strips) {
        let (from, to) = (view.strip(strip, size_of::<T>()).cast::<T>(), start.wrapping_add(strip * STRIP));
        // SAFETY: only active lanes are written, as the caller allows.
        unsafe {
            match batch.active.mask.strip(strip) {
                u32::MAX => copy_lanes(from, to, STRIP),
                lanes => {
                    // Most partial strips are a run of lanes, so each full group of eight is copied at once.
                    for (eight, lanes) in lanes.to_le_bytes().into_iter().enumerate() {
                        let (from, to) = (from.add(eight * 8), to.wrapping_add(eight * 8));
                        match lanes {
                            u8::MAX => copy_lanes(from, to, 8),
                            _ => SetBits(lanes.into()).for_each(|lane| {
                                to.wrapping_add(lane).write_unaligned(from.add(lane).read())
                            }),
                        }
                    }
                }
            }
        }
    }
}

/// # Safety
/// The view must be of a `T`.
#[inline(always)]
unsafe fn scatter<T: LaneWord>(
    batch: &mut Batch,
    environment: &Environment,
    access: &AccessStep,
    view: LaneView,
) {
    // SAFETY: the targets have been checked.
    batch.visit_targets(
        environment,
        access,
        #[inline(always)]
        |target| unsafe {
            match target {
                LaneTarget::Strip { strip, address } => {
                    copy_lanes::<T>(view.strip(strip, size_of::<T>()).cast(), pointer(address), STRIP)
                }
                LaneTarget::Lane { lane, address } => write_lane::<T>(&[view], lane, address),
            }
        },
    );
}
