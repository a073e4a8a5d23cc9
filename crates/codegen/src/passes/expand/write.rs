//! Expands the fast path of a store. Of lanes that write the same bytes, the last one wins.

use weftcl_ir::{Value, Values};

use super::Expansion;
use super::transpose::{self, LanePiece};
use crate::layout::scratch;
use crate::vector::{BuildVectors, Ty, VectorBuilder, VectorOp};

impl Expansion<'_> {
    pub fn write(&self, b: &mut VectorBuilder) -> Values {
        let (is_dense, mask) =
            (!self.is_scattered && self.pattern == self.dense_pattern(), self.operands.mask);
        if self.ty.lanes == 1 {
            self.write_all_lanes(b, &self.pattern);
        } else if is_dense
            && self.access.is_exclusive
            && self.access.may_read_idle
            && !b.is_true(mask)
            && self.is_one_vector()
        {
            let (first, (pack, mask)) = (self.first_address(b), self.as_pack(b));
            let old = b.load(first, b.type_of(pack));
            let blended = b.select(mask, pack, old);
            b.store(first, blended);
        } else {
            b.either(self.operands.is_dense, |b, turns_out_dense| {
                if turns_out_dense {
                    return self.write_all_lanes(b, &self.dense_pattern());
                }
                // A masked store is slow on some CPUs, and most masks turn out to be full.
                let is_full = b.all(mask);
                b.either(is_full, |b, is_full| match is_full {
                    true if self.is_scattered => self.write_each_lane(b),
                    true => self.write_all_lanes(b, &self.pattern),
                    false if is_dense && self.ty.element.bytes() >= 4 && self.is_one_vector() => {
                        let (first, (pack, mask)) = (self.first_address(b), self.as_pack(b));
                        b.emit(VectorOp::Store, &[first, pack, mask], &[])
                    }
                    false => self.write_active_lanes(b),
                })
            });
        }
        Values::new()
    }

    /// Whether the values, interleaved in memory order, make a vector whose length is a power of two.
    fn is_one_vector(&self) -> bool {
        self.access.count.is_power_of_two()
    }

    /// Interleaves the values in memory order, and widens the mask to match.
    fn as_pack(&self, b: &mut VectorBuilder) -> (Value, Value) {
        let (count, mask, values) = (self.access.count, self.operands.mask, self.operands.values);
        let pack = if let [only] = values { *only } else { transpose::interleave(b, values) };
        (pack, b.shuffle(mask, mask, (0..self.ty.lanes * count).map(|place| place / count)))
    }

    fn write_all_lanes(&self, b: &mut VectorBuilder, pattern: &[i64]) -> Values {
        let (first, values) = (self.first_address(b), self.operands.values);
        match values {
            &[pack] => self.write_runs(b, first, pattern, pack, 0),
            [_, _] | [_, _, _] if self.ty.lanes > 1 && pattern == self.dense_pattern() => {
                let pack = transpose::interleave(b, values);
                b.store(first, pack);
            }
            _ => self.write_pieces(b, &pattern.iter().map(|&offset| (first, offset)).collect::<Vec<_>>()),
        }
        Values::new()
    }

    /// Writes the lanes of a pack from `lane` on, with one store for each half or smaller part that is dense.
    fn write_runs(&self, b: &mut VectorBuilder, first: Value, pattern: &[i64], pack: Value, lane: usize) {
        if pattern.windows(2).all(|pair| pair[1] - pair[0] == self.access.bytes() as i64) {
            let part =
                b.shuffle(pack, pack, (lane * self.access.count..).take(pattern.len() * self.access.count));
            return b.store_at(first, pattern[0], part);
        }
        let (low, high) = pattern.split_at(pattern.len() / 2);
        self.write_runs(b, first, low, pack, lane);
        self.write_runs(b, first, high, pack, lane + low.len());
    }

    fn write_each_lane(&self, b: &mut VectorBuilder) -> Values {
        let addresses = self.lane_addresses(b);
        if self.access.is_packed {
            let (pack, count) = (self.operands.values[0], self.access.count);
            for (lane, (address, offset)) in addresses.into_iter().enumerate() {
                let part = b.shuffle(pack, pack, (lane * count..).take(count));
                b.store_at(address, offset, part);
            }
        } else {
            self.write_pieces(b, &addresses);
        }
        Values::new()
    }

    fn write_pieces(&self, b: &mut VectorBuilder, addresses: &[(Value, i64)]) {
        transpose::scatter(b, self.operands.values, |b, LanePiece { lane, start, .. }, piece| {
            let (address, offset) = addresses[lane];
            b.store_at(address, offset + start as i64 * self.ty.element.bytes() as i64, piece);
        });
    }

    fn write_active_lanes(&self, b: &mut VectorBuilder) -> Values {
        let (address_of, memory) = (self.address_of_any_lane(b), self.spill_values(b));
        let part = Ty::new(self.ty.element, if self.access.is_packed { self.access.count } else { 1 });
        b.for_each_lane(self.operands.mask, &[], |b, lane, _| {
            let (address, own) = (address_of(b, lane), b.indexed(memory, lane, part.bytes() as i64));
            for number in 0..self.operands.values.len() as u64 {
                let value = b.load_at(own, (scratch::VALUES + number * self.ty.bytes()) as i64, part);
                b.store_at(address, (number * part.bytes()) as i64, value);
            }
            Values::new()
        })
    }
}
