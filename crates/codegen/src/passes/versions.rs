//! Versions blocks: adds a copy whose accesses have no checks, and a test that chooses between the two.

use cranelift_entity::{EntitySet, SecondaryMap};
use weftcl_ir::passes::Renaming;
use weftcl_ir::{Block, Edge, Type, Value, Values};

use crate::vector::{VectorBuilder, VectorCode, VectorOp};

pub struct Versions {
    /// The values that are used outside the group of blocks that defines them.
    escaping: EntitySet<Value>,
    replacements: SecondaryMap<Value, Option<Value>>,
}

/// The `guard` and `is_dense` flags of a block's accesses, except the constant ones.
pub fn flags_in(code: &VectorCode, block: Block) -> impl Iterator<Item = Value> {
    let accesses = code.insts_of(block).filter(|inst| matches!(inst.op, VectorOp::Access(_)));
    accesses.flat_map(|inst| inst.args[..2].iter().copied()).filter(|&flag| code.as_constant(flag).is_none())
}

impl Versions {
    /// `are_together` tells whether two blocks would be copied together.
    pub fn new(code: &VectorCode, are_together: impl Fn(Block, Block) -> bool) -> Versions {
        let (homes, mut escaping) = (code.homes(), EntitySet::new());
        for block in code.blocks.keys() {
            escaping.extend(
                code.uses_in(block)
                    .filter(|&value| homes[value].is_some_and(|home| !are_together(home, block))),
            );
            escaping.extend(code.blocks[block].terminator.uses());
        }
        Versions { escaping, replacements: SecondaryMap::new() }
    }

    /// Ends the builder's block with a choice between two copies of `blocks`, which are entered with `args`. Where
    /// `test` holds, so do the `flags`. Each copy leaves by the edges to `after`, from the first block.
    pub fn add(
        &mut self,
        b: &mut VectorBuilder,
        blocks: &[Block],
        args: &[Value],
        (test, flags): (Value, &[Value]),
        after: Block,
    ) {
        let first = &b.function.blocks[blocks[0]];
        let defined =
            first.params.iter().chain(b.function.insts_of(blocks[0]).flat_map(|inst| &inst.results));
        let leaving: Values = defined.copied().filter(|&value| self.escaping.contains(value)).collect();
        let (truth, entries) = (b.constant(Type::Bool, 1), [(); 2].map(|()| b.function.add_block(&[])));
        b.branch(test, Edge::new(entries[0], &[]), Edge::new(entries[1], &[]));
        for (entry, is_sure) in entries.into_iter().zip([true, false]) {
            let mut copy = Renaming::default();
            copy.copy(None, b.function, blocks);
            let sure: Vec<Value> =
                flags.iter().filter(|_| is_sure).map(|flag| *copy.values.get(flag).unwrap_or(flag)).collect();
            for &block in blocks {
                b.function.map_uses_in(copy.blocks[&block], |value| {
                    if sure.contains(&value) { truth } else { value }
                });
            }
            let edges = b.function.blocks[copy.blocks[&blocks[0]]].terminator.edges_mut();
            edges
                .iter_mut()
                .filter(|edge| edge.target == after)
                .for_each(|edge| edge.args.extend(leaving.iter().map(|it| copy.values[it])));
            b.block = entry;
            if !is_sure {
                b.mark_rare();
            }
            b.jump(copy.blocks[&blocks[0]], args);
        }
        for value in leaving {
            self.replacements[value] = Some(b.function.add_param(after, b.type_of(value)));
        }
        blocks.iter().for_each(|&block| b.function.blocks[block] = Default::default());
    }

    pub fn finish(self, code: &mut VectorCode) {
        code.replace_uses(&self.replacements);
        super::simplify::fold(code);
    }
}
