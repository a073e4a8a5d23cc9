//! Runs arithmetic: once for uniform operands, on the coefficients of affine ones, and otherwise lane by lane.

use weftcl_host::cpu::per_isa;
use weftcl_ir::{Arith, Formula, FormulaUser, Lane, Type};

use super::batch::Batch;
use super::code::ArithStep;
use super::lanes::{LaneView, Lanes};
use super::register::{Affine, LaneUniformity};
use super::{MAX_STRIPS, STRIP, affine};

pub type ArithRoutine = unsafe fn(&mut Batch, &ArithStep);

pub fn routine_for(op: Arith, last_operand: Type, result: Type) -> ArithRoutine {
    struct Routines;
    impl FormulaUser for Routines {
        type Made = ArithRoutine;

        fn make<F: Formula>(self) -> ArithRoutine {
            run::<F>()
        }
    }
    op.formula(last_operand, result, Routines).expect("the IR was verified")
}

per_isa! {
    /// The step's registers must hold the formula's types, and no operand may share the result's.
    unsafe fn run<F: Formula>(batch: &mut Batch, step: &ArithStep) {
        // An operand that the formula lacks has no size, so it costs nothing here.
        let has = const { [true, size_of::<F::B>() > 0, size_of::<F::C>() > 0] };
        let (mut uniformity, mut words, mut views) = (0, [0; 3], [LaneView::NONE; 3]);
        for index in (0..3).filter(|&index| has[index]) {
            let register = batch.registers.get(step.operands[index]);
            uniformity |= register.uniformity as u8;
            (words[index], views[index]) = (register.affine.base, register.written_view());
        }
        if uniformity == LaneUniformity::Uniform as u8 {
            return batch.registers.set_uniform(step.result.index, F::apply_to_words(words[0], words[1], words[2]));
        }
        if uniformity == LaneUniformity::Affine as u8 && batch.arith_on_affine(step) {
            return;
        }
        for index in (0..3).filter(|&index| has[index]) {
            if views[index].start.is_null() {
                views[index] = batch.registers.view(step.operands[index]);
            }
        }
        // SAFETY: as the caller promises.
        unsafe { apply::<F>(batch.registers.overwrite(step.result), views, batch.active.strips) }
    }
}

/// # Safety
/// The views must be of the formula's operands, and hold these strips.
#[inline(always)]
unsafe fn apply<F: Formula>(result: &mut Lanes, [a, b, c]: [LaneView; 3], mut strips: u32) {
    let (results, _) = result.of::<F::Output>().as_chunks_mut::<STRIP>();
    while strips != 0 {
        // Active strips are mostly neighbours, and in a run of those each pointer only takes a step.
        let first = strips.trailing_zeros() as usize % MAX_STRIPS;
        let end = (first + (strips >> first).trailing_ones() as usize).min(MAX_STRIPS);
        strips &= u32::MAX << end;
        let (mut a, mut b, mut c) = (Cursor::new(a, first), Cursor::new(b, first), Cursor::new(c, first));
        for results in &mut results[first..end] {
            // SAFETY: as the caller promises.
            let (a, b, c) = unsafe { (a.next(), b.next(), c.next()) };
            for lane in 0..STRIP {
                results[lane] = F::apply(a[lane], b[lane], c[lane]);
            }
        }
    }
}

/// Goes through a view strip by strip.
struct Cursor<T> {
    strip: *const [T; STRIP],
    step: usize,
}

impl<T: Lane> Cursor<T> {
    #[inline(always)]
    fn new(view: LaneView, first: usize) -> Cursor<T> {
        Cursor {
            strip: view.strip(first, size_of::<T>()).cast(),
            step: (STRIP & view.lane_mask) * size_of::<T>(),
        }
    }

    /// # Safety
    /// The view must hold the strip.
    #[inline(always)]
    unsafe fn next(&mut self) -> [T; STRIP] {
        let strip = self.strip;
        self.strip = strip.wrapping_byte_add(self.step);
        // SAFETY: as the caller promises. Lanes that are borrowed from a buffer may be unaligned.
        unsafe { strip.read_unaligned() }
    }
}

impl Batch {
    /// Tries to compute the result as an affine value. Returns whether that succeeded.
    #[inline(never)]
    fn arith_on_affine(&mut self, step: &ArithStep) -> bool {
        let formula = |index: usize| self.registers.get(step.operands[index]).affine;
        let result = affine::apply(step, [formula(0), formula(1), formula(2)], &self.active);
        result.map(|affine: Affine| self.registers.set_affine(step.result, affine)).is_some()
    }

    #[inline(always)]
    pub(super) fn add(&mut self, step: &ArithStep) {
        let (a, b) = (self.registers.get(step.operands[0]), self.registers.get(step.operands[1]));
        match a.uniformity as u8 | b.uniformity as u8 {
            0 => self.registers.set_uniform(
                step.result.index,
                a.affine.base.wrapping_add(b.affine.base) & step.result.ty.all_ones(),
            ),
            1 => self.registers.set_affine(step.result, a.affine.plus(b.affine)),
            // SAFETY: the translator chose the routine for this CPU and these types.
            _ => unsafe { (step.run)(self, step) },
        }
    }
}
