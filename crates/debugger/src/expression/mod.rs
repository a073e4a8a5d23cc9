//! OpenCL C's expressions, without those that change something.

mod evaluate;
mod functions;
mod number;
mod parse;
mod show;
mod types;

use smallvec::SmallVec;
use weftcl_ir::debug::SourceType;

pub use self::functions::FUNCTION_NAMES;
pub use self::number::Number;
pub use self::parse::Expression;
pub use self::show::Printer;
pub use self::types::{number_type_named, type_name};

#[derive(Clone, Debug)]
pub struct SourceValue {
    pub ty: SourceType,
    pub storage: Storage,
}

#[derive(Clone, Debug)]
pub enum Storage {
    /// It has not been read yet.
    At(u64),
    Bytes(SmallVec<[u8; 16]>),
}

impl SourceValue {
    pub fn at(ty: SourceType, address: u64) -> SourceValue {
        SourceValue { ty, storage: Storage::At(address) }
    }

    pub fn of_word(ty: SourceType, word: u64) -> SourceValue {
        SourceValue { ty, storage: Storage::Bytes(SmallVec::from_slice(&word.to_le_bytes())) }
    }

    /// A scalar or a vector. The numbers have one type, and there is at least one.
    pub fn of_numbers(numbers: &[Number]) -> SourceValue {
        let ty = match numbers {
            [only] => SourceType::Number(only.ty),
            _ => SourceType::Vector(numbers[0].ty, numbers.len() as u8),
        };
        let mut bytes = SmallVec::new();
        numbers.iter().for_each(|it| bytes.extend_from_slice(&it.bits.to_le_bytes()[..it.ty.bytes.into()]));
        SourceValue { ty, storage: Storage::Bytes(bytes) }
    }

    /// The value that lies `offset` bytes into this one.
    pub fn part(&self, ty: SourceType, offset: u64) -> SourceValue {
        let storage = match &self.storage {
            Storage::At(address) => Storage::At(address.wrapping_add(offset)),
            Storage::Bytes(bytes) => Storage::Bytes(bytes.get(offset as usize..).unwrap_or_default().into()),
        };
        SourceValue { ty, storage }
    }
}

impl From<Number> for SourceValue {
    fn from(number: Number) -> SourceValue {
        SourceValue::of_word(SourceType::Number(number.ty), number.bits)
    }
}
