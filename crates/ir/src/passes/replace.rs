//! Replaces instructions by code that a builder writes.

use cranelift_entity::SecondaryMap;

use crate::{Block, Builder, Dialect, InstData, Ssa, Values};

/// Replaces each instruction of `blocks` for which `write` gives results. What it writes may end in another block.
pub fn replace_insts<O: Dialect>(
    function: &mut Ssa<O>,
    blocks: &[Block],
    mut write: impl FnMut(&mut Builder<O>, &InstData<O>) -> Option<Values>,
) {
    let mut replacements = SecondaryMap::new();
    for &block in blocks {
        let terminator = std::mem::take(&mut function.blocks[block].terminator);
        let mut builder = Builder::new(function, block);
        for inst in std::mem::take(&mut builder.function.blocks[block].insts) {
            let data = builder.function.insts[inst].clone();
            builder.line = data.line;
            match write(&mut builder, &data) {
                Some(results) => {
                    data.results.iter().zip(results).for_each(|(&old, new)| replacements[old] = Some(new))
                }
                None => builder.function.blocks[builder.block].insts.push(inst),
            }
        }
        builder.terminate(terminator);
    }
    function.replace_uses(&replacements);
}
