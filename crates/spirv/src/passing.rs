//! Decides how each struct that a function takes by value is passed.

use rustc_hash::FxHashMap;
use spirv::Op;

use crate::Module;
use crate::binary::{Id, Instruction};
use crate::decode::FunctionOutline;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    Plain,
    /// The address of a struct that the function only reads, and that must not change meanwhile.
    Borrowed,
    /// The address of a struct that the function copies first.
    Copied,
    /// Both sides copy the struct. The function calls itself, and as a loop could else overwrite one argument with
    /// another.
    Exchanged,
}

pub fn passing_of(function: &FunctionOutline, module: &Module) -> Vec<Passing> {
    let initial = |id| if module.decorations(id).is_by_value { Passing::Borrowed } else { Passing::Plain };
    let mut passing: Vec<_> = function.parameters.iter().map(|&(id, _)| initial(id)).collect();
    let numbered = function.parameters.iter().enumerate().map(|(index, &(id, _))| (id, index));
    let mut roots: FxHashMap<Id, usize> = numbered.filter(|&(_, at)| passing[at] != Passing::Plain).collect();
    if roots.is_empty() {
        return passing;
    }
    let body = || module.instructions(function.body.clone());
    if body().any(|inst| inst.op == Op::FunctionCall && inst.operands.0.get(2) == Some(&function.id)) {
        roots.values().for_each(|&root| passing[root] = Passing::Exchanged);
        return passing;
    }
    for (derived, base) in body().filter_map(derivation) {
        roots.extend(roots.get(&base).map(|&root| (derived, root)));
    }
    for inst in body().filter(|&inst| !module.is_debug_info(inst)) {
        let is_followed = derivation(inst).is_some_and(|(derived, _)| roots.contains_key(&derived));
        for (position, word) in inst.operands.0.iter().enumerate() {
            if let Some(&root) =
                roots.get(word).filter(|_| !is_followed && !only_reads(inst, position, module))
            {
                passing[root] = Passing::Copied;
            }
        }
    }
    passing
}

/// The pointer that an instruction makes, and the one that it is made from.
fn derivation(inst: Instruction<'_>) -> Option<(Id, Id)> {
    use Op::*;
    let [_, derived, base] = inst.operands.0.first_chunk().copied()?;
    matches!(inst.op, AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain | Bitcast)
        .then_some((derived, base))
}

/// Whether a pointer in this operand is at most read through. Any unknown use may write.
fn only_reads(inst: Instruction<'_>, position: usize, module: &Module) -> bool {
    match inst.op {
        Op::Load | Op::Line => true,
        Op::Store => position > 1,
        Op::CopyMemory | Op::CopyMemorySized => position > 0,
        Op::FunctionCall => {
            let parameter =
                || module.functions.get(inst.operands.0.get(2)?)?.parameters.get(position.checked_sub(3)?);
            parameter().is_some_and(|&(id, _)| module.decorations(id).is_by_value)
        }
        _ => false,
    }
}
