//! Holds one thread's state for running a kernel's units, and schedules the batches of a work-group.

use super::abandon::{Onlookers, Stop, Supervisor};
use std::ops::Range;
use weftcl_exec::UndoLog;

use weftcl_exec::{Bindings, Environment, Frames, Invocation, KernelAllocation, LaunchOutput, WorkUnit};
use weftcl_plan::{OutOfResources, Plan, ProbeSites};

use super::batch::{Batch, Pause, PrivateMemory};
use super::code::{Code, Step};
use super::mask::Mask;
use super::probe::Prober;
use super::{STRIP, tile, watch};
use crate::{LaneUse, ProbeObserver};

#[derive(Default)]
pub struct Machine {
    bindings: Bindings,
    scheduler: BatchScheduler,
}

#[derive(Default)]
struct BatchScheduler {
    batches: Vec<Batch>,
    /// How many of the batches have this launch's arguments.
    bound: usize,
    /// One for each batch that a unit starts with.
    private_memory: Vec<KernelAllocation>,
}

impl Machine {
    #[inline]
    pub fn run(
        &mut self,
        code: &Code,
        launch: &Invocation,
        plan: &Plan,
        units: Range<u64>,
        output: &LaunchOutput,
        (observer, supervisor): (Option<&mut dyn ProbeObserver>, Option<Supervisor>),
    ) -> Result<(), Stop> {
        self.bindings.bind(launch, plan)?;
        let is_supervised = supervisor.is_some();
        if is_supervised {
            self.bindings.undo.replace(UndoLog::opened());
        }
        let mut onlookers = Onlookers { prober: None, supervisor };
        self.scheduler.bound = 0;
        output.footprint().inspect(|footprint| _ = self.bindings.touched.replace(footprint.lend()));
        let environment = Environment { launch, plan, bindings: &self.bindings, output };
        let result = match &plan.sites {
            None => launch
                .grid
                .units(units)
                .try_for_each(|unit| self.scheduler.run_unit(code, &environment, unit, &mut onlookers)),
            Some(sites) => self.scheduler.run_probed(code, &environment, sites, units, observer),
        };
        output.footprint().inspect(|footprint| footprint.take_back(self.bindings.touched.take()));
        if is_supervised {
            self.bindings.undo.take();
        }
        self.bindings.reached.get_mut().clear();
        result
    }

    pub fn count_lanes(&mut self, total: &LaneUse) {
        self.scheduler.batches.iter_mut().for_each(|batch| total.add(std::mem::take(&mut batch.lane_use)));
    }

    #[inline]
    pub fn footprint(&self) -> u64 {
        let registers = self
            .scheduler
            .batches
            .iter()
            .map(|batch| size_of::<Batch>() as u64 + batch.registers.footprint());
        let private_memory = self.scheduler.private_memory.iter().map(KernelAllocation::footprint);
        registers.chain(private_memory).sum::<u64>() + self.bindings.footprint()
    }
}

impl BatchScheduler {
    #[cold]
    fn run_probed(
        &mut self,
        code: &Code,
        environment: &Environment,
        sites: &ProbeSites,
        units: Range<u64>,
        observer: Option<&mut dyn ProbeObserver>,
    ) -> Result<(), Stop> {
        let unwatched =
            || OutOfResources("a kernel that was built for the checks is launched without them".into());
        let observer = observer.ok_or_else(unwatched)?;
        observer.begin(environment, sites);
        let mut prober = Prober::new(observer);
        prober.counts.resize(if code.counts { sites.all.len() } else { 0 }, 0);
        let mut onlookers = Onlookers { prober: Some(prober), supervisor: None };
        for (unit, number) in environment.launch.grid.units(units.clone()).zip(units) {
            if let Some(prober) = &mut onlookers.prober {
                prober.unit = number;
                prober.observer.begin_unit(environment, sites, number);
            }
            self.run_unit(code, environment, unit, &mut onlookers)?;
            if let Some(prober) = &mut onlookers.prober {
                prober.observer.end_unit(environment);
            }
        }
        if let Some(prober) = onlookers.prober.filter(|_| code.counts) {
            prober.observer.counted(environment, sites, &prober.counts);
        }
        Ok(())
    }

