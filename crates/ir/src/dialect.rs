//! Defines what the shared parts of the IR require of a set of operations.
//!
//! There are two such sets: [`super::Op`], for one work-item, and the native tier's, for a batch of them.

use std::fmt::{Debug, Display};
use std::hash::Hash;

use super::{Arith, Effect, Slot, Type};

pub trait Dialect: Copy + Eq + Hash + Debug {
    /// The types of its values. Each has lanes of one scalar type, and a constant is the same in all lanes.
    type Type: Copy + Eq + Hash + Debug + Display + From<Type>;

    /// Marks a block that seldom runs.
    const RARE: Self;

    fn element(ty: Self::Type) -> Type;
    /// The type with as many lanes of another element.
    fn with_element(ty: Self::Type, element: Type) -> Self::Type;

    fn arith(op: Arith) -> Self;
    fn as_arith(self) -> Option<Arith>;
    fn effect(self) -> Effect;

    /// Whether it reads memory, and returns the same result until something is written.
    fn is_plain_read(self) -> bool {
        false
    }

    fn slot_mut(&mut self) -> Option<&mut Slot> {
        None
    }

    fn mnemonic(self) -> String;
}
