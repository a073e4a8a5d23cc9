//! A launch as an executor sees it.

use std::sync::Arc;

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
}
