//! Emits the loops that run a phase over a unit's batches, and saves each batch's state for the next phase.

use weftcl_ir::passes::Wait;
use weftcl_ir::{Arith, Edge, InstData, PhaseOp, Terminator, Type, Value, Values, WorkItem};

use super::Vectoriser;
use crate::ItemOrder;
use crate::assumptions::Fact;
use crate::layout::FrameEntry;
use crate::uniformity::{Divergence, Uniformity};
use crate::vector::{BuildVectors, Ty, VectorOp};

/// Where the running batch is. A called function finds all of it in the frame.
#[derive(Clone, Copy, Default)]
pub struct BatchPosition {
    position: [Option<Value>; 3],
    group: Option<Value>,
    private: Option<Value>,
    /// The batch's number within the unit, if there are several phases.
    number: Option<Value>,
    loops: usize,
}

impl Vectoriser<'_, '_> {
    /// Emits a phase. Returns the number of loops around the phase's own code.
    pub fn phase(&mut self, number: usize) -> usize {
        let function = &self.body.function;
        for (index, &param) in function.params().iter().enumerate() {
            let (word, ty) = (self.b.entry(FrameEntry::Word(index)), function.type_of(param));
            let bits = match ty {
                Type::Bool => self.b.with_constant(Arith::Ne, word, 0),
                _ => self.b.resize(word, ty.as_integer(), false),
            };
            self.values[param] = Some(self.b.reinterpret(bits, ty));
        }
        let (zero, one) = (self.b.word(0), self.b.word(1));
        let has_groups = self.layout.item_order != ItemOrder::Range;
        let groups =
            if has_groups && self.layout.waits.is_empty() { self.b.entry(FrameEntry::Groups) } else { one };
        self.count(zero, groups, 1, zero, |this, group, _| {
            if has_groups {
                let first = this.b.entry(FrameEntry::Group(0));
                let group = this.b.arith(Arith::Add, &[first, group]);
                this.batch.group = Some(group);
                this.b.set_entry(FrameEntry::RunningGroup, group);
            }
            this.loop_along(2, number, zero)
        });
        self.b.terminate(Terminator::default());
        self.weigh(0.0, None);
        self.batch.loops
    }

    /// Loops along a dimension and those below it. Takes the number of the first batch, and returns the next one.
    fn loop_along(&mut self, dimension: u8, phase: usize, first: Value) -> Value {
        let [start, end] = self.span(dimension);
        let step = match (dimension, self.layout.item_order) {
            (0, _) => self.layout.width as u64,
            (1, ItemOrder::Range) => self.layout.rows() as u64,
            _ => 1,
        };
        self.count(start, end, step, first, |this, position, number| {
            this.batch.position[usize::from(dimension)] = Some(position);
            this.b.set_entry(FrameEntry::Position(dimension), position);
            if dimension > 0 {
                return this.loop_along(dimension - 1, phase, number);
            }
            this.one_batch(phase, number, position, end);
            this.b.plus(number, 1)
        })
    }

    fn span(&mut self, dimension: u8) -> [Value; 2] {
        let (given, zero) = (self.input.given, self.b.word(0));
        let end = match (given.item_order, given.group_extent()) {
            (_, Some(extent)) => self.b.word(extent[usize::from(dimension)]),
            (ItemOrder::Rows, None) => self.b.entry(FrameEntry::Size(dimension)),
            (ItemOrder::Linear, None) if dimension > 0 => self.b.word(1),
            (ItemOrder::Linear, None) => (0..3).fold(self.b.word(1), |items, d| {
                let size = self.b.entry(FrameEntry::Size(d));
                self.b.arith(Arith::Mul, &[items, size])
            }),
            (ItemOrder::Range, None) if given.assumptions.get(Fact::Global(dimension)) == Some(1) => {
                self.b.word(1)
            }
            (ItemOrder::Range, None) => {
                let [start, size] = [FrameEntry::Start(dimension), FrameEntry::Size(dimension)]
                    .map(|entry| self.b.entry(entry));
                return [start, self.b.arith(Arith::Add, &[start, size])];
            }
        };
        [zero, end]
    }

    /// A loop that runs at least once, and carries one value.
    fn count(
        &mut self,
        start: Value,
        end: Value,
        step: u64,
        carried: Value,
        body: impl FnOnce(&mut Self, Value, Value) -> Value,
    ) -> Value {
        if self.b.function.as_constant(end).is_some_and(|end| end <= step) {
            return body(self, start, carried);
        }
        self.batch.loops += 1;
        self.weigh(0.0, None);
        let top = self.b.function.add_block(&[Type::I64.into(); 2]);
        let (inside, params) = (self.b.function.add_block(&[]), self.b.function.blocks[top].params.clone());
        self.b.jump(top, &[start, carried]);
        self.b.block = top;
        let goes_on = self.b.arith(Arith::ULt, &[params[0], end]);
        self.b.block = inside;
        let next = [body(self, params[0], params[1]), self.b.plus(params[0], step as i64)];
        self.b.jump(top, &[next[1], next[0]]);
        let after = self.b.function.add_block(&[]);
        self.b.block = top;
        self.b.branch(goes_on, Edge::new(inside, &[]), Edge::new(after, &[]));
        self.b.block = after;
        params[1]
    }

