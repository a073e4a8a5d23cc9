//! Folds constants, merges equal values, and moves what is invariant out of loops, including the loops over batches.

use weftcl_ir::passes::Folder;
use weftcl_ir::{Arith, Type, Value, passes};

use crate::vector::{Ty, VectorCode, VectorOp};

pub fn run(code: &mut VectorCode) {
    fold(code);
    passes::hoist(code);
    fold(code);
}

pub fn fold(code: &mut VectorCode) {
    passes::fold(code, rules);
    passes::drop_dead_code(code);
}

fn rules(folder: &mut Folder<VectorOp>, op: VectorOp, args: &[Value], result: Ty) -> Option<Value> {
    use VectorOp::*;
    let code = &*folder.function;
    let (first, source) = (*args.first()?, code.producer(*args.first()?).cloned());
    let splat = source.as_ref().filter(|inst| inst.op == Splat).map(|inst| inst.args[0]);
    match (op, code.as_constant(first)) {
        (Arith(op), _) => arith(folder, op, args, result),
        (Splat | Extract | Any | All, Some(bits)) => Some(folder.function.constant(result, bits)),
        (Shuffle, Some(bits)) if args[1] == first => Some(folder.function.constant(result, bits)),
        (Bits, Some(bits)) => Some(
            folder
                .function
                .constant(result, bits * weftcl_ir::SubGroup::full_ballot(code.type_of(first).lanes)),
        ),
        (Extract | Any | All, _) if splat.is_some() => splat,
        (Extract, _) => {
            let source = source?;
            let is_splat = |&arg: &Value| {
                code.as_constant(arg).is_some() || code.producer(arg).is_some_and(|it| it.op == Splat)
            };
            match source.op {
                Build => source.args.get(code.as_constant(args[1])? as usize).copied(),
                // Computing the lane as a scalar may leave the vector needed only on a rare path.
                Arith(op)
                    if is_step(op)
                        && source.args.iter().any(is_splat)
                        && (matches!(op, weftcl_ir::Arith::Add | weftcl_ir::Arith::Sub)
                            || is_computable_by_lane(code, first)) =>
                {
                    let parts =
                        [0, 1].map(|index| folder.make_any(Extract, &[source.args[index], args[1]], result));
                    Some(folder.make(op, &parts, result))
                }
                _ => None,
            }
        }
        (Interleave, _) => {
            source.filter(|it| it.op == Deinterleave && it.results[..] == *args).map(|it| it.args[0])
        }
        (Check { from, to }, Some(offset)) => {
            let (offset, size) = (i128::from(offset as i64), i128::from(code.as_constant(args[1])?));
            Some(
                folder.function.constant(
                    result,
                    (offset + i128::from(from) >= 0 && offset + i128::from(to) <= size).into(),
                ),
            )
        }
        (Check { from, to }, None) => {
            let (offset, bits) = code.as_with_constant(weftcl_ir::Arith::Add, first)?;
            let more = i64::from(i32::try_from(bits as i64).ok()?);
            Some(folder.make_any(Check { from: from + more, to: to + more }, &[offset, args[1]], result))
        }
        _ => None,
    }
}

fn is_step(op: Arith) -> bool {
    matches!(op, Arith::Add | Arith::Sub | Arith::SMin | Arith::SMax | Arith::UMin | Arith::UMax)
}

/// Whether each lane can be worked out without the vector.
fn is_computable_by_lane(code: &VectorCode, vector: Value) -> bool {
    let mut pending = vec![vector];
    for _ in 0..16 {
        let Some(value) = pending.pop() else { return true };
        match code.producer(value) {
            Some(inst) if matches!(inst.op, VectorOp::Arith(op) if is_step(op)) => {
                pending.extend(inst.args.iter().copied())
            }
            Some(inst) if matches!(inst.op, VectorOp::Splat | VectorOp::Build) => {}
            _ if code.as_constant(value).is_some() => {}
            _ => return false,
        }
    }
    false
}

fn arith(folder: &mut Folder<VectorOp>, op: Arith, args: &[Value], result: Ty) -> Option<Value> {
    use Arith::*;
    let (code, a, b) = (&mut *folder.function, args[0], args[args.len() - 1]);
    let ones = result.element.all_ones();
    match (op, code.as_constant(b)) {
        (Add | Offset | Sub | Or | Xor | Shl | UShr | SShr, Some(0)) | (Mul | UDiv, Some(1)) => Some(a),
        (Mul | And, Some(0)) => Some(b),
        (And | Or, Some(bits)) if bits == ones => Some(if op == And { a } else { b }),
        (And | Or, _) if a == b => Some(a),
        (Sub, _) if a == b => Some(code.constant(result, 0)),
        (Add | Xor, Some(bits)) => {
            let (inner, first) = code.as_with_constant(op, a)?;
            let both = code.constant(result, op.evaluate(result.element, result.element, [first, bits, 0])?);
            Some(folder.make(op, &[inner, both], result))
        }
        (Select, _) => code
            .as_constant(a)
            .or((args[1] == b).then_some(0))
            .map(|bits| if bits != 0 { args[1] } else { b }),
        (Truncate, _) => match code.as_arith(a)? {
            (SExtend | UExtend, &[narrow])
                if code.type_of(narrow) == result && result.element != Type::Bool =>
            {
                Some(narrow)
            }
            _ => None,
        },
        _ => None,
    }
}
