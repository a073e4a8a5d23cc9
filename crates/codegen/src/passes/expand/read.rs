//! Expands the fast path of a load.

use weftcl_ir::{Value, Values};

use super::Expansion;
use super::transpose::{self, LanePiece};
use crate::vector::{BuildVectors, Ty, VectorBuilder, VectorOp};

impl Expansion<'_> {
    pub fn read(&self, b: &mut VectorBuilder) -> Values {
        let (count, mask) = (self.access.count, self.operands.mask);
        if self.is_scattered {
            return b.either(self.operands.is_dense, |b, is_dense| match is_dense {
                true => self.read_pattern(b, &self.dense_pattern()),
                false => self.read_each_lane(b),
            });
        }
        if self.access.may_read_idle {
            return self.read_pattern(b, &self.pattern);
        }
        let (first, ty) = (self.first_address(b), Ty::new(self.ty.element, self.ty.lanes * count));
        // Some CPUs have no masked load, and others do not prefetch for one. Most masks turn out to be full.
        let is_full = b.all(mask);
        let pack = b.either(is_full, |b, is_full| {
            let wide = (!is_full).then(|| b.shuffle(mask, mask, (0..ty.lanes).map(|place| place / count)));
            b.emit(VectorOp::Load, &Values::from_iter([first].into_iter().chain(wide)), &[ty])
        })[0];
        if self.access.is_packed {
            Values::from_elem(pack, 1)
        } else {
            transpose::deinterleave(b, pack, count)
        }
    }

    fn read_pattern(&self, b: &mut VectorBuilder, pattern: &[i64]) -> Values {
        let (first, count, size) = (self.first_address(b), self.access.count, self.ty.element.bytes() as i64);
        if self.access.is_packed || count == 1 {
            let offsets: Vec<i64> = pattern
                .iter()
                .flat_map(|&lane| (0..count as i64).map(move |index| lane + index * size))
                .collect();
            return Values::from_elem(self.read_elements(b, first, &offsets), 1);
        }
        if count < 4 && self.ty.lanes > 1 && pattern == self.dense_pattern() {
            let pack = b.load(first, Ty::new(self.ty.element, self.ty.lanes * count));
            return transpose::deinterleave(b, pack, count);
        }
        self.read_pieces(b, &pattern.iter().map(|&offset| (first, offset)).collect::<Vec<_>>())
    }

    /// Loads the elements at these offsets, whose count is a power of two. Nearby elements share one or two loads.
    fn read_elements(&self, b: &mut VectorBuilder, first: Value, offsets: &[i64]) -> Value {
        let (element, size) = (self.ty.element, self.ty.element.bytes() as i64);
        let (lowest, highest) = offsets
            .iter()
            .fold((i64::MAX, i64::MIN), |(low, high), &offset| (low.min(offset), high.max(offset)));
        let span = ((highest - lowest) / size + 1) as usize;
        let is_close = span <= offsets.len() * if offsets.len() >= 4 { 2 } else { 1 };
        if !is_close || offsets.iter().any(|offset| (offset - lowest) % size != 0) {
            let halves = offsets.chunks(offsets.len() / 2).map(|half| self.read_elements(b, first, half));
            let halves: Vec<Value> = halves.collect();
            return b.concatenate(&halves);
        }
        // Two loads that overlap cover a span of any length.
        let length = (1 << span.ilog2()).min(offsets.len());
        let low = b.load_at(first, lowest, Ty::new(element, length));
        let high = if span == length {
            low
        } else {
            b.load_at(first, lowest + (span - length) as i64 * size, Ty::new(element, length))
        };
        let places = offsets.iter().map(|offset| ((offset - lowest) / size) as usize);
        b.shuffle(
            low,
            high,
            places.map(|place| if place < length { place } else { place + 2 * length - span }),
        )
    }

    fn read_each_lane(&self, b: &mut VectorBuilder) -> Values {
        let addresses = self.lane_addresses(b);
        if !self.access.is_packed {
            return self.read_pieces(b, &addresses);
        }
        let ty = Ty::new(self.ty.element, self.access.count);
        let parts: Vec<Value> =
            addresses.into_iter().map(|(address, offset)| b.load_at(address, offset, ty)).collect();
        Values::from_elem(b.concatenate(&parts), 1)
    }

    fn read_pieces(&self, b: &mut VectorBuilder, addresses: &[(Value, i64)]) -> Values {
        let element = self.ty.element;
        transpose::gather(b, self.ty, self.access.count, |b, LanePiece { lane, start, length }| {
            let (address, offset) = addresses[lane];
            b.load_at(address, offset + start as i64 * element.bytes() as i64, Ty::new(element, length))
        })
    }
}
