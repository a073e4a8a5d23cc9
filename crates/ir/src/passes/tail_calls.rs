//! Turns a function that calls itself only as its last act into a loop.

use cranelift_entity::EntitySet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{PassManager, copy};
use crate::{
    Arith, Block, Edge, Function, FunctionId, InstData, Module, Op, Terminator, Type, Value, Values,
};

/// The function as a loop, if it can be one. `copied` are the parameters that point to a struct which it copies first.
pub fn run(id: FunctionId, module: &Module, copied: &[usize]) -> Option<Function> {
    let mut function = PassManager::default().in_values(&module.functions[id]);
    let mut calls = Vec::new();
    for block in function.blocks.keys() {
        let Some(at) = function.insts_of(block).position(|inst| inst.op == Op::Call(id)) else { continue };
        is_last_act(&function, block, at).then_some(())?;
        calls.push((block, at));
    }
    if variables_outlive_their_call(&function, id, module, copied) {
        return None;
    }

    // No edge may lead to the entry.
    let (entry, params) = (function.entry(), function.params().to_vec());
    let header = function.add_block(&function.types_of(&params));
    let header_params = function.blocks[header].params.clone();
    for (block, at) in calls {
        let args = &function.insts[function.blocks[block].insts[at]].args;
        function.blocks[block].terminator = Terminator::Jump(Edge::new(header, args));
        function.blocks[block].insts.truncate(at);
    }
    let enter = Terminator::Jump(Edge::new(header, &params));
    function.blocks[header].insts = std::mem::take(&mut function.blocks[entry].insts);
    function.blocks[header].terminator = std::mem::replace(&mut function.blocks[entry].terminator, enter);
    let renamed: FxHashMap<Value, Value> = params.into_iter().zip(header_params).collect();
    for block in function.blocks.keys().filter(|&block| block != entry) {
        function.map_uses_in(block, |value| renamed.get(&value).copied().unwrap_or(value));
    }
    let function = copy::compact(&function);
    let can_end = function.blocks.values().any(|block| matches!(block.terminator, Terminator::Return(_)));
    can_end.then_some(function)
}

/// Whether nothing follows the call at this place but a return of its results.
fn is_last_act(function: &Function, mut block: Block, at: usize) -> bool {
    let results = &function.insts[function.blocks[block].insts[at]].results;
    let (mut passed, mut done) = (FxHashMap::<Value, Value>::default(), at + 1);
    for _ in 0..function.blocks.len() {
        let is_idle = |inst: &InstData| matches!(inst.op, Op::Probe(_) | Op::Arith(_) | Op::SlotAddress(_));
        if !function.insts_of(block).skip(done).all(is_idle) {
            return false;
        }
        let origin = |value: &Value| *passed.get(value).unwrap_or(value);
        let edge = match &function.blocks[block].terminator {
            Terminator::Return(values) => return values.iter().map(origin).eq(results.iter().copied()),
            Terminator::Jump(edge) => edge,
            // Clang leaves a scope through a switch, on a number that each way out sets.
            Terminator::Branch(condition, edges) => match constant(function, *condition, origin) {
                Some(bits) => &edges[usize::from(bits == 0)],
                None => return false,
            },
        };
        let args: Values = edge.args.iter().map(origin).collect();
        passed.extend(function.blocks[edge.target].params.iter().copied().zip(args));
        (block, done) = (edge.target, 0);
    }
    false
}

/// The value of a flag or of a test for equality, if the way here has decided it.
fn constant(function: &Function, condition: Value, origin: impl Fn(&Value) -> Value) -> Option<u64> {
    let known = |value: &Value| function.as_constant(origin(value));
    match function.as_arith(condition) {
        Some((Arith::Eq, [a, b])) => Some((known(a)? == known(b)?).into()),
        Some((Arith::Ne, [a, b])) => Some((known(a)? != known(b)?).into()),
        _ => known(&condition),
    }
}

/// Whether a later call could reach the variables of an earlier one. In a loop they would be the same.
fn variables_outlive_their_call(own: &Function, id: FunctionId, module: &Module, copied: &[usize]) -> bool {
    let addresses = own.all_insts().filter(|inst| matches!(inst.op, Op::SlotAddress(_)));
    let mut lent = Vec::new();
    if are_stored(own, addresses.map(|inst| inst.results[0]), &mut lent) {
        return true;
    }
    lent.retain(|(callee, index)| *callee != id || !copied.contains(index));
    let mut seen = FxHashSet::default();
    while let Some((callee, index)) = lent.pop() {
        if callee == id {
            return true;
        }
        if seen.insert((callee, index)) {
            let callee = PassManager::default().in_values(&module.functions[callee]);
            if are_stored(&callee, [callee.params()[index]], &mut lent) {
                return true;
            }
        }
    }
    false
}

/// Whether an address that is made from one of these is written to memory. Lists the parameters that get one.
fn are_stored(
    function: &Function,
    addresses: impl IntoIterator<Item = Value>,
    lent: &mut Vec<(FunctionId, usize)>,
) -> bool {
    let mut flows = FxHashMap::<Value, Values>::default();
    for block in function.cfg().order.iter().copied() {
        for inst in function.insts_of(block).filter(|inst| matches!(inst.op, Op::Arith(_) | Op::Call(_))) {
            inst.args.iter().for_each(|&arg| flows.entry(arg).or_default().extend_from_slice(&inst.results));
        }
        for edge in function.blocks[block].terminator.edges() {
            let params = &function.blocks[edge.target].params;
            edge.args.iter().zip(params).for_each(|(&arg, &param)| flows.entry(arg).or_default().push(param));
        }
    }
    let (mut derived, mut waiting) = (EntitySet::new(), Vec::from_iter(addresses));
    while let Some(value) = waiting.pop() {
        if function.type_of(value) == Type::I64 && derived.insert(value) {
            waiting.extend(flows.get(&value).into_iter().flatten());
        }
    }
    let mut uses = function.all_insts().flat_map(|inst| {
        let indices = (0..inst.args.len()).filter(|&index| derived.contains(inst.args[index]));
        indices.map(|index| (inst.op, index))
    });
    uses.any(|(op, index)| {
        if let Op::Call(callee) = op {
            lent.push((callee, index));
        }
        op.writes_memory() && index > 0
    })
}
