//! Lets the interpreter give up a long unit, so that native code can run it from the start.
//!
//! Such a run has a translation of its own, which saves what each store overwrites and stops now and then at a checkpoint.

use weftcl_exec::Environment;
use weftcl_host::cpu::per_isa;
use weftcl_plan::OutOfResources;

use super::batch::{Batch, Pause};
use super::code::{AccessStep, Code};
use crate::probe::Prober;

/// The checkpoints that a batch passes between two stops.
pub const CHECKPOINT_INTERVAL: u32 = 256;

/// What the interpreter tells its supervisor at a stop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Undoing {
    Possible,
    /// It will not be possible for much longer.
    LastChance,
    Impossible,
}

/// Returns whether to abandon the run.
pub type Supervisor<'a> = &'a mut dyn FnMut(Undoing) -> bool;

/// Why units have not run to their end.
pub enum Stop {
    /// Memory is as it was before.
    Abandoned,
    Failed(OutOfResources),
}

impl From<OutOfResources> for Stop {
    fn from(failure: OutOfResources) -> Stop {
        Stop::Failed(failure)
    }
}

/// Those who follow one thread's run.
pub struct Onlookers<'a> {
    pub prober: Option<Prober<'a>>,
    pub supervisor: Option<Supervisor<'a>>,
}

impl Onlookers<'_> {
    /// Runs a batch until it ends or has to let others run.
    #[inline(always)]
    pub fn resume(&mut self, batch: &mut Batch, code: &Code, environment: &Environment) -> Result<(), Stop> {
        loop {
            batch.resume(code, environment, &mut self.prober);
            if batch.pause != Pause::AtCheckpoint {
                return Ok(());
            }
            self.consult(environment)?;
        }
    }

    #[cold]
    fn consult(&mut self, environment: &Environment) -> Result<(), Stop> {
        let mut log = environment.bindings.undo.borrow_mut();
        // The log lacks the bytes of a store that was only partly in bounds.
        let undoing = match log.is_open() && environment.bindings.reported.borrow().is_empty() {
            true if log.is_nearly_full() => Undoing::LastChance,
            true => Undoing::Possible,
            false => Undoing::Impossible,
        };
        if self.supervisor.as_mut().is_some_and(|supervisor| supervisor(undoing))
            && undoing != Undoing::Impossible
        {
            std::mem::take(&mut *log).undo();
            return Err(Stop::Abandoned);
        }
        Ok(())
    }
}

per_isa! {
    /// Runs before a store.
    pub unsafe fn save<>(batch: &mut Batch, environment: &Environment, access: &AccessStep) {
        save_bytes(batch, environment, access);
    }
}

#[inline(always)]
fn save_bytes(batch: &mut Batch, environment: &Environment, access: &AccessStep) {
    let (mut log, size) = (environment.bindings.undo.borrow_mut(), access.size as usize);
    if !log.is_open() {
        return;
    }
    // SAFETY: each address has been checked for this store, and its memory is held until the unit has run.
    let mut save = |address: u64, length: usize| unsafe { log.save(address, length) };
    let is_rectangle = batch.active.count == batch.active.rectangle_size() && batch.active.reach[1] == 0;
    match batch.regular_address(environment, access) {
        Some((address, _)) if address.is_uniform() => save(address.base, size),
        Some((address, _)) if is_rectangle && address.steps[0] == size as i64 => {
            save(address.at(batch.active.corner), batch.active.count * size)
        }
        _ => batch.visit_addresses(environment, access, |_, address| {
            address.into_iter().for_each(|it| save(it, size))
        }),
    }
}
