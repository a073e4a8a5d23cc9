//! Puts probes into the loops that do nothing but wait for a word in memory to change.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::{LoopId, Schedule};
use crate::passes::canonical;
use crate::{Arith, Builder, Definition, Function, Inst, Op, Probe, SourceLine, Value, Values};

pub fn mark(function: &mut Function) {
    if !function.all_insts().any(|inst| inst.op == Op::Yield) {
        return;
    }
    canonical::run(function);
    let (schedule, mut polls) = (function.schedule(), EntitySet::new());
    for id in schedule.loops.all.keys() {
        let Some((exit, found)) = schedule.exit(id).zip(awaited_reads(function, &schedule, id)) else {
            continue;
        };
        polls.extend(found);
        let end = function.add_inst(Op::Probe(Probe::SpinEnds), &[], &[], SourceLine::default());
        function.blocks[exit].insts.insert(0, end);
    }
    for &block in &schedule.order {
        let mut builder = Builder::new(function, block);
        for inst in std::mem::take(&mut builder.function.blocks[block].insts) {
            if polls.contains(inst) {
                let function = &mut *builder.function;
                // The access's own probe must stay just before it.
                let own = function.blocks[block]
                    .insts
                    .pop_if(|it| matches!(function.insts[*it].op, Op::Probe(Probe::Access(_))));
                let address = function.insts[inst].args[0];
                builder.line = function.insts[inst].line;
                builder.emit(Op::Probe(Probe::Spin), &[address], &[]);
                builder.function.blocks[block].insts.extend(own);
            }
            builder.function.blocks[block].insts.push(inst);
        }
    }
}

/// The atomic or volatile reads that a yielding loop's exits test, if they test nothing else that changes. A loop that
/// counts or follows pointers may end by itself.
fn awaited_reads(function: &Function, schedule: &Schedule, id: LoopId) -> Option<Vec<Inst>> {
    function.insts_of(schedule.latch(id)).find(|inst| inst.op == Op::Yield)?;
    let (mut pending, mut incoming) = (Vec::new(), SecondaryMap::<Value, Values>::new());
    for &block in &schedule.loops.all[id].blocks {
        let terminator = &function.blocks[block].terminator;
        pending.extend(terminator.operands());
        for edge in terminator.edges() {
            let pairs = function.blocks[edge.target].params.iter().zip(&edge.args);
            pairs.for_each(|(&param, &arg)| incoming[param].push(arg));
        }
    }
    let (homes, mut seen, mut polls) = (function.homes(), EntitySet::new(), Vec::new());
    while let Some(value) = pending.pop() {
        if !homes[value].is_some_and(|home| schedule.loops.contains(id, home)) || !seen.insert(value) {
            continue;
        }
        let Definition::Result(inst) = function.values[value].definition else {
            pending.extend(&incoming[value]);
            continue;
        };
        use Arith::*;
        match function.insts[inst].op {
            op if op.polls() => polls.push(inst),
            Op::Arith(
                Eq | Ne | SLt | SLe | ULt | ULe | And | Or | Xor | Select | UExtend | SExtend | Truncate,
            ) => pending.extend(&function.insts[inst].args),
            _ => return None,
        }
    }
    Some(polls)
}
