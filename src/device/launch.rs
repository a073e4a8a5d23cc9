//! A kernel with its arguments and index space, cut into units that threads run independently.

use std::ops::Range;
use std::sync::Arc;

use super::{Argument, Kernel, NdRange, OutOfResources, Outcome, Region};

/// Immutable, so a command buffer may run one launch many times, and several times at once.
#[derive(Clone)]
pub struct Launch {
    kernel: Arc<Kernel>,
    range: NdRange,
}

/// What a scheduler needs to know to size chunks.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// A guess from the kernel's size at first, and from its measured runs later.
    pub nanos_per_unit: u64,
    /// The kernel has no loop, so the guess cannot be far too low.
    pub is_bounded: bool,
}

impl Launch {
    /// `arguments` match the kernel's parameters. `shared_memory` is what pointers stored in memory
    /// may reach besides the arguments, sorted by address.
    pub fn new(
        kernel: Arc<Kernel>,
        _arguments: Arc<[Argument]>,
        _shared_memory: Option<Arc<[Region]>>,
        range: NdRange,
    ) -> Result<Launch, OutOfResources> {
        Ok(Launch { kernel, range })
    }

    pub fn kernel(&self) -> &Arc<Kernel> {
        &self.kernel
    }

    pub fn range(&self) -> &NdRange {
        &self.range
    }

    /// Hand units out in rising order: a work-group may poll for a result of an earlier one.
    pub fn unit_count(&self) -> u64 {
        (0..3).map(|d| self.range.global[d].div_ceil(self.range.local[d]) as u64).product()
    }

    pub fn cost(&self) -> Cost {
        Cost { nanos_per_unit: 100, is_bounded: false }
    }

    /// Runs some units on this thread. It needs little stack, and keeps the floating-point mode.
    pub fn run(&self, _units: Range<u64>, _outcome: &Outcome) -> Result<(), OutOfResources> {
        Err(OutOfResources("the device cannot run kernels yet".into()))
    }
}
