//! A kernel with its arguments and index space, cut into units that threads run independently.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;
use weftcl_exec::{Argument, Directory, Footprint, Grid, Invocation, NdRange};
use weftcl_host::config::Native;
use weftcl_ir::passes::Dump;
use weftcl_plan::{LOCAL_MEMORY_SIZE, MAX_GROUP_SIZE, OutOfResources, PlanKind};
use weftcl_scheduler::{AccessWindow, Obstacle};

use super::DeviceKernel;
use super::kernel::Prepared;
use super::native;
use super::native::NoCode;
use crate::shuffle::Shuffle;

/// Immutable, so a command buffer may run one launch many times, and several times at once.
#[derive(Clone)]
pub struct Launch {
    setup: Arc<Setup>,
    arguments: Arc<[Argument]>,
}

/// The part that is shared by launches which differ only in their arguments.
pub struct Setup {
    kernel: Arc<DeviceKernel>,
    directory: Option<Arc<dyn Directory>>,
    range: NdRange,
    pub(super) grid: Grid,
    pub(super) groups: PlanKind,
    pub(super) shuffle: Shuffle,
}

impl Deref for Launch {
    type Target = Setup;

    #[inline]
    fn deref(&self) -> &Setup {
        &self.setup
    }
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
    /// `arguments` match the kernel's parameters. `directory` has what pointers
    /// may reach besides the arguments' objects.
    pub fn new(
        kernel: Arc<DeviceKernel>,
        arguments: Arc<[Argument]>,
        directory: Option<Arc<dyn Directory>>,
        range: NdRange,
    ) -> Result<Launch, OutOfResources> {
        let group_size = range.local.into_iter().fold(1, usize::saturating_mul);
        if !(1..=MAX_GROUP_SIZE).contains(&group_size) {
            return Err(OutOfResources(format!("a work-group cannot have {group_size} work-items")));
        }
        let plan = &kernel.prepared(PlanKind::Any)?.plan;
        let single_item = (plan.traits.has_single_item_form && range.local == [1; 3])
            .then(|| kernel.prepared(PlanKind::SingleItem));
        let (groups, plan) = match single_item {
            Some(Ok(prepared)) => (PlanKind::SingleItem, &prepared.plan),
            _ => (PlanKind::Any, plan),
        };
        let (grid, shuffle) = Shuffle::of(&range, &plan.traits);
        Launch { setup: Arc::new(Setup { kernel, directory, range, grid, groups, shuffle }), arguments }
            .made_ready()
    }

    pub fn with_arguments(self, arguments: Arc<[Argument]>) -> Result<Launch, OutOfResources> {
        Launch { arguments, ..self }.made_ready()
    }

    /// Replaces the value of an argument that is a scalar, a vector or a struct.
    pub fn set_bytes(&mut self, index: usize, bytes: &[u8]) {
        Arc::make_mut(&mut self.arguments)[index] = Argument::Bytes(SmallVec::from_slice(bytes));
    }

    pub fn with_directory(&self, directory: Option<Arc<dyn Directory>>) -> Launch {
        let setup = Arc::new(Setup { kernel: self.kernel.clone(), directory, ..*self.setup });
        Launch { setup, arguments: self.arguments.clone() }
    }

    fn made_ready(self) -> Result<Launch, OutOfResources> {
        if self.kernel.prepared(PlanKind::Any)?.plan.traits.uses_local_memory {
            let size = |argument: &Argument| if let Argument::Local(size) = argument { *size } else { 0 };
            let needed =
                self.arguments.iter().map(size).fold(self.kernel.local_memory_size(), usize::saturating_add);
            if needed > LOCAL_MEMORY_SIZE {
                let name = &self.kernel.info().name;
                return Err(OutOfResources(format!(
                    "kernel {name} needs {needed} bytes of local memory, and the limit is {LOCAL_MEMORY_SIZE}"
                )));
            }
        }
        if self.kernel.settings.native == Native::Always && self.unit_count() > 0 {
            self.prepared().variants.wait_for_code(&self.invocation());
        }
        Ok(self)
    }

    #[inline]
    pub fn kernel(&self) -> &Arc<DeviceKernel> {
        &self.kernel
    }

    #[inline]
    pub fn arguments(&self) -> &[Argument] {
        &self.arguments
    }

