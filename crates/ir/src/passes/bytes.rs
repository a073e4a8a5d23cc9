//! Takes values apart and joins them as little-endian memory would.

use crate::{Arith, Builder, Type, Value};

/// The bytes of `value` from `offset` on, as a `ty`.
pub fn extract(builder: &mut Builder, value: Value, offset: u64, ty: Type) -> Value {
    if builder.type_of(value).bytes() == ty.bytes() {
        return builder.reinterpret(value, ty);
    }
    let bits = builder.reinterpret(value, builder.type_of(value).as_integer());
    let shifted = builder.with_constant(Arith::UShr, bits, offset * 8);
    let piece = builder.resize(shifted, ty.as_integer(), false);
    builder.reinterpret(piece, ty)
}

/// The `ty` made of pieces that follow each other and fill it.
pub fn join(builder: &mut Builder, pieces: &[Value], ty: Type) -> Value {
    if let &[whole] = pieces {
        return builder.reinterpret(whole, ty);
    }
    let (mut joined, mut offset) = (builder.constant(ty.as_integer(), 0), 0);
    for &piece in pieces {
        let piece_type = builder.type_of(piece).as_integer();
        let bits = builder.reinterpret(piece, piece_type);
        let wide = builder.resize(bits, ty.as_integer(), false);
        let placed = builder.with_constant(Arith::Shl, wide, offset * 8);
        joined = builder.arith(Arith::Or, &[joined, placed]);
        offset += piece_type.bytes();
    }
    builder.reinterpret(joined, ty)
}
