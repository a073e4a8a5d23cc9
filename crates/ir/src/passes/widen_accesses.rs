//! Loads and stores vectors of bytes and shorts as wider words, which shifts take apart and join.
//!
//! For `uchar4` and its like, consecutive work-items then make one plain vector access.

use cranelift_entity::SecondaryMap;

use super::bytes;
use crate::{Builder, Function, InstData, Op, Type, Value, Values};

pub fn run(function: &mut Function) {
    let mut loaded = SecondaryMap::<Value, Option<Value>>::new();
    for block in function.blocks.keys() {
        let mut builder = Builder::new(function, block);
        for inst in std::mem::take(&mut builder.function.blocks[block].insts) {
            let InstData { op, args, results, line } = builder.function.insts[inst].clone();
            let values = match op {
                Op::Load { .. } => &results[..],
                Op::Store { .. } => &args[1..],
                _ => &[],
            };
            let narrow = values.first().map_or(Type::I64, |&value| builder.type_of(value));
            let total = narrow.bytes() * values.len() as u64;
            let Some(word) = [Type::I32, Type::I16]
                .into_iter()
                .find(|word| word.bytes() > narrow.bytes() && total.is_multiple_of(word.bytes()))
            else {
                builder.function.blocks[block].insts.push(inst);
                continue;
            };
            builder.line = line;
            let groups = values.chunks((word.bytes() / narrow.bytes()) as usize);
            if results.is_empty() {
                let words: Values = groups.map(|group| bytes::join(&mut builder, group, word)).collect();
                builder.emit(op, &[&args[..1], &words].concat(), &[]);
                continue;
            }
            for (word, group) in builder.emit(op, &args, &vec![word; groups.len()]).into_iter().zip(groups) {
                for (index, &value) in (0..).zip(group) {
                    loaded[value] = Some(bytes::extract(&mut builder, word, index * narrow.bytes(), narrow));
                }
            }
        }
    }
    for block in function.blocks.keys() {
        function.map_uses_in(block, |value| loaded[value].unwrap_or(value));
    }
}
