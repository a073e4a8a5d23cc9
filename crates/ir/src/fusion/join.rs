//! Puts element kernels one after the other. An array that they write is followed in a private variable, which the
//! optimiser then turns into values.

use rustc_hash::{FxHashMap, FxHashSet};

use super::linear::emit_sum;
use super::{ElementKernel, OwnBytes};
use crate::passes::{replace_insts, splice};
use crate::{Arith, Builder, Function, Op, SourceLine, Type, Value, Values};

pub struct FusedMember<'a> {
    pub kernel: &'a ElementKernel,
    /// For each of its parameters that it uses, the fused kernel's.
    pub parameters: Vec<(usize, usize)>,
}

/// An array that some member writes. Each work-item keeps to its own bytes there, and all of those are in bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shadow {
    pub parameter: usize,
    pub own: OwnBytes,
    /// Nothing reads it after the last member.
    pub is_discarded: bool,
}

pub fn join(name: &str, parameters: &[Type], members: &[FusedMember], shadows: &[Shadow]) -> Function {
    let mut function = Function::new(name, parameters, &[]);
    let size_of = |shadow: &Shadow| (shadow.own.span.1 - shadow.own.span.0 + 1) as u64;
    let slots = Vec::from_iter(shadows.iter().map(|shadow| function.add_slot(size_of(shadow), 1)));
    let in_slot = |b: &mut Builder, number: usize, offset: i64| {
        let start = b.emit_one(Op::SlotAddress(slots[number]), &[], Type::I64);
        b.with_constant(Arith::Offset, start, (offset - shadows[number].own.span.0) as u64)
    };
    let (params, first) = (function.params().to_vec(), function.add_block(&[]));
    let (mut block, mut loaded) = (first, FxHashSet::default());
    for (position, member) in members.iter().enumerate() {
        let source = &member.kernel.function;
        let mut args =
            Values::from_iter(source.params().iter().map(|&it| function.constant(source.type_of(it), 0)));
        member.parameters.iter().for_each(|&(word, parameter)| args[word] = params[parameter]);
        let (after, renaming) = splice(&mut function, block, &args, source);
        let followed: FxHashMap<Value, (usize, i64)> = (member.kernel.addresses.iter())
            .filter_map(|(address, &(word, offset))| {
                Some((renaming.values[address], (member.shadow_of(word, shadows)?, offset)))
            })
            .collect();
        let is_stored = |number: usize| {
            !shadows[number].is_discarded
                && !members[position + 1..].iter().any(|later| later.overwrites(number, shadows))
        };
        let blocks = Vec::from_iter(source.cfg().order.iter().map(|block| renaming.blocks[block]));
        replace_insts(&mut function, &blocks, |b, inst| {
            let &(number, offset) = followed.get(inst.args.first().filter(|_| inst.op.accesses_memory())?)?;
            let (mut args, types) = (inst.args.clone(), b.function.types_of(&inst.results));
            if !types.is_empty() {
                loaded.insert((number, offset, types.clone()));
            } else if is_stored(number) {
                b.emit(inst.op, &args, &[]);
            }
            args[0] = in_slot(b, number, offset);
            Some(b.emit(inst.op, &args, &types))
        });
        block = after;
    }
    // The optimiser drops those of these loads that a member overwrites.
    let entry = function.entry();
    let mut b = Builder::new(&mut function, entry);
    for (number, offset, types) in loaded {
        let distance = emit_sum(&mut b, Type::I64, (offset, shadows[number].own.strides));
        let address = b.arith(Arith::Offset, &[params[shadows[number].parameter], distance]);
        let mut args = b.emit(Op::Load { volatile: false }, &[address], &types);
        args.insert(0, in_slot(&mut b, number, offset));
        b.emit(Op::Store { volatile: false }, &args, &[]);
    }
    b.jump(first, &[]);
    // The lines belong to other modules, and no access can fail.
    function.insts.values_mut().for_each(|inst| inst.line = SourceLine::default());
    function
}

impl FusedMember<'_> {
    fn shadow_of(&self, word: usize, shadows: &[Shadow]) -> Option<usize> {
        let &(_, parameter) = self.parameters.iter().find(|&&(own, _)| own == word)?;
        shadows.iter().position(|shadow| shadow.parameter == parameter)
    }

    /// Whether every work-item stores all its bytes of an array.
    fn overwrites(&self, number: usize, shadows: &[Shadow]) -> bool {
        let (function, span) = (&self.kernel.function, shadows[number].own.span);
        function.insts_of(function.entry()).filter(|inst| matches!(inst.op, Op::Store { .. })).any(|store| {
            let size: u64 = function.types_of(&store.args[1..]).iter().map(|ty| ty.bytes()).sum();
            self.kernel.addresses.get(&store.args[0]).is_some_and(|&(word, offset)| {
                self.shadow_of(word, shadows) == Some(number)
                    && (offset, offset + size as i64 - 1) == (span.0, span.1)
            })
        })
    }
}