    #[inline]
    pub fn directory(&self) -> Option<&Arc<dyn Directory>> {
        self.directory.as_ref()
    }

    #[inline]
    pub fn range(&self) -> &NdRange {
        &self.range
    }

    /// A blank record of the bytes that it touches, for [`crate::Outcome::watched`].
    pub fn footprint(&self) -> Footprint {
        Footprint::of(&self.invocation())
    }

    #[inline]
    pub fn invocation(&self) -> Invocation<'_> {
        let Setup { kernel, directory, range, grid, .. } = &*self.setup;
        let (program, arguments, directory) = (&*kernel.program, &*self.arguments, directory.as_ref());
        Invocation { program, kernel: kernel.index, arguments, directory, range, grid }
    }

    #[inline]
    pub(super) fn prepared(&self) -> &Prepared {
        self.kernel.prepared(self.groups).expect("a launch is made only of a kernel that could be prepared")
    }

    /// Returns the code after each step of the native tier, or why the launch cannot be compiled.
    pub fn dump_native(&self) -> Result<Vec<Dump>, NoCode> {
        native::dump(&self.prepared().variants, &self.invocation())
    }

    /// Prepares a launch whose event will tell its time. If the application has read such a time before, it may be tuning
    /// itself, so this waits for native code. Otherwise it returns a flag, to be set when the time is read.
    pub fn prepare_for_profiling(&self) -> Option<Arc<AtomicBool>> {
        let variants = &self.prepared().variants;
        if !variants.is_timed_by_host.load(Relaxed) {
            return Some(variants.is_timed_by_host.clone());
        }
        variants.hasten(&self.invocation());
        None
    }

    pub fn is_native(&self) -> bool {
        self.prepared().variants.runs_natively(&self.invocation())
    }

    #[inline]
    pub fn unit_count(&self) -> u64 {
        self.grid.unit_count()
    }

    /// Whether units must be handed out in rising order: a group may poll for the result of an earlier one.
    /// Printed lines should also come about in that order.
    pub fn is_ordered(&self) -> bool {
        let traits = &self.prepared().plan.traits;
        traits.may_wait || traits.prints
    }

    /// Returns how many units traverse about `bytes` of each array, and at least about `fewest`. The error says why the
    /// launch must run whole.
    pub fn units_per_chunk(&self, bytes: u64, fewest: u64) -> Result<u64, Obstacle> {
        if self.kernel.overseer.get().is_some() {
            return Err(Obstacle::Checked);
        }
        let prepared = self.prepared();
        if self.kernel.settings.weighs_chains && !prepared.chain_account.admits(self.nanos()) {
            return Err(Obstacle::Costly);
        }
        let per_unit = prepared.access_analysis()?.bytes_per_unit(&self.invocation(), &prepared.plan);
        Ok(self.grid.rounded((bytes / per_unit).max(fewest)))
    }

    /// Returns the launch's access windows for chunks of this size.
    pub fn windows(&self, units_per_chunk: u64) -> Result<Vec<AccessWindow>, Obstacle> {
        let prepared = self.prepared();
        let nanos = if self.kernel.settings.weighs_chains { self.nanos() } else { u64::MAX };
        prepared.access_analysis()?.windows(&self.invocation(), &prepared.plan, units_per_chunk, nanos)
    }

    /// See [`weftcl_scheduler::Work::note_chain`].
    pub fn note_chain(&self, cost_nanos: u64, nanos_ahead: u64) {
        self.prepared().chain_account.note(cost_nanos, nanos_ahead);
    }

    /// The launch's best-case time in native code, once its trials have ended. One interrupted chunk cannot raise it.
    pub(super) fn least_native_nanos(&self) -> Option<u64> {
        let picos = self.prepared().variants.settled_picos(&self.invocation())?;
        let items = self.unit_count().saturating_mul(self.grid.items_per_unit());
        Some(self.nanos().min(picos.saturating_mul(items) / 1000))
    }

    pub(super) fn nanos(&self) -> u64 {
        self.cost().nanos_per_unit.saturating_mul(self.unit_count())
    }

    #[inline]
    pub fn cost(&self) -> Cost {
        let prepared = self.prepared();
        let picos = prepared.picos_per_item.load(Relaxed).saturating_mul(self.grid.items_per_unit());
        Cost { nanos_per_unit: (picos / 1000).max(1), is_bounded: !prepared.plan.traits.has_loop }
    }
}
