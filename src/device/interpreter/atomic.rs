//! Atomics. The lanes of a batch take effect in their order.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::MAX_LANES;
use super::access::pointer;
use super::batch::Batch;
use super::code::{Access, AtomicAction, Bound};
use super::lanes::{View, Word};
use crate::device::bindings::Environment;
use crate::ir::{AddressSpace, Arith, Atomic};

/// Every method needs an aligned address that may be accessed.
pub trait AtomicWord: Word {
    /// Stores what `change` makes of the old value, unless that is the same, and gives the old value.
    unsafe fn update(address: u64, change: impl FnMut(Self) -> Self) -> Self;
    unsafe fn fetch_add(address: u64, operand: Self) -> Self;
}

macro_rules! atomic_words {
    ($($word:ty: $atomic:ty),*) => {$(
        impl AtomicWord for $word {
            #[inline(always)]
            unsafe fn update(address: u64, mut change: impl FnMut(Self) -> Self) -> Self {
                // SAFETY: as the caller promises.
                let cell = unsafe { <$atomic>::from_ptr(pointer(address)) };
                let (Ok(old) | Err(old)) = cell.fetch_update(SeqCst, SeqCst, |old| Some(change(old)).filter(|&new| new != old));
                old
            }

            #[inline(always)]
            unsafe fn fetch_add(address: u64, operand: Self) -> Self {
                // SAFETY: as the caller promises.
                unsafe { <$atomic>::from_ptr(pointer(address)) }.fetch_add(operand, SeqCst)
            }
        }
    )*};
}
atomic_words!(u32: AtomicU32, u64: AtomicU64);

#[derive(Clone, Copy)]
struct Change {
    action: AtomicAction,
    operands: [View; 2],
}

impl Change {
    /// The value that a lane leaves in place of `old`.
    ///
    /// # Safety
    /// The operands must be `T`s, and the lane active.
    #[inline(always)]
    unsafe fn apply<T: Word>(&self, lane: usize, old: T) -> T {
        // SAFETY: as the caller promises. The arithmetic was chosen for this CPU.
        unsafe {
            let operand: T = self.operands[0].get(lane);
            match (self.action.kind, self.action.combine) {
                (Atomic::Update(Arith::Add), _) => old.wrapping_add(operand),
                (_, Some(combine)) => T::from_word(combine(old.to_word(), operand.to_word(), 0)),
                (Atomic::Exchange, _) => operand,
                (Atomic::CompareExchange, _) if old == operand => self.operands[1].get(lane),
                _ => old,
            }
        }
    }
}

/// # Safety
/// The access must be an atomic on values of `T`'s size.
pub unsafe fn atomic<T: AtomicWord>(batch: &mut Batch, environment: &Environment, access: &Access) {
    let Some(action) = access.atomic else { return };
    let is_aligned = |address: u64| address.is_multiple_of(size_of::<T>() as u64);
    let shared_address = batch.regular_address(environment, access).map(|(address, _)| address);
    let shared_address = shared_address.filter(|address| address.is_uniform() && is_aligned(address.base));
    if let (Some(address), Atomic::Load) = (shared_address, action.kind) {
        // SAFETY: the address was checked, and nothing is stored.
        let word = unsafe { T::update(address.base, |old| old) };
        return batch.registers.set_uniform(access.values[0].index, word.to_word());
    }

    let change = Change { action, operands: [1, 2].map(|index| batch.registers.view(access.values[index])) };
    let results = batch.registers.overwrite(access.values[0]).of::<T>().as_mut_ptr();
    // SAFETY: the lane is kept inside the register.
    let set_result = |lane: usize, word: T| unsafe { results.add(lane % MAX_LANES).write(word) };
    if let Some(address) = shared_address {
        // All lanes at once, so that the batch pays for one locked instruction.
        let change_all = |mut word: T| {
            batch.active.for_each(|lane| {
                set_result(lane, word);
                // SAFETY: the operands are `T`s, and the lane is active.
                word = unsafe { change.apply(lane, word) };
            });
            word
        };
        // SAFETY: the address was checked.
        unsafe { T::update(address.base, change_all) };
        return;
    }

    // A work-group runs on one thread, so its local memory needs no locked instructions.
    let is_local = matches!(access.bound, Bound::Object(object) if environment.bindings.objects[object].space == AddressSpace::Local);
    let mut misaligned = None;
    let mut visit = |lane: usize, address: Option<u64>| {
        // SAFETY: the address was checked and is aligned, the operands are `T`s, and the lane is active.
        let old = unsafe {
            match address {
                None => T::default(),
                Some(address) if !is_aligned(address) => {
                    misaligned = Some(lane);
                    T::default()
                }
                Some(address) if is_local => {
                    let cell = pointer::<T>(address);
                    cell.replace(change.apply(lane, cell.read()))
                }
                Some(address) if action.kind == Atomic::Update(Arith::Add) => {
                    T::fetch_add(address, change.operands[0].get(lane))
                }
                Some(address) => T::update(address, |old| change.apply(lane, old)),
            }
        };
        set_result(lane, old);
    };
    batch.visit_targets(
        environment,
        access,
        #[inline(always)]
        |target| target.for_each_lane(access.size, &mut visit),
    );
    if let Some(lane) = misaligned {
        let work_item = batch.tile.global_id(lane, environment.launch.range());
        environment
            .report(work_item, access.line, || "makes a misaligned atomic access, which was dropped".into());
    }
}
