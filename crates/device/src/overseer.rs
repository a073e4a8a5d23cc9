//! Lets a tool, such as the debugger, decide how the launches of a program run.

use std::ops::Range;
use std::sync::Arc;

use weftcl_exec::{Grid, Invocation};
use weftcl_interpreter::{ProbeObserver, Stop};
use weftcl_plan::{OutOfResources, PlanKind};

use crate::kernel::Prepared;
use crate::{Executable, Launch, Outcome};

/// Its launches are in no chain, so all earlier commands have ended when the first chunk starts.
pub trait Overseer: Send + Sync {
    /// Whether it runs this submission by itself, on one thread. It is asked once.
    fn takes_over(&self, _launch: &Launch) -> bool {
        false
    }

    fn run_whole(&self, launch: &Launch, outcome: &Outcome) -> Result<(), OutOfResources> {
        launch.run_plainly(0..launch.unit_count(), outcome)
    }

    /// Runs a chunk of a submission that it has not taken over.
    fn run_chunk(&self, launch: &Launch, units: Range<u64>, outcome: &Outcome) -> Result<(), OutOfResources> {
        launch.run_plainly(units, outcome)
    }
}

impl Executable {
    pub fn hand_to(&self, overseer: &Arc<dyn Overseer>) {
        self.kernels().iter().for_each(|kernel| _ = kernel.overseer.set(overseer.clone()));
    }
}

impl Launch {
    /// The first chunk of a submission that is taken over runs all of it, and the others do nothing.
    #[cold]
    pub(crate) fn run_overseen(
        &self,
        overseer: &dyn Overseer,
        units: Range<u64>,
        outcome: &Outcome,
    ) -> Result<(), OutOfResources> {
        let (units, mut is_first) = (units.start..units.end.min(self.unit_count()), false);
        let mut ask = || {
            is_first = true;
            overseer.takes_over(self)
        };
        // Recorded launches that run in turn share an outcome, and each of them comes whole.
        let is_taken =
            if units == (0..self.unit_count()) { ask() } else { *outcome.is_taken_over.get_or_init(ask) };
        match (is_taken, is_first) {
            (true, true) => overseer.run_whole(self, outcome),
            (true, false) => Ok(()),
            (false, _) => overseer.run_chunk(self, units, outcome),
        }
    }

    /// Interprets some work-groups, whatever the launch's own units are.
    pub fn run_groups(&self, groups: Range<u64>, outcome: &Outcome) -> Result<(), OutOfResources> {
        let invocation = Invocation { grid: &Grid::of_groups(self.range()), ..self.invocation() };
        self.kernel().prepared(PlanKind::Any)?.interpret(&invocation, groups, outcome, None)
    }

    /// Interprets some units of a kernel with probes, for an observer of the caller's.
    pub fn run_observed(
        &self,
        units: Range<u64>,
        outcome: &Outcome,
        observer: &mut dyn ProbeObserver,
    ) -> Result<(), OutOfResources> {
        self.prepared().interpret(&self.invocation(), units, outcome, Some(observer))
    }
}

impl Prepared {
    fn interpret(
        &self,
        launch: &Invocation,
        units: Range<u64>,
        outcome: &Outcome,
        observer: Option<&mut dyn ProbeObserver>,
    ) -> Result<(), OutOfResources> {
        let _mode = weftcl_host::cpu::DefaultFloatMode::enter();
        // SAFETY: a kernel's interpreter only ever gets its plan.
        match unsafe { self.interpreter.run(launch, &self.plan, units, &outcome.output, observer, None) } {
            Err(Stop::Failed(failure)) => Err(failure),
            Ok(()) | Err(Stop::Abandoned) => Ok(()),
        }
    }
}
