//! Built-in functions that see the launch, or the other lanes of a sub-group.

use super::{Arith, Effect, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Service {
    SubGroup(SubGroup),
}

/// An operation among the active lanes of a sub-group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SubGroup {
    /// `(Bool) -> I32`: a bit for each active lane that passed true.
    Ballot,
    /// `(T, lane: I32) -> T`: the value of a lane, modulo the size. An inactive lane gives zero.
    Shuffle,
    /// `(T) -> T`: over each `cluster` lanes, a power of two. Inactive lanes hold the identity, and
    /// step `d` = 1, 2, 4... gives lane `i` the value `op(v[i & !d], v[i | d])`.
    Reduce { op: Arith, cluster: u8 },
    /// `(T) -> T`: inactive lanes hold the identity, and step `d` = 1, 2, 4, 8 gives lane `i >= d` the
    /// value `op(v[i - d], v[i])`. An exclusive scan first moves the values up by one lane.
    Scan { op: Arith, exclusive: bool },
}

impl Service {
    pub fn effect(self) -> Effect {
        Effect::Reads
    }

    /// Whether the function exists with these types.
    pub fn accepts(self, operands: &[Type], results: &[Type]) -> bool {
        let (Service::SubGroup(operation), &[result]) = (self, results) else { return false };
        match operation {
            SubGroup::Ballot => operands == [Type::Bool] && result == Type::I32,
            SubGroup::Shuffle => operands == [result, Type::I32],
            SubGroup::Reduce { op, .. } | SubGroup::Scan { op, .. } => {
                operands == [result] && op.accepts(&[result, result], result)
            }
        }
    }
}
