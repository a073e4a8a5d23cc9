//! Refuses a program that needs what no unit defines, unless constants rule out every use.
//!
//! A use is the address of a variable without a definition. The optimiser tells whether one is left.

use cranelift_entity::{EntitySet, SecondaryMap};
use weftcl_ir::passes::{Callees, PassManager};
use weftcl_ir::{Function, FunctionId, Module, Op, SourceLine};

use super::error::{Error, Result};
use super::variables::Variables;

struct Optimized<'a> {
    module: &'a Module,
    bodies: SecondaryMap<FunctionId, Option<Function>>,
}

impl Callees for Optimized<'_> {
    fn body(&self, id: FunctionId) -> &Function {
        self.bodies[id].as_ref().unwrap_or(&self.module.functions[id])
    }

    /// The bodies are searched and never run.
    fn polls_memory(&self, _: FunctionId) -> bool {
        false
    }
}

/// `order` has each function after those that it calls.
pub fn check_definitions(module: &Module, variables: &Variables, order: &[FunctionId]) -> Result<()> {
    let mut in_data = module.globals.values().flat_map(|it| &it.relocations);
    if let Some(problem) = in_data.find_map(|relocation| variables.problem(relocation.target, module)) {
        return Err(Error::new(problem));
    }
    let first_use = |function: &Function| {
        function.blocks.keys().flat_map(|block| function.insts_of(block)).find_map(|inst| {
            let Op::GlobalAddress(global) = inst.op else { return None };
            Some(at_line(Error::new(variables.problem(global, module)?), inst.line, module))
        })
    };
    let mut suspects = EntitySet::new();
    for &id in order {
        let function = &module.functions[id];
        if first_use(function).is_some() || function.callees().any(|callee| suspects.contains(callee)) {
            suspects.insert(id);
        }
    }
    let kernels =
        Vec::from_iter(module.kernels.iter().map(|it| it.function).filter(|&id| suspects.contains(id)));
    let mut optimized = Optimized { module, bodies: SecondaryMap::new() };
    let (needed, is_kernel) = (reached(&kernels, &optimized), reached_directly(&kernels));
    for &id in order.iter().filter(|&&id| needed.contains(id)) {
        optimized.bodies[id] =
            PassManager::default().optimize(&module.functions[id], &optimized, is_kernel.contains(id)).ok();
    }
    let left = reached(&kernels, &optimized);
    order
        .iter()
        .filter(|&&id| left.contains(id))
        .find_map(|&id| first_use(optimized.body(id)))
        .map_or(Ok(()), Err)
}

fn reached_directly(roots: &[FunctionId]) -> EntitySet<FunctionId> {
    let mut set = EntitySet::new();
    roots.iter().for_each(|&id| _ = set.insert(id));
    set
}

fn reached(roots: &[FunctionId], functions: &Optimized<'_>) -> EntitySet<FunctionId> {
    let (mut seen, mut waiting) = (reached_directly(roots), roots.to_vec());
    while let Some(id) = waiting.pop() {
        waiting.extend(functions.body(id).callees().filter(|&callee| seen.insert(callee)));
    }
    seen
}

/// Puts the file and line in front of an error, if they are known.
pub fn at_line(error: Error, SourceLine { file, line }: SourceLine, module: &Module) -> Error {
    match module.files.get(file as usize).filter(|_| line != 0) {
        Some(file) => error.within(format_args!("{file}:{line}")),
        None => error,
    }
}
