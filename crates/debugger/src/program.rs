//! A program as the debugger runs it. It is linked again, with probes, when that is first needed.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use weftcl_frontend::Binary;
use weftcl_host::config::{settings, warn};
use weftcl_host::os::on_large_stack;
use weftcl_interpreter::Interpreter;
use weftcl_ir::debug::{DebugInfo, SourceFunction};
use weftcl_ir::{Function, Module, Op, Probe, SourceLine, SourceProbe};
use weftcl_plan::{Optimizer, Plan, PlanKind, PlanOptions, callees_first};
use weftcl_spirv::SourceProbes;

pub struct DebugProgram {
    /// No other program of the process has it.
    pub number: u32,
    pub module: Arc<Module>,
    pub info: Arc<DebugInfo>,
    optimizer: Optimizer,
    kernels: Vec<OnceLock<Option<DebugKernel>>>,
}

pub struct DebugKernel {
    pub plan: Plan,
    pub interpreter: Interpreter,
}

impl DebugProgram {
    pub fn link(binary: &Binary) -> Option<DebugProgram> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let checks = settings().checks;
        let linked = on_large_stack(|| binary.link_with(checks, SourceProbes::Debugging)).ok()?;
        let module =
            linked.inspect_err(|problem| warn(format_args!("cannot debug a program: {problem}"))).ok()?;
        let module = Arc::new(module.into_inner());
        let options = PlanOptions {
            optimize: true,
            checks: weftcl_device::instrumentation(checks),
            disabled_passes: &[],
        };
        Some(DebugProgram {
            number: COUNT.fetch_add(1, Relaxed),
            info: module.debug.clone()?,
            optimizer: Optimizer::new(module.clone(), options),
            kernels: module.kernels.iter().map(|_| OnceLock::new()).collect(),
            module,
        })
    }

    pub fn kernel(&self, index: usize) -> Option<&DebugKernel> {
        let prepare = || {
            let plan =
                on_large_stack(|| Plan::new(&self.optimizer, &self.module.kernels[index], PlanKind::Any))
                    .ok()?;
            let plan =
                plan.inspect_err(|problem| warn(format_args!("cannot debug a kernel: {problem}"))).ok()?;
            Some(DebugKernel { interpreter: Interpreter::new(settings().checks.order), plan })
        };
        self.kernels[index].get_or_init(prepare).as_ref()
    }

    /// A kernel's function and all that it calls.
    pub fn functions_of(&self, kernel: usize) -> Vec<&Function> {
        let (functions, root) = (&self.module.functions, self.module.kernels[kernel].function);
        let all = callees_first(&functions[root], |id| &functions[id]).into_iter().chain([root]);
        all.map(|id| &functions[id]).collect()
    }

    /// Each line of a function that has code, in the order of its blocks, with the source's function.
    pub fn lines_in<'a>(
        &'a self,
        function: &'a Function,
    ) -> impl Iterator<Item = (SourceLine, &'a SourceFunction)> {
        let probes =
            function.all_insts().filter(|inst| inst.op == Op::Probe(Probe::Source(SourceProbe::Line)));
        probes.filter_map(|inst| {
            let scope = function.as_constant(*inst.args.first()?)?;
            Some((inst.line, self.info.function_around(scope as u32)?))
        })
    }
}
