//! Runs a chunk of a launch in the best tier that is ready, and tells the native tier how long that took.

use std::ops::Range;
use std::time::Instant;

use weftcl_exec::Invocation;
use weftcl_host::config::Native;
use weftcl_host::cpu::DefaultFloatMode;
use weftcl_interpreter::{ProbeObserver, Stop, Supervisor, Undoing};
use weftcl_plan::OutOfResources;

use crate::kernel::Prepared;
use crate::{Launch, Outcome};

/// Reading the clock would be a noticeable part of a shorter run.
const WORTH_TIMING_NANOS: u64 = 2_000;
/// The interpreter does not start a chunk that would take this long, if native code can be had.
const WORTH_WAITING_NANOS: u64 = 300_000_000;
/// A unit that has run this long, and cannot be taken back for much longer, waits for native code.
const WORTH_ABANDONING_NANOS: u64 = 30_000_000;

impl Launch {
    /// Runs some units on this thread, without switching stacks. The thread's floating-point mode is preserved.
    pub fn run(&self, units: Range<u64>, outcome: &Outcome) -> Result<(), OutOfResources> {
        match self.kernel().overseer.get() {
            Some(overseer) => self.run_overseen(&**overseer, units, outcome),
            None => self.run_plainly(units, outcome),
        }
    }

    /// Like [`Self::run`], as if the kernel had no [overseer](crate::Overseer).
    #[inline]
    pub fn run_plainly(&self, units: Range<u64>, outcome: &Outcome) -> Result<(), OutOfResources> {
        let units = units.start..units.end.min(self.unit_count());
        match self.shuffle.units {
            _ if units.is_empty() => Ok(()),
            None => self.run_in_order(units, outcome),
            Some(order) => units
                .map(|place| order.at(place))
                .try_for_each(|unit| self.run_in_order(unit..unit + 1, outcome)),
        }
    }

    #[inline]
    fn run_in_order(&self, units: Range<u64>, outcome: &Outcome) -> Result<(), OutOfResources> {
        let (prepared, cost, count) = (self.prepared(), self.cost(), units.end - units.start);
        let mut nanos = cost.nanos_per_unit.saturating_mul(count);
        let _mode = DefaultFloatMode::enter_flushing(prepared.plan.traits.flushes_denormals);
        // A single work-item without a loop is done before native code could be found.
        let native = self.kernel().settings.native;
        let is_trivial = cost.is_bounded && self.grid.items_per_unit() == 1 && native != Native::Always;
        let may_be_native = native != Native::Off
            && !is_trivial
            && outcome.footprint().is_none()
            && !self.shuffle.needs_interpreter;
        let (invocation, variants) = (self.invocation(), &prepared.variants);
        // With a loop, even the first chunk may take seconds in the interpreter.
        if may_be_native && !cost.is_bounded {
            variants.await_cached_code(&invocation);
        }
        if may_be_native && cost.nanos_per_unit >= WORTH_WAITING_NANOS {
            variants.hasten(&invocation);
        }
        let start = (!cost.is_bounded || nanos >= WORTH_TIMING_NANOS).then(Instant::now);
        // SAFETY: the grid was made for this plan.
        let code =
            may_be_native.then(|| unsafe { variants.code_for(&invocation, start.is_some()) }).flatten();
        let may_abandon = !cost.is_bounded && self.unit_count() == 1 && prepared.plan.traits.can_be_undone;
        if may_be_native && code.is_none() && may_abandon {
            return self.run_only_unit(&invocation, outcome);
        }
        // A waiting thread with a small stack leaves native code to the workers, but may have begun before any was
        // loaded.
        let natively = code.and_then(|code| code.try_run(units.clone(), &outcome.output));
        let is_as_planned = natively.is_some() == code.is_some_and(|code| code.is_native());
        natively.unwrap_or_else(|| self.interpret(units, outcome, None).map(drop))?;
        if let Some(start) = start {
            let items = count * self.grid.items_per_unit();
            nanos = start.elapsed().as_nanos() as u64;
            if !code.is_some_and(|code| code.is_challenge()) {
                prepared.note_speed(nanos * 1000 / items);
            }
            if may_be_native && is_as_planned {
                variants.note_timing(code, nanos, items);
            }
        }
        if may_be_native {
            variants.note_heat(&invocation, code, nanos);
        }
        Ok(())
    }

    /// Interprets a launch of one unit. If native code arrives meanwhile, the unit is taken back and runs again there. That
    /// is safe only because no other unit can have seen its stores.
    fn run_only_unit(&self, invocation: &Invocation, outcome: &Outcome) -> Result<(), OutOfResources> {
        let (prepared, start, mut noted) = (self.prepared(), Instant::now(), 0);
        let variants = &prepared.variants;
        let mut note_heat = || {
            let nanos = start.elapsed().as_nanos() as u64;
            variants.note_heat(invocation, None, nanos - std::mem::replace(&mut noted, nanos));
            nanos
        };
        let mut supervise = |undoing| {
            if note_heat() >= WORTH_ABANDONING_NANOS && undoing == Undoing::LastChance {
                variants.hasten(invocation);
            }
            variants.runs_natively(invocation)
        };
        if !self.interpret(0..1, outcome, Some(&mut supervise))? {
            return self.run_in_order(0..1, outcome);
        }
        prepared.note_speed(note_heat() * 1000 / self.grid.items_per_unit());
        Ok(())
    }

    /// Returns whether the units have run, and were not abandoned.
    fn interpret(
        &self,
        units: Range<u64>,
        outcome: &Outcome,
        supervisor: Option<Supervisor>,
    ) -> Result<bool, OutOfResources> {
        let Prepared { interpreter, plan, .. } = self.prepared();
        // SAFETY: a kernel's interpreter only ever gets its plan.
        let run = |observer: Option<&mut dyn ProbeObserver>| unsafe {
            interpreter.run(&self.invocation(), plan, units, &outcome.output, observer, supervisor)
        };
        let result = match &outcome.inspection {
            Some(inspection) => inspection.with_observer(|observer| run(Some(observer))),
            None => run(None),
        };
        match result {
            Ok(()) => Ok(true),
            Err(Stop::Abandoned) => Ok(false),
            Err(Stop::Failed(failure)) => Err(failure),
        }
    }
}
