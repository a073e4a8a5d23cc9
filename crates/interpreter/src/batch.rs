//! Defines the state of a batch of work-items, and the loop that runs its steps.

use std::sync::atomic::{Ordering, fence};

use weftcl_exec::{Environment, FaultSite, Frames};
use weftcl_host::cpu::per_isa;
use weftcl_ir::SourceLine;
use weftcl_plan::OutOfResources;

use super::abandon::CHECKPOINT_INTERVAL;
use super::code::{Code, Step, StepIndex};
use super::flow::WaitingLanes;
use super::mask::{ActiveLanes, Mask};
use super::partial::PartialLane;
use super::register::Registers;
use super::tile::Tile;
use crate::probe::Prober;

/// Why a batch stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// It has not started, or it has yielded.
    Ready,
    /// Its lanes wait for the rest of their sub-groups.
    Regrouping,
    AtBarrier,
    /// It goes on at once, unless the run is abandoned.
    AtCheckpoint,
    Done,
}

/// A batch's private memory, with room for `capacity` lanes.
#[derive(Clone, Copy)]
pub struct PrivateMemory {
    pub frames: Frames,
    pub capacity: u64,
}

pub struct Batch {
    pub registers: Registers,
    pub tile: Tile,
    pub private: PrivateMemory,
    pub active: ActiveLanes,
    /// The value of `active` when all lanes are active.
    pub(super) everyone: ActiveLanes,
    pub(super) next: StepIndex,
    /// The blocks at which lanes wait, the earliest last.
    pub(super) waiting: Vec<WaitingLanes>,
    pub(super) return_labels: Vec<StepIndex>,
    /// The yield points passed since the lanes last diverged, modulo `YIELD_INTERVAL`.
    pub(super) spins: u32,
    /// The yield points passed regardless of divergence, modulo `MOST_ITERATIONS`.
    pub(super) iterations: u32,
    checkpoints: u32,
    pub pause: Pause,
    /// It is the whole work-group, so a barrier has nobody to wait for.
    pub(super) is_alone: bool,
    /// Some of the lanes that it started with are in another batch now.
    pub(super) is_split: bool,
    pub(super) partial_lanes: Vec<PartialLane>,
    /// See [`LaneUse`](crate::LaneUse).
    pub(super) lane_use: [u64; 2],
}

per_isa! {
    pub unsafe fn resume<>(batch: &mut Batch, code: &Code, environment: &Environment, prober: &mut Option<Prober>) {
        batch.run_steps(code, environment, prober);
    }
}

impl Batch {
    pub fn new(code: &Code) -> Result<Batch, OutOfResources> {
        let mut registers = Registers::new(code.pinned_registers, code.register_count)?;
        let first_constant = (code.pinned_registers - code.constants.len()) as u32;
        (first_constant..).zip(&code.constants).for_each(|(index, &word)| registers.set_uniform(index, word));
        let everyone = ActiveLanes::new(Mask::first(1), 1);
        Ok(Batch {
            registers,
            tile: Tile::default(),
            private: PrivateMemory { frames: Frames::NONE, capacity: 0 },
            active: everyone,
            everyone,
            next: 0,
            waiting: Vec::new(),
            return_labels: Vec::new(),
            spins: 0,
            iterations: 0,
            checkpoints: 0,
            pause: Pause::Done,
            is_alone: false,
            is_split: false,
            partial_lanes: Vec::new(),
            lane_use: [0; 2],
        })
    }

    pub fn bind(&mut self, words: &[u64]) {
        (0..).zip(words).for_each(|(index, &word)| self.registers.set_uniform(index, word));
    }

    pub fn start(&mut self, code: &Code, tile: Tile, private: PrivateMemory) {
        if (tile.width, tile.lanes) != (self.tile.width, self.tile.lanes) {
            self.everyone = ActiveLanes::new(Mask::first(tile.lanes), tile.width);
            (self.registers.width, self.registers.lane_count) = (tile.width, tile.lanes);
        }
        (self.tile, self.private, self.active, self.is_split) = (tile, private, self.everyone, false);
        (self.next, self.spins, self.iterations, self.pause, self.is_alone) =
            (code.entry, 0, 0, Pause::Ready, tile.is_whole_unit());
    }

    /// Runs until the batch ends or has to let others run.
    pub fn resume(&mut self, code: &Code, environment: &Environment, prober: &mut Option<Prober>) {
        // SAFETY: the translator chose the loop for this CPU.
        unsafe { (code.resume)(self, code, environment, prober) };
    }

    #[inline(always)]
    fn run_steps(&mut self, code: &Code, environment: &Environment, prober: &mut Option<Prober>) {
        let mut next = self.next;
        self.pause = loop {
            let step = &code.steps[next as usize];
            next += 1;
            match step {
                // SAFETY: the translator chose the routine for this CPU and for the step's types.
                Step::Arith(step) => unsafe { (step.run)(self, step) },
                Step::Add(step) => self.add(step),
                // SAFETY: as above.
                Step::Access(access) => unsafe { (access.run)(self, environment, access) },
                // SAFETY: as above.
                Step::Element(element) => unsafe { (element.run)(self, environment, element) },
                Step::Jump(edge) => next = self.follow(edge),
                Step::Branch { condition, edges } => next = self.branch(*condition, edges),
                Step::Math { routine, operands, result } => self.math(*routine, operands, *result),
                Step::Service(step) => self.service(step, environment),
                Step::WorkItem { query, result } => {
                    let grid = environment.launch.grid;
                    self.tile.answer(query.with_first_axis(grid.axis), grid, &mut self.registers, *result)
                }
                Step::SlotAddress { slot, result } => {
                    let Frames { all, stride } = self.private.frames;
                    self.registers.set_affine(*result, self.tile.linear(all.start() + slot.offset, stride));
                }
                Step::Probe(step) => self.probe(step, environment, prober),
                Step::Count(sites) => prober.iter_mut().for_each(|it| it.count(sites, self.active.count)),
                Step::Fence => fence(Ordering::SeqCst),
                Step::Barrier if self.is_alone && self.waiting.is_empty() => {}
                Step::Barrier | Step::WatchedBarrier(_) => break Pause::AtBarrier,
                Step::Yield => {
                    if self.should_yield() {
                        break Pause::Ready;
                    }
                }
                Step::Checkpoint => {
                    self.checkpoints = (self.checkpoints + 1) % CHECKPOINT_INTERVAL;
                    if self.checkpoints == 0 {
                        break Pause::AtCheckpoint;
                    }
                }
                Step::Regroup(_) if !self.is_split => {}
                Step::Regroup(_) => break Pause::Regrouping,
                Step::Call(edge) => {
                    self.return_labels.push(next);
                    next = self.follow(edge);
                }
                Step::Return => match self.return_labels.pop() {
                    Some(label) => next = label,
                    None => break Pause::Done,
                },
            }
        };
        self.next = next;
    }

    pub fn fault_site(&self, environment: &Environment, lane: usize, line: SourceLine) -> FaultSite {
        FaultSite { work_item: self.tile.global_id(lane, &environment.launch.grid.range), line }
    }
}
