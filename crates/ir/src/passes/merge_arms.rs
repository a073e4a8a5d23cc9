//! Merges the two arms of a branch that make the same kinds of access to the same objects, in the same order.
//!
//! Each pair becomes one access whose operands are selects, and if-conversion can then remove the branch. That pays only
//! where the branch cannot be predicted, so the clock has to decide.

use cranelift_entity::SecondaryMap;

use crate::analysis::Origins;
use crate::{Arith, Block, Builder, Function, Inst, Op, Terminator, Values};

/// The instructions that one arm may have.
const MAX_ARM_SIZE: usize = 24;

/// Returns whether any arms were merged.
pub fn run(function: &mut Function) -> bool {
    let cfg = function.cfg();
    let (origins, mut replacements, mut has_merged) =
        (Origins::new(function, &cfg), SecondaryMap::new(), false);
    for &block in &cfg.order {
        let Terminator::Branch(condition, edges) = function.blocks[block].terminator.clone() else {
            continue;
        };
        let arms = edges.map(|edge| edge.target);
        let [Some(one), Some(other)] =
            arms.map(|arm| accesses_of(function, arm).filter(|_| cfg.predecessors(arm).len() == 1))
        else {
            continue;
        };
        let kind = |&inst: &Inst| {
            let inst = &function.insts[inst];
            (
                inst.op,
                origins.of(inst.args[0]),
                function.types_of(&inst.args),
                function.types_of(&inst.results),
            )
        };
        if one.is_empty()
            || !function.successors(arms[0]).eq(function.successors(arms[1]))
            || !one.iter().map(kind).eq(other.iter().map(kind))
        {
            continue;
        }
        has_merged = true;
        let mut rests = arms.map(|arm| std::mem::take(&mut function.blocks[arm].insts).into_iter());
        let branch_line = function.producer(condition).map(|inst| inst.line).unwrap_or_default();
        let mut b = Builder::new(function, block);
        for pair in one.into_iter().zip(other).map(<[Inst; 2]>::from) {
            for (rest, access) in rests.iter_mut().zip(pair) {
                b.function.blocks[block].insts.extend(rest.take_while(|&inst| inst != access));
            }
            let [one, other] = pair.map(|inst| b.function.insts[inst].clone());
            // A report names the `if`, where it cannot name the arm.
            b.line = if one.line == other.line { one.line } else { branch_line };
            let args: Values =
                one.args.iter().zip(&other.args).map(|(&x, &y)| b.select(condition, x, y)).collect();
            let results = b.emit(one.op, &args, &b.function.types_of(&one.results));
            for old in [one.results, other.results] {
                old.into_iter().zip(&results).for_each(|(old, &new)| replacements[old] = Some(new));
            }
        }
        function.blocks[block].insts.extend(rests.into_iter().flatten());
    }
    function.replace_uses(&replacements);
    has_merged
}

/// The loads and stores of an arm that has nothing else but cheap arithmetic, and ends in a jump.
fn accesses_of(function: &Function, arm: Block) -> Option<Vec<Inst>> {
    use Arith::*;
    let (data, mut accesses) = (&function.blocks[arm], Vec::new());
    for &inst in data.insts.iter().take(MAX_ARM_SIZE) {
        match function.insts[inst].op {
            Op::Load { volatile: false } | Op::Store { volatile: false } => accesses.push(inst),
            Op::Arith(op) if !matches!(op, UDiv | SDiv | URem | SRem | Sqrt) => {}
            _ => return None,
        }
    }
    let is_plain = data.params.is_empty() && matches!(data.terminator, Terminator::Jump(_));
    (is_plain && data.insts.len() <= MAX_ARM_SIZE).then_some(accesses)
}
