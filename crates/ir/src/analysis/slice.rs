//! Finds the integers that determine a function's branches and addresses.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::{Function, Value, Values};

/// The backward slice of `roots` and of all branches. It stops at floats, of which no analysis keeps bounds.
pub fn integer_slice(function: &Function, roots: impl Iterator<Item = Value>) -> EntitySet<Value> {
    let (mut pending, mut incoming) = (Vec::from_iter(roots), SecondaryMap::<Value, Values>::new());
    for block in function.blocks.values() {
        pending.extend(block.terminator.operands());
        for edge in block.terminator.edges() {
            let pairs = function.blocks[edge.target].params.iter().zip(&edge.args);
            pairs.for_each(|(&param, &arg)| incoming[param].push(arg));
        }
    }
    let mut slice = EntitySet::new();
    while let Some(value) = pending.pop() {
        if !function.type_of(value).is_float() && slice.insert(value) {
            pending.extend(function.producer(value).map_or(&incoming[value], |inst| &inst.args));
        }
    }
    slice
}
