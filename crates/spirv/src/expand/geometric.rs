//! Geometric functions. Vectors have at least one part.
//!
//! A sum of squares can overflow or vanish where the length would not. That is rare, so the plain
//! formula comes first, and a scaled one is behind a branch.

use smallvec::smallvec;
use weftcl_ir::{Builder, Type, Value, Values};

use super::emit::unless_rare;
use super::{Emit, formula};

pub fn dot(b: &mut Builder<'_>, left: &[Value], right: &[Value], has_fma: bool) -> Value {
    let (x, y) = (left[0], right[0]);
    let first = formula!(b, FMul(x, y));
    left.iter().zip(right).skip(1).fold(first, |sum, (&x, &y)| b.multiply_add(x, y, sum, has_fma))
}

pub fn cross(b: &mut Builder<'_>, left: &[Value], right: &[Value]) -> Option<Values> {
    let (left3, right3) = (left.first_chunk::<3>()?, right.first_chunk::<3>()?);
    let mut product = Values::new();
    for (i, j) in [(1, 2), (2, 0), (0, 1)] {
        let (p, q, r, s) = (left3[i], right3[j], left3[j], right3[i]);
        product.push(formula!(b, FSub(FMul(p, q), FMul(r, s))));
    }
    product.resize(left.len(), b.like(left[0], 0.0));
    Some(product)
}

/// The least sum of squares that lost nothing to underflow, and a factor that mends a smaller one.
/// Its reciprocal mends an infinite one.
fn safe_range(ty: Type) -> (f64, f64) {
    if ty == Type::F64 { (2f64.powi(-960), 2f64.powi(600)) } else { (2f64.powi(-100), 2f64.powi(100)) }
}

fn is_safe(b: &mut Builder<'_>, squares: Value) -> Value {
    let least = b.like(squares, safe_range(b.type_of(squares)).0);
    formula!(b, And(FLe(least, squares), FLt(squares, [f64::INFINITY])))
}

/// The vector scaled so that its squares are in range, and the factor.
fn rescale(b: &mut Builder<'_>, vector: &[Value], squares: Value) -> (Values, Value) {
    let up = safe_range(b.type_of(squares)).1;
    let larger = b.like(squares, up);
    let factor = formula!(b, Select(FLt(squares, [1.0]), larger, [up.recip()]));
    (vector.iter().map(|&x| formula!(b, FMul(x, factor))).collect(), factor)
}

pub fn length(b: &mut Builder<'_>, vector: &[Value], is_fast: bool, has_fma: bool) -> Value {
    if let &[x] = vector {
        return formula!(b, FAbs(x));
    }
    let squares = dot(b, vector, vector, has_fma);
    let plain = formula!(b, Sqrt(squares));
    if is_fast {
        return plain;
    }
    let is_usual = is_safe(b, squares);
    unless_rare(b, is_usual, &[plain], |b| {
        let (scaled, factor) = rescale(b, vector, squares);
        let squares = dot(b, &scaled, &scaled, has_fma);
        smallvec![formula!(b, FDiv(Sqrt(squares), factor))]
    })[0]
}

pub fn normalize(b: &mut Builder<'_>, vector: &[Value], is_fast: bool, has_fma: bool) -> Values {
    let (squares, one) = (dot(b, vector, vector, has_fma), b.like(vector[0], 1.0));
    let inverse = inverse_root(b, squares);
    let plain: Values = vector.iter().map(|&x| formula!(b, FMul(x, inverse))).collect();
    if is_fast {
        return plain;
    }
    let is_usual = is_safe(b, squares);
    unless_rare(b, is_usual, &plain, |b| {
        let (scaled, factor) = rescale(b, vector, squares);
        let squares = dot(b, &scaled, &scaled, has_fma);
        let (inverse, has_infinity) = (inverse_root(b, squares), formula!(b, FEq(squares, [f64::INFINITY])));
        // Scaling up comes first and scaling down last, so that a small part keeps its digits.
        let (up, down) = (formula!(b, FMax(factor, one)), formula!(b, FMin(factor, one)));
        // Where there is an infinity, each one counts as one and the other parts as zero.
        let unit =
            |&x: &Value| formula!(b, Select(FEq(FAbs(x), [f64::INFINITY]), CopySign(one, x), FMul(x, [0.0])));
        let units: Values = vector.iter().map(unit).collect();
        let count = dot(b, &units, &units, has_fma);
        let share = inverse_root(b, count);
        let part = |(&x, unit)| {
            formula!(b, Select(has_infinity, FMul(unit, share), FMul(FMul(FMul(x, up), inverse), down)))
        };
        vector.iter().zip(units).map(part).collect()
    })
}

/// Gives one for zero, so that a vector of zeros stays as it is.
fn inverse_root(b: &mut Builder<'_>, squares: Value) -> Value {
    let one = b.like(squares, 1.0);
    formula!(b, Select(FEq(squares, [0.0]), one, FDiv(one, Sqrt(squares))))
}
