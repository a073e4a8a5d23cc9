//! Records the bytes that a watched launch touches, and checks that all work-items reach each barrier.
//!
//! Such a launch runs a second translation of the kernel, so the plain one pays nothing.

use weftcl_exec::{Environment, FaultKind, Marker, Reach, Use};
use weftcl_host::cpu::per_isa;
use weftcl_plan::Bound;

use super::STRIP;
use super::access::LaneTarget;
use super::batch::{Batch, Pause};
use super::code::{AccessStep, Code, Step};
use super::mask::SetBits;
use super::register::Affine;
use crate::probe::Prober;

per_isa! {
    /// Runs before the access itself, which may overwrite the registers of its address.
    pub unsafe fn note<>(batch: &mut Batch, environment: &Environment, access: &AccessStep) {
        note_bytes(batch, environment, access);
    }
}

#[inline(always)]
fn note_bytes(batch: &mut Batch, environment: &Environment, access: &AccessStep) {
    let (how, size) = (Use { is_write: access.is_write, is_atomic: access.atomic.is_some() }, access.size);
    let mut touched = environment.bindings.touched.borrow_mut();
    let regular = batch.regular_address(environment, access).map(|(address, _)| address);
    let inside = match (regular, access.bound) {
        (_, Bound::Slot(_)) => return,
        (Some(address), _) => address.at(batch.active.corner),
        (None, Bound::Object(object)) if environment.reach_of(object) == Reach::Object => {
            environment.bindings.objects[object].region.start()
        }
        // Each lane may be in another object.
        (None, _) => {
            return batch.visit_addresses(environment, access, |_, address| {
                let found = address.and_then(|address| Some((touched.marker(how, address)?, address)));
                found.into_iter().for_each(|(mut marker, address)| marker.mark(address, size));
            });
        }
    };
    let Some(mut marker) = touched.marker(how, inside) else { return };
    match regular {
        Some(address) if address.is_uniform() => marker.mark(address.base, size),
        Some(address) => note_regular(batch, address, size, marker),
        None => batch.visit_targets(
            environment,
            access,
            #[inline(always)]
            move |target| match target {
                LaneTarget::Strip { address, .. } => marker.mark(address, STRIP as u64 * size),
                LaneTarget::Lane { address: Some(address), .. } => marker.mark(address, size),
                LaneTarget::Lane { address: None, .. } => {}
            },
        ),
    }
}

/// Out of line, so that its loops have the registers to themselves.
#[inline(never)]
fn note_regular(batch: &Batch, address: Affine, size: u64, mut marker: Marker<'_>) {
    let (active, mut previous) = (&batch.active, None);
    let is_rectangle = active.count == active.rectangle_size();
    batch.for_each_stretch(
        address,
        #[inline(always)]
        move |first, length, start, step| {
            let is_whole = (first, first + length) == (active.first, active.last + 1);
            let is_unbroken = if is_whole { length == active.count } else { is_rectangle };
            let at = move |lane: usize| start.wrapping_add_signed(step.wrapping_mul(lane as i64));
            if is_unbroken && step.unsigned_abs() <= size {
                if previous.replace(start) != Some(start) {
                    marker.mark(start.min(at(length - 1)), start.abs_diff(at(length - 1)) + size);
                }
            } else if is_whole {
                for strip in SetBits(active.strips) {
                    marker.mark_lanes(
                        at((strip * STRIP).wrapping_sub(first)),
                        step,
                        active.mask.strip(strip),
                        size,
                    );
                }
            } else {
                let lanes = (0..length).filter(|lane| active.mask.contains(first + lane));
                lanes.for_each(|lane| marker.mark(at(lane), size));
            }
        },
    );
}

/// Reports a barrier that is about to open although only part of the work-group has reached it.
pub fn check_barrier(batches: &[Batch], code: &Code, environment: &Environment, prober: &mut Option<Prober>) {
    let waiting = || batches.iter().filter(|batch| batch.pause == Pause::AtBarrier);
    let Some(first) = waiting().next() else { return };
    let Step::WatchedBarrier(line) = code.steps[first.next as usize - 1] else { return };
    if let Some(prober) = prober {
        prober.observer.open_barrier(environment);
    }
    let arrived: usize =
        waiting().filter(|batch| batch.next == first.next).map(|batch| batch.active.count).sum();
    let all = first.tile.items_in_unit();
    if arrived < all {
        environment.report(
            FaultKind::Barrier,
            None,
            first.fault_site(environment, first.active.first, line),
            || format!("waits at a barrier that only {arrived} of its group's {all} work-items reach"),
        );
    }
}
