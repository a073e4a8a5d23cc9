//! Calls the built-in routines that both tiers share.

use smallvec::SmallVec;
use weftcl_builtins::{MathRoutine, ServiceCall, note_pixels, run_service};
use weftcl_exec::{Caller, Environment};
use weftcl_ir::Service;

use super::CHUNK;
use super::batch::Batch;
use super::code::ServiceStep;
use super::lanes::View;
use super::mask::Bits;
use super::register::{Operand, Shape};

impl Batch {
    pub(super) fn math(&mut self, routine: MathRoutine, operands: &[Operand; 3], result: Operand) {
        if operands.iter().all(|&operand| self.registers.get(operand).shape == Shape::Uniform) {
            let words = operands.map(|operand| self.registers.get(operand).affine.base);
            let [a, b, c] = words.each_ref().map(|word| std::ptr::from_ref(word).cast());
            let mut word = 0u64;
            // SAFETY: on a little-endian machine each word starts with its one lane.
            unsafe { routine((&raw mut word).cast(), a, b, c, 1) };
            return self.registers.set_uniform(result.index, word);
        }
        let views = operands.map(|operand| self.registers.view(operand));
        let results = std::ptr::from_mut(self.registers.overwrite(result)).cast::<u8>();
        for chunk in Bits(self.active.chunks) {
            let [a, b, c] =
                [0, 1, 2].map(|index| views[index].chunk(chunk, operands[index].ty.bytes() as usize));
            // SAFETY: the routine is for these types, and every pointer is to an active chunk.
            unsafe { routine(results.add(chunk * CHUNK * result.ty.bytes() as usize), a, b, c, CHUNK) };
        }
    }

    pub(super) fn service(&mut self, step: &ServiceStep, environment: &Environment) {
        if let Service::SubGroup(operation) = step.service {
            return self.exchange(operation, step, environment.plan.traits.sub_group_size);
        }
        let operands: SmallVec<[View; 8]> =
            step.operands.iter().map(|&operand| self.registers.view(operand)).collect();
        let results =
            step.results.iter().map(|&result| std::ptr::from_mut(self.registers.overwrite(result)).cast());
        let results: SmallVec<[*mut u8; 4]> = results.collect();
        for chunk in Bits(self.active.chunks) {
            let operands = operands
                .iter()
                .zip(&step.operand_types)
                .map(|(view, ty)| view.chunk(chunk, ty.bytes() as usize));
            let results = results
                .iter()
                .zip(&step.result_types)
                .map(|(start, ty)| start.wrapping_add(chunk * CHUNK * ty.bytes() as usize));
            let culprit = |lane| self.culprit(environment, chunk * CHUNK + lane, step.line);
            let call = ServiceCall {
                surroundings: &Caller { environment, frames: self.private.frames, culprit: &culprit },
                active: self.active.mask.chunk(chunk),
                operands: &operands.collect::<SmallVec<[_; 8]>>(),
                operand_types: &step.operand_types,
                results: &results.collect::<SmallVec<[_; 4]>>(),
                result_types: &step.result_types,
            };
            // SAFETY: the types were verified, and every pointer is to an active chunk of its own register.
            unsafe {
                if environment.output.footprint().is_some() {
                    note_pixels(step.service, &call, &mut *environment.bindings.sheet.borrow_mut());
                }
                run_service(step.service, &call);
            }
        }
    }
}
