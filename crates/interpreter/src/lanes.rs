//! The loops over lanes, written so that the compiler vectorises them for each instruction set.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use weftcl_host::cpu::{low_bits, per_isa};
use weftcl_ir::Lane;

use super::mask::{Mask, SetBits};
use super::{MAX_LANES, MAX_STRIPS, STRIP};

/// Room for the lanes of one value of any type.
#[repr(C, align(64))]
pub struct Lanes([u64; MAX_LANES]);

impl Lanes {
    #[inline(always)]
    pub fn of<T: Lane>(&mut self) -> &mut [T; MAX_LANES] {
        // SAFETY: a lane is a plain number of at most eight bytes, for which any bits are valid.
        unsafe { &mut *std::ptr::from_mut(self).cast() }
    }

    #[inline(always)]
    pub fn strip<T: Lane>(&mut self, strip: usize) -> &mut [T] {
        &mut self.of()[strip % MAX_STRIPS * STRIP..][..STRIP]
    }
}

/// Where to read a value's lanes. A uniform value has only one strip, which stands for all of them.
#[derive(Clone, Copy)]
pub struct LaneView {
    pub start: *const u8,
    /// Applied to a lane's number.
    pub lane_mask: usize,
}

impl LaneView {
    pub const NONE: LaneView = LaneView { start: std::ptr::null(), lane_mask: 0 };

    /// # Safety
    /// The view must be of a `T`, and the lane's strip must have been active when it was made.
    #[inline(always)]
    pub unsafe fn get<T: Lane>(self, lane: usize) -> T {
        // SAFETY: the caller vouches for the lane. Lanes borrowed from a buffer may be unaligned.
        unsafe { self.start.cast::<T>().add(lane & self.lane_mask).read_unaligned() }
    }

    #[inline(always)]
    pub fn strip(self, strip: usize, lane_size: usize) -> *const u8 {
        self.start.wrapping_add(((strip * STRIP) & self.lane_mask) * lane_size)
    }

    /// # Safety
    /// As for [`LaneView::get`].
    #[inline(always)]
    pub unsafe fn strip_reader<T: Lane>(self, strip: usize) -> impl Fn(usize) -> T {
        let start = self.strip(strip, size_of::<T>()).cast::<T>();
        // SAFETY: the caller vouches for the strip, and the lane is kept inside it.
        move |lane| unsafe { start.add(lane % STRIP).read_unaligned() }
    }
}

/// The column and the row of each lane of a batch.
pub type Coordinates = [[u32; MAX_LANES]; 2];

/// An integer lane. Every value can be moved as the one of its size.
pub trait LaneWord:
    Lane + Ord + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
    fn wrapping_add(self, other: Self) -> Self;
    fn wrapping_mul(self, other: Self) -> Self;
}

macro_rules! words {
    ($($word:ty)*) => {$(
        impl LaneWord for $word {
            #[inline(always)]
            fn wrapping_add(self, other: Self) -> Self {
                <$word>::wrapping_add(self, other)
            }

            #[inline(always)]
            fn wrapping_mul(self, other: Self) -> Self {
                <$word>::wrapping_mul(self, other)
            }
        }
    )*};
}
words!(u8 u16 u32 u64);

/// Evaluates `$body` with `$word` naming the [`LaneWord`] of that many bytes.
macro_rules! with_word {
    ($bytes:expr, $word:ident => $body:expr) => {
        match $bytes {
            1 => {
                type $word = u8;
                $body
            }
            2 => {
                type $word = u16;
                $body
            }
            4 => {
                type $word = u32;
                $body
            }
            _ => {
                type $word = u64;
                $body
            }
        }
    };
}
pub(super) use with_word;

per_isa! {
    /// The greatest of the lanes in the mask, as unsigned numbers. The view must hold those lanes.
    pub unsafe fn greatest<T: LaneWord>(view: LaneView, mask: &Mask, strips: u32) -> u64 {
        let mut greatest = [T::default(); STRIP];
        for strip in SetBits(strips) {
            // SAFETY: as the caller promises.
            let (value, bits) = (unsafe { view.strip_reader::<T>(strip) }, mask.strip(strip));
            for (lane, greatest) in greatest.iter_mut().enumerate() {
                let chosen = T::from_word(if bits & 1 << lane != 0 { u64::MAX } else { 0 });
                *greatest = (*greatest).max(value(lane) & chosen);
            }
        }
        let mut all = T::default();
        for lane in greatest {
            all = all.max(lane);
        }
        all.to_word()
    }
}

per_isa! {
    /// Writes `base + lane * step` into the first strips.
    pub unsafe fn count<T: LaneWord>(result: &mut Lanes, base: u64, step: u64, strips: usize) {
        let step = T::from_word(step);
        let first: [T; STRIP] = std::array::from_fn(|lane| step.wrapping_mul(T::from_word(lane as u64)));
        let mut base = T::from_word(base);
        for strip in 0..strips {
            result.strip(strip).iter_mut().zip(first).for_each(|(result, offset)| *result = base.wrapping_add(offset));
            base = base.wrapping_add(step.wrapping_mul(T::from_word(STRIP as u64)));
        }
    }
}

per_isa! {
    /// Writes `base + column * steps[0] + row * steps[1]` into the first strips.
    pub unsafe fn count_in_rows<T: LaneWord>(result: &mut Lanes, base: u64, steps: [u64; 2], places: &Coordinates, strips: usize) {
        let (base, [across, down]) = (T::from_word(base), steps.map(T::from_word));
        for (lane, result) in result.of::<T>().iter_mut().enumerate().take(strips * STRIP) {
            let [column, row] = [0, 1].map(|axis| T::from_word(places[axis][lane].into()));
            *result = base.wrapping_add(across.wrapping_mul(column)).wrapping_add(down.wrapping_mul(row));
        }
    }
}

per_isa! {
    /// Copies the lanes in the mask and keeps the others. The view must hold those lanes.
    pub unsafe fn blend<T: LaneWord>(result: &mut Lanes, source: LaneView, mask: &Mask, strips: u32) {
        for strip in SetBits(strips) {
            // SAFETY: as the caller promises.
            let (source, bits) = (unsafe { source.strip_reader::<T>(strip) }, mask.strip(strip));
            let results = result.strip::<T>(strip).iter_mut().enumerate();
            if bits == u32::MAX {
                results.for_each(|(lane, result)| *result = source(lane));
                continue;
            }
            for (lane, result) in results {
                let chosen = T::from_word(if bits & 1 << lane != 0 { u64::MAX } else { 0 });
                *result = source(lane) & chosen | *result & !chosen;
            }
        }
    }
}

/// The lanes, among 64, in which a `Bool` is true. Those of strips that were not computed are arbitrary.
///
/// # Safety
/// The view must be of a varying `Bool`, which is never borrowed and so has all its strips.
#[inline(always)]
pub unsafe fn true_lanes(condition: LaneView, word: usize) -> u64 {
    // SAFETY: as the caller promises.
    let [a, b, c, d] = unsafe { condition.start.cast::<[[u8; 16]; 4]>().add(word % (MAX_LANES / 64)).read() };
    u64::from(low_bits(a) | low_bits(b) << 16) | u64::from(low_bits(c) | low_bits(d) << 16) << 32
}
