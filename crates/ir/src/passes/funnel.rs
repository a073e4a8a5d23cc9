//! Redirects a set of edges through one new block, which dispatches each to its old target.

use crate::{Arith, Block, Builder, Dialect, Edge, Ssa, Type, Value};

/// The edge with this index in a block's terminator.
pub type EdgeRef = (Block, usize);

pub fn edges_of(function: &Ssa<impl Dialect>, block: Block) -> impl Iterator<Item = (EdgeRef, Block)> {
    function.successors(block).enumerate().map(move |(index, target)| ((block, index), target))
}

/// For several edges, the new block takes the parameters of all the targets and, if there are several, a selector.
pub fn funnel<O: Dialect>(function: &mut Ssa<O>, edges: &[EdgeRef]) -> Block {
    let target_of =
        |function: &Ssa<O>, (block, index): EdgeRef| function.blocks[block].terminator.edges()[index].target;
    let mut targets: Vec<Block> = edges.iter().map(|&edge| target_of(function, edge)).collect();
    targets.sort_unstable();
    targets.dedup();

    let gate = function.add_block(&[]);
    if let [(block, index)] = *edges {
        let old = std::mem::replace(
            &mut function.blocks[block].terminator.edges_mut()[index],
            Edge::new(gate, &[]),
        );
        Builder::new(function, gate).jump(old.target, &old.args);
        return gate;
    }
    let mut onward = Vec::new();
    for &target in &targets {
        let types = function.types_of(&function.blocks[target].params);
        let args = types.into_iter().map(|ty| function.add_param(gate, ty)).collect();
        onward.push(Edge { target, args });
    }
    let selector = (targets.len() > 1).then(|| function.add_param(gate, Type::I32.into()));

    for &(block, index) in edges {
        let old = function.blocks[block].terminator.edges()[index].clone();
        let mut args: Vec<Value> = Vec::new();
        for edge in &onward {
            match edge.target == old.target {
                true => args.extend(&old.args),
                false => {
                    args.extend(edge.args.iter().map(|&param| function.constant(function.type_of(param), 0)))
                }
            }
        }
        let choice = targets.partition_point(|&target| target < old.target);
        args.extend(selector.map(|_| function.constant(Type::I32.into(), choice as u64)));
        function.blocks[block].terminator.edges_mut()[index] = Edge::new(gate, &args);
    }

    let last = onward.pop().expect("a funnel has an edge");
    let mut builder = Builder::new(function, gate);
    for ((choice, edge), selector) in onward.into_iter().enumerate().zip(selector.into_iter().cycle()) {
        let is_chosen = builder.with_constant(Arith::Eq, selector, choice as u64);
        let rest = builder.function.add_block(&[]);
        builder.branch(is_chosen, edge, Edge::new(rest, &[]));
        builder.block = rest;
    }
    builder.jump(last.target, &last.args);
    gate
}
