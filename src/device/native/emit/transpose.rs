//! Moves between memory, where a work-item's values are adjacent, and vectors that hold one value of all
//! work-items.
//!
//! Sixteen bytes per lane are moved at once and transposed within each 128-bit part of the registers,
//! where shuffles are cheapest.

use crate::device::native::llvm::{Code, Ty, Val, int32};

const PIECE_BYTES: u64 = 16;

/// Cuts `count` values into pieces, each given as its first value's index and its length.
fn pieces(ty: Ty, count: usize) -> impl Iterator<Item = (usize, usize)> {
    let length =
        if ty.element.bytes() >= 4 && ty.lanes > 1 { (PIECE_BYTES / ty.element.bytes()) as usize } else { 1 };
    let whole = count - count % length;
    (0..whole).step_by(length).map(move |start| (start, length)).chain((whole..count).map(|start| (start, 1)))
}

pub fn concatenate(code: &mut Code, parts: &[Val]) -> Val {
    if let [only] = parts {
        return *only;
    }
    let (low, high) = parts.split_at(parts.len() / 2);
    let (low, high) = (concatenate(code, low), concatenate(code, high));
    code.shuffle(low, high, 0..2 * low.ty.lanes)
}

/// Transposes each square that the rows have side by side.
fn transpose(code: &mut Code, mut rows: Vec<Val>) -> Vec<Val> {
    let (side, width) = (rows.len(), rows[0].ty.lanes);
    for _ in 0..side.ilog2() {
        let interleave = |row: usize| {
            let pick =
                |lane: usize| lane - lane % side + row % 2 * side / 2 + lane % side / 2 + lane % 2 * width;
            code.shuffle(rows[row / 2], rows[row / 2 + side / 2], (0..width).map(pick))
        };
        rows = (0..side).map(interleave).collect();
    }
    rows
}

/// Reads `count` values at each lane's address. A scalar type has one.
pub fn read(code: &mut Code, addresses: &[Val], ty: Ty, count: usize) -> Vec<Val> {
    let mut vectors = Vec::new();
    for (start, length) in pieces(ty, count) {
        let load = |code: &mut Code, lane: usize, lanes: usize| {
            let address = code.with_constant("add", addresses[lane], start as u64 * ty.element.bytes());
            code.load(Ty { lanes, ..ty }, address)
        };
        if ty.lanes == 0 {
            vectors.push(load(code, 0, 0));
            continue;
        }
        if length == 1 {
            vectors.push((0..ty.lanes).fold(ty.constant(0), |vector, lane| {
                let scalar = load(code, lane, 0);
                code.assign(ty, format_args!("insertelement {vector}, {scalar}, i32 {lane}"))
            }));
            continue;
        }
        let row = |row: usize| {
            let parts: Vec<Val> =
                (row..ty.lanes).step_by(length).map(|lane| load(code, lane, length)).collect();
            concatenate(code, &parts)
        };
        let rows = (0..length).map(row).collect();
        vectors.extend(transpose(code, rows));
    }
    vectors
}

/// Writes each lane's values at its address. No two lanes overlap.
pub fn write(code: &mut Code, addresses: &[Val], vectors: &[Val]) {
    let ty = vectors[0].ty;
    for (start, length) in pieces(ty, vectors.len()) {
        let rows = transpose(code, vectors[start..start + length].to_vec());
        for (lane, &address) in addresses.iter().enumerate() {
            let (row, first) = (rows[lane % length], lane - lane % length);
            let piece = if length == 1 {
                code.extract(row, int32(lane as u32))
            } else {
                code.shuffle(row, row, first..first + length)
            };
            let address = code.with_constant("add", address, start as u64 * ty.element.bytes());
            code.store(piece, address);
        }
    }
}
