//! Extends the builder with helpers that emit operations of the vector IR.

use weftcl_ir::{Arith, Builder, Edge, SubGroup, Type, Value, Values};

use super::{Ty, VectorCode, VectorOp};
use crate::layout::FrameEntry;

pub type VectorBuilder<'f> = Builder<'f, VectorOp>;

/// The lanes of a constant, or of a vector that is built of constants, as signed numbers.
pub fn constant_lanes(code: &VectorCode, value: Value) -> Option<Vec<i64>> {
    let ty = code.type_of(value);
    let number = |&part: &Value| code.as_constant(part).map(|bits| ty.element.sign_extend(bits));
    match code.producer(value) {
        Some(inst) if inst.op == VectorOp::Build => inst.args.iter().map(number).collect(),
        _ => Some(vec![number(&value)?; ty.lanes]),
    }
}

#[easy_ext::ext(BuildVectors)]
pub impl VectorBuilder<'_> {
    fn lanes_of(&self, value: Value) -> usize {
        self.type_of(value).lanes
    }

    fn word(&mut self, bits: u64) -> Value {
        self.constant(Type::I64, bits)
    }

    fn flag(&mut self, truth: bool) -> Value {
        self.constant(Type::Bool, truth.into())
    }

    fn is_true(&self, flag: Value) -> bool {
        self.function.as_constant(flag) == Some(1)
    }

    fn numbers(&mut self, element: Type, lanes: &[i64]) -> Value {
        if lanes.iter().all(|&number| number == lanes[0]) {
            return self.constant(Ty::new(element, lanes.len()), lanes[0] as u64);
        }
        let parts: Vec<Value> = lanes.iter().map(|&number| self.constant(element, number as u64)).collect();
        self.build(&parts)
    }

    /// 0, 1, 2 and so on.
    fn ramp(&mut self, element: Type, lanes: usize) -> Value {
        self.numbers(element, &(0..lanes as i64).collect::<Vec<_>>())
    }

    fn splat(&mut self, scalar: Value, lanes: usize) -> Value {
        let ty = Ty::new(self.element_of(scalar), lanes);
        match self.function.as_constant(scalar) {
            _ if lanes == 1 => scalar,
            Some(bits) => self.constant(ty, bits),
            None => self.emit_one(VectorOp::Splat, &[scalar], ty),
        }
    }

    fn build(&mut self, scalars: &[Value]) -> Value {
        match scalars.iter().all(|&scalar| scalar == scalars[0]) {
            true => self.splat(scalars[0], scalars.len()),
            false => {
                self.emit_one(VectorOp::Build, scalars, Ty::new(self.element_of(scalars[0]), scalars.len()))
            }
        }
    }

    fn extract(&mut self, vector: Value, lane: Value) -> Value {
        if self.lanes_of(vector) == 1 {
            vector
        } else {
            self.emit_one(VectorOp::Extract, &[vector, lane], self.element_of(vector))
        }
    }

    /// This is a select, since LLVM would store the scalar into the spilled vector, and then stall on loading that.
    fn insert(&mut self, vector: Value, scalar: Value, lane: Value) -> Value {
        let lanes = self.lanes_of(vector);
        let (numbers, wanted) = (self.ramp(Type::I32, lanes), self.splat(lane, lanes));
        let (is_wanted, all) = (self.arith(Arith::Eq, &[numbers, wanted]), self.splat(scalar, lanes));
        self.select(is_wanted, all, vector)
    }

    fn lane(&mut self, vector: Value, lane: usize) -> Value {
        let lane = self.constant(Type::I32, lane as u64);
        self.extract(vector, lane)
    }

    /// Picks lanes of `a` followed by `b`. Either may be a scalar, and so may the result.
    fn shuffle(&mut self, a: Value, b: Value, picks: impl IntoIterator<Item = usize>) -> Value {
        let (picks, lanes): (Vec<usize>, _) = (picks.into_iter().collect(), self.lanes_of(a));
        if picks.iter().copied().eq(0..lanes) {
            return a;
        }
        if lanes == 1 || picks.len() == 1 {
            let scalars: Vec<Value> =
                picks.iter().map(|&pick| self.lane([a, b][pick / lanes], pick % lanes)).collect();
            return self.build(&scalars);
        }
        let mut args = vec![a, b];
        args.extend(picks.iter().map(|&pick| self.constant(Type::I32, pick as u64)));
        self.emit_one(VectorOp::Shuffle, &args, Ty::new(self.element_of(a), picks.len()))
    }

    /// Concatenates values of one type. Their count must be a power of two.
    fn concatenate(&mut self, parts: &[Value]) -> Value {
        if self.lanes_of(parts[0]) == 1 {
            return self.build(parts);
        }
        if let [only] = parts {
            return *only;
        }
        let (low, high) = parts.split_at(parts.len() / 2);
        let (low, high) = (self.concatenate(low), self.concatenate(high));
        self.shuffle(low, high, 0..2 * self.lanes_of(low))
    }

    fn and(&mut self, a: Value, b: Value) -> Value {
        match (self.is_true(a), self.is_true(b)) {
            (true, _) => b,
            (_, true) => a,
            _ => self.arith(Arith::And, &[a, b]),
        }
    }

    fn blend(&mut self, mask: Value, chosen: Value, other: Value) -> Value {
        if self.is_true(mask) { chosen } else { self.select(mask, chosen, other) }
    }

    fn reduce(&mut self, op: VectorOp, mask: Value) -> Value {
        match self.function.as_constant(mask) {
            Some(bits) => self.flag(bits != 0),
            None if self.lanes_of(mask) == 1 => mask,
            None => self.emit_one(op, &[mask], Type::Bool),
        }
    }

    fn any(&mut self, mask: Value) -> Value {
        self.reduce(VectorOp::Any, mask)
    }

    fn all(&mut self, mask: Value) -> Value {
        self.reduce(VectorOp::All, mask)
    }

    /// Whether a flag is set in every lane of a mask.
    fn all_within(&mut self, mask: Value, flag: Value) -> Value {
        let idle = self.not(mask);
        let excused = self.arith(Arith::Or, &[flag, idle]);
        self.all(excused)
    }

    fn bits(&mut self, mask: Value) -> Value {
        let ty = SubGroup::ballot_type(self.lanes_of(mask));
        match self.lanes_of(mask) {
            lanes if self.is_true(mask) => self.constant(ty, SubGroup::full_ballot(lanes)),
            1 => self.resize(mask, ty, false),
            _ => self.emit_one(VectorOp::Bits, &[mask], ty),
        }
    }

    /// Like `bits`, but as the `I64` that the driver takes.
    fn bits_as_word(&mut self, mask: Value) -> Value {
        let bits = self.bits(mask);
        self.resize(bits, Type::I64, false)
    }

    /// Applies a bit-counting operation, and converts the result to the `I32` that numbers a lane.
    fn count_bits(&mut self, op: Arith, bits: Value) -> Value {
        let count = self.arith(op, &[bits]);
        self.resize(count, Type::I32, false)
    }

    fn mask_of_bits(&mut self, bits: Value, lanes: usize) -> Value {
        let bits = self.resize(bits, SubGroup::ballot_type(lanes), false);
        let (all, own) = (
            self.splat(bits, lanes),
            self.numbers(self.element_of(bits), &(0..lanes).map(|lane| 1 << lane).collect::<Vec<_>>()),
        );
        let picked = self.arith(Arith::And, &[all, own]);
        self.arith(Arith::Eq, &[picked, own])
    }

    /// The numbers of the first and the last lane of a mask that is not empty.
    fn ends(&mut self, mask: Value) -> [Value; 2] {
        let bits = self.bits(mask);
        let [first, above] = [Arith::TrailingZeros, Arith::LeadingZeros].map(|op| self.count_bits(op, bits));
        [first, self.with_constant(Arith::Xor, above, u64::from(self.element_of(bits).bits()) - 1)]
    }

    /// A loop over the lanes of a mask that is not empty. `visit` gets a lane's number, and turns the carried
    /// values into their next ones. The loop gives their last.
    fn for_each_lane(
        &mut self,
        mask: Value,
        carried: &[Value],
        visit: impl FnOnce(&mut Self, Value, &[Value]) -> Values,
    ) -> Values {
        let lanes = self.open_lane_loop(mask, carried);
        let next = visit(self, lanes.lane, &lanes.carried);
        self.close_lane_loop(lanes, &next);
        next
    }

    fn open_lane_loop(&mut self, mask: Value, carried: &[Value]) -> LaneLoop {
        let first = [&[self.bits(mask)], carried].concat();
        let top = self.function.add_block(&self.function.types_of(&first));
        self.jump(top, &first);
        self.block = top;
        let params = self.function.blocks[top].params.clone();
        LaneLoop {
            top,
            left: params[0],
            lane: self.count_bits(Arith::TrailingZeros, params[0]),
            carried: params[1..].into(),
        }
    }

    fn close_lane_loop(&mut self, lanes: LaneLoop, next: &[Value]) {
        let below = self.with_constant(Arith::Sub, lanes.left, 1);
        let left = self.arith(Arith::And, &[lanes.left, below]);
        let (goes_on, after) = (self.with_constant(Arith::Ne, left, 0), self.function.add_block(&[]));
        self.branch(goes_on, Edge::new(lanes.top, &[&[left], next].concat()), Edge::new(after, &[]));
        self.block = after;
    }

    fn entry(&mut self, entry: FrameEntry) -> Value {
        self.emit_one(VectorOp::Entry(entry), &[], Type::I64)
    }

    fn set_entry(&mut self, entry: FrameEntry, word: Value) {
        let address = self.emit_one(VectorOp::EntryAddress(entry), &[], Type::I64);
        self.store(address, word);
    }

    fn plus(&mut self, value: Value, number: i64) -> Value {
        if number == 0 { value } else { self.with_constant(Arith::Add, value, number as u64) }
    }

    /// `base + index * scale`, with the index extended by its sign.
    fn indexed(&mut self, base: Value, index: Value, scale: i64) -> Value {
        if let Some(bits) = self.function.as_constant(index) {
            return self.plus(base, self.element_of(index).sign_extend(bits).wrapping_mul(scale));
        }
        let wide = self.resize(index, Type::I64, true);
        let offset = self.with_constant(Arith::Mul, wide, scale as u64);
        self.arith(Arith::Add, &[base, offset])
    }

    fn load(&mut self, address: Value, ty: impl Into<Ty>) -> Value {
        self.emit_one(VectorOp::Load, &[address], ty)
    }

    fn load_at(&mut self, base: Value, offset: i64, ty: impl Into<Ty>) -> Value {
        let address = self.plus(base, offset);
        self.load(address, ty)
    }

    fn store(&mut self, address: Value, value: Value) {
        self.emit(VectorOp::Store, &[address, value], &[]);
    }

    fn store_at(&mut self, base: Value, offset: i64, value: Value) {
        let address = self.plus(base, offset);
        self.store(address, value);
    }

    fn scratch(&mut self, bytes: u64) -> Value {
        self.emit_one(VectorOp::Scratch(bytes), &[], Type::I64)
    }

    fn check(&mut self, offset: Value, size: Value, from: i64, to: i64) -> Value {
        self.emit_one(VectorOp::Check { from, to }, &[offset, size], Type::Bool)
    }
}

pub struct LaneLoop {
    top: weftcl_ir::Block,
    /// A bit for each lane that has not been visited, including the current one.
    left: Value,
    pub lane: Value,
    pub carried: Values,
}
