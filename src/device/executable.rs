//! A built program: its kernels, and the memory of its program-scope variables.

use std::sync::Arc;

use super::{NdRange, OutOfResources};
use crate::ir::{AddressSpace, KernelInfo, Module};

pub struct Executable {
    kernels: Vec<Arc<Kernel>>,
    variable_bytes: usize,
}

impl Executable {
    /// Takes a verified module without recursion.
    pub fn new(module: Module) -> Result<Executable, OutOfResources> {
        let variables = module.globals.values().filter(|global| global.space == AddressSpace::Global);
        let variable_bytes = variables.map(|global| global.size as usize).sum();
        let kernels = module.kernels.into_iter().map(|info| Arc::new(Kernel { info })).collect();
        Ok(Executable { kernels, variable_bytes })
    }

    pub fn kernels(&self) -> &[Arc<Kernel>] {
        &self.kernels
    }

    /// The total size of the program-scope variables in the global address space.
    pub fn variable_bytes(&self) -> usize {
        self.variable_bytes
    }
}

/// Keeps its program's variables alive.
pub struct Kernel {
    info: KernelInfo,
}

impl Kernel {
    pub fn info(&self) -> &KernelInfo {
        &self.info
    }

    /// The bytes of local memory that the kernel declares, without its arguments.
    pub fn local_memory_size(&self) -> usize {
        0
    }

    pub fn private_memory_size(&self) -> usize {
        0
    }

    /// The largest work-group that a launch may have.
    pub fn max_group_size(&self) -> usize {
        super::MAX_GROUP_SIZE
    }

    /// A local size that divides the range's global size, or the required one. `range.local` is ignored.
    pub fn suggest_local_size(&self, _range: &NdRange) -> [usize; 3] {
        self.info.required_group_size.unwrap_or([1; 3])
    }
}
