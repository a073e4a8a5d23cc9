//! Converts between memory order, where a work-item's values are adjacent, and vectors that hold one value of all
//! work-items.
//!
//! Sixteen bytes per lane are moved at once and transposed within each 128-bit part of the registers, where shuffles
//! are cheapest.

use weftcl_ir::{Value, Values};

use crate::vector::{BuildVectors, Ty, VectorBuilder};

const PIECE_BYTES: u64 = 16;

/// Some of one lane's values.
#[derive(Clone, Copy)]
pub struct LanePiece {
    pub lane: usize,
    pub start: usize,
    pub length: usize,
}

/// Cuts `count` values into pieces, each given as its first value's index and its length.
fn cut(ty: Ty, count: usize) -> Vec<(usize, usize)> {
    let longest = if ty.element.bytes() >= 4 { (PIECE_BYTES / ty.element.bytes()) as usize } else { 1 };
    let (mut pieces, mut start) = (Vec::new(), 0);
    while start < count {
        let length = 1 << longest.min(ty.lanes).min(count - start).ilog2();
        pieces.push((start, length));
        start += length;
    }
    pieces
}

/// Transposes each of the square matrices that lie side by side in `rows`.
fn transpose(b: &mut VectorBuilder, mut rows: Vec<Value>) -> Vec<Value> {
    let (side, width) = (rows.len(), b.lanes_of(rows[0]));
    for _ in 0..side.ilog2() {
        let mix = |row: usize| {
            let pick =
                |lane: usize| lane - lane % side + row % 2 * side / 2 + lane % side / 2 + lane % 2 * width;
            b.shuffle(rows[row / 2], rows[row / 2 + side / 2], (0..width).map(pick))
        };
        rows = (0..side).map(mix).collect();
    }
    rows
}

/// Makes `count` values of type `ty` from the pieces that `get` gives.
pub fn gather(
    b: &mut VectorBuilder,
    ty: Ty,
    count: usize,
    mut get: impl FnMut(&mut VectorBuilder, LanePiece) -> Value,
) -> Values {
    let mut values = Values::new();
    for (start, length) in cut(ty, count) {
        let row = |row: usize| {
            let parts: Vec<Value> = (row..ty.lanes)
                .step_by(length)
                .map(|lane| get(b, LanePiece { lane, start, length }))
                .collect();
            b.concatenate(&parts)
        };
        let rows = (0..length).map(row).collect();
        values.extend(transpose(b, rows));
    }
    values
}

/// Hands the pieces of some values to `put`, lane by lane.
pub fn scatter(
    b: &mut VectorBuilder,
    values: &[Value],
    mut put: impl FnMut(&mut VectorBuilder, LanePiece, Value),
) {
    let ty = b.type_of(values[0]);
    let squares: Vec<_> = cut(ty, values.len())
        .into_iter()
        .map(|(start, length)| (start, transpose(b, values[start..start + length].to_vec())))
        .collect();
    for (lane, (start, rows)) in
        (0..ty.lanes).flat_map(|lane| squares.iter().map(move |square| (lane, square)))
    {
        let (length, row) = (rows.len(), rows[lane % rows.len()]);
        let first = lane - lane % length;
        let piece = b.shuffle(row, row, first..first + length);
        put(b, LanePiece { lane, start: *start, length }, piece);
    }
}

pub fn deinterleave(b: &mut VectorBuilder, pack: Value, count: usize) -> Values {
    let ty = Ty::new(b.element_of(pack), b.lanes_of(pack) / count);
    if count < 4 || ty.element.bytes() < 4 || ty.lanes < 4 {
        return (0..count)
            .map(|component| b.shuffle(pack, pack, (0..ty.lanes).map(|lane| lane * count + component)))
            .collect();
    }
    gather(b, ty, count, |b, LanePiece { lane, start, length }| {
        b.shuffle(pack, pack, (lane * count + start..).take(length))
    })
}

pub fn interleave(b: &mut VectorBuilder, values: &[Value]) -> Value {
    let (count, ty) = (values.len(), b.type_of(values[0]));
    if count >= 4 && count.is_power_of_two() && ty.element.bytes() >= 4 && ty.lanes >= 4 {
        let mut pieces = Vec::new();
        scatter(b, values, |_, _, piece| pieces.push(piece));
        return b.concatenate(&pieces);
    }
    let padded: Vec<Value> = values.iter().copied().cycle().take(count.next_power_of_two()).collect();
    let all = b.concatenate(&padded);
    b.shuffle(all, all, (0..ty.lanes * count).map(|place| place % count * ty.lanes + place / count))
}
