//! Refuses recursion that cannot become a loop, and calls and loops that nest past the limits.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use weftcl_ir::analysis::Loops;
use weftcl_ir::{Function, FunctionId, Module, Op, Verify, passes};

use super::error::{Error, Result, refuse};
use super::limits::{MAX_CALL_DEPTH, MAX_LOOP_DEPTH, MAX_SIDE_ENTRIES};
use super::linker::Callee;
use super::names::plain_name;
use super::undefined::at_line;

/// The deepest nesting in a function and in all that it calls.
#[derive(Clone, Copy, Default)]
struct Depth {
    calls: usize,
    loops: usize,
}

#[derive(Clone, Copy, Default)]
enum SearchState {
    #[default]
    NotYet,
    OnPath,
    Done(Depth),
}

type Visits = SecondaryMap<FunctionId, SearchState>;

/// OpenCL forbids all recursion, but other drivers' optimisers remove this kind, and programs rely on that.
pub fn loop_tail_calls(module: &mut Module, callees: &PrimaryMap<FunctionId, Callee>) -> Result<()> {
    let calls_itself = |&id: &FunctionId| module.functions[id].callees().any(|callee| callee == id);
    let recursive = Vec::from_iter(module.functions.keys().filter(calls_itself));
    if !recursive.is_empty() {
        // The passes rely on the IR's rules and on the limits.
        module.functions.values().try_for_each(Verify::verify).map_err(Error::malformed)?;
        module.functions.values().try_for_each(|function| measure(function, &Visits::new()).map(drop))?;
    }
    for id in recursive {
        if let Some(looped) = passes::loop_tail_calls(id, module, &callees[id].copied) {
            module.functions[id] = looped;
        }
    }
    Ok(())
}

/// Gives the functions, each after those that it calls.
pub fn check_nesting(module: &Module) -> Result<Vec<FunctionId>> {
    let (mut visits, mut order) = (Visits::new(), Vec::new());
    for (root, function) in &module.functions {
        let mut path = vec![(root, function.callees())];
        while let Some((caller, callees)) = path.last_mut()
            && !matches!(visits[*caller], SearchState::Done(_))
        {
            visits[*caller] = SearchState::OnPath;
            match callees.next().map(|callee| (callee, visits[callee])) {
                Some((callee, SearchState::OnPath)) => {
                    let name = plain_name(&module.functions[callee].name);
                    let error =
                        Error::new(format_args!("function {name} is recursive, which OpenCL forbids"));
                    let call =
                        module.functions[*caller].insts.values().find(|inst| inst.op == Op::Call(callee));
                    return Err(at_line(error, call.map(|inst| inst.line).unwrap_or_default(), module));
                }
                Some((callee, SearchState::NotYet)) => {
                    path.push((callee, module.functions[callee].callees()))
                }
                Some((_, SearchState::Done(_))) => {}
                None => {
                    visits[*caller] = SearchState::Done(measure(&module.functions[*caller], &visits)?);
                    order.extend(path.pop().map(|(done, _)| done));
                }
            }
        }
    }
    Ok(order)
}

/// The function's callees have been measured.
fn measure(function: &Function, visits: &Visits) -> Result<Depth> {
    let (name, cfg) = (plain_name(&function.name), function.cfg());
    let dominators = function.dominators();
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
                        && let SearchState::Done(inner) = visits[callee]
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
