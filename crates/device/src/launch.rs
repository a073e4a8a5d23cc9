//! A kernel with its arguments and index space, cut into units that threads run independently.

use crate::shuffle::Shuffle;
use std::ops::{Deref, Range};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use weftcl_exec::{Argument, Directory, Footprint, Grid, Invocation, NdRange};
use weftcl_host::config::Native;
use weftcl_host::cpu::DefaultFloatMode;
use weftcl_interpreter::ProbeObserver;
use weftcl_ir::passes::Dump;
use weftcl_plan::{LOCAL_MEMORY_SIZE, MAX_GROUP_SIZE, OutOfResources, PlanKind};
use weftcl_scheduler::{AccessWindow, Obstacle};

use super::kernel::Prepared;
use super::native::NoCode;
use super::{DeviceKernel, Outcome, native};

/// Reading the clock would be a noticeable part of a shorter run.
const WORTH_TIMING_NANOS: u64 = 2_000;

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
    shuffle: Shuffle,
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

    /// A blank record of the bytes that it touches, for [`Outcome::watched`].
    pub fn footprint(&self) -> Footprint {
        Footprint::of(&self.invocation())
    }

    #[inline]
    pub(crate) fn invocation(&self) -> Invocation<'_> {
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

    /// Waits for native code, unless the kernel has hardly run.
    pub fn hasten_native_code(&self) {
        self.prepared().variants.hasten(&self.invocation());
    }

    pub fn is_native(&self) -> bool {
        self.prepared().variants.best_for(&self.invocation()).is_some()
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
        let prepared = self.prepared();
        let per_unit = prepared.access_analysis()?.bytes_per_unit(&self.invocation(), &prepared.plan);
        Ok(self.grid.rounded((bytes / per_unit).max(fewest)))
    }

    /// Returns the launch's access windows for chunks of this size.
    pub fn windows(&self, units_per_chunk: u64) -> Result<Vec<AccessWindow>, Obstacle> {
        let prepared = self.prepared();
        prepared.access_analysis()?.windows(&self.invocation(), &prepared.plan, units_per_chunk)
    }

    #[inline]
    pub fn cost(&self) -> Cost {
        let prepared = self.prepared();
        let picos = prepared.picos_per_item.load(Relaxed).saturating_mul(self.grid.items_per_unit());
        Cost { nanos_per_unit: (picos / 1000).max(1), is_bounded: !prepared.plan.traits.has_loop }
    }

    /// Runs some units on this thread, without switching stacks. The thread's floating-point mode is preserved.
    pub fn run(&self, units: Range<u64>, outcome: &Outcome) -> Result<(), OutOfResources> {
        let units = units.start..units.end.min(self.unit_count());
        match self.shuffle.units {
            None => self.run_in_order(units, outcome),
            Some(order) => units
                .map(|place| order.at(place))
                .try_for_each(|unit| self.run_in_order(unit..unit + 1, outcome)),
        }
    }

    #[inline]
    fn run_in_order(&self, units: Range<u64>, outcome: &Outcome) -> Result<(), OutOfResources> {
        if units.is_empty() {
            return Ok(());
        }
        let (prepared, cost, count) = (self.prepared(), self.cost(), units.end - units.start);
        let mut nanos = cost.nanos_per_unit.saturating_mul(count);
        let start = (!cost.is_bounded || nanos >= WORTH_TIMING_NANOS).then(Instant::now);
        let _mode = DefaultFloatMode::enter();
        // A single work-item without a loop is done before native code could be found.
        let native = self.kernel.settings.native;
        let is_trivial = cost.is_bounded && self.grid.items_per_unit() == 1 && native != Native::Always;
        let may_be_native = native != Native::Off
            && !is_trivial
            && outcome.footprint().is_none()
            && !self.shuffle.needs_interpreter;
        let invocation = self.invocation();
        // SAFETY: the grid was made for this plan.
        let code = may_be_native.then(|| unsafe { prepared.variants.code_for(&invocation) }).flatten();
        // A waiting thread with a small stack leaves native code to the workers, but may have begun before any was
        // loaded.
        let natively = code.and_then(|code| code.try_run(units.clone(), &outcome.output));
        natively.unwrap_or_else(|| self.interpret(units, outcome))?;
        if let Some(start) = start {
            nanos = start.elapsed().as_nanos() as u64;
            prepared.note_speed(nanos * 1000 / (count * self.grid.items_per_unit()));
        }
        if may_be_native {
            prepared.variants.note_run(&invocation, code.map(|code| code.variant), nanos);
        }
        Ok(())
    }

    fn interpret(
        &self,
        units: Range<u64>,
        Outcome { output, inspection }: &Outcome,
    ) -> Result<(), OutOfResources> {
        let Prepared { interpreter, plan, .. } = self.prepared();
        // SAFETY: a kernel's interpreter is made from its plan.
        let run = |observer: Option<&mut dyn ProbeObserver>| unsafe {
            interpreter.run(&self.invocation(), plan, units, output, observer)
        };
        match inspection {
            Some(inspection) => inspection.with_observer(|observer| run(Some(observer))),
            None => run(None),
        }
    }
}
