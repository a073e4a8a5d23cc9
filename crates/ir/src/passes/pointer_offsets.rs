//! Turns a pointer that a canonical loop advances into a fixed base plus a running offset.
//!
//! The offset is usually the same in all lanes, even where the pointers differ.

use cranelift_entity::SecondaryMap;

use crate::analysis::{LoopCounters, Recurrence};
use crate::{Arith, Builder, Function, Type, Value};

/// Returns whether any pointer was rewritten.
pub fn run(function: &mut Function) -> bool {
    let schedule = function.schedule();
    let mut replacements = SecondaryMap::<Value, Option<Value>>::new();
    for (id, data) in &schedule.loops.all {
        let (preheader, latch) = (schedule.preheader(id), schedule.latch(id));
        for Recurrence { value: pointer, start: first, next, .. } in
            LoopCounters::new(function, &schedule, id).recurrences
        {
            let step = match function.as_arith(next) {
                Some((Arith::Offset, &[from, step])) if from == pointer => step,
                _ => continue,
            };
            let (offset, zero) =
                (function.add_param(data.header, Type::I64), function.constant(Type::I64, 0));
            let advanced = Builder::new(function, latch).arith(Arith::Add, &[offset, step]);
            function.blocks[preheader].terminator.edges_mut()[0].args.push(zero);
            function.blocks[latch].terminator.edges_mut()[0].args.push(advanced);
            replacements[pointer] =
                Some(Builder::new(function, data.header).arith(Arith::Offset, &[first, offset]));
            function.blocks[data.header].insts.rotate_right(1);
        }
    }
    for &block in &schedule.order {
        function.map_uses_in(block, |value| replacements[value].unwrap_or(value));
    }
    replacements.values().any(Option::is_some)
}
