//! The interpreter. It runs each instruction for a batch of up to 512 work-items, so that dispatch is
//! paid once and the arithmetic is SIMD.
//!
//! A register knows its value's shape at run time: the same in all lanes, an affine function of the
//! lane's place in the batch, or varying. Only varying values cost work per lane, and an affine address
//! is a copy behind one bounds check. `translate` makes the steps, `batch` runs them, and `machine`
//! takes turns among the batches of a work-group.

mod access;
mod affine;
mod allocate;
mod atomic;
mod batch;
mod code;
mod element;
mod flow;
mod lanes;
mod load;
mod machine;
mod mask;
mod moves;
mod overhang;
mod probe;
mod register;
mod routine;
mod store;
mod sub_group;
mod tile;
mod translate;
mod watch;

use std::ops::Range;

use once_cell::sync::OnceCell;

use self::code::Code;
use self::machine::Machine;
pub use self::probe::Prober;
use super::plan::Plan;
use super::workspace::Shelf;
use super::{Launch, OutOfResources, Outcome};

/// The lanes that are computed or skipped together: four AVX2 vectors of 32-bit values.
const CHUNK: usize = 32;
const MAX_LANES: usize = 512;
const MAX_CHUNKS: usize = MAX_LANES / CHUNK;

pub struct Interpreter {
    code: Code,
    idle: Shelf<Machine>,
    /// For launches whose outcome is watched. With probes, all are.
    watched: OnceCell<Box<Interpreter>>,
}

impl Interpreter {
    pub fn new(plan: &Plan) -> Interpreter {
        Interpreter::of(translate::translate(plan, plan.sites.is_some()))
    }

    fn of(code: Code) -> Interpreter {
        Interpreter { code, idle: Shelf::default(), watched: OnceCell::new() }
    }

    pub fn run(
        &self,
        launch: &Launch,
        plan: &Plan,
        units: Range<u64>,
        outcome: &Outcome,
    ) -> Result<(), OutOfResources> {
        let Interpreter { code, idle, .. } = match outcome.footprint() {
            Some(_) if plan.sites.is_none() => {
                self.watched.get_or_init(|| Box::new(Interpreter::of(translate::translate(plan, true))))
            }
            _ => self,
        };
        let mut machine = idle.take(|| Ok(Machine::default()))?;
        machine.run(code, launch, plan, units, outcome)?;
        let footprint = machine.footprint();
        idle.put_back(machine, footprint);
        Ok(())
    }
}
