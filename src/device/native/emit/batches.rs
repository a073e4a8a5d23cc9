//! The loops that take a region through the batches of a unit, and the work-item functions inside them.

use std::mem::offset_of;

use super::lanes::Rep;
use super::{Batch, Emitter, region_name};
use crate::device::native::frame::{DONE, Entry, Frame};
use crate::device::native::llvm::{Code, Ty, Val, int, int32};
use crate::device::native::mapping::Units;
use crate::device::native::shape::{Shape, work_item_shape};
use crate::ir::{Type, WorkItem};

type Emitted = Result<(), String>;

impl Emitter<'_, '_> {
    /// Gives the function's signature.
    pub fn region(&mut self, number: usize) -> Result<String, String> {
        let function = &self.body.function;
        for (index, &param) in function.params().iter().enumerate() {
            let (word, ty) = (self.invariant_entry(Entry::Word(index)), function.type_of(param));
            let value = self.code.in_prologue(|code| {
                let bits = code.convert("trunc", word, ty.as_integer());
                code.convert("bitcast", bits, ty)
            });
            self.values[param] = Some(Rep::affine(value, 0));
        }
        let [across, down, deep] = match self.shared.layout.mapping.units {
            Units::Any { .. } => [0, 1, 2].map(|d| self.invariant(offset_of!(Frame, size) + 8 * d)),
            Units::Rows(size) => size.map(|size| int(size as u64)),
            Units::Linear(size) => [size.iter().product(), 1, 1].map(|size: usize| int(size as u64)),
        };
        self.count_up(deep, 1, |this, z| {
            this.count_up(down, 1, |this, y| {
                this.count_up(across, this.width as u64, |this, x| this.one_batch(number, [x, y, z], across))
            })
        })?;
        self.code.statement(format_args!("ret void"));
        Ok(format!("void @{}({})", region_name(number), self.frame))
    }

    /// A loop from zero that runs at least once.
    fn count_up(&mut self, limit: Val, step: u64, body: impl FnOnce(&mut Self, Val) -> Emitted) -> Emitted {
        if limit.as_constant().is_some_and(|limit| limit <= step) {
            return body(self, int(0));
        }
        let (before, top, after) = (self.code.current, self.code.label(), self.code.label());
        self.code.jump(top);
        self.code.current = top;
        let counter = self.code.phi(&[(int(0), before)]);
        body(self, counter)?;
        let next = self.code.with_constant("add", counter, step);
        self.code.extend_phi(top, counter, next);
        let goes_on = self.code.compare("icmp ult", next, limit);
        self.code.branch(goes_on, top, after);
        self.code.current = after;
        Ok(())
    }

    fn one_batch(&mut self, region: usize, position: [Val; 3], row_length: Val) -> Emitted {
        let has_barriers = self.shared.layout.region_count > 1;
        let arena = self.invariant(offset_of!(Frame, arena));
        self.batch = Batch { position, private: arena, state: int(0) };
        if !self.shared.layout.mapping.fills(self.width) {
            let left = self.code.binary("sub", row_length, position[0]);
            let left = self.code.intrinsic("umin", left.ty, &[left, int(self.width as u64)]);
            let left = self.code.convert("trunc", left, Type::I32);
            let left = self.code.splat(left, self.width);
            self.mask = self.test("icmp slt", left.ty.ramp(0, 1), left);
        }
        if !has_barriers {
            return self.blocks().map(drop);
        }

        let (number, states) = (self.batch_number(), self.invariant(offset_of!(Frame, states)));
        let [private, state] = [(arena, self.shared.layout.batch_bytes), (states, 4)].map(|(start, size)| {
            let offset = self.code.with_constant("mul", number, size);
            self.code.binary("add", start, offset)
        });
        self.batch = Batch { position, private, state };
        let due = if region == 0 { int32(0) } else { self.code.load(Ty::scalar(Type::I32), state) };
        let is_due = if region == 0 {
            super::lanes::truth()
        } else {
            self.code.compare("icmp eq", due, int32(region as u32))
        };
        let mut outcome = Ok(());
        Code::either(self, is_due, true, |this, is_due| {
            if is_due {
                this.code.store(int32(DONE), state);
                if region > 0 && this.shared.keeps_mask {
                    let address = this.cell_address(this.shared.blueprint.cells.len());
                    this.mask = this.code.load(this.mask.ty, address);
                }
                outcome = this.blocks().map(drop);
            }
            Vec::new()
        });
        outcome
    }

    /// Only for units of a fixed size, as all with barriers are.
    fn batch_number(&mut self) -> Val {
        let mapping = self.shared.layout.mapping;
        let (per_row, [_, down, _]) =
            (mapping.row_length().unwrap_or(1).div_ceil(self.width), mapping.size().unwrap_or([1; 3]));
        let [x, y, z] = self.batch.position;
        let plane = self.code.with_constant("mul", z, down as u64);
        let row = self.code.binary("add", plane, y);
        let first = self.code.with_constant("mul", row, per_row as u64);
        let along = self.code.with_constant("lshr", x, self.width.ilog2().into());
        self.code.binary("add", first, along)
    }

    pub fn work_item(&mut self, query: WorkItem) -> Rep {
        let d = match query {
            WorkItem::GroupId(d) => {
                return Rep::affine(self.invariant(offset_of!(Frame, group) + 8 * d as usize), 0);
            }
            WorkItem::GlobalId(d) | WorkItem::LocalId(d) => d as usize,
            _ => return Rep::affine(self.invariant_entry(Entry::Query(query)), 0),
        };
        let mapping = self.shared.layout.mapping;
        let origin = if let WorkItem::LocalId(_) = query {
            int(0)
        } else {
            self.invariant(offset_of!(Frame, first_id) + 8 * d)
        };
        match (work_item_shape(query, &mapping), mapping.units) {
            (Shape::Varying, Units::Linear(size)) => {
                let first = self.code.convert("trunc", self.batch.position[0], Type::I32);
                let items = self.spread(Rep::affine(first, 1));
                let rows = self.code.with_constant("udiv", items, size[..d].iter().product::<usize>() as u64);
                let along = self.code.with_constant("urem", rows, size[d] as u64);
                let (along, origin) =
                    (self.code.convert("zext", along, Type::I64), self.code.splat(origin, self.width));
                Rep::Vector(self.code.binary("add", along, origin))
            }
            (_, Units::Linear(_)) => Rep::affine(origin, 0),
            (shape, _) => Rep::of_shape(shape, self.code.binary("add", origin, self.batch.position[d])),
        }
    }
}
