//! Turns a function whose only recursion is by tail calls into a loop.

use cranelift_entity::EntitySet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{PassManager, copy};
use crate::{Block, Edge, Function, FunctionId, Module, Op, Terminator, Type, Value, Values};

/// The function as a loop, if it can be one. `copied` are the parameters that point to a struct which it copies first.
pub fn run(id: FunctionId, module: &Module, copied: &[usize]) -> Option<Function> {
    let mut function = PassManager::default().in_values(&module.functions[id]);
    let mut calls = Vec::new();
    for block in function.blocks.keys() {
        let Some(at) = function.insts_of(block).position(|inst| inst.op == Op::Call(id)) else { continue };
        is_tail_call(&function, block, at).then_some(())?;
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

#[derive(Clone, Copy, PartialEq)]
enum Known {
    Bits(u64),
    SameAs(Value),
}

/// Whether nothing follows the call at this place but a return of its results.
fn is_tail_call(function: &Function, block: Block, at: usize) -> bool {
    let results = &function.insts[function.blocks[block].insts[at]].results;
    let comes_back = |given: &[Known]| {
        let known = results.iter().copied().zip(given.iter().copied()).collect();
        returned(function, block, at + 1, known).is_some_and(|values| values == given)
    };
    match function.types_of(results)[..] {
        // A `bool` is converted on its way, so both values are tried.
        [Type::Bool] => [0, 1].into_iter().all(|bit| comes_back(&[Known::Bits(bit)])),
        _ => comes_back(&Vec::from_iter(results.iter().copied().map(Known::SameAs))),
    }
}

/// What the function returns from this point, if constants decide its path and it has no other effects. Clang leaves a
/// scope through a switch on a number that each exit sets.
fn returned(
    function: &Function,
    mut block: Block,
    mut done: usize,
    mut known: FxHashMap<Value, Known>,
) -> Option<Vec<Known>> {
    let look = |known: &FxHashMap<Value, Known>, value: Value| {
        let constant = function.as_constant(value).map(Known::Bits);
        constant.or(known.get(&value).copied()).unwrap_or(Known::SameAs(value))
    };
    for _ in 0..function.blocks.len() {
        for inst in function.insts_of(block).skip(done) {
            let op = match inst.op {
                Op::Arith(op) => op,
                Op::Probe(_) | Op::SlotAddress(_) => continue,
                _ => return None,
            };
            let (mut operands, result) = ([0; 3], inst.results[0]);
            let are_known = inst.args.iter().zip(&mut operands).all(|(&arg, operand)| {
                let Known::Bits(bits) = look(&known, arg) else { return false };
                *operand = bits;
                true
            });
            let types = (function.type_of(*inst.args.last()?), function.type_of(result));
            let bits = are_known.then(|| op.evaluate(types.0, types.1, operands)).flatten();
            known.insert(result, bits.map_or(Known::SameAs(result), Known::Bits));
        }
        let all = |values: &Values| Vec::from_iter(values.iter().map(|&value| look(&known, value)));
        let edge = match &function.blocks[block].terminator {
            Terminator::Return(values) => return Some(all(values)),
            Terminator::Jump(edge) => edge,
            Terminator::Branch(condition, edges) => match look(&known, *condition) {
                Known::Bits(bits) => &edges[usize::from(bits == 0)],
                Known::SameAs(_) => return None,
            },
        };
        let args = all(&edge.args);
        known.extend(function.blocks[edge.target].params.iter().copied().zip(args));
        (block, done) = (edge.target, 0);
    }
    None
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

/// Whether an address derived from `addresses` is stored to memory. Adds to `lent` the callee parameters that receive
/// one.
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
