//! Atomics. The lanes of a batch take effect in their order.

use super::MAX_LANES;
use super::batch::Batch;
use super::code::Access;
use crate::device::atomic::{AtomicWord, MISALIGNED};
use crate::device::bindings::Environment;
use crate::device::cpu::per_isa;
use crate::device::memory::pointer;
use crate::device::plan::Bound;
use crate::ir::{AddressSpace, Arith, Atomic};

per_isa! {
    /// The access must be an atomic on values of `T`'s size.
    pub unsafe fn atomic<T: AtomicWord>(batch: &mut Batch, environment: &Environment, access: &Access) {
        // SAFETY: as the caller promises.
        unsafe { run::<T>(batch, environment, access) };
    }
}

/// # Safety
/// As for [`atomic`].
#[inline(always)]
unsafe fn run<T: AtomicWord>(batch: &mut Batch, environment: &Environment, access: &Access) {
    let Some(action) = access.atomic else { return };
    let is_aligned = |address: u64| address.is_multiple_of(size_of::<T>() as u64);
    let shared_address = batch.regular_address(environment, access).map(|(address, _)| address);
    let shared_address = shared_address.filter(|address| address.is_uniform() && is_aligned(address.base));
    if let (Some(address), Atomic::Load) = (shared_address, action.kind) {
        // SAFETY: the address was checked, and nothing is stored.
        let word = unsafe { T::update(address.base, |old| old) };
        return batch.registers.set_uniform(access.values[0].index, word.to_word());
    }

    let views = [1, 2].map(|index| batch.registers.view(access.values[index]));
    // SAFETY: the operands are `T`s, and only active lanes are asked for.
    let operands = |lane: usize| unsafe { [views[0].get::<T>(lane), views[1].get::<T>(lane)] };
    let results = batch.registers.overwrite(access.values[0]).of::<T>().as_mut_ptr();
    // SAFETY: the lane is kept inside the register.
    let set_result = move |lane: usize, word: T| unsafe { results.add(lane % MAX_LANES).write(word) };
    if let Some(address) = shared_address {
        // All lanes at once, so that the batch pays for one locked instruction.
        let change_all = |mut word: T| {
            batch.active.for_each(|lane| {
                set_result(lane, word);
                word = action.apply(word, operands(lane));
            });
            word
        };
        // SAFETY: the address was checked.
        unsafe { T::update(address.base, change_all) };
        return;
    }

    // A work-group runs on one thread, so its local memory needs no locked instructions.
    let is_local = matches!(access.bound, Bound::Object(object) if environment.bindings.objects[object].space == AddressSpace::Local);
    // SAFETY: in each case the address was checked, and is aligned.
    let misaligned = unsafe {
        if is_local && action.kind == Atomic::Update(Arith::Add) {
            let add =
                |old: T, lane| T::from_word(old.to_word().wrapping_add(views[0].get::<T>(lane).to_word()));
            each_lane(batch, environment, access, set_result, |lane, cell: *mut T| {
                cell.replace(add(cell.read(), lane))
            })
        } else {
            each_lane(batch, environment, access, set_result, |lane, cell: *mut T| match is_local {
                true => cell.replace(action.apply(cell.read(), operands(lane))),
                false => action.run(cell.expose_provenance() as u64, operands(lane)),
            })
        }
    };
    if let Some(lane) = misaligned {
        environment.report(batch.tile.global_id(lane, environment.launch.range()), access.line, || {
            MISALIGNED.into()
        });
    }
}

/// Calls `change` for each lane whose address is allowed and aligned. Gives a lane that was misaligned.
#[inline(always)]
fn each_lane<T: AtomicWord>(
    batch: &mut Batch,
    environment: &Environment,
    access: &Access,
    set_result: impl Fn(usize, T),
    change: impl Fn(usize, *mut T) -> T,
) -> Option<usize> {
    let mut misaligned = None;
    batch.visit_targets(
        environment,
        access,
        #[inline(always)]
        |target| {
            target.for_each_lane(
                access.size,
                #[inline(always)]
                |lane, address| match address.map(pointer::<T>) {
                    Some(cell) if cell.is_aligned() => set_result(lane, change(lane, cell)),
                    cell => {
                        misaligned = misaligned.or(cell.map(|_| lane));
                        set_result(lane, T::default());
                    }
                },
            );
        },
    );
    misaligned
}
