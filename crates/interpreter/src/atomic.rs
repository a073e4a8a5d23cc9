//! Runs atomics. The lanes of a batch take effect in lane order, unless commands are shuffled.

use weftcl_builtins::pointer;
use weftcl_exec::Permutation;
use weftcl_exec::{AtomicWord, Environment};
use weftcl_host::config::settings;
use weftcl_host::cpu::per_isa;
use weftcl_ir::{Arith, Atomic};

use super::MAX_LANES;
use super::batch::Batch;
use super::code::AccessStep;
use super::partial::PartialLane;

per_isa! {
    /// The access must be an atomic on values of `T`'s size.
    pub unsafe fn atomic<T: AtomicWord>(batch: &mut Batch, environment: &Environment, access: &AccessStep) {
        // SAFETY: as the caller promises.
        unsafe { run::<T>(batch, environment, access) };
    }
}

/// # Safety
/// As for [`atomic`].
#[inline(always)]
unsafe fn run<T: AtomicWord>(batch: &mut Batch, environment: &Environment, access: &AccessStep) {
    let Some(action) = access.atomic else { return };
    if let Some(seed) = settings().shuffle {
        // SAFETY: as the caller promises.
        return unsafe { run_shuffled::<T>(batch, environment, access, seed) };
    }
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
        // All lanes are applied in one update, so that the batch pays for one locked instruction.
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
    let is_exclusive = environment.plan.is_exclusive(access.bound);
    // SAFETY: in each case the address was checked.
    unsafe {
        let replace = |cell: *mut T, old: T, new: T| {
            cell.write_unaligned(new);
            old
        };
        if is_exclusive && action.kind == Atomic::Update(Arith::Add) {
            each_lane(batch, environment, access, set_result, move |lane, cell: *mut T| {
                let old = cell.read_unaligned();
                replace(
                    cell,
                    old,
                    T::from_word(old.to_word().wrapping_add(views[0].get::<T>(lane).to_word())),
                )
            })
        } else {
            each_lane(batch, environment, access, set_result, |lane, cell: *mut T| match is_exclusive {
                true => {
                    replace(cell, cell.read_unaligned(), action.apply(cell.read_unaligned(), operands(lane)))
                }
                false => action.run(cell.expose_provenance() as u64, operands(lane)),
            })
        }
        for PartialLane { lane, part } in batch.partial_lanes.drain(..) {
            set_result(lane, action.run_bytewise(&part, operands(lane)));
        }
    }
}

/// # Safety
/// As for [`atomic`].
#[cold]
unsafe fn run_shuffled<T: AtomicWord>(
    batch: &mut Batch,
    environment: &Environment,
    access: &AccessStep,
    seed: u64,
) {
    let (Some(action), mut lanes) = (access.atomic, Vec::new()) else { return };
    batch.visit_addresses(environment, access, |lane, address| lanes.push((lane, address)));
    let views = [1, 2].map(|index| batch.registers.view(access.values[index]));
    let order = Permutation::new(seed, lanes.len() as u64);
    let results = batch.registers.overwrite(access.values[0]).of::<T>();
    // SAFETY: the operands are `T`s, only active lanes are asked for, and the addresses were checked.
    unsafe {
        let operands = |lane: usize| views.map(|view| view.get::<T>(lane));
        for (lane, address) in (0..lanes.len()).map(|place| lanes[order.at(place as u64) as usize]) {
            results[lane] = address.map_or(T::default(), |address| action.run(address, operands(lane)));
        }
        for PartialLane { lane, part } in batch.partial_lanes.drain(..) {
            results[lane] = action.run_bytewise(&part, operands(lane));
        }
    }
}

/// Calls `change` for each lane whose address is allowed.
#[inline(always)]
fn each_lane<T: AtomicWord>(
    batch: &mut Batch,
    environment: &Environment,
    access: &AccessStep,
    set_result: impl Fn(usize, T),
    change: impl Fn(usize, *mut T) -> T,
) {
    batch.visit_targets(
        environment,
        access,
        #[inline(always)]
        move |target| {
            target.for_each_lane(
                size_of::<T>() as u64,
                #[inline(always)]
                |lane, address| match address {
                    Some(at) => set_result(lane, change(lane, pointer(at))),
                    None => set_result(lane, T::default()),
                },
            );
        },
    );
}
