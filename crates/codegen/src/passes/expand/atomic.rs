//! Expands the fast path of an atomic. The lanes of a batch take effect in lane order.

use weftcl_ir::{Arith, Atomic, Edge, SubGroup, Value, Values};

use super::Expansion;
use crate::layout::scratch;
use crate::vector::{BuildVectors, VectorBuilder, VectorOp};

impl Expansion<'_> {
    /// Emits the atomic and returns the old values.
    pub fn atomic(&self, b: &mut VectorBuilder, kind: Atomic) -> Value {
        let (lanes, values) = (self.ty.lanes, self.operands.values);
        let is_shared = !self.is_scattered && self.pattern.iter().all(|&offset| offset == 0);
        if lanes == 1 || is_shared && kind == Atomic::Load {
            let address = self.first_address(b);
            let old = self.for_one_lane(b, kind, address, values);
            return b.splat(old, lanes);
        }
        if let (Atomic::Update(op), true) = (kind, is_shared && self.ty.element.is_integer()) {
            return self.for_all_lanes_at_once(b, op);
        }
        let (address_of, memory) = (self.address_of_any_lane(b), self.spill_values(b));
        // A locked instruction waits for its cache line, so all the lines are prefetched first.
        if self.is_scattered && !self.access.is_exclusive {
            self.visit_lanes(b, |b, lane| {
                let address = address_of(b, lane);
                b.emit(VectorOp::Prefetch { is_write: true }, &[address], &[]);
            });
        }
        self.visit_lanes(b, |b, lane| {
            let (address, own) = (address_of(b, lane), self.own_place(b, memory, lane));
            let operand = |(number, &all): (u64, &Value)| match b.function.as_constant(all) {
                Some(bits) => b.constant(self.ty.element, bits),
                None => b.load_at(own, (number * self.ty.bytes()) as i64, self.ty.element),
            };
            let operands: Values = (0..).zip(values).map(operand).collect();
            let old = self.for_one_lane(b, kind, address, &operands);
            if self.is_used {
                b.store(own, old);
            }
        });
        b.load_at(memory, scratch::VALUES as i64, self.ty)
    }

    fn visit_lanes(&self, b: &mut VectorBuilder, mut visit: impl FnMut(&mut VectorBuilder, Value)) {
        if b.is_true(self.operands.mask) {
            return (0..self.ty.lanes as u64).for_each(|lane| {
                let lane = b.constant(weftcl_ir::Type::I32, lane);
                visit(b, lane);
            });
        }
        b.for_each_lane(self.operands.mask, &[], |b, lane, _| {
            visit(b, lane);
            Values::new()
        });
    }

    /// The address in scratch memory of a lane's first operand, which its result then overwrites.
    fn own_place(&self, b: &mut VectorBuilder, memory: Value, lane: Value) -> Value {
        let place = b.indexed(memory, lane, self.ty.element.bytes() as i64);
        b.plus(place, scratch::VALUES as i64)
    }

    /// Combines the lanes' operands first, so that the batch pays for one locked instruction.
    fn for_all_lanes_at_once(&self, b: &mut VectorBuilder, op: Arith) -> Value {
        let (lanes, joining) = (self.ty.lanes, if op == Arith::Sub { Arith::Add } else { op });
        let nothing = b.constant(self.ty, SubGroup::identity(joining, self.ty.element));
        let moved_up = |b: &mut VectorBuilder, all, step: usize| {
            b.shuffle(all, nothing, (0..lanes).map(|lane| lane.checked_sub(step).unwrap_or(lanes)))
        };
        let own = b.blend(self.operands.mask, self.operands.values[0], nothing);
        let so_far = (0..lanes.ilog2()).fold(own, |all, doublings| {
            let below = moved_up(b, all, 1 << doublings);
            b.arith(joining, &[all, below])
        });
        let (address, total) = (self.first_address(b), b.lane(so_far, lanes - 1));
        let old = self.for_one_lane(b, Atomic::Update(op), address, &[total]);
        let (old, before) = (b.splat(old, lanes), moved_up(b, so_far, 1));
        b.arith(op, &[old, before])
    }

    fn for_one_lane(&self, b: &mut VectorBuilder, kind: Atomic, address: Value, operands: &[Value]) -> Value {
        let element = self.ty.element;
        if self.access.is_exclusive {
            let old = b.load(address, element);
            let new = match kind {
                Atomic::Load => return old,
                Atomic::Exchange => operands[0],
                Atomic::Update(op) => b.arith(op, &[old, operands[0]]),
                Atomic::CompareExchange => {
                    let is_expected = b.arith(Arith::Eq, &[old, operands[0]]);
                    b.select(is_expected, operands[1], old)
                }
            };
            b.store(address, new);
            return old;
        }
        let (Atomic::Update(op), true) = (kind, element.is_float()) else {
            return b.emit_one(VectorOp::Atomic(kind), &[&[address], operands].concat(), element);
        };
        let word = element.as_integer();
        let (first, retry, done) = (
            b.emit_one(VectorOp::Atomic(Atomic::Load), &[address], word),
            b.function.add_block(&[word.into()]),
            b.function.add_block(&[]),
        );
        b.jump(retry, &[first]);
        b.block = retry;
        let expected = b.function.blocks[retry].params[0];
        let old = b.reinterpret(expected, element);
        let new = b.arith(op, &[old, operands[0]]);
        let new = b.reinterpret(new, word);
        let found = b.emit_one(VectorOp::Atomic(Atomic::CompareExchange), &[address, expected, new], word);
        let is_done = b.arith(Arith::Eq, &[found, expected]);
        b.branch(is_done, Edge::new(done, &[]), Edge::new(retry, &[found]));
        b.block = done;
        old
    }
}
