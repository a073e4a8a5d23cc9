//! Recognises indices that are lane numbers shifted and clamped, as in a stencil. Checking their first and last lanes
//! is enough.

use weftcl_ir::Arith::*;
use weftcl_ir::{Type, Value};

use crate::vector::{BuildVectors, VectorBuilder, VectorOp, constant_lanes};

const MAX_DEPTH: u32 = 8;

/// The first and the last lane of a vector of `I32`.
pub struct Ends {
    pub lanes: [Value; 2],
    /// Where this holds, each lane is the one before or one more, modulo 2^32.
    pub is_steady: Value,
}

impl Ends {
    pub fn of(b: &mut VectorBuilder, indices: Value) -> Option<Ends> {
        (b.element_of(indices) == Type::I32 && b.lanes_of(indices) > 2)
            .then(|| find(b, indices, MAX_DEPTH))?
    }

    /// Whether no two of `count` lanes are the same.
    pub fn are_dense(&self, b: &mut VectorBuilder, count: usize) -> Value {
        let span = b.arith(Sub, &[self.lanes[1], self.lanes[0]]);
        let is_full = b.with_constant(Eq, span, count as u64 - 1);
        b.and(self.is_steady, is_full)
    }

    /// Whether all lanes are among the `count` numbers from `lowest`. That range must exclude more 32-bit values than a
    /// batch has lanes.
    pub fn are_within(&self, b: &mut VectorBuilder, [lowest, count]: [Value; 2]) -> Value {
        self.lanes.into_iter().fold(self.is_steady, |so_far, end| {
            let above = b.arith(Sub, &[end, lowest]);
            let is_inside = b.arith(ULt, &[above, count]);
            b.and(so_far, is_inside)
        })
    }
}

fn find(b: &mut VectorBuilder, value: Value, depth: u32) -> Option<Ends> {
    if let Some(numbers) = constant_lanes(b.function, value) {
        let is_steady = numbers.windows(2).all(|pair| (0..=1).contains(&(pair[1] - pair[0])));
        let lanes = [numbers[0], numbers[numbers.len() - 1]].map(|end| b.constant(Type::I32, end as u64));
        return is_steady.then(|| Ends { lanes, is_steady: b.flag(true) });
    }
    let (op, &[left, right]) = b.function.as_arith(value).filter(|_| depth > 0)? else { return None };
    let (moving, fixed) = match (op, shared(b, left), shared(b, right)) {
        (Mul, _, Some(factor)) if b.function.as_constant(factor) == Some(1) => (left, factor),
        (Add | Sub | SMin | SMax | UMin | UMax, _, Some(fixed)) => (left, fixed),
        (Add | SMin | SMax | UMin | UMax, Some(fixed), _) => (right, fixed),
        _ => return None,
    };
    let Ends { lanes, mut is_steady } = find(b, moving, depth - 1)?;
    // Clamping lanes that wrap around would leave a jump between two of them.
    if matches!(op, SMin | SMax | UMin | UMax) {
        let is_in_order = b.arith(if matches!(op, SMin | SMax) { SLe } else { ULe }, &lanes);
        is_steady = b.and(is_steady, is_in_order);
    }
    Some(Ends { lanes: lanes.map(|end| b.arith(op, &[end, fixed])), is_steady })
}

/// The scalar that all lanes of a vector hold.
fn shared(b: &mut VectorBuilder, value: Value) -> Option<Value> {
    let splat = b.function.producer(value).filter(|inst| inst.op == VectorOp::Splat).map(|inst| inst.args[0]);
    splat.or_else(|| b.function.as_constant(value).map(|bits| b.constant(Type::I32, bits)))
}
