//! OpenCL C's built-in functions as instructions. Each family's module knows the names that the library gives it.

mod atomics;
mod blocks;
mod groups;
mod images;
mod numbers;

use super::function::ill_formed;
use super::{Translated, Writer};
use crate::library::{BuiltIn, Family};
use crate::llvm::{Error, Result, Type};

/// A call of a built-in, with as many arguments as that has parameters.
#[derive(Clone, Copy)]
struct BuiltinCall<'a> {
    name: &'a str,
    /// As OpenCL C spells them, which tells what LLVM's types do not.
    types: &'a [String],
    arguments: &'a [Translated],
    result: Type,
}

impl BuiltinCall<'_> {
    /// Whether a parameter is, or points to, a signed integer.
    fn is_signed(&self, index: usize) -> bool {
        self.types.get(index).is_some_and(|ty| !ty.trim_start_matches("atomic_").starts_with('u'))
    }
}

impl Writer<'_> {
    pub fn built_in(&self, built_in: &BuiltIn, result: Type, arguments: &[Translated]) -> Result<Translated> {
        if let Some(need) = crate::features::lacking_for(&built_in.name) {
            return Err(Error::NotOffered { function: built_in.name.clone(), need });
        }
        let call = BuiltinCall { name: &built_in.name, types: &built_in.types, arguments, result };
        let value = match built_in.family {
            _ if arguments.len() != call.types.len() => None,
            Family::Standard => self.standard_function(call),
            Family::Bits => self.bit_function(call),
            Family::Relation => self.relation(call),
            Family::Conversion => self.conversion(call),
            Family::VectorData => self.vector_data(call),
            Family::WorkItem => self.work_item_query(call),
            Family::Synchronization => self.synchronization(call),
            Family::Collective => self.collective(call),
            Family::Block => self.block_function(call),
            Family::Clock => Some(self.clock(call)),
            Family::Atomic => self.atomic_function(call),
            Family::Image => self.image_function(call),
        };
        value.ok_or_else(ill_formed)
    }
}
