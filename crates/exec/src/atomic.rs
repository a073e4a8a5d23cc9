//! Atomic operations on a kernel's memory, for both tiers.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

use parking_lot::Mutex;
use weftcl_builtins::pointer;
use weftcl_host::os::PerProcess;
use weftcl_ir::{Arith, Atomic, Formula, FormulaUser, Lane, Type};

use super::partial::PartialAccess;

/// No instruction is safe for a word that is not aligned or not whole, so all such atomics take turns.
static BYTEWISE_TURN: PerProcess<Mutex<()>> = PerProcess::new(Mutex::default);

/// An atomic operation at one type.
#[derive(Clone, Copy)]
pub struct AtomicOperation {
    pub kind: Atomic,
    combine: Option<fn(u64, u64, u64) -> u64>,
}

impl AtomicOperation {
    pub fn new(kind: Atomic, ty: Type) -> AtomicOperation {
        struct OnWords;
        impl FormulaUser for OnWords {
            type Made = fn(u64, u64, u64) -> u64;

            fn make<F: Formula>(self) -> Self::Made {
                F::apply_to_words
            }
        }
        AtomicOperation {
            kind,
            combine: if let Atomic::Update(op) = kind { op.formula(ty, ty, OnWords) } else { None },
        }
    }

    /// The value that a lane with these operands leaves in place of `old`.
    #[inline(always)]
    pub fn apply<T: AtomicWord>(&self, old: T, [first, second]: [T; 2]) -> T {
        match (self.kind, self.combine) {
            (Atomic::Update(Arith::Add), _) => T::from_word(old.to_word().wrapping_add(first.to_word())),
            (_, Some(combine)) => T::from_word(combine(old.to_word(), first.to_word(), 0)),
            (Atomic::Exchange, _) => first,
            (Atomic::CompareExchange, _) if old == first => second,
            _ => old,
        }
    }

    /// Does it for one lane, and gives the old value.
    ///
    /// # Safety
    /// The address must be allowed for the operation.
    #[inline(always)]
    pub unsafe fn run<T: AtomicWord>(&self, address: u64, operands: [T; 2]) -> T {
        // SAFETY: as the caller promises.
        unsafe {
            match self.kind {
                _ if !pointer::<T>(address).is_aligned() => {
                    self.run_bytewise(&PartialAccess { address, inside: 0..size_of::<T>() }, operands)
                }
                Atomic::Update(Arith::Add) => T::fetch_add(address, operands[0]),
                _ => T::update(address, |old| self.apply(old, operands)),
            }
        }
    }

    /// The same for a word at any address. Its bytes that are not allowed read as zero, and are not written.
    ///
    /// # Safety
    /// The allowed bytes must be readable, and writable if the operation changes them.
    #[cold]
    pub unsafe fn run_bytewise<T: AtomicWord>(&self, word: &PartialAccess, operands: [T; 2]) -> T {
        let (_turn, mut old) = (BYTEWISE_TURN.get().lock(), [0; 8]);
        // SAFETY: as the caller promises, and no `T` is larger than the array.
        unsafe { word.load(0, size_of::<T>(), old.as_mut_ptr()) };
        let result = T::from_word(u64::from_le_bytes(old));
        let new = self.apply(result, operands).to_word().to_le_bytes();
        for byte in (0..size_of::<T>()).filter(|&byte| new[byte] != old[byte]) {
            // SAFETY: as the caller promises.
            unsafe { word.store(byte, 1, &new[byte]) };
        }
        result
    }
}

pub trait AtomicWord: Lane + PartialEq {
    /// Stores what `change` makes of the old value, unless that is the same, and gives the old value.
    ///
    /// # Safety
    /// The address must be aligned and readable, and writable if the value changes.
    unsafe fn update(address: u64, change: impl FnMut(Self) -> Self) -> Self;

    /// # Safety
    /// The address must be aligned and writable.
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
atomic_words!(u16: AtomicU16, u32: AtomicU32, u64: AtomicU64);
