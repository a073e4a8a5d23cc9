//! The loops that take a region through the batches of a unit, and what a batch leaves for the next region.

use weftcl_ir::{Arith, Edge, InstData, Op, RegionOp, Terminator, Type, Value, Values, WorkItem};

use super::Vectoriser;
use crate::assumptions::Fact;
use crate::layout::Entry;
use crate::shape::{Parting, Shape};
use crate::specialise::Sweep;
use crate::vector::{BuildVectors, Ty};

/// Where the running batch is. A called function finds all of it in the frame.
#[derive(Clone, Copy, Default)]
pub struct Batch {
    position: [Option<Value>; 3],
    group: Option<Value>,
    private: Option<Value>,
    /// Among the unit's batches, if there are several regions.
    number: Option<Value>,
    loops: usize,
}

impl Vectoriser<'_, '_> {
    /// Gives the number of loops around the region's own code.
    pub fn region(&mut self, number: usize) -> usize {
        let function = &self.body.function;
        for (index, &param) in function.params().iter().enumerate() {
            let (word, ty) = (self.b.entry(Entry::Word(index)), function.type_of(param));
            let bits = match ty {
                Type::Bool => self.b.with_constant(Arith::Ne, word, 0),
                _ => self.b.resize(word, ty.as_integer(), false),
            };
            self.values[param] = Some(self.b.reinterpret(bits, ty));
        }
        let (zero, one) = (self.b.word(0), self.b.word(1));
        let has_groups = self.layout.sweep != Sweep::Range;
        let groups =
            if has_groups && self.layout.waits.is_empty() { self.b.entry(Entry::Groups) } else { one };
        self.count(zero, groups, 1, zero, |this, group, _| {
            if has_groups {
                let first = this.b.entry(Entry::Group(0));
                let group = this.b.arith(Arith::Add, &[first, group]);
                this.batch.group = Some(group);
                this.b.set_entry(Entry::RunningGroup, group);
            }
            this.sweep(2, number, zero)
        });
        self.b.terminate(Terminator::default());
        self.weigh(0.0, None);
        self.batch.loops
    }

    /// Loops along a dimension and those below it. Takes the number of the first batch, and gives the next one.
    fn sweep(&mut self, dimension: u8, region: usize, first: Value) -> Value {
        let [start, end] = self.span(dimension);
        let step = if dimension == 0 { self.layout.width as u64 } else { 1 };
        self.count(start, end, step, first, |this, position, number| {
            this.batch.position[usize::from(dimension)] = Some(position);
            this.b.set_entry(Entry::Position(dimension), position);
            if dimension > 0 {
                return this.sweep(dimension - 1, region, number);
            }
            this.one_batch(region, number, position, end);
            this.b.plus(number, 1)
        })
    }

