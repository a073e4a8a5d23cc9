//! Emits instructions, each in the form that its shape calls for.

use std::mem::offset_of;

use super::Emitter;
use super::lanes::{Rep, truth};
use crate::device::native::frame::{Entry, Frame};
use crate::device::native::llvm::{Ty, Val, int32};
use crate::device::native::shape::{Shape, never_wraps};
use crate::ir::analysis::Interval;
use crate::ir::passes::is_next_load;
use crate::ir::{Arith, InstData, MAX_ACCESS_VALUES, Op, RegionOp, Slot, Type, Value};

impl Emitter<'_, '_> {
    pub fn insts(&mut self, mut insts: &[&InstData]) -> Result<(), String> {
        while let [first, others @ ..] = insts {
            let is_next = |&(distance, next): &(u64, &&InstData)| {
                is_next_load(&self.body.function, first, next, distance)
            };
            let count = 1 + (1..MAX_ACCESS_VALUES as u64).zip(others).take_while(is_next).count();
            if count == 1 {
                self.inst(first)?
            } else {
                self.load_neighbours(&insts[..count])
            }
            insts = &insts[count..];
        }
        Ok(())
    }

    fn inst(&mut self, inst: &InstData) -> Result<(), String> {
        if let Some(members) = inst.results.first().and_then(|&result| self.packs.of(result)) {
            match inst.op {
                Op::Arith(op) if members[0] == inst.results[0] => self.packed_arith(op, members),
                Op::Arith(_) => {}
                _ => self.load_pack(inst),
            }
            return Ok(());
        }
        let results = match inst.op {
            Op::Arith(op) => vec![self.shaped_arith(op, inst)],
            Op::Math(math) => vec![self.math(math, inst)],
            Op::Service(service) => self.service(service, inst)?.into_iter().map(Rep::Vector).collect(),
            Op::Call(callee) => self.call(callee, inst).into_iter().map(Rep::Vector).collect(),
            Op::WorkItem(query) => vec![self.work_item(query)],
            Op::SlotAddress(slot) => {
                let stride = self.shared.plan.routines[self.body.routine].slots[slot].stride;
                vec![Rep::affine(self.slot_start(slot), stride as i64)]
            }
            Op::GlobalAddress(global) => {
                vec![Rep::affine(
                    self.invariant_entry(Entry::Word(self.shared.plan.object_of_variable(global))),
                    0,
                )]
            }
            Op::Load { .. } | Op::LoadElement(_) => self.load(inst),
            Op::Store { .. } | Op::StoreElement(_) => {
                self.store(inst);
                Vec::new()
            }
            Op::Atomic(kind) => vec![Rep::Vector(self.atomic(kind, inst))],
            Op::Fence => {
                self.code.statement(format_args!("fence seq_cst"));
                Vec::new()
            }
            Op::Region(op) => self.region_op(op, inst).into_iter().collect(),
            Op::Barrier => unreachable!("the kernel was cut at its barriers"),
        };
        for (&result, rep) in inst.results.iter().zip(results) {
            self.values[result] = Some(if self.shapes.of(result) == Shape::Uniform {
                self.first_lane(rep, result)
            } else {
                rep
            });
        }
        Ok(())
    }

    fn first_lane(&mut self, rep: Rep, value: Value) -> Rep {
        let first = match rep {
            Rep::Formula { first, .. } => first,
            Rep::Vector(vector) => self.code.extract(vector, int32(0)),
        };
        Rep::affine(self.code.convert("trunc", first, self.body.function.type_of(value)), 0)
    }

    pub fn slot_start(&mut self, slot: Slot) -> Val {
        let offset = self.shared.plan.routines[self.body.routine].slots[slot].offset;
        self.code.with_constant("add", self.batch.private, offset * self.width as u64)
    }

    fn types_of(&self, inst: &InstData) -> (Type, Type) {
        let function = &self.body.function;
        (function.type_of(inst.args[inst.args.len() - 1]), function.type_of(inst.results[0]))
    }

    pub fn vector_arith(&mut self, op: Arith, inst: &InstData) -> Val {
        let args: Vec<Val> = inst.args.iter().map(|&arg| self.vector(arg)).collect();
        let (from, to) = self.types_of(inst);
        self.arith(op, &args, from, to)
    }

    /// An affine result is the operation on the first lanes.
    fn shaped_arith(&mut self, op: Arith, inst: &InstData) -> Rep {
        let stride = match self.shapes.of(inst.results[0]) {
            Shape::Varying => return Rep::Vector(self.vector_arith(op, inst)),
            Shape::Uniform => 0,
            Shape::Affine { stride, .. } => stride,
        };
        let (mut firsts, mut all_hold) = (Vec::new(), truth());
        for &arg in &inst.args {
            let Rep::Formula { first, holds, .. } = self.rep(arg) else {
                unreachable!("a formula is made of formulas")
            };
            firsts.push(first);
            all_hold = self.code.binary("and", all_hold, holds);
        }
        if matches!(op, Arith::SExtend | Arith::UExtend) {
            let keeps_order = self.stays_in_order(inst.args[0], op == Arith::SExtend);
            all_hold = self.code.binary("and", all_hold, keeps_order);
        }
        let (from, to) = self.types_of(inst);
        Rep::Formula { first: self.arith(op, &firsts, from, to), stride, holds: all_hold }
    }

    /// Whether an affine `I32` does not wrap within the batch.
    pub fn stays_in_order(&mut self, value: Value, signed: bool) -> Val {
        let Rep::Formula { first, stride, .. } = self.rep(value) else { return truth() };
        if stride == 0
            || never_wraps(self.body.ranges.of(&self.body.function, value), Type::I32, signed, stride)
        {
            return truth();
        }
        let Interval(lowest, highest) =
            if signed { Interval::of_type(Type::I32) } else { Interval(0, u32::MAX.into()) };
        let span = stride * (self.width as i64 - 1);
        let test = format!("icmp {}{}", if signed { 's' } else { 'u' }, if span > 0 { "le" } else { "ge" });
        self.code.compare(
            &test,
            first,
            first.ty.constant((if span > 0 { highest } else { lowest } - span) as u64),
        )
    }

    pub fn cell_address(&mut self, cell: usize) -> Val {
        self.code.with_constant("add", self.batch.private, self.shared.cell_offsets[cell])
    }

    fn region_op(&mut self, op: RegionOp, inst: &InstData) -> Option<Rep> {
        let cells = &self.shared.blueprint.cells;
        let shape_of = |cell: u32| cells[cell as usize].unwrap_or(Shape::Uniform);
        match op {
            RegionOp::Keep(cell) => {
                let (held, address) =
                    (self.held(inst.args[0], shape_of(cell)), self.cell_address(cell as usize));
                self.code.store(held, address);
            }
            RegionOp::Restore(cell) => {
                let ty = self.held_type(self.body.function.type_of(inst.results[0]), shape_of(cell));
                let address = self.cell_address(cell as usize);
                return Some(Rep::of_shape(shape_of(cell), self.code.load(ty, address)));
            }
            RegionOp::Suspend(next) => {
                if self.shared.keeps_mask {
                    let address = self.cell_address(cells.len());
                    self.code.store(self.mask, address);
                }
                let (next, latest) = (
                    Ty::scalar(Type::I32).constant(next.into()),
                    self.in_frame(offset_of!(Frame, next_region)),
                );
                self.code.store(next, self.batch.state);
                self.code.store(next, latest);
            }
        }
        None
    }
}
