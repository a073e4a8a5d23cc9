//! Vectorises calls to the kernel's own functions, the shared built-in routines and the driver.

use cranelift_entity::EntityRef;
use weftcl_ir::{Arith, FunctionId, InstData, Math, Rounding, Service, Terminator, Type, Value, Values};

use super::Vectoriser;
use crate::layout::{FrameEntry, HelperTask, scratch};
use crate::vector::{BuildVectors, Ty, VectorOp};

/// A routine takes one lane, or a multiple of this many.
const ROUTINE_LANES: usize = 8;

impl Vectoriser<'_, '_> {
    /// Emits a called function. Returns the number of batch loops around its code, which is zero.
    pub fn called_function(&mut self) -> usize {
        let (function, entry, lanes) = (&self.body.function, self.b.block, self.lanes());
        let mask = self.b.function.add_param(entry, Ty::new(Type::Bool, lanes));
        self.mask = if lanes == 1 { self.mask } else { mask };
        for &param in function.params() {
            self.values[param] = Some(
                self.b
                    .function
                    .add_param(entry, self.held_type(function.type_of(param), self.uniformity(param))),
            );
        }
        self.b.function.returns = function.returns.iter().map(|&ty| Ty::new(ty, lanes)).collect();
        let results = self.whole_body();
        self.b.terminate(Terminator::Return(results));
        self.weigh(1.0, None);
        0
    }

    pub fn call(&mut self, callee: FunctionId, inst: &InstData) -> Values {
        let function = &self.input.phased.bodies[callee.index()].function;
        let (uniformities, mut args) = (&self.input.uniformities.bodies[callee.index()], vec![self.mask]);
        args.extend(
            function
                .params()
                .iter()
                .zip(&inst.args)
                .map(|(&param, &arg)| self.held_as(arg, uniformities.of(function, param))),
        );
        let results: Vec<Ty> = function.returns.iter().map(|&ty| Ty::new(ty, self.lanes())).collect();
        self.b.emit(VectorOp::Call(callee.index() as u32), &args, &results)
    }

    /// Puts values in the first slots of scratch memory that has `slots` of them. There a `Bool` is a byte.
    fn pass(&mut self, values: &[Value], slots: usize) -> Value {
        let memory = self.b.scratch(scratch::slot(slots));
        for (slot, &value) in values.iter().enumerate() {
            let value = if self.b.element_of(value) == Type::Bool {
                self.b.resize(value, Type::I8, false)
            } else {
                value
            };
            self.b.store_at(memory, scratch::slot(slot) as i64, value);
        }
        memory
    }

    fn fetch(&mut self, memory: Value, slot: usize, result: Value) -> Value {
        let ty = self.body.function.type_of(result);
        let stored = self.held_type(if ty == Type::Bool { Type::I8 } else { ty }, self.uniformity(result));
        let value = self.b.load_at(memory, scratch::slot(slot) as i64, stored);
        if ty == Type::Bool { self.b.with_constant(Arith::Ne, value, 0) } else { value }
    }

    fn call_driver(&mut self, task: HelperTask, memory: Value) {
        let site = self.layout.add_site(task, self.b.line);
        self.b.emit(VectorOp::Driver(site), &[memory], &[]);
    }

    pub fn math(&mut self, math: Math, inst: &InstData) -> Value {
        let (ty, uniformity) = (self.body.function.type_of(inst.args[0]), self.uniformity(inst.results[0]));
        match (math, ty) {
            _ if !self.input.given.target.isa.has_fma_and_halves() => {}
            (Math::FromHalf, _) => return self.lanewise(VectorOp::FromHalf, inst),
            (Math::ToHalf(Rounding::NearestEven), Type::F32) => return self.lanewise(VectorOp::ToHalf, inst),
            _ => {}
        }
        let operands: Values = inst.args.iter().map(|&arg| self.held_as(arg, uniformity)).collect();
        let (memory, lanes) = (self.pass(&operands, 3), self.b.lanes_of(operands[0]));
        let lanes = if lanes == 1 { 1 } else { lanes.next_multiple_of(ROUTINE_LANES) };
        // A call through the driver preserves all registers, so the common path need not spill them.
        if self.body.function.is_rare(self.block) {
            self.call_driver(HelperTask::Math { math, ty, lanes }, memory);
        } else {
            let [result, a, b] = [2, 0, 1].map(|slot| self.b.plus(memory, scratch::slot(slot) as i64));
            let (routine, lanes) = (self.b.entry(FrameEntry::Routine(math, ty)), self.b.word(lanes as u64));
            self.b.emit(VectorOp::Routine, &[routine, result, a, b, b, lanes], &[]);
        }
        self.fetch(memory, 2, inst.results[0])
    }

    pub fn service(&mut self, service: Service, inst: &InstData) -> Values {
        let function = &self.body.function;
        let word = function.params().iter().position(|&param| Some(&param) == inst.args.first());
        if let (Service::ImageQuery(query), Some(word), true) = (service, word, self.is_kernel()) {
            let answer = self.b.entry(FrameEntry::Image(word, query));
            return Values::from_elem(self.b.resize(answer, Type::I32, false), 1);
        }
        let values: Values = inst.args.iter().map(|&arg| self.vector(arg)).collect();
        let (memory, active) =
            (self.pass(&values, values.len() + inst.results.len()), self.b.bits_as_word(self.mask));
        self.b.store_at(memory, scratch::ACTIVE as i64, active);
        let [operands, results] =
            [&inst.args, &inst.results].map(|values| function.types_of(values).to_vec());
        self.call_driver(HelperTask::Service { service, operands, results }, memory);
        (values.len()..).zip(&inst.results).map(|(slot, &result)| self.fetch(memory, slot, result)).collect()
    }
}
