//! Stores and atomics.

use super::Emitter;
use super::access::{Place, Regular, Scattered};
use super::lanes::{lane_address, load_lane};
use super::transpose;
use crate::device::atomic::Action;
use crate::device::native::frame::{AccessKind, INDEX_SPILL, VALUE_SPILL};
use crate::device::native::llvm::{Code, Ty, Val, int};
use crate::ir::{Arith, Atomic, InstData, Value};

impl Emitter<'_, '_> {
    pub fn store(&mut self, inst: &InstData) {
        let values = &inst.args[1..];
        let place = self.place(inst, values, true);
        let targets = self.regular(&place).ok_or_else(|| self.scattered(&place));
        if let Ok(regular) = &targets {
            self.prefetch(inst.args[0], &place, regular, true);
        }
        let is_valid = targets.map_or_else(|scattered| scattered.is_valid, |regular| regular.is_valid);
        Code::either(self, is_valid, true, |this, is_valid| {
            match (is_valid, &targets) {
                (true, Ok(regular)) if regular.stride == 0 => this.store_last_lane(regular.first, values),
                (true, Ok(regular)) => this.store_regular(&place, regular, values),
                (true, Err(scattered)) => this.scatter(&place, scattered, values),
                (false, _) => {
                    this.spill_values(values);
                    this.leave_to_driver(&place, AccessKind::Store);
                }
            }
            Vec::new()
        });
    }

    fn vectors(&mut self, values: &[Value]) -> Vec<Val> {
        values.iter().map(|&value| self.vector(value)).collect()
    }

    /// Gives the addresses of the slots.
    fn spill_values(&mut self, values: &[Value]) -> Vec<Val> {
        (VALUE_SPILL..).zip(self.vectors(values)).map(|(slot, vector)| self.spill(slot, vector)).collect()
    }

    fn store_last_lane(&mut self, start: Val, values: &[Value]) {
        if self.packs.of(values[0]) == Some(values) {
            let vector = self.pack(values);
            return self.code.store(vector, start);
        }
        for (index, &value) in (0..).zip(values) {
            let scalar = self.rep(value).as_uniform().unwrap_or_else(|| {
                let (vector, [_, last]) = (self.vector(value), self.active_ends());
                self.code.extract(vector, last)
            });
            let address = self.code.with_constant("add", start, index * scalar.ty.element.bytes());
            self.code.store(scalar, address);
        }
    }

    fn store_regular(&mut self, place: &Place, regular: &Regular, values: &[Value]) {
        let is_dense = regular.stride == place.bytes() as i64;
        if is_dense && values.len() == 1 && place.is_exclusive && !self.mask.is_all_ones() {
            let vector = self.vector(values[0]);
            let old = self.code.load(vector.ty, regular.first);
            let blended = self.blend(self.mask, vector, old);
            return self.code.store(blended, regular.first);
        }
        // A masked store is slow on some CPUs, and most masks turn out to be full.
        let is_full = self.all(self.mask);
        Code::either(self, is_full, false, |this, is_full| {
            if is_full {
                let vectors = this.vectors(values);
                this.store_all_lanes(regular.first, regular.stride, &vectors);
            } else if is_dense && values.len() == 1 && place.bytes() >= 4 {
                let (vector, predicate) = (this.vector(values[0]), this.predicate(this.mask));
                this.code.masked_store(vector, regular.first, predicate);
            } else {
                this.store_each_lane(place, values, |code, lane| {
                    let offset = code.with_constant("mul", lane, regular.stride as u64);
                    code.binary("add", regular.first, offset)
                });
            }
            Vec::new()
        });
    }

    fn store_all_lanes(&mut self, first: Val, stride: i64, vectors: &[Val]) {
        let (width, count) = (self.width, vectors.len());
        let is_dense = stride as u64 == vectors[0].ty.element.bytes() * count as u64;
        let interleaved = (0..width * count).map(|index| index % count * width + index / count);
        let all = match *vectors {
            [only] if is_dense => only,
            [a, b] if is_dense => self.code.shuffle(a, b, interleaved),
            [a, b, c] if is_dense => {
                let [low, high] = [[a, b], [c, c]].map(|pair| transpose::concatenate(&mut self.code, &pair));
                self.code.shuffle(low, high, interleaved)
            }
            _ => {
                let lanes: Vec<Val> = (0..width as i64)
                    .map(|lane| self.code.with_constant("add", first, (lane * stride) as u64))
                    .collect();
                return transpose::write(&mut self.code, &lanes, vectors);
            }
        };
        self.code.store(all, first);
    }

