//! An executable from the end of its build on. Its initialisers run when it is made, and its finalisers when it goes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Once};

use weftcl_device::{DeviceKernel, Executable, Launch, Outcome};
use weftcl_exec::{FaultKind, NdRange};
use weftcl_frontend::Binary;
use weftcl_host::config::warn;
use weftcl_host::os;
use weftcl_ir::KernelRole;

pub struct Built {
    pub executable: Executable,
    /// Local sizes must divide global sizes.
    pub uniform_groups: bool,
    pub wants_argument_info: bool,
    /// See [`weftcl_frontend::Unit::detailed_errors`].
    pub detailed_errors: bool,
    /// Its launches must hold it, since they need its blocks, or its finalisers have to wait for them.
    pub outlives_launches: bool,
    blocks_are_prepared: Once,
}

impl Built {
    pub fn new(executable: Executable, binary: &Binary, wants_argument_info: bool) -> Result<Built, String> {
        let has_finalizer =
            executable.kernels().iter().any(|kernel| kernel.info().role == KernelRole::Finalizer);
        let built = Built {
            outlives_launches: has_finalizer || executable.uses_device_queues(),
            executable,
            uniform_groups: binary.units.iter().any(|unit| unit.uniform_groups),
            wants_argument_info,
            detailed_errors: binary.units.iter().any(|unit| unit.detailed_errors),
            blocks_are_prepared: Once::new(),
        };
        built.kernels(KernelRole::Initializer).try_for_each(run_once)?;
        Ok(built)
    }

    pub fn kernels(&self, role: KernelRole) -> impl DoubleEndedIterator<Item = &Arc<DeviceKernel>> {
        self.executable.kernels().iter().filter(move |kernel| kernel.info().role == role)
    }

    /// Optimises the blocks now, so that this does not happen on the stack of a kernel that enqueues one.
    pub(super) fn prepare_blocks(&self) {
        self.blocks_are_prepared
            .call_once(|| self.kernels(KernelRole::Block).for_each(|it| _ = it.max_group_size()));
    }
}

impl Drop for Built {
    fn drop(&mut self) {
        for finalizer in self.kernels(KernelRole::Finalizer).rev() {
            let result = catch_unwind(AssertUnwindSafe(|| run_once(finalizer)));
            if let Err(problem) = result.unwrap_or_else(|_| Err("internal error in the driver".into())) {
                warn(format_args!("a destructor failed: {problem}"));
            }
        }
    }
}

/// Runs one work-item on this thread.
fn run_once(kernel: &Arc<DeviceKernel>) -> Result<(), String> {
    let (range, mut outcome) =
        (NdRange { dimensions: 1, offset: [0; 3], global: [1; 3], local: [1; 3] }, Outcome::default());
    let launch = Launch::new(kernel.clone(), Arc::default(), None, range);
    let result = launch.and_then(|launch| launch.run_plainly(0..1, &outcome));
    os::write_to_c_stdout(&outcome.take_printed());
    for fault in outcome.take_faults() {
        if fault.source.kind == FaultKind::Abort {
            return Err(fault.to_string());
        }
        warn(format_args!("warning: {fault}"));
    }
    result.map_err(|problem| problem.0)
}
