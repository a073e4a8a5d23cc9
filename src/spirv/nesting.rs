//! Refuses recursion, and calls and loops that nest past the limits.

use cranelift_entity::SecondaryMap;

use super::error::{Result, refuse};
use super::limits::{MAX_CALL_DEPTH, MAX_LOOP_DEPTH, MAX_SIDE_ENTRIES};
use crate::ir::analysis::Loops;
use crate::ir::{Cfg, Dominators, Function, FunctionId, Module, Op};

/// The deepest nesting in a function and in all that it calls.
#[derive(Clone, Copy, Default)]
struct Depth {
    calls: usize,
    loops: usize,
}

#[derive(Clone, Copy, Default)]
enum Visit {
    #[default]
    NotYet,
    OnPath,
    Done(Depth),
}

type Visits = SecondaryMap<FunctionId, Visit>;

pub fn check_nesting(module: &Module) -> Result<()> {
    let mut visits = Visits::new();
    for (root, function) in &module.functions {
        let mut path = vec![(root, function.callees())];
        while let Some((caller, callees)) = path.last_mut()
            && !matches!(visits[*caller], Visit::Done(_))
        {
            visits[*caller] = Visit::OnPath;
            match callees.next().map(|callee| (callee, visits[callee])) {
                Some((callee, Visit::OnPath)) => {
                    refuse!("function {} is recursive, which OpenCL forbids", module.functions[callee].name);
                }
                Some((callee, Visit::NotYet)) => path.push((callee, module.functions[callee].callees())),
                Some((_, Visit::Done(_))) => {}
                None => {
                    visits[*caller] = Visit::Done(measure(&module.functions[*caller], &visits)?);
                    path.pop();
                }
            }
        }
    }
    Ok(())
}

/// The function's callees have been measured.
fn measure(function: &Function, visits: &Visits) -> Result<Depth> {
    let (name, cfg) = (&function.name, Cfg::new(function));
    let dominators = Dominators::new(&cfg);
    if cfg.order.iter().filter(|&&block| dominators.is_side_entry(&cfg, block)).count() > MAX_SIDE_ENTRIES {
        refuse!("function {name} has more than {MAX_SIDE_ENTRIES} jumps into the middle of a loop");
    }
    let mut deepest = Depth::default();
    match Loops::up_to_depth(&cfg, &dominators, MAX_LOOP_DEPTH) {
        None => deepest.loops = usize::MAX,
        Some(loops) => {
            for &block in &cfg.order {
                deepest.loops = deepest.loops.max(loops.depth(block));
                for inst in function.insts_of(block) {
                    if let Op::Call(callee) = inst.op
                        && let Visit::Done(inner) = visits[callee]
                    {
                        deepest.calls = deepest.calls.max(inner.calls + 1);
                        deepest.loops = deepest.loops.max(inner.loops + loops.depth(block));
                    }
                }
            }
        }
    }
    if deepest.calls > MAX_CALL_DEPTH {
        refuse!("calls nest more than {MAX_CALL_DEPTH} deep from function {name}");
    }
    if deepest.loops > MAX_LOOP_DEPTH {
        refuse!("loops nest more than {MAX_LOOP_DEPTH} deep in function {name} and what it calls");
    }
    Ok(deepest)
}
