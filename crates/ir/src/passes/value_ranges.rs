//! Uses the ranges of integers to fold comparisons and clamps, and to narrow 64-bit operations to 32 bits.

use cranelift_entity::SecondaryMap;

use super::canonical;
use crate::Arith::*;
use crate::analysis::{Interval, Launches, ValueRanges};
use crate::{Arith, Block, Builder, Function, InstData, Op, Type, Value, Values};

#[derive(Clone, Copy)]
enum Rewrite {
    Constant(i64),
    Operand(usize),
    /// This operation gives the same result, and runs on 32 bits if `is_narrow`.
    Cheaper {
        op: Arith,
        is_narrow: bool,
    },
}

pub fn run(function: &mut Function, launches: &dyn Launches) {
    canonical::run(function);
    let schedule = function.schedule();
    let ranges = ValueRanges::new(function, &schedule, &|op| launches.range_of(op));
    let mut rewrites = SecondaryMap::<Value, Option<Rewrite>>::new();
    for &block in &schedule.order {
        for inst in function.insts_of(block).filter(|inst| inst.results.len() == 1) {
            rewrites[inst.results[0]] = choose_rewrite(function, &ranges, inst, block);
        }
    }
    let mut replacements = SecondaryMap::new();
    for &block in &schedule.order {
        let mut builder = Builder::new(function, block);
        for inst in std::mem::take(&mut builder.function.blocks[block].insts) {
            builder.function.blocks[block].insts.push(inst);
            let data = &builder.function.insts[inst];
            let Some((result, rewrite)) = data.results.first().and_then(|&it| Some((it, rewrites[it]?)))
            else {
                continue;
            };
            let (args, ty) = (data.args.clone(), builder.type_of(result));
            replacements[result] = Some(match rewrite {
                Rewrite::Constant(number) => builder.constant(ty, number as u64),
                Rewrite::Operand(index) => args[index],
                Rewrite::Cheaper { op, is_narrow: false } => builder.emit_one(Op::Arith(op), &args, ty),
                Rewrite::Cheaper { op, is_narrow: true } => {
                    let args: Values = args.iter().map(|&arg| builder.resize(arg, Type::I32, true)).collect();
                    let narrow =
                        builder.emit_one(Op::Arith(op), &args, if ty == Type::I64 { Type::I32 } else { ty });
                    if ty == Type::I64 { builder.resize(narrow, ty, true) } else { narrow }
                }
            });
        }
    }
    function.replace_uses(&replacements);
}

fn choose_rewrite(
    function: &Function,
    ranges: &ValueRanges,
    inst: &InstData,
    block: Block,
) -> Option<Rewrite> {
    let result = inst.results[0];
    let Op::Arith(op) = inst.op else { return ranges.of(result).as_constant().map(Rewrite::Constant) };
    let ty = function.type_of(*inst.args.last()?);
    if ty.is_float() || op == Offset {
        return None;
    }
    let range = ranges.at(result, block);
    if let Some(number) = range.as_constant() {
        return Some(Rewrite::Constant(number));
    }
    let [a, b] = [0, inst.args.len() - 1].map(|index| ranges.at(inst.args[index], block));
    let are_natural = a.0 >= 0 && b.0 >= 0;
    let is_low_mask = |mask: i64| mask >= a.1 && (mask as u64).wrapping_add(1).is_power_of_two();
    // Vectors compare and convert signed numbers more cheaply, and divide unsigned ones.
    let cheaper = match op {
        SMin | UMin | SMax | UMax
            if (matches!(op, SMin | SMax) || are_natural) && (a.1 <= b.0 || b.1 <= a.0) =>
        {
            return Some(Rewrite::Operand(usize::from((a.1 <= b.0) != matches!(op, SMin | UMin))));
        }
        And if a.0 >= 0 && b.as_constant().is_some_and(is_low_mask) => return Some(Rewrite::Operand(0)),
        URem | SRem if a.0 >= 0 && a.1 < b.0 => return Some(Rewrite::Operand(0)),
        _ if !are_natural => op,
        SDiv => UDiv,
        SRem => URem,
        ULt => SLt,
        ULe => SLe,
        UToFloat => SToFloat,
        UExtend if ty == Type::I32 => SExtend,
        _ => op,
    };
    let is_narrow = ty == Type::I64
        && a.union(b).is_within(Interval(-i64::from(i32::MAX), i32::MAX.into()))
        && match cheaper {
            Eq | Ne | SLt | SLe | SMin | SMax | SDiv | SRem | SToFloat => true,
            UDiv | URem | UMin | UMax => are_natural,
            UShr | SShr => are_natural && b.1 < 32,
            _ => false,
        };
    (is_narrow || cheaper != op).then_some(Rewrite::Cheaper { op: cheaper, is_narrow })
}