    fn span(&mut self, dimension: u8) -> [Value; 2] {
        let (given, zero) = (self.subject.given, self.b.word(0));
        let end = match (given.sweep, given.group_extent()) {
            (_, Some(extent)) => self.b.word(extent[usize::from(dimension)]),
            (Sweep::Rows, None) => self.b.entry(Entry::Size(dimension)),
            (Sweep::Linear, None) if dimension > 0 => self.b.word(1),
            (Sweep::Linear, None) => (0..3).fold(self.b.word(1), |items, d| {
                let size = self.b.entry(Entry::Size(d));
                self.b.arith(Arith::Mul, &[items, size])
            }),
            (Sweep::Range, None) if given.assumptions.get(Fact::Global(dimension)) == Some(1) => {
                self.b.word(1)
            }
            (Sweep::Range, None) => {
                let [start, size] =
                    [Entry::Start(dimension), Entry::Size(dimension)].map(|entry| self.b.entry(entry));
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

    fn one_batch(&mut self, region: usize, number: Value, position: Value, row_end: Value) {
        let width = self.layout.width;
        if !self.subject.given.fills(width as u64) {
            let left = self.b.arith(Arith::Sub, &[row_end, position]);
            let left = self.b.with_constant(Arith::UMin, left, width as u64);
            let left = self.b.resize(left, Type::I32, false);
            let (lanes, left) = (self.b.ramp(Type::I32, width), self.b.splat(left, width));
            self.mask = self.b.arith(Arith::SLt, &[lanes, left]);
        }
        let mut private = self.b.entry(Entry::Arena);
        if !self.layout.waits.is_empty() {
            (self.batch.number, private) =
                (Some(number), self.b.indexed(private, number, self.layout.batch_bytes as i64));
            if self.subject.given.plan.traits.private_bytes > 0 {
                self.b.set_entry(Entry::Private, private);
            }
        }
        self.batch.private = Some(private);
        self.weigh(1.0, None);
        if region == 0 {
            return drop(self.whole_body());
        }
        let row = self.b.entry(Entry::Due);
        let (place, none) = (self.place_in_row(row), self.b.word(0));
        let due = self.b.load(place, Type::I64);
        let (is_due, head, run) =
            (self.b.arith(Arith::Ne, &[due, none]), self.b.block, self.b.function.add_block(&[]));
        self.b.block = run;
        self.b.store(place, none);
        if self.subject.shapes.parting != Parting::Never {
            self.mask = self.b.mask_of_bits(due, width);
        }
        self.whole_body();
        let after = self.b.function.add_block(&[]);
        self.b.jump(after, &[]);
        self.b.block = head;
        self.b.branch(is_due, Edge::new(run, &[]), Edge::new(after, &[]));
        self.b.block = after;
    }

    /// The address of this batch's lanes in a region's row.
    fn place_in_row(&mut self, row: Value) -> Value {
        let number = self.batch.number.expect("only a kernel with several regions has rows");
        let place = self.b.indexed(row, number, 8);
        self.b.plus(place, 8)
    }

    pub fn private_memory(&mut self) -> Value {
        self.batch.private.unwrap_or_else(|| self.b.entry(Entry::Private))
    }

    pub fn work_item(&mut self, query: WorkItem) -> Value {
        let (known, entry) = match query {
            WorkItem::Position(d) => (self.batch.position[usize::from(d)], Entry::Position(d)),
            WorkItem::GroupId(0) => (self.batch.group, Entry::RunningGroup),
            WorkItem::GroupId(d) => (None, Entry::Group(d)),
            WorkItem::LocalSize(d) => (None, Entry::Size(d)),
            _ => (None, Entry::Query(query)),
        };
        known.unwrap_or_else(|| self.b.entry(entry))
    }

    pub fn region_op(&mut self, op: RegionOp, inst: &InstData) -> Values {
        let (RegionOp::Keep(cell) | RegionOp::Restore(cell)) = op else {
            if let RegionOp::Suspend(next) = op {
                self.suspend(next);
            }
            return Values::new();
        };
        let (cell, private) = (cell as usize, self.private_memory());
        let (ty, shape) =
            (self.subject.blueprint.cells[cell].0, self.subject.shapes.cells[cell].unwrap_or(Shape::UNIFORM));
        let address = self.b.plus(private, self.cell_offsets[cell] as i64);
        let stored: Ty = self.held_type(if ty == Type::Bool { Type::I32 } else { ty }, shape);
        let Some(&kept) = inst.args.first() else {
            let value = self.b.load(address, stored);
            return Values::from_elem(
                if ty == Type::Bool { self.b.with_constant(Arith::Ne, value, 0) } else { value },
                1,
            );
        };
        let mut value = self.held_as(kept, shape);
        if ty == Type::Bool {
            value = self.b.resize(value, Type::I32, false);
        }
        // The other lanes may have kept their own value already.
        if self.are_apart() {
            let old = self.b.load(address, stored);
            value = self.b.blend(self.mask, value, old);
        }
        self.b.store(address, value);
        Values::new()
    }

    fn suspend(&mut self, next: u32) {
        let is_barrier = self.layout.waits[next as usize - 1] == Op::Barrier;
        let table = self.b.entry(if is_barrier { Entry::NextRound } else { Entry::ThisRound });
        let row = self.b.plus(table, (self.layout.row_bytes() * u64::from(next)) as i64);
        let (place, some) = (self.place_in_row(row), self.b.word(1));
        let mut lanes =
            if self.subject.shapes.parting == Parting::Never { some } else { self.b.bits_as_word(self.mask) };
        if self.are_apart() {
            let others = self.b.load(place, Type::I64);
            lanes = self.b.arith(Arith::Or, &[lanes, others]);
        }
        self.b.store(row, some);
        self.b.store(place, lanes);
    }
}