    fn one_batch(&mut self, phase: usize, number: Value, position: Value, row_end: Value) {
        let width = self.layout.width;
        if !self.input.given.fills(width as u64) {
            let left = self.b.arith(Arith::Sub, &[row_end, position]);
            let left = self.b.with_constant(Arith::UMin, left, width as u64);
            let left = self.b.resize(left, Type::I32, false);
            let (lanes, left) = (self.b.ramp(Type::I32, width), self.b.splat(left, width));
            self.mask = self.b.arith(Arith::SLt, &[lanes, left]);
        }
        let mut private = self.b.entry(FrameEntry::Arena);
        if !self.layout.waits.is_empty() {
            (self.batch.number, private) =
                (Some(number), self.b.indexed(private, number, self.layout.batch_bytes as i64));
            if self.input.given.plan.traits.private_bytes > 0 {
                self.b.set_entry(FrameEntry::Private, private);
            }
        }
        self.batch.private = Some(private);
        self.weigh(1.0, None);
        if phase == 0 {
            return drop(self.whole_body());
        }
        let row = self.b.entry(FrameEntry::Due);
        let (place, none) = (self.place_in_row(row), self.b.word(0));
        let due = self.b.load(place, Type::I64);
        let (is_due, head, run) =
            (self.b.arith(Arith::Ne, &[due, none]), self.b.block, self.b.function.add_block(&[]));
        self.b.block = run;
        self.b.store(place, none);
        if self.input.uniformities.divergence != Divergence::Never {
            self.mask = self.b.mask_of_bits(due, width);
        }
        self.whole_body();
        let after = self.b.function.add_block(&[]);
        self.b.jump(after, &[]);
        self.b.block = head;
        self.b.branch(is_due, Edge::new(run, &[]), Edge::new(after, &[]));
        self.b.block = after;
    }

    /// The address of this batch's mask of waiting lanes in a phase's row.
    fn place_in_row(&mut self, row: Value) -> Value {
        let number = self.batch.number.expect("only a kernel with several phases has rows");
        self.b.indexed(row, number, 8)
    }

    pub fn private_memory(&mut self) -> Value {
        self.batch.private.unwrap_or_else(|| self.b.entry(FrameEntry::Private))
    }

    pub fn work_item(&mut self, query: WorkItem) -> Value {
        let (known, entry) = match query {
            WorkItem::Position(d) => (self.batch.position[usize::from(d)], FrameEntry::Position(d)),
            WorkItem::GroupId(0) => (self.batch.group, FrameEntry::RunningGroup),
            WorkItem::GroupId(d) => (None, FrameEntry::Group(d)),
            WorkItem::LocalSize(d) => (None, FrameEntry::Size(d)),
            _ => (None, FrameEntry::Query(query)),
        };
        known.unwrap_or_else(|| self.b.entry(entry))
    }

    pub fn phase_op(&mut self, op: PhaseOp, inst: &InstData) -> Values {
        let (PhaseOp::Keep(cell) | PhaseOp::Restore(cell)) = op else {
            if let PhaseOp::Suspend(next) = op {
                self.suspend(next);
            }
            return Values::new();
        };
        let (cell, private) = (cell as usize, self.private_memory());
        let (ty, uniformity) = (
            self.input.phased.cells[cell].0,
            self.input.uniformities.cells[cell].unwrap_or(Uniformity::UNIFORM),
        );
        let offset = self.cell_offsets[cell];
        let stored: Ty = self.held_type(if ty == Type::Bool { Type::I32 } else { ty }, uniformity);
        let Some(&kept) = inst.args.first() else {
            let value = self.b.emit_one(VectorOp::Restore(offset), &[private], stored);
            return Values::from_elem(
                if ty == Type::Bool { self.b.with_constant(Arith::Ne, value, 0) } else { value },
                1,
            );
        };
        let mut value = self.held_as(kept, uniformity);
        if ty == Type::Bool {
            value = self.b.resize(value, Type::I32, false);
        }
        // The other lanes may have stored their values in the cell already.
        if self.are_apart() {
            let old = self.b.emit_one(VectorOp::Restore(offset), &[private], stored);
            value = self.b.blend(self.mask, value, old);
        }
        self.b.emit(VectorOp::Keep(offset), &[private, value], &[])
    }

    fn suspend(&mut self, next: u32) {
        let is_barrier = self.layout.waits[next as usize - 1] == Wait::Barrier;
        let table = self.b.entry(if is_barrier { FrameEntry::NextRound } else { FrameEntry::ThisRound });
        let row = self.b.plus(table, 8 * self.layout.row_start(next as usize) as i64);
        let (place, some) = (self.place_in_row(row), self.b.word(1));
        let mut lanes = if self.input.uniformities.divergence == Divergence::Never {
            some
        } else {
            self.b.bits_as_word(self.mask)
        };
        if self.are_apart() {
            let others = self.b.load(place, Type::I64);
            lanes = self.b.arith(Arith::Or, &[lanes, others]);
        }
        let flags = self.b.plus(table, i64::from(next / 64 * 8));
        let others = self.b.load(flags, Type::I64);
        let all = self.b.with_constant(Arith::Or, others, 1 << (next % 64));
        self.b.store(flags, all);
        self.b.store(place, lanes);
    }
}