    fn run_unit(
        &mut self,
        code: &Code,
        environment: &Environment,
        unit: WorkUnit,
        onlookers: &mut Onlookers,
    ) -> Result<(), Stop> {
        let traits = &environment.plan.traits;
        let mut started = 0;
        tile::cut(unit, environment.launch.grid, traits.lockstep_lanes(), code.batch_size, |tile| {
            let private = self.private_memory(started, environment.plan, tile.lanes)?;
            let batch = self.batch(started, code, environment)?;
            batch.start(code, tile, private);
            onlookers.resume(batch, code, environment)?;
            started += usize::from(batch.pause != Pause::Done);
            Ok::<(), Stop>(())
        })?;
        self.take_turns(started, code, environment, onlookers)
    }

    /// Runs the first `count` batches to their end. A barrier opens only when no lane can run.
    fn take_turns(
        &mut self,
        mut count: usize,
        code: &Code,
        environment: &Environment,
        onlookers: &mut Onlookers,
    ) -> Result<(), Stop> {
        loop {
            count = self.free_waiting_lanes(count, code, environment)?;
            if self.batches[..count].iter().any(|batch| batch.pause == Pause::Regrouping) {
                self.regroup(count, code, environment.plan.traits.sub_group_size);
                count = self.free_waiting_lanes(count, code, environment)?;
            }
            let is_any = |pause| self.batches[..count].iter().any(|batch| batch.pause == pause);
            let Some(turn) = [Pause::Ready, Pause::AtBarrier].into_iter().find(|&pause| is_any(pause)) else {
                return Ok(());
            };
            match turn {
                Pause::AtBarrier => {
                    watch::check_barrier(&self.batches[..count], code, environment, &mut onlookers.prober)
                }
                _ => std::hint::spin_loop(),
            }
            let mut due = self.batches[..count].iter_mut().filter(|batch| batch.pause == turn);
            due.try_for_each(|batch| onlookers.resume(batch, code, environment))?;
        }
    }

    /// Moves the lanes that wait in a stopped batch into a batch of their own. Returns the new number of batches.
    fn free_waiting_lanes(
        &mut self,
        mut count: usize,
        code: &Code,
        environment: &Environment,
    ) -> Result<usize, OutOfResources> {
        let before = count;
        for index in 0..before {
            if self.batches[index].waiting.is_empty() {
                continue;
            }
            let spare =
                self.batches[..count].iter().position(|batch| batch.pause == Pause::Done).unwrap_or(count);
            self.batch(spare, code, environment)?;
            let [stopped, other] = self.batches.get_disjoint_mut([index, spare]).expect("only one is done");
            stopped.split_off(other);
            count = count.max(spare + 1);
        }
        Ok(count)
    }

    /// Merges the parts of a batch that wait at the same step. Then releases each sub-group that has no lane still to
    /// arrive.
    fn regroup(&mut self, count: usize, code: &Code, size: usize) {
        for (index, later) in (0..count).flat_map(|index| (index + 1..count).map(move |later| (index, later)))
        {
            let [one, other] = self.batches.get_disjoint_mut([index, later]).expect("the indices differ");
            if [one.pause, other.pause] == [Pause::Regrouping; 2]
                && (one.next, one.tile.first()) == (other.next, other.tile.first())
                && let Step::Regroup(needed) = &code.steps[one.next as usize - 1]
            {
                one.take_back(other, needed);
            }
        }
        for index in
            (0..count).filter(|&index| self.batches[index].pause == Pause::Regrouping).collect::<Vec<_>>()
        {
            let own = &self.batches[index];
            let may_come = |other: &&Batch| {
                other.tile.first() == own.tile.first()
                    && (other.pause == Pause::Ready
                        || other.pause == Pause::Regrouping && other.next < own.next)
            };
            let mut held = Mask::default();
            self.batches[..count]
                .iter()
                .filter(may_come)
                .for_each(|other| held |= other.active.mask.whole_sub_groups(size));
            self.batches[index].release(held);
        }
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
        let capacity = lanes.next_multiple_of(STRIP) as u64;
        let size = plan.traits.private_bytes * capacity;
        if size == 0 {
            return Ok(PrivateMemory { frames: Frames::NONE, capacity });
        }
        if self.private_memory.get(index).is_none_or(|memory| memory.size() < size) {
            let memory = KernelAllocation::new(size, plan.private_memory.align(), "private memory")?;
            // Batches start in order, so none from here on is running.
            self.private_memory.truncate(index);
            self.private_memory.push(memory);
        }
        // SAFETY: the allocation is replaced only when the batch that uses it has ended.
        let (memory, stride) =
            (unsafe { self.private_memory[index].region() }, plan.private_memory.frame_stride());
        Ok(PrivateMemory { frames: Frames { all: memory.part(0, stride * capacity), stride }, capacity })
    }
}
