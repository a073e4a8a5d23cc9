//! Translates instructions, each to the form that its uniformity calls for.

use weftcl_ir::{InstData, Op, Service, Slot, Type, Value, Values};

use super::Vectoriser;
use crate::layout::FrameEntry;
use crate::vector::{BuildVectors, VectorOp};

impl Vectoriser<'_, '_> {
    pub fn inst(&mut self, inst: &InstData) {
        let (function, one) = (&self.body.function, |value: Value| Values::from_elem(value, 1));
        self.b.line = inst.line;
        let results = match inst.op {
            Op::Arith(op) => one(self.lanewise(VectorOp::Arith(op), inst)),
            Op::Math(math) => one(self.math(math, inst)),
            Op::Service(Service::SubGroup(operation)) => one(self.sub_group(operation, inst)),
            Op::Service(service) => self.service(service, inst),
            Op::Call(callee) => self.call(callee, inst),
            Op::WorkItem(query) => {
                let first = self.work_item(query);
                one(self.own_lane(first, inst.results[0]))
            }
            Op::SlotAddress(slot) => one(self.slot_address(slot)),
            Op::GlobalAddress(id) => {
                one(self.b.entry(FrameEntry::Address(self.input.given.plan.object_of_variable(id))))
            }
            Op::Pixels(word) => one(self.b.entry(FrameEntry::Address(word as usize))),
            Op::Load { .. } | Op::Store { .. } | Op::LoadElement(_) | Op::StoreElement(_) | Op::Atomic(_) => {
                self.access(inst)
            }
            Op::Fence => self.b.emit(VectorOp::Fence { is_shared: true }, &[], &[]),
            Op::Probe(_) => unreachable!("a kernel with probes gets no native code"),
            Op::Rare => self.b.emit(VectorOp::Rare, &[], &[]),
            Op::Phase(op) => self.phase_op(op, inst),
            // Any of these that is still here involves no other batch, so it needs no code.
            Op::Barrier | Op::Yield | Op::Regroup => Values::new(),
        };
        debug_assert!(inst.results.iter().zip(&results).all(|(&old, &new)| {
            self.b.type_of(new) == self.held_type(function.type_of(old), self.uniformity(old))
        }));
        inst.results.iter().zip(results).for_each(|(&result, held)| self.values[result] = Some(held));
    }

    /// Emits an operation on each lane. A uniform or affine result is computed on the first lanes alone.
    pub fn lanewise(&mut self, op: VectorOp, inst: &InstData) -> Value {
        let (uniformity, ty) =
            (self.uniformity(inst.results[0]), self.body.function.type_of(inst.results[0]));
        let args: Values = inst.args.iter().map(|&arg| self.held_as(arg, uniformity)).collect();
        self.b.emit_one(op, &args, self.held_type(ty, uniformity))
    }

    /// Inside a serial loop, picks the current lane of a value that the batch holds. Elsewhere returns it unchanged.
    fn own_lane(&mut self, held: Value, value: Value) -> Value {
        match self.serial {
            Some((_, lane)) => self.lane_of(held, self.uniformities.of(&self.body.function, value), lane),
            None => held,
        }
    }

    /// The address of private data at `offset + lane * stride`, for the first lane or the current lane of a serial
    /// loop.
    pub fn in_private_memory(&mut self, offset: u64, stride: u64) -> Value {
        let (start, lane) = (
            self.private_memory(),
            self.serial.map_or_else(|| self.b.constant(Type::I32, 0), |(_, lane)| lane),
        );
        let own = self.b.indexed(start, lane, stride as i64);
        self.b.plus(own, offset as i64)
    }

    pub fn slot_address(&mut self, slot: Slot) -> Value {
        self.in_private_memory(
            self.body.routine.slots[slot].offset,
            self.input.given.plan.private_memory.frame_stride(),
        )
    }
}
