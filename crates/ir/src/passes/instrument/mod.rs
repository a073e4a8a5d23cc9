//! Turns the front end's [probes](Probe) into those that the interpreter runs for the checks that are on.

mod accesses;
mod shadows;
mod spins;

use crate::{Function, InstData, Op, Probe};

/// The checks that a kernel is instrumented for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Instrumentation {
    pub memory: bool,
    pub races: bool,
    pub uninit: bool,
    pub portability: bool,
}

pub fn run(function: &mut Function, checks: Instrumentation, is_kernel: bool) {
    if checks.portability {
        spins::mark(function);
    }
    accesses::refine(function, checks.races);
    shadows::add(function, checks.uninit, is_kernel);
    drop_probes(function, |_, probe, _| match probe {
        Probe::Divisor | Probe::Subscript => !checks.memory,
        Probe::Image(_) => !checks.races && !checks.uninit,
        Probe::Fence(_) | Probe::GroupBarrier(_) | Probe::SubGroupBarrier(_) | Probe::CopyAwaited => {
            !checks.races
        }
        _ => false,
    });
}

/// Drops the probes whose constant operands show that they cannot report a fault.
pub fn drop_idle_probes(function: &mut Function) {
    drop_probes(function, |function, probe, inst| {
        let constant = |index: usize| function.as_constant(inst.args[index]);
        match probe {
            Probe::Use(_) => constant(0).is_some(),
            Probe::Unportable(_) | Probe::NotFinite | Probe::Overflow(_) => constant(0) == Some(0),
            Probe::Divisor => constant(0).is_some_and(|divisor| divisor != 0),
            Probe::Subscript => constant(0).zip(constant(1)).is_some_and(|(index, length)| index < length),
            _ => false,
        }
    });
}

fn drop_probes(function: &mut Function, is_idle: impl Fn(&Function, Probe, &InstData) -> bool) {
    for block in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        insts.retain(|&inst| {
            let inst = &function.insts[inst];
            !matches!(inst.op, Op::Probe(probe) if is_idle(function, probe, inst))
        });
        function.blocks[block].insts = insts;
    }
}
