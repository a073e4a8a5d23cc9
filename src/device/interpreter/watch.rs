//! What only a watched launch does: noting the bytes it touches, and checking that barriers are reached by all.
//!
//! Such a launch runs a second translation of the kernel, so the plain one pays nothing.

use super::CHUNK;
use super::access::Target;
use super::batch::{Batch, Pause};
use super::code::{Access, Code, Step};
use crate::device::Use;
use crate::device::bindings::Environment;
use crate::device::cpu::per_isa;
use crate::device::plan::Bound;
use crate::ir::AddressSpace;

per_isa! {
    /// Runs before the access itself, which may overwrite the registers of its address.
    pub unsafe fn note<>(batch: &mut Batch, environment: &Environment, access: &Access) {
        note_bytes(batch, environment, access);
    }
}

#[inline(always)]
fn note_bytes(batch: &mut Batch, environment: &Environment, access: &Access) {
    let is_shared = match access.bound {
        Bound::Object(object) => {
            matches!(
                environment.bindings.objects[object].space,
                AddressSpace::Global | AddressSpace::Constant
            )
        }
        Bound::Slot(_) => false,
        Bound::Unknown => true,
    };
    let footprint = environment.outcome.footprint().filter(|footprint| is_shared && !footprint.is_empty());
    let Some(footprint) = footprint else { return };
    let how = Use { is_write: access.is_write, is_atomic: access.atomic.is_some() };
    let (mut marker, size) = (footprint.marker(how), access.size);
    let Some((address, _)) = batch.regular_address(environment, access) else {
        return batch.visit_targets(
            environment,
            access,
            #[inline(always)]
            |target| match target {
                Target::Chunk { address, .. } => marker.mark(address, CHUNK as u64 * size),
                Target::Lane { address: Some(address), .. } => marker.mark(address, size),
                Target::Lane { address: None, .. } => {}
            },
        );
    };
    if address.is_uniform() {
        return marker.mark(address.base, size);
    }
    let (active, mut previous) = (&batch.active, None);
    let is_rectangle = active.count == active.rectangle_size();
    batch.for_each_stretch(
        address,
        #[inline(always)]
        |first, length, start, step| {
            let is_unbroken = match length == active.last - active.first + 1 {
                true => length == active.count,
                false => is_rectangle,
            };
            let at = |lane: usize| start.wrapping_add_signed(step.wrapping_mul(lane as i64));
            if !is_unbroken || step.unsigned_abs() > size {
                let lanes = (0..length).filter(|lane| active.mask.contains(first + lane));
                lanes.for_each(|lane| marker.mark(at(lane), size));
            } else if previous.replace(start) != Some(start) {
                marker.mark(start.min(at(length - 1)), start.abs_diff(at(length - 1)) + size);
            }
        },
    );
}

/// A barrier is about to open for those of a group's batches that wait at one.
pub fn check_barrier(batches: &[Batch], code: &Code, environment: &Environment) {
    let waiting = || batches.iter().filter(|batch| batch.pause == Pause::AtBarrier);
    let Some(first) = waiting().next() else { return };
    let Step::WatchedBarrier(line) = code.steps[first.next as usize - 1] else { return };
    let arrived: usize =
        waiting().filter(|batch| batch.next == first.next).map(|batch| batch.active.count).sum();
    let all = first.tile.items_in_unit();
    if arrived < all {
        environment.report(
            first.tile.global_id(first.active.first, environment.launch.range()),
            line,
            || format!("waits at a barrier that only {arrived} of its group's {all} work-items reach"),
        );
    }
}
