//! What only a watched launch does: noting the bytes it touches, and checking that barriers are reached by all.
//!
//! Such a launch runs a second translation of the kernel, so the plain one pays nothing.

use super::access::Target;
use super::batch::{Batch, Pause};
use super::code::{Access, Code, Step};
use super::register::Affine;
use super::{CHUNK, MAX_LANES};
use crate::device::Use;
use crate::device::bindings::Environment;
use crate::device::cpu::per_isa;
use crate::device::footprint::Marker;
use crate::device::plan::Bound;
use crate::ir::AddressSpace;

type Addresses = arrayvec::ArrayVec<u64, MAX_LANES>;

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
    let mut sheet = environment.bindings.sheet.borrow_mut();
    if !is_shared || sheet.is_empty() {
        return;
    }
    let how = Use { is_write: access.is_write, is_atomic: access.atomic.is_some() };
    let (mut marker, size) = (sheet.marker(how), access.size);
    let mut scattered = Addresses::new();
    match batch.regular_address(environment, access) {
        Some((address, _)) if address.is_uniform() => marker.mark(address.base, size),
        Some((address, _)) => note_regular(batch, address, size, &mut marker, &mut scattered),
        None => batch.visit_targets(
            environment,
            access,
            #[inline(always)]
            |target| match target {
                Target::Chunk { address, .. } => marker.mark(address, CHUNK as u64 * size),
                Target::Lane { address: Some(address), .. } => scattered.push(address),
                Target::Lane { address: None, .. } => {}
            },
        ),
    }
    marker.mark_each(&scattered, size);
}

/// Marks the unbroken stretches, and lists the addresses of the other lanes.
#[inline(always)]
fn note_regular(
    batch: &Batch,
    address: Affine,
    size: u64,
    marker: &mut Marker<'_>,
    scattered: &mut Addresses,
) {
    let (active, mut previous) = (&batch.active, None);
    let is_rectangle = active.count == active.rectangle_size();
    batch.for_each_stretch(
        address,
        #[inline(always)]
        |first, length, start, step| {
            let is_whole = length == active.last - active.first + 1;
            let is_unbroken = if is_whole { length == active.count } else { is_rectangle };
            let at = |lane: usize| start.wrapping_add_signed(step.wrapping_mul(lane as i64));
            if is_unbroken && step.unsigned_abs() <= size {
                if previous.replace(start) != Some(start) {
                    marker.mark(start.min(at(length - 1)), start.abs_diff(at(length - 1)) + size);
                }
            } else if is_whole {
                active.for_each(|lane| scattered.push(at(lane - first)));
            } else {
                scattered.extend((0..length).filter(|lane| active.mask.contains(first + lane)).map(at));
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