    fn store_each_lane(
        &mut self,
        place: &Place,
        values: &[Value],
        address_of: impl Fn(&mut Code, Val) -> Val,
    ) {
        let (slots, element) = (self.spill_values(values), place.site.element);
        self.for_each_active(|code, lane| {
            let start = address_of(code, lane);
            for (index, &slot) in (0..).zip(&slots) {
                let (value, address) = (
                    load_lane(code, slot, lane, element),
                    code.with_constant("add", start, index * element.bytes()),
                );
                code.store(value, address);
            }
        });
    }

    /// Gives a way to find a lane's address inside a loop.
    fn spill_addresses(&mut self, scattered: Scattered) -> impl Fn(&mut Code, Val) -> Val + use<> {
        let slot = self.spill(INDEX_SPILL, scattered.indices);
        move |code, lane| {
            let index = load_lane(code, slot, lane, scattered.indices.ty.element);
            scattered.address(code, index)
        }
    }

    fn scatter(&mut self, place: &Place, scattered: &Scattered, values: &[Value]) {
        let is_plain = self.are_consecutive(place, scattered).map(|are_consecutive| {
            let is_full = self.all(self.mask);
            self.code.binary("and", are_consecutive, is_full)
        });
        Code::either(self, is_plain.unwrap_or(scattered.is_valid.ty.constant(0)), false, |this, is_plain| {
            if is_plain {
                let (vectors, first) = (this.vectors(values), this.lane_of(scattered, 0));
                this.store_all_lanes(first, place.bytes() as i64, &vectors);
            } else {
                let address_of = this.spill_addresses(*scattered);
                this.store_each_lane(place, values, address_of);
            }
            Vec::new()
        });
    }

    /// Atomics on memory that other threads see cost more than the call, so the driver does those.
    pub fn atomic(&mut self, kind: Atomic, inst: &InstData) -> Val {
        let place = self.place(inst, &inst.results, kind != Atomic::Load);
        let element = place.site.element;
        let is_integer_update =
            matches!(kind, Atomic::Update(Arith::Add | Arith::Sub | Arith::And | Arith::Or | Arith::Xor));
        let scattered = (place.is_exclusive && is_integer_update).then(|| self.scattered(&place));
        let is_simple = scattered.map_or(Ty::scalar(crate::ir::Type::Bool).constant(0), |scattered| {
            let is_aligned = self.is_aligned(&scattered, element.bytes());
            self.code.binary("and", scattered.is_valid, is_aligned)
        });
        Code::either(self, is_simple, true, |this, is_simple| {
            match (scattered.filter(|_| is_simple), kind) {
                (Some(scattered), Atomic::Update(op)) => this.update_each_lane(op, scattered, inst),
                _ => {
                    this.spill_values(&inst.args[1..]);
                    this.leave_to_driver(&place, AccessKind::Atomic(Action::new(kind, element)));
                }
            }
            Vec::new()
        });
        let results = self.spill_slot(VALUE_SPILL);
        self.code.load(self.vector_type(element), results)
    }

    /// Leaves the old values in the first value slot, if they are needed.
    fn update_each_lane(&mut self, op: Arith, scattered: Scattered, inst: &InstData) {
        let (element, name) = (self.body.function.type_of(inst.args[1]), format!("{op:?}").to_lowercase());
        let (uniform, is_needed) =
            (self.rep(inst.args[1]).as_uniform(), self.needed.contains(inst.results[0]));
        if uniform.is_none() {
            self.spill_values(&inst.args[1..]);
        }
        let (address_of, slot) = (self.spill_addresses(scattered), self.spill_slot(VALUE_SPILL));
        self.for_each_active(|code, lane| {
            let (address, own) = (address_of(code, lane), lane_address(code, slot, lane, element));
            let operand = uniform.unwrap_or_else(|| code.load(Ty::scalar(element), own));
            let old = code.load(Ty::scalar(element), address);
            let new = code.binary(&name, old, operand);
            code.store(new, address);
            if is_needed {
                code.store(old, own);
            }
        });
    }

    fn is_aligned(&mut self, scattered: &Scattered, size: u64) -> Val {
        let low_bits = self.code.with_constant("and", scattered.base, size - 1);
        let base_is_aligned = self.code.compare("icmp eq", low_bits, int(0));
        if scattered.scale.is_multiple_of(size) {
            return base_is_aligned;
        }
        let low_bits = self.code.with_constant("and", scattered.indices, size - 1);
        let are_aligned = self.test("icmp eq", low_bits, low_bits.ty.constant(0));
        let all_are_aligned = self.all(are_aligned);
        self.code.binary("and", base_is_aligned, all_are_aligned)
    }
}
