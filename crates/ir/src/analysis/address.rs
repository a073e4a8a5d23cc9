//! Reads an address as `base + index * scale + displacement`, so that executors can keep a 32-bit
//! index in its lanes where the IR has 64-bit addresses.

use crate::{Arith, Function, InstData, Type, Value, Values};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Extension {
    /// The index is an `I64`.
    None,
    /// The index is a sign-extended `I32`. For `Unsigned` it is a zero-extended one.
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug)]
pub struct Index {
    pub value: Value,
    pub extension: Extension,
    pub scale: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub base: Value,
    pub index: Option<Index>,
    pub displacement: u64,
}

impl Address {
    pub fn of(function: &Function, address: Value) -> Address {
        let mut found = Address { base: address, index: None, displacement: 0 };
        while let Some((Arith::Offset, &[base, offset])) = function.as_arith(found.base) {
            match function.as_constant(offset) {
                Some(bytes) => found.displacement = found.displacement.wrapping_add(bytes),
                None if found.index.is_none() => found.index = Some(Index::of(function, offset)),
                None => break,
            }
            found.base = base;
        }
        found
    }
}

impl Index {
    pub fn of(function: &Function, offset: Value) -> Index {
        let shifted =
            function.as_with_constant(Arith::Shl, offset).map(|(value, count)| (value, 1 << (count % 64)));
        let (value, scale) = shifted.or(function.as_with_constant(Arith::Mul, offset)).unwrap_or((offset, 1));
        let (value, extension) = match function.as_arith(value) {
            Some((Arith::SExtend, &[narrow])) if function.type_of(narrow) == Type::I32 => {
                (narrow, Extension::Signed)
            }
            Some((Arith::UExtend, &[narrow])) if function.type_of(narrow) == Type::I32 => {
                (narrow, Extension::Unsigned)
            }
            _ => (value, Extension::None),
        };
        Index { value, extension, scale }
    }
}

/// The values that an executor reads for an instruction. For an access these include the base and index, not the
/// address.
pub fn reads(function: &Function, inst: &InstData) -> Values {
    if !inst.op.has_address() {
        return inst.args.clone();
    }
    let address = Address::of(function, inst.args[0]);
    let parts = [address.base].into_iter().chain(address.index.map(|index| index.value));
    parts.chain(inst.args[1..].iter().copied()).collect()
}
