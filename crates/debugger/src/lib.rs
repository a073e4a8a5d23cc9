//! The debugger's engine. It observes the interpreter on a plan with a probe at each line, and speaks the Debug Adapter
//! Protocol to `weftcl debug`.
//!
//! `run` takes a launch through its work-groups, `observer` decides where it stops, and `stop` answers the client there.

mod across;
mod breakpoints;
mod condition;
mod expression;
mod goal;
mod group;
pub mod line_profile;
mod observer;
mod program;
pub mod protocol;
mod rehearsal;
mod run;
mod session;
mod sources;
mod stop;
mod variables;
mod view;
mod watch;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use weftcl_device::{Launch, Outcome, Overseer};
use weftcl_exec::Grid;
use weftcl_frontend::Binary;
use weftcl_host::config::settings;
use weftcl_plan::OutOfResources;

pub use self::expression::{Number, number_type_named};
use self::goal::Goal;
use self::program::DebugProgram;
use self::run::{Run, RunTarget};
use self::session::{Session, session};

/// An error is a sentence for the user.
type Result<T> = std::result::Result<T, String>;

const NO_VARIABLES: &str = "the program has no variables to show: its binary or SPIR-V was made without -g";

/// A program that has been built.
struct Subject {
    binary: Arc<Binary>,
    program: OnceLock<Option<Arc<DebugProgram>>>,
}

struct Debugger(Arc<Subject>);

/// What sees the launches of a program, if `weftcl debug` started this process.
pub fn overseer(binary: &Arc<Binary>) -> Option<Arc<dyn Overseer>> {
    session()?;
    Some(Arc::new(Debugger(Arc::new(Subject { binary: binary.clone(), program: OnceLock::new() }))))
}

impl Subject {
    fn program(&self) -> Option<&Arc<DebugProgram>> {
        self.program.get_or_init(|| DebugProgram::link(&self.binary).map(Arc::new)).as_ref()
    }

    fn may_stop(&self, session: &Session, launch: &Launch) -> bool {
        let launch = launch.invocation();
        let has_traps =
            || self.program().is_some_and(|program| !session.traps(program, launch.kernel).all.is_empty());
        let is_wanted = session.is_interrupted()
            || settings().checks.look_inside_kernels()
            || session.watches().iter().any(|watch| watch.concerns(&launch, None))
            || session.has_breakpoints() && has_traps();
        is_wanted && self.program().is_some_and(|program| program.kernel(launch.kernel).is_some())
    }
}

impl Overseer for Debugger {
    fn takes_over(&self, launch: &Launch) -> bool {
        session().is_some_and(|session| self.0.may_stop(session, launch))
    }

    fn run_whole(&self, launch: &Launch, outcome: &Outcome) -> std::result::Result<(), OutOfResources> {
        let (subject, invocation) = (&self.0, launch.invocation());
        let parts = || Some((session()?, subject.program()?, subject.program()?.kernel(invocation.kernel)?));
        let Some((session, program, kernel)) = parts() else {
            return launch.run_plainly(0..launch.unit_count(), outcome);
        };
        let _turn = session.turn.lock();
        let groups = 0..Grid::of_groups(launch.range()).unit_count();
        Run::new(session, program, kernel, Goal::Continue).complete(&RunTarget {
            subject,
            launch,
            outcome,
            invocation,
            groups,
        })
    }

    fn run_chunk(
        &self,
        launch: &Launch,
        units: Range<u64>,
        outcome: &Outcome,
    ) -> std::result::Result<(), OutOfResources> {
        let Some(session) = session().filter(|_| !launch.cost().is_bounded) else {
            return launch.run_plainly(units, outcome);
        };
        let (range, boxes) = (launch.range(), launch.invocation().grid.boxes(units.clone()));
        let group_of = |position: [usize; 3]| {
            group::locate([0, 1, 2].map(|d| position[d].wrapping_add(range.offset[d]) as u64), range)
        };
        let corners =
            boxes.flat_map(|ids| [[0, 1, 2].map(|d| ids[d].start), [0, 1, 2].map(|d| ids[d].end - 1)]);
        let groups = corners.filter_map(group_of).map(|(group, _)| group..group + 1);
        let groups = groups.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
        session.keeping_track(&self.0, launch, groups, || launch.run_plainly(units, outcome))
    }
}
