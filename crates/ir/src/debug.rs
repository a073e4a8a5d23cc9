//! Describes a program's scopes, variables and types as its source has them. Only the debugger reads this.

use std::sync::Arc;

use crate::{AddressSpace, GlobalId};

/// The scope around all others.
pub const PROGRAM_SCOPE: u32 = 0;

/// [Probes](crate::SourceProbe) name scopes and variables by their indices here.
#[derive(Clone, Debug, Default)]
pub struct DebugInfo {
    /// A scope comes after the one around it.
    pub scopes: Vec<SourceScope>,
    pub variables: Vec<SourceVariable>,
    pub records: Vec<SourceRecord>,
    pub enums: Vec<SourceEnum>,
    pub typedefs: Vec<(String, SourceType)>,
}

#[derive(Clone, Debug, Default)]
pub struct SourceScope {
    pub parent: Option<u32>,
    /// The function whose outermost scope this is.
    pub function: Option<SourceFunction>,
    pub variables: Vec<u32>,
}

#[derive(Clone, Debug)]
pub struct SourceFunction {
    pub name: String,
    pub returns: SourceType,
    /// That of its name, or zero.
    pub line: u32,
}

#[derive(Clone, Debug)]
pub struct SourceVariable {
    pub name: String,
    pub ty: SourceType,
    pub line: u32,
    pub is_parameter: bool,
    /// The memory of a variable that work-items share. A probe tells where any other one is.
    pub global: Option<GlobalId>,
}

/// A struct or union.
#[derive(Clone, Debug, Default)]
pub struct SourceRecord {
    /// As a declaration would spell it.
    pub name: String,
    pub size: u64,
    pub members: Vec<SourceMember>,
}

#[derive(Clone, Debug)]
pub struct SourceMember {
    /// Empty if its own members count as those of the record.
    pub name: String,
    pub offset: u64,
    pub ty: SourceType,
}

#[derive(Clone, Debug)]
pub struct SourceEnum {
    pub name: String,
    pub values: Vec<(String, u64)>,
}

/// A type, without its typedefs and qualifiers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SourceType {
    Void,
    Number(NumberType),
    Vector(NumberType, u8),
    /// A generic pointer has no address space.
    Pointer(Arc<SourceType>, Option<AddressSpace>),
    Array(Arc<SourceType>, u64),
    Record(u32),
    Enum(u32, NumberType),
    /// Its value is the index of a kernel's argument.
    Image,
    Sampler,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NumberType {
    pub kind: NumberKind,
    /// 1, 2, 4 or 8.
    pub bytes: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NumberKind {
    Bool,
    Signed,
    Unsigned,
    Float,
}

impl DebugInfo {
    pub fn size_of(&self, ty: &SourceType) -> u64 {
        match ty {
            SourceType::Void => 0,
            SourceType::Number(number) | SourceType::Enum(_, number) => number.bytes.into(),
            SourceType::Vector(number, count) => {
                u64::from(number.bytes) * u64::from(*count).next_power_of_two()
            }
            SourceType::Pointer(..) | SourceType::Image => 8,
            SourceType::Sampler => 4,
            SourceType::Array(element, count) => self.size_of(element).saturating_mul(*count),
            SourceType::Record(record) => self.records[*record as usize].size,
        }
    }

    /// A scope and those around it, from the inside out.
    pub fn scopes_around(&self, scope: u32) -> impl Iterator<Item = &SourceScope> {
        std::iter::successors(self.scopes.get(scope as usize), |scope| {
            self.scopes.get(scope.parent? as usize)
        })
    }

    pub fn function_around(&self, scope: u32) -> Option<&SourceFunction> {
        self.scopes_around(scope).find_map(|scope| scope.function.as_ref())
    }
}
