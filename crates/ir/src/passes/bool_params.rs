//! Turns each byte parameter of a block that only holds 0 or 1 into a `Bool`.
//!
//! A `bool` is a byte in memory, and still is after promotion. A batch would narrow its masks to hold it.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::{Arith, Builder, Definition, Function, Type, Value};

/// Returns whether any parameter was rewritten.
pub fn run(function: &mut Function) -> bool {
    let order = &function.cfg().order;
    let is_parameter = |value: Value| {
        matches!(function.values[value].definition,
            Definition::Parameter(home) if home != function.entry())
    };
    let is_bit = |value| function.as_constant(value).is_some_and(|bits| bits <= 1);
    let (mut passed_to, mut pending) = (SecondaryMap::<Value, Vec<Value>>::new(), Vec::new());
    for edge in order.iter().flat_map(|&block| function.blocks[block].terminator.edges()) {
        let pairs = function.blocks[edge.target].params.iter().zip(&edge.args);
        for (&param, &arg) in pairs.filter(|&(&param, _)| function.type_of(param) == Type::I8) {
            match function.as_arith(arg) {
                Some((Arith::Select, &[_, a, b])) if is_bit(a) && is_bit(b) => {}
                _ if is_bit(arg) => {}
                _ if is_parameter(arg) => passed_to[arg].push(param),
                _ => pending.push(param),
            }
        }
    }
    let mut numbers = EntitySet::new();
    while let Some(param) = pending.pop() {
        if numbers.insert(param) {
            pending.append(&mut passed_to[param]);
        }
    }

    let mut bytes = SecondaryMap::<Value, Option<Value>>::new();
    for &block in &order[1..] {
        for (place, param) in function.blocks[block].params.clone().into_iter().enumerate() {
            if function.type_of(param) == Type::I8 && !numbers.contains(param) {
                let flag = function.add_param(block, Type::Bool);
                function.blocks[block].params.swap_remove(place);
                bytes[param] = Some(Builder::new(function, block).convert(Arith::UExtend, flag, Type::I8));
                function.blocks[block].insts.rotate_right(1);
            }
        }
    }
    if bytes.values().all(Option::is_none) {
        return false;
    }
    function.replace_uses(&bytes);
    for &block in order {
        let mut terminator = std::mem::take(&mut function.blocks[block].terminator);
        for edge in terminator.edges_mut() {
            for (param, arg) in function.blocks[edge.target].params.clone().into_iter().zip(&mut edge.args) {
                if function.type_of(param) != function.type_of(*arg) {
                    *arg = Builder::new(function, block).with_constant(Arith::Ne, *arg, 0);
                }
            }
        }
        function.blocks[block].terminator = terminator;
    }
    true
}
