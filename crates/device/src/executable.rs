//! A built program, as the runtime sees it.

use std::sync::Arc;

use weftcl_builtins::Region;
use weftcl_exec::LoadedProgram;
use weftcl_host::config::{Checks, Native};
use weftcl_ir::passes::Instrumentation;
use weftcl_ir::{AddressSpace, HostAccess, VerifiedModule};
use weftcl_plan::{Optimizer, OutOfResources, PlanOptions};

use super::DeviceKernel;
use crate::DeviceSettings;

pub struct Executable {
    kernels: Vec<Arc<DeviceKernel>>,
    program: Arc<LoadedProgram>,
}

pub fn instrumentation(Checks { memory, races, uninit, portability, .. }: Checks) -> Instrumentation {
    Instrumentation { memory, races, uninit, portability }
}

impl Executable {
    pub fn new(module: VerifiedModule) -> Result<Executable, OutOfResources> {
        Executable::with_settings(module, DeviceSettings::default())
    }

    pub fn with_settings(
        module: VerifiedModule,
        mut settings: DeviceSettings,
    ) -> Result<Executable, OutOfResources> {
        settings.check()?;
        if module.has_probes {
            settings.native = Native::Off;
        }
        let program = Arc::new(LoadedProgram::new(Arc::new(module.into_inner()))?);
        weftcl_checks::coverage::note_program(&program);
        let options = PlanOptions {
            optimize: settings.optimize,
            disabled_passes: settings.disabled_passes,
            checks: instrumentation(settings.checks),
        };
        let optimizer = Arc::new(Optimizer::new(program.module.clone(), options));
        let kernels = (0..program.module.kernels.len())
            .map(|index| Arc::new(DeviceKernel::new(program.clone(), optimizer.clone(), settings, index)));
        Ok(Executable { kernels: kernels.collect(), program })
    }

    pub fn kernels(&self) -> &[Arc<DeviceKernel>] {
        &self.kernels
    }

    pub fn uses_device_queues(&self) -> bool {
        self.program.module.uses_device_queues
    }

    /// The total size of the program-scope variables in the global address space.
    pub fn variable_bytes(&self) -> usize {
        let variables =
            self.program.module.globals.values().filter(|global| global.space == AddressSpace::Global);
        variables.map(|global| global.size as usize).sum()
    }

    /// What the host may do with the named variable, and the variable's bytes, which live as long as the executable.
    pub fn host_variable(&self, name: &str) -> Option<(HostAccess, Region)> {
        let variable = self.program.module.host_variables.iter().find(|variable| *variable.name == *name)?;
        Some((variable.access, self.program.variables[variable.global]))
    }
}
