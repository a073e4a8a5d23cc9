//! Brings each loop into one form. It is entered by a jump from one block, repeated by a jump from one
//! latch, and left for one exit block, whose parameters are the only way out for the loop's values.
//!
//! Lanes leave a loop at different times, so those parameters are where each lane's value is kept.

use rustc_hash::FxHashMap;

use super::funnel::{EdgeRef, edges_of, funnel};
use crate::analysis::{LoopId, LoopNest, Loops};
use crate::{Block, Dialect, Ssa, Terminator, Value};

pub fn run(function: &mut Ssa<impl Dialect>) {
    let Some(deepest) = function.loop_nest().loops.all.values().map(|data| data.depth).max() else { return };
    for depth in (1..=deepest).rev() {
        merge_exits(function, depth);
        close(function, depth);
    }
    merge_entries(function);
}

fn merge_entries(function: &mut Ssa<impl Dialect>) {
    let LoopNest { cfg, dominators, loops } = &*function.loop_nest();
    for header in loops.all.values().map(|data| data.header) {
        let mut sources = cfg.predecessors(header).to_vec();
        sources.dedup();
        let edges = sources.iter().flat_map(|&from| edges_of(function, from)).filter(|&(_, to)| to == header);
        let (back, forward): (Vec<EdgeRef>, _) =
            edges.map(|(edge, _)| edge).partition(|&(from, _)| dominators.dominates(header, from));
        for edges in [back, forward] {
            if !matches!(edges[..], [(from, _)] if matches!(function.blocks[from].terminator, Terminator::Jump(_)))
            {
                funnel(function, &edges);
                pass_common_values_directly(function, &edges);
            }
        }
    }
}

/// Drops the parameters of a new block to which all these edges pass one value. Lanes may arrive there at different times,
/// so a parameter could not stay uniform.
fn pass_common_values_directly(function: &mut Ssa<impl Dialect>, edges: &[EdgeRef]) {
    let edge =
        |function: &Ssa<_>, (from, index): EdgeRef| function.blocks[from].terminator.edges()[index].clone();
    let Some(first) = edges.first().map(|&first| edge(function, first)) else { return };
    let all = Vec::from_iter(edges.iter().map(|&other| edge(function, other)));
    let is_common = |place: usize| all.iter().all(|other| other.args[place] == first.args[place]);
    let data = &mut function.blocks[first.target];
    let params = std::mem::take(&mut data.params);
    let common = FxHashMap::from_iter(
        (0..params.len()).filter(|&it| is_common(it)).map(|it| (params[it], first.args[it])),
    );
    data.params = params.iter().copied().filter(|param| !common.contains_key(param)).collect();
    data.terminator.map_uses(|value| common.get(&value).copied().unwrap_or(value));
    for &(from, index) in edges {
        let mut params = params.iter();
        let args = &mut function.blocks[from].terminator.edges_mut()[index].args;
        args.retain(|_| params.next().is_some_and(|param| !common.contains_key(param)));
    }
}

fn exit_edges(function: &Ssa<impl Dialect>, loops: &Loops, id: LoopId) -> Vec<(EdgeRef, Block)> {
    let edges = loops.all[id].blocks.iter().flat_map(|&block| edges_of(function, block));
    edges.filter(|&(_, to)| !loops.contains(id, to)).collect()
}

fn merge_exits(function: &mut Ssa<impl Dialect>, depth: usize) {
    let LoopNest { cfg, loops, .. } = &*function.loop_nest();
    for id in loops.all.keys().filter(|&id| loops.all[id].depth == depth) {
        let (edges, targets): (Vec<EdgeRef>, Vec<Block>) =
            exit_edges(function, loops, id).into_iter().unzip();
        let Some(&first) = targets.first() else { continue };
        let is_own_exit = targets.iter().all(|&target| target == first)
            && cfg.predecessors(first).len() == edges.len()
            && loops.innermost(first) == loops.all[id].parent;
        if !is_own_exit {
            funnel(function, &edges);
        }
    }
}

/// Routes each use of a value outside its loop of this depth through a parameter of the loop's exit.
fn close(function: &mut Ssa<impl Dialect>, depth: usize) {
    let LoopNest { cfg, dominators, loops } = &*function.loop_nest();
    let homes = function.homes();
    let loop_of = |block: Block| loops.around(block).find(|&id| loops.all[id].depth == depth);
    let mut exits: FxHashMap<LoopId, Vec<(EdgeRef, Block)>> = FxHashMap::default();
    let mut outside: FxHashMap<Value, Value> = FxHashMap::default();
    for &block in &cfg.order {
        let own_loop = loop_of(block);
        let left_by = |value: Value| loop_of(homes[value]?).filter(|&id| Some(id) != own_loop);
        let escaping: Vec<(Value, LoopId)> =
            function.uses_in(block).filter_map(|value| Some((value, left_by(value)?))).collect();
        for &(value, id) in &escaping {
            outside.entry(value).or_insert_with(|| {
                let edges = exits.entry(id).or_insert_with(|| exit_edges(function, loops, id));
                let ty = function.type_of(value);
                for &((from, index), _) in edges.iter() {
                    let is_defined = homes[value].is_some_and(|home| dominators.dominates(home, from));
                    let arg = if is_defined { value } else { function.constant(ty, 0) };
                    function.blocks[from].terminator.edges_mut()[index].args.push(arg);
                }
                function.add_param(edges[0].1, ty)
            });
        }
        if !escaping.is_empty() {
            function.map_uses_in(block, |value| left_by(value).map_or(value, |_| outside[&value]));
        }
    }
}
