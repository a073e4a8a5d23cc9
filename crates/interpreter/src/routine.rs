//! Calls the built-in routines that both tiers share.

use smallvec::SmallVec;
use weftcl_builtins::{MathRoutine, PixelAccess, ServiceCall, note_pixels, run_service};
use weftcl_exec::{Environment, ServiceCaller};
use weftcl_ir::Service;

use super::STRIP;
use super::batch::Batch;
use super::code::ServiceStep;
use super::lanes::LaneView;
use super::mask::SetBits;
use super::register::{LaneUniformity, TypedRegister};

impl Batch {
    pub(super) fn math(
        &mut self,
        routine: MathRoutine,
        operands: &[TypedRegister; 3],
        result: TypedRegister,
    ) {
        if operands.iter().all(|&operand| self.registers.get(operand).uniformity == LaneUniformity::Uniform) {
            let words = operands.map(|operand| self.registers.get(operand).affine.base);
            let [a, b, c] = words.each_ref().map(|word| std::ptr::from_ref(word).cast());
            let mut word = 0u64;
            // SAFETY: on a little-endian machine each word starts with its one lane.
            unsafe { routine((&raw mut word).cast(), a, b, c, 1) };
            return self.registers.set_uniform(result.index, word);
        }
        let views = operands.map(|operand| self.registers.view(operand));
        let results = std::ptr::from_mut(self.registers.overwrite(result)).cast::<u8>();
        for strip in SetBits(self.active.strips) {
            let [a, b, c] =
                [0, 1, 2].map(|index| views[index].strip(strip, operands[index].ty.bytes() as usize));
            // SAFETY: the routine is for these types, and every pointer is to an active strip.
            unsafe { routine(results.add(strip * STRIP * result.ty.bytes() as usize), a, b, c, STRIP) };
        }
    }

    pub(super) fn service(&mut self, step: &ServiceStep, environment: &Environment) {
        if let Service::SubGroup(operation) = step.service {
            return self.exchange(operation, step, environment.plan.traits.sub_group_size);
        }
        self.for_each_call(step, environment, |_, call| {
            // SAFETY: the types were verified, and every pointer is to an active strip of its own register.
            unsafe {
                if environment.output.footprint().is_some() {
                    note_pixels(step.service, call, &mut *environment.bindings.touched.borrow_mut());
                }
                run_service(step.service, call);
            }
        });
    }

    /// Lists the pixels that an image access will touch, with the lanes' numbers in the batch.
    pub(super) fn list_pixels(
        &mut self,
        step: &ServiceStep,
        environment: &Environment,
        all: &mut Vec<PixelAccess>,
    ) {
        all.clear();
        self.for_each_call(step, environment, |strip, call| {
            let start = all.len();
            // SAFETY: the operands are those of a verified access, and no result is written.
            unsafe { note_pixels(step.service, call, all) };
            all[start..].iter_mut().for_each(|pixel| pixel.lane += strip * STRIP);
        });
    }

    /// Makes the call of a service for each active strip.
    #[inline(always)]
    fn for_each_call(
        &mut self,
        step: &ServiceStep,
        environment: &Environment,
        mut visit: impl FnMut(usize, &ServiceCall),
    ) {
        // The lists are filled in place, since `collect` would copy each.
        let (mut views, mut starts) = (SmallVec::<[LaneView; 20]>::new(), SmallVec::<[*mut u8; 4]>::new());
        for &operand in &step.operands {
            views.push(self.registers.view(operand));
        }
        for &result in &step.results {
            starts.push(std::ptr::from_mut(self.registers.overwrite(result)).cast());
        }
        for strip in SetBits(self.active.strips) {
            let (mut operands, mut results) = (SmallVec::<[_; 20]>::new(), SmallVec::<[_; 4]>::new());
            for (view, ty) in views.iter().zip(&step.operand_types) {
                operands.push(view.strip(strip, ty.bytes() as usize));
            }
            for (start, ty) in starts.iter().zip(&step.result_types) {
                results.push(start.wrapping_add(strip * STRIP * ty.bytes() as usize));
            }
            let fault_site = |lane| self.fault_site(environment, strip * STRIP + lane, step.line);
            let call = ServiceCall {
                context: &ServiceCaller { environment, frames: self.private.frames, fault_site: &fault_site },
                active: self.active.mask.strip(strip),
                operands: &operands,
                operand_types: &step.operand_types,
                results: &results,
                result_types: &step.result_types,
            };
            visit(strip, &call);
        }
    }
}
