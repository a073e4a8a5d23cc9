//! Built-in functions of one lane that are routines rather than arithmetic.

use super::Type;

/// Each takes one to three operands and gives one result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Math {
    Exp,
}

impl Math {
    /// Whether the function exists with these types.
    pub fn accepts(self, operands: &[Type], result: Type) -> bool {
        result.is_float() && operands == [result]
    }
}
