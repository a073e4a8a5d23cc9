//! Turns a function of one lane into a routine over arrays, compiled for each kind of CPU.

use weftcl_host::cpu::native_abi;
use weftcl_ir::Lane;

use crate::MathRoutine;

pub trait LaneFunction {
    type A: Lane;
    /// `()` for a function of one operand.
    type B: Lane;
    type Output: Lane;

    /// Whether `quick` is worth calling.
    const IS_VECTORIZED: bool = true;

    /// A formula without branches, which may rely on fused multiply-add, and whether its result is valid.
    fn quick(a: Self::A, b: Self::B) -> (Self::Output, bool);

    /// The scalar fallback, which is correct for every operand.
    fn careful(a: Self::A, b: Self::B) -> Self::Output;
}

pub fn routine<F: LaneFunction>() -> MathRoutine {
    if !F::IS_VECTORIZED {
        return one_by_one::<F>;
    }
    #[cfg(target_arch = "x86_64")]
    return x86::routine::<F>();
    #[cfg(not(target_arch = "x86_64"))]
    portable::<F>
}

/// The arrays of one call.
struct Arrays<F: LaneFunction> {
    results: *mut F::Output,
    a: *const F::A,
    b: *const F::B,
}

impl<F: LaneFunction> Copy for Arrays<F> {}

impl<F: LaneFunction> Clone for Arrays<F> {
    fn clone(&self) -> Self {
        *self
    }
}

/// All of its methods need the lanes that they are asked for to be inside the arrays.
impl<F: LaneFunction> Arrays<F> {
    #[inline(always)]
    fn new(results: *mut u8, a: *const u8, b: *const u8) -> Self {
        Arrays { results: results.cast(), a: a.cast(), b: b.cast() }
    }

    #[inline(always)]
    unsafe fn read<const N: usize>(self, first: usize) -> ([F::A; N], [F::B; N]) {
        // SAFETY: the lanes are inside the arrays. A missing operand has no size, so nothing is read of it.
        unsafe {
            (
                self.a.add(first).cast::<[F::A; N]>().read_unaligned(),
                self.b.add(first).cast::<[F::B; N]>().read_unaligned(),
            )
        }
    }

    #[inline(always)]
    unsafe fn write<const N: usize>(self, first: usize, values: [F::Output; N]) {
        // SAFETY: the lanes are inside the array of results.
        unsafe { self.results.add(first).cast::<[F::Output; N]>().write_unaligned(values) }
    }

    /// `lanes` is a multiple of `N`.
    #[inline(always)]
    unsafe fn in_blocks<const N: usize>(self, lanes: usize) {
        for first in (0..lanes / N).map(|block| block * N) {
            // SAFETY: the block is inside the arrays.
            let (a, b) = unsafe { self.read::<N>(first) };
            let (mut results, mut declined) = ([F::Output::default(); N], [0u32; N]);
            for lane in 0..N {
                let (result, holds) = F::quick(a[lane], b[lane]);
                (results[lane], declined[lane]) = (result, if holds { 0 } else { u32::MAX });
            }
            // SAFETY: as above.
            unsafe {
                self.write(first, results);
                if declined != [0; N] {
                    self.mend(first, &{ declined });
                }
            }
        }
    }

    #[cold]
    #[inline(never)]
    unsafe fn mend(self, first: usize, declined: &[u32]) {
        for (lane, _) in (first..).zip(declined).filter(|&(_, &flag)| flag != 0) {
            // SAFETY: the lane is inside the arrays.
            unsafe { self.carefully(lane) }
        }
    }

    #[inline(always)]
    unsafe fn carefully(self, lane: usize) {
        // SAFETY: the lane is inside the arrays.
        unsafe {
            let ([a], [b]) = self.read(lane);
            self.write(lane, [F::careful(a, b)]);
        }
    }

    #[inline(always)]
    unsafe fn quickly(self, lanes: usize) {
        // SAFETY: a routine's number of lanes is one, or a multiple of eight.
        unsafe { if lanes == 1 { self.in_blocks::<1>(1) } else { self.in_blocks::<8>(lanes) } }
    }
}

/// Defines a [`MathRoutine`] whose body has its `Arrays` and its number of lanes.
macro_rules! math_routine {
    ($(#[$attribute:meta])* $name:ident = |$arrays:ident, $lanes:ident| $body:expr) => {
        native_abi! {
            $(#[$attribute])*
            unsafe fn $name<F: LaneFunction>(out: *mut u8, a: *const u8, b: *const u8, _: *const u8, $lanes: usize) {
                let $arrays = Arrays::<F>::new(out, a, b);
                // SAFETY: the caller's arrays hold that many lanes, and `routine` has checked the CPU.
                unsafe { $body }
            }
        }
    };
}

math_routine!(one_by_one = |arrays, lanes| (0..lanes).for_each(|lane| arrays.carefully(lane)));

#[cfg(not(target_arch = "x86_64"))]
math_routine!(portable = |arrays, lanes| arrays.quickly(lanes));

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::{Arrays, LaneFunction, MathRoutine, one_by_one};
    use weftcl_host::cpu::{Isa, native_abi};

    pub fn routine<F: LaneFunction>() -> MathRoutine {
        match weftcl_host::config::isa() {
            Isa::Avx2 => avx2::<F>,
            Isa::Avx512 => avx512::<F>,
            _ => one_by_one::<F>,
        }
    }

    math_routine!(
        #[inline(never)]
        #[target_feature(enable = "avx2,fma")]
        avx2 = |arrays, lanes| arrays.quickly(lanes)
    );

    math_routine!(
        #[target_feature(enable = "avx512f,avx512dq,avx512bw,avx512vl")]
        avx512 = |arrays, lanes| if lanes < 16 {
            avx2::<F>(arrays.results.cast(), arrays.a.cast(), arrays.b.cast(), std::ptr::null(), lanes)
        } else {
            arrays.in_blocks::<16>(lanes)
        }
    );
}
