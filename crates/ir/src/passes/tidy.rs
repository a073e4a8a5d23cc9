//! Drops dead code, bypasses empty blocks and merges blocks that always follow each other.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::{Block, BlockData, Definition, Dialect, Edge, Effect, Ssa, Terminator, Value};

pub fn run(function: &mut Ssa<impl Dialect>) {
    drop_dead_code(function);
    skip_empty_blocks(function);
    join_blocks(function);
}

pub fn drop_dead_code(function: &mut Ssa<impl Dialect>) {
    let cfg = function.cfg();
    let mut index_of = SecondaryMap::<Value, u32>::with_capacity(function.values.len());
    let mut pending: Vec<Value> = function.params().to_vec();
    for block in function.blocks.keys() {
        if !cfg.is_reachable(block) {
            function.blocks[block] = BlockData::default();
        }
        let data = &function.blocks[block];
        data.params.iter().zip(0..).for_each(|(&param, index)| index_of[param] = index);
        pending.extend(data.terminator.operands());
        let effects = function.insts_of(block).filter(|inst| inst.op.effect() == Effect::Writes);
        pending.extend(effects.flat_map(|inst| &inst.args));
    }
    let mut live = EntitySet::with_capacity(function.values.len());
    while let Some(value) = pending.pop() {
        match function.values[value].definition {
            _ if !live.insert(value) => {}
            Definition::Constant(_) => {}
            Definition::Result(inst) => pending.extend(&function.insts[inst].args),
            Definition::Parameter(block) => {
                let edges =
                    cfg.predecessors(block).iter().flat_map(|&from| function.blocks[from].terminator.edges());
                let incoming = edges.filter(|edge| edge.target == block);
                pending.extend(incoming.map(|edge| edge.args[index_of[value] as usize]));
            }
        }
    }
    for &block in &cfg.order {
        let mut terminator = std::mem::take(&mut function.blocks[block].terminator);
        for edge in terminator.edges_mut() {
            let mut params = function.blocks[edge.target].params.iter();
            edge.args.retain(|_| params.next().is_some_and(|&param| live.contains(param)));
        }
        function.blocks[block].terminator = terminator;
    }
    let Ssa { blocks, insts, .. } = function;
    for data in blocks.values_mut() {
        data.params.retain(|&param| live.contains(param));
        data.insts.retain(|&inst| {
            insts[inst].op.effect() == Effect::Writes
                || insts[inst].results.iter().any(|&result| live.contains(result))
        });
    }
}

fn skip_empty_blocks(function: &mut Ssa<impl Dialect>) {
    let cfg = function.cfg();
    // Later blocks first, so that one step skips a whole chain.
    for &block in cfg.order.iter().rev() {
        let mut terminator = function.blocks[block].terminator.clone();
        for edge in terminator.edges_mut() {
            // A loop header stays. If two loops shared one, lanes would not reconverge after the inner loop.
            let last_source = cfg.predecessors(edge.target).last();
            let is_header = last_source.is_some_and(|&from| cfg.position(from) >= cfg.position(edge.target));
            if let Some(onward) = onward_edge(function, edge.target).filter(|_| !is_header) {
                *edge = onward.clone();
            }
        }
        if let Terminator::Branch(_, [taken, other]) = &terminator
            && taken == other
        {
            terminator = Terminator::Jump(taken.clone());
        }
        function.blocks[block].terminator = terminator;
    }
}

fn onward_edge(function: &Ssa<impl Dialect>, block: Block) -> Option<&Edge> {
    match &function.blocks[block] {
        BlockData { params, insts, terminator: Terminator::Jump(edge) }
            if params.is_empty() && insts.is_empty() =>
        {
            Some(edge)
        }
        _ => None,
    }
}

fn join_blocks(function: &mut Ssa<impl Dialect>) {
    let cfg = function.cfg();
    let mut replacements = SecondaryMap::<Value, Option<Value>>::new();
    for &block in &cfg.order {
        while let Terminator::Jump(edge) = &function.blocks[block].terminator
            && cfg.predecessors(edge.target).len() == 1
        {
            let Edge { target, args } = edge.clone();
            let next = std::mem::take(&mut function.blocks[target]);
            for (param, arg) in next.params.into_iter().zip(args) {
                replacements[param] = replacements[arg].or(Some(arg));
            }
            function.blocks[block].insts.extend(next.insts);
            function.blocks[block].terminator = next.terminator;
        }
    }
    for block in function.blocks.keys() {
        match cfg.is_reachable(block) {
            true => function.map_uses_in(block, |value| replacements[value].unwrap_or(value)),
            false => function.blocks[block] = BlockData::default(),
        }
    }
}
