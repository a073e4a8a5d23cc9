//! A built program, as the runtime sees it.

use std::sync::Arc;

use weftcl_codegen::{Assumes, Target};
use weftcl_exec::Program;
use weftcl_host::config;
use weftcl_host::config::{Checks, Native};
use weftcl_ir::passes::Instrumentation;
use weftcl_ir::{AddressSpace, Module};
use weftcl_plan::{Optimizer, OutOfResources, PlanOptions};

use super::Kernel;

/// How kernels are run. Results do not depend on it.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Without it, the IR runs as the front end wrote it: the reference for testing the optimiser.
    pub optimize: bool,
    pub native: Native,
    /// The most that native code may take for granted of its launches.
    pub assumes: Assumes,
    pub target: Target,
    /// The lanes of a batch of native code, in place of the cost model's choice. It is a power of two.
    pub width: Option<usize>,
    /// What is done with a module's probes.
    pub checks: Checks,
}

impl Settings {
    pub fn with_native(native: Native) -> Settings {
        Settings {
            optimize: true,
            native,
            assumes: Assumes::Values,
            target: Target::of(config::isa()),
            width: None,
            checks: Checks::default(),
        }
    }
}

impl Default for Settings {
    fn default() -> Settings {
        Settings { checks: config::settings().checks, ..Settings::with_native(config::settings().native) }
    }
}

pub struct Executable {
    kernels: Vec<Arc<Kernel>>,
    variable_bytes: usize,
}

impl Executable {
    /// Takes a verified module without recursion.
    pub fn new(module: Module) -> Result<Executable, OutOfResources> {
        Executable::with_settings(module, Settings::default())
    }

    pub fn with_settings(module: Module, mut settings: Settings) -> Result<Executable, OutOfResources> {
        if module.has_probes {
            settings.native = Native::Off;
        }
        let program = Arc::new(Program::new(Arc::new(module))?);
        let Checks { memory, races, uninit, .. } = settings.checks;
        let options =
            PlanOptions { optimize: settings.optimize, checks: Instrumentation { memory, races, uninit } };
        let optimizer = Arc::new(Optimizer::new(program.module.clone(), options));
        let variables = program.module.globals.values().filter(|global| global.space == AddressSpace::Global);
        let variable_bytes = variables.map(|global| global.size as usize).sum();
        let kernels = (0..program.module.kernels.len())
            .map(|index| Arc::new(Kernel::new(program.clone(), optimizer.clone(), settings, index)));
        Ok(Executable { kernels: kernels.collect(), variable_bytes })
    }

    pub fn kernels(&self) -> &[Arc<Kernel>] {
        &self.kernels
    }

    /// The total size of the program-scope variables in the global address space.
    pub fn variable_bytes(&self) -> usize {
        self.variable_bytes
    }
}
