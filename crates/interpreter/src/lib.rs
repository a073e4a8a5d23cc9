//! The interpreter. It runs each instruction for a batch of up to 512 work-items, so that dispatch is paid once and the
//! arithmetic is SIMD.
//!
//! A register knows its value's uniformity at run time: the same in all lanes, an affine function of the lane's place
//! in the batch, or varying. Only varying values cost work per lane, and an affine address is a copy behind one bounds
//! check. `translate` makes the steps, `batch` runs them, and `machine` schedules the batches of a work-group.

mod abandon;
mod access;
mod affine;
mod allocate;
mod arith;
mod atomic;
mod batch;
mod code;
mod column;
mod element;
mod flow;
mod lane_use;
mod lanes;
mod load;
mod machine;
mod mask;
mod moves;
mod observer;
mod partial;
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
use weftcl_exec::{Invocation, LaunchOutput, WorkspacePool};
use weftcl_host::config::settings;
use weftcl_plan::Plan;

pub use self::abandon::{Stop, Supervisor, Undoing};
use self::code::Code;
pub use self::column::Column;
pub use self::lane_use::LaneUse;
use self::machine::Machine;
pub use self::mask::ActiveLanes;
pub use self::observer::{LaneAccess, Payload, ProbeContext, ProbeObserver, work_item};
use self::translate::Watching;

/// The lanes that are computed or skipped together: four AVX2 vectors of 32-bit values.
const STRIP: usize = 32;
const MAX_LANES: usize = 512;
const MAX_STRIPS: usize = MAX_LANES / STRIP;

/// Each translation is made when it is first needed.
pub struct Interpreter {
    notes_footprint: bool,
    usual: OnceCell<Translation>,
    /// It records the bytes accessed, for launches of a kernel without probes that need them.
    watched: OnceCell<Box<Translation>>,
    /// It can be abandoned.
    supervised: OnceCell<Box<Translation>>,
    /// Kept only for a trace.
    pub lane_use: LaneUse,
}

/// A kernel's steps, and the idle machines that fit them.
struct Translation {
    code: Code,
    idle: WorkspacePool<Machine>,
}

impl Translation {
    fn new(plan: &Plan, watching: Watching) -> Translation {
        Translation { code: translate::translate(plan, watching), idle: WorkspacePool::default() }
    }
}

impl Interpreter {
    /// `notes_footprint` tells whether a kernel with probes also notes the bytes that it touches.
    pub fn new(notes_footprint: bool) -> Interpreter {
        let (usual, watched, supervised, lane_use) = Default::default();
        Interpreter { notes_footprint, usual, watched, supervised, lane_use }
    }

    /// Runs some units of a launch of the plan's kernel. One with probes needs an observer. A supervisor may
    /// abandon a launch of one unit, whose kernel can be undone.
    ///
    /// # Safety
    /// The plan must be the same in all calls.
    pub unsafe fn run(
        &self,
        launch: &Invocation,
        plan: &Plan,
        units: Range<u64>,
        output: &LaunchOutput,
        observer: Option<&mut dyn ProbeObserver>,
        supervisor: Option<Supervisor>,
    ) -> Result<(), Stop> {
        let (has_probes, plain) = (plan.sites.is_some(), Watching::default());
        let boxed = |watching| move || Box::new(Translation::new(plan, watching));
        let Translation { code, idle } = match (output.footprint(), &supervisor) {
            (Some(_), _) if !has_probes => {
                self.watched.get_or_init(boxed(Watching { barriers: true, bytes: true, ..plain }))
            }
            (_, Some(_)) => self.supervised.get_or_init(boxed(Watching { can_undo: true, ..plain })),
            _ => self.usual.get_or_init(|| {
                let (bytes, counts) =
                    (has_probes && self.notes_footprint, has_probes && settings().coverage.is_some());
                let barriers = bytes || has_probes && launch.program.module.has_access_probes;
                Translation::new(plan, Watching { barriers, bytes, counts, ..plain })
            }),
        };
        let mut machine = idle.take(|| Ok(Machine::default()))?;
        machine.run(code, launch, plan, units, output, (observer, supervisor))?;
        if settings().trace.is_some() {
            machine.count_lanes(&self.lane_use);
        }
        let footprint = machine.footprint();
        idle.put_back(machine, footprint);
        Ok(())
    }
}
