//! A launch as an executor sees it.

use std::sync::Arc;

use weftcl_builtins::pointer;
use weftcl_ir::KernelInfo;

use crate::{Argument, Directory, Grid, LoadedProgram, NdRange};

#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub program: &'a LoadedProgram,
    /// The kernel's index in the program's module.
    pub kernel: usize,
    pub arguments: &'a [Argument],
    /// Finds the allocations that pointers may reach besides the arguments' objects.
    pub directory: Option<&'a Arc<dyn Directory>>,
    pub range: &'a NdRange,
    pub grid: &'a Grid,
}

impl Invocation<'_> {
    #[inline]
    pub fn info(&self) -> &KernelInfo {
        &self.program.module.kernels[self.kernel]
    }

    /// Writes to global memory for the launch, if it could have done that itself. Its memory must still be held.
    pub fn write_global(&self, address: u64, bytes: &[u8]) -> bool {
        let lease = self.directory.and_then(|directory| directory.lease(address));
        let mut regions = (self.arguments.iter().filter_map(Argument::region))
            .chain(self.program.variables.values().copied())
            .chain(lease.as_ref().map(|lease| lease.region));
        let is_allowed = regions.any(|region| region.allows(address, bytes.len() as u64, true));
        if is_allowed {
            // SAFETY: the launch may write these bytes.
            unsafe { pointer::<u8>(address).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
        is_allowed
    }
}
