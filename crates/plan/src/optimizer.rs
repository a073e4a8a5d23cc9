//! Optimises the functions of one program, each when the first kernel needs it.

use std::sync::Arc;

use cranelift_entity::{EntitySet, PrimaryMap};
use once_cell::sync::OnceCell;
use weftcl_ir::passes::{self, Callees, Instrumentation, PassManager, TooLarge};
use weftcl_ir::{Function, FunctionId, Module};

#[derive(Clone, Copy, Debug)]
pub struct PlanOptions {
    /// Without it, the IR runs as the front end wrote it: the reference for testing the optimiser.
    pub optimize: bool,
    /// The checks that a module's probes are instrumented for.
    pub checks: Instrumentation,
    pub disabled_passes: &'static [String],
}

pub struct Optimizer {
    pub module: Arc<Module>,
    pub options: PlanOptions,
    /// Each function comes with whether it sees other work-items' writes.
    optimized: PrimaryMap<FunctionId, OnceCell<(bool, Function)>>,
}

impl Optimizer {
    pub fn new(module: Arc<Module>, options: PlanOptions) -> Optimizer {
        Optimizer { optimized: module.functions.keys().map(|_| OnceCell::new()).collect(), module, options }
    }

    pub fn passes(&self) -> PassManager<'static> {
        PassManager::new(self.options.disabled_passes)
    }

    /// A kernel's own function after optimisation. Its callees are then ready for [`Callees::body`].
    pub fn optimize_kernel(&self, kernel: FunctionId) -> Result<Function, TooLarge> {
        let optimize = |id: FunctionId| match self.options.optimize {
            _ if self.module.has_access_probes => {
                self.passes().optimize_probed(&self.module.functions[id], self, id == kernel)
            }
            true => self.passes().optimize(&self.module.functions[id], self, id == kernel),
            false => self.passes().legalize(&self.module.functions[id], self),
        };
        for id in callees_first(&self.module.functions[kernel], |id| &self.module.functions[id]) {
            let summarised = |body: Function| (passes::polls_memory(&body, self), body);
            self.optimized[id].get_or_try_init(|| optimize(id).map(summarised))?;
        }
        optimize(kernel)
    }

    fn optimized(&self, id: FunctionId) -> &(bool, Function) {
        self.optimized[id].get().expect("callees are optimised before their callers")
    }
}

impl Callees for Optimizer {
    fn body(&self, id: FunctionId) -> &Function {
        &self.optimized(id).1
    }

    fn polls_memory(&self, id: FunctionId) -> bool {
        self.optimized(id).0
    }
}

/// The functions that `root` may reach, each after those that it calls.
pub fn callees_first<'a>(root: &'a Function, body: impl Fn(FunctionId) -> &'a Function) -> Vec<FunctionId> {
    let (mut order, mut seen) = (Vec::new(), EntitySet::new());
    let mut path = vec![(None, root.callees())];
    while let Some((id, callees)) = path.last_mut() {
        match callees.find(|&callee| seen.insert(callee)) {
            Some(callee) => path.push((Some(callee), body(callee).callees())),
            None => {
                order.extend(*id);
                path.pop();
            }
        }
    }
    order
}
