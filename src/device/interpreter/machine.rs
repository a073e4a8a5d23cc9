//! What one thread needs to run a kernel's units, and the turn-taking among a work-group's batches.

use std::ops::Range;

use super::CHUNK;
use super::batch::{Batch, Pause, PrivateMemory};
use super::code::Code;
use super::{tile, watch};
use crate::device::allocation::Allocation;
use crate::device::bindings::{Bindings, Environment};
use crate::device::grid::Unit;
use crate::device::plan::Plan;
use crate::device::{Launch, OutOfResources, Outcome, Region};

#[derive(Default)]
pub struct Machine {
    bindings: Bindings,
    team: Team,
}

#[derive(Default)]
struct Team {
    batches: Vec<Batch>,
    /// How many of the batches have this launch's arguments.
    bound: usize,
    /// One for each batch that a unit starts with.
    private_memory: Vec<Allocation>,
}

impl Machine {
    pub fn run(
        &mut self,
        code: &Code,
        launch: &Launch,
        plan: &Plan,
        units: Range<u64>,
        outcome: &Outcome,
    ) -> Result<(), OutOfResources> {
        self.bindings.bind(launch, plan)?;
        self.team.bound = 0;
        outcome.footprint().inspect(|footprint| _ = self.bindings.sheet.replace(footprint.lend()));
        let environment = Environment { launch, plan, bindings: &self.bindings, outcome };
        let result =
            launch.grid.units(units).try_for_each(|unit| self.team.run_unit(code, &environment, unit));
        outcome.footprint().inspect(|footprint| footprint.take_back(self.bindings.sheet.take()));
        result
    }

    pub fn footprint(&self) -> u64 {
        let registers = self.team.batches.iter().map(|batch| batch.registers.footprint());
        registers.chain(self.team.private_memory.iter().map(Allocation::size)).sum()
    }
}

impl Team {
    fn run_unit(&mut self, code: &Code, environment: &Environment, unit: Unit) -> Result<(), OutOfResources> {
        let traits = &environment.plan.traits;
        let mut started = 0;
        tile::cut(unit, environment.launch, traits.uses_sub_groups, code.batch_size, |tile| {
            let private = self.private_memory(started, environment.plan, tile.lanes)?;
            let batch = self.batch(started, code, environment)?;
            batch.start(code, tile, private);
            batch.resume(code, environment);
            started += usize::from(batch.pause != Pause::Done);
            Ok(())
        })?;
        self.take_turns(started, code, environment)
    }

    /// Runs the first `count` batches to their end. A barrier opens when no batch can do anything else.
    fn take_turns(
        &mut self,
        mut count: usize,
        code: &Code,
        environment: &Environment,
    ) -> Result<(), OutOfResources> {
        loop {
            let is_any = |pause| self.batches[..count].iter().any(|batch| batch.pause == pause);
            let Some(turn) = [Pause::Ready, Pause::AtBarrier].into_iter().find(|&pause| is_any(pause)) else {
                return Ok(());
            };
            if turn == Pause::AtBarrier {
                watch::check_barrier(&self.batches[..count], code, environment);
            }
            let started = count;
            for index in 0..started {
                if self.batches[index].pause != turn {
                    continue;
                }
                if turn == Pause::Ready {
                    count += usize::from(self.free_held_up_lanes(index, count, code, environment)?);
                    std::hint::spin_loop();
                }
                self.batches[index].resume(code, environment);
            }
        }
    }

    /// Moves the lanes that wait behind a polling loop into the batch at `spare`, if there are any.
    fn free_held_up_lanes(
        &mut self,
        polling: usize,
        spare: usize,
        code: &Code,
        environment: &Environment,
    ) -> Result<bool, OutOfResources> {
        let Some(lanes) = self.batches[polling].lanes_held_up(environment.plan.traits.uses_sub_groups) else {
            return Ok(false);
        };
        self.batch(spare, code, environment)?;
        let (running, spares) = self.batches.split_at_mut(spare);
        running[polling].split_off(lanes, &mut spares[0]);
        Ok(true)
    }

    #[inline(always)]
    fn batch(
        &mut self,
        index: usize,
        code: &Code,
        environment: &Environment,
    ) -> Result<&mut Batch, OutOfResources> {
        if index == self.batches.len() {
            self.batches.push(Batch::new(code)?);
        }
        if index == self.bound {
            self.batches[index].bind(&environment.bindings.words);
            self.bound += 1;
        }
        Ok(&mut self.batches[index])
    }

    #[inline(always)]
    fn private_memory(
        &mut self,
        index: usize,
        plan: &Plan,
        lanes: usize,
    ) -> Result<PrivateMemory, OutOfResources> {
        let capacity = lanes.next_multiple_of(CHUNK) as u64;
        let size = plan.private_memory.size * capacity;
        if size == 0 {
            return Ok(PrivateMemory { region: Region::EMPTY, capacity });
        }
        if self.private_memory.get(index).is_none_or(|memory| memory.size() < size) {
            let memory = Allocation::new(size, plan.private_memory.align, "private memory")?;
            // Batches start in order, so none from here on is running.
            self.private_memory.truncate(index);
            self.private_memory.push(memory);
        }
        // SAFETY: the allocation is replaced only when the batch that uses it has ended.
        Ok(PrivateMemory { region: unsafe { self.private_memory[index].region() }, capacity })
    }
}
