//! Checks the type rules of the vector IR.

use weftcl_ir::Type::{Bool, F32, I16, I32, I64};
use weftcl_ir::{InstData, SubGroup, Type, Verify, VerifyError, verify_with};

use super::{AccessOperands, Ty, VectorCode, VectorModule, VectorOp, constant_lanes};
use crate::AccessKind;

impl Verify for VectorModule {
    fn verify(&self) -> Result<(), VerifyError> {
        let mut functions = self.functions.iter().map(|function| &function.code);
        functions.try_for_each(|code| verify_with(code, |inst| has_valid_types(inst, code, self)))
    }
}

fn has_valid_types(inst: &InstData<VectorOp>, code: &VectorCode, module: &VectorModule) -> bool {
    use VectorOp::*;
    let (args, results) = (code.types_of(&inst.args), code.types_of(&inst.results));
    let is = |ty: Ty, element: Type| ty == element.into();
    let is_mask_of = |mask: Ty, ty: Ty| mask == Ty::new(Bool, ty.lanes);
    let is_pack_of = |pack: Ty, parts: &[Ty]| {
        parts.iter().all(|part| Ty::new(part.element, part.lanes * parts.len()) == pack)
    };
    match (inst.op, &args[..], &results[..]) {
        (Arith(op), _, &[result]) => {
            let elements: Vec<Type> = args.iter().map(|arg| arg.element).collect();
            args.iter().all(|arg| arg.lanes == result.lanes) && op.accepts(&elements, result.element)
        }
        (HiddenZero, [], [zero]) => zero.lanes == 1 && zero.element.is_integer(),
        (FromHalf, &[half], &[float]) | (ToHalf, &[float], &[half]) => {
            (half.element, float) == (I16, Ty::new(F32, half.lanes))
        }
        (Splat, &[scalar], &[vector]) => is(scalar, vector.element) && vector.lanes > 1,
        (Build, [first, ..], &[vector]) => first.lanes == 1 && is_pack_of(vector, &args),
        (Extract, &[vector, lane], &[scalar]) => {
            is(scalar, vector.element) && is(lane, I32) && vector.lanes > 1
        }
        (Shuffle, &[a, b, ..], &[result]) => {
            let is_lane = |&pick| code.as_constant(pick).is_some_and(|pick| pick < 2 * a.lanes as u64);
            a == b
                && a.lanes > 1
                && result == Ty::new(a.element, args.len() - 2)
                && inst.args[2..].iter().all(is_lane)
        }
        (Interleave, parts, &[pack]) | (Deinterleave, &[pack], parts) => is_pack_of(pack, parts),
        (Bits, &[mask], &[bits]) => {
            mask.element == Bool && mask.lanes <= 64 && is(bits, SubGroup::ballot_type(mask.lanes))
        }
        (Any | All, &[mask], &[flag]) => mask.element == Bool && is(flag, Bool),
        (Entry(_) | EntryAddress(_) | Scratch(_), [], &[word]) => is(word, I64),
        (Check { from, to }, &[offset, size], &[flag]) => {
            from < to && is(offset, I64) && is(size, I64) && is(flag, Bool)
        }
        (Access(access), &[guard, is_dense, mask, base, offsets, index, steps, ref values @ ..], _) => {
            let AccessOperands { offsets: given_offsets, steps: given_steps, .. } =
                AccessOperands::of(&inst.args);
            let moved = if access.kind == AccessKind::Write { values } else { &results[..] };
            let per_value = if access.is_packed { access.count } else { 1 };
            let fits = |ty: &Ty| {
                ty.element == access.element && [per_value, per_value * mask.lanes].contains(&ty.lanes)
            };
            [guard, is_dense].iter().all(|&flag| is(flag, Bool))
                && is(base, I64)
                && is_mask_of(mask, offsets)
                && is_mask_of(mask, steps)
                && [given_offsets, given_steps].iter().all(|&it| constant_lanes(code, it).is_some())
                && [1, mask.lanes].contains(&index.lanes)
                && moved.len() * per_value == access.count
                && moved.iter().chain(values).all(fits)
        }
        (Load | Restore(_), &[address], &[ty]) | (Store | Keep(_), &[address, ty], []) => {
            is(address, I64) && ty.element != Bool
        }
        (Load, &[address, mask], &[ty]) | (Store, &[address, ty, mask], []) => {
            is(address, I64) && is_mask_of(mask, ty)
        }
        (Atomic(_), &[address, ref operands @ ..], &[ty]) => {
            is(address, I64)
                && [Type::I16, I32, I64].into_iter().any(|word| is(ty, word))
                && operands.iter().all(|&operand| operand == ty)
        }
        (Prefetch { .. } | Driver(_), &[address], []) => is(address, I64),
        (Fence { .. } | Rare, [], []) => true,
        (Routine, [_, ..], []) => args.iter().all(|&arg| is(arg, I64)),
        (Call(callee), _, _) => module.functions.get(callee as usize).is_some_and(|callee| {
            callee.code.types_of(callee.code.params()) == args && callee.code.returns[..] == results[..]
        }),
        _ => false,
    }
}
