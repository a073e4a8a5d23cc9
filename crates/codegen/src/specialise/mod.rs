//! Rewrites a kernel's IR for a list of assumptions, and cuts it into the functions that native code will have.

mod given;
mod inline;
mod substitute;
mod tile;

use std::sync::Arc;

use weftcl_ir::analysis::{Interval, LoopId, Schedule};
use weftcl_ir::passes::names::{COALESCE, MERGE_ARMS, SCALAR_PROMOTION, STORE_FORWARDING, UNROLL, UNSWITCH};
use weftcl_ir::passes::{PassManager, Phases, UnrollLimits, Wait};
use weftcl_ir::{Atomic, Function, Op, Type, passes};
use weftcl_plan::Routine;

pub use self::given::{RoutineFacts, Specialisation};
pub use self::tile::{RowSpacing, line_and_row};
use crate::pass_names::{COUNT_YIELDS, INLINE_IMAGES, INLINE_MATH, SUBSTITUTE, TILE};
use crate::{CodegenError, Conditions};

/// Native code gains more from unrolling than the interpreter does.
const UNROLL_LIMITS: UnrollLimits = UnrollLimits { iterations: 32, instructions: 900 };
/// The instructions of the largest loop that is always unswitched, and of the largest that a form unswitches.
const SMALL_LOOP: usize = 64;
const LARGE_LOOP: usize = 400;
/// The most instructions that a kernel's phases may have together.
const MAX_SIZE: usize = 2_000_000;

/// The plan's routines after specialisation, in the plan's order.
pub struct Specialised {
    functions: Vec<Function>,
    /// [`Conditions::Selects`] changes the code.
    pub has_alike_arms: bool,
    /// [`Conditions::Unswitched`] changes the code.
    pub has_invariant_branch: bool,
}

/// A function with canonical loops.
pub struct Body<'a> {
    pub function: Function,
    pub schedule: Arc<Schedule>,
    /// The routine that it was made from.
    pub routine: &'a Routine,
}

pub struct PhasedKernel<'a> {
    /// The called functions, as the plan numbers them, and then the kernel's phases.
    pub bodies: Vec<Body<'a>>,
    /// For each phase but the first, the barrier, yield or regroup operation that it follows.
    pub waits: Vec<Wait>,
    pub cells: Vec<(Type, Interval)>,
    /// An estimate of how often each phase runs.
    pub run_counts: Vec<f32>,
}

/// Some passes on the IR of one routine, after which there is a dump. The flag tells whether it is the kernel's own.
type SpecialiseStep = fn(&PassManager, &mut Function, &Specialisation, &RoutineFacts, bool);

const STEPS: &[(&str, SpecialiseStep)] = &[
    (SUBSTITUTE.name, |manager, function, given, view, is_kernel| {
        manager.run(SUBSTITUTE, function, |function| {
            substitute::ids(function, given);
            if is_kernel {
                substitute::arguments(function, given);
            }
        });
        apply_ranges(manager, function, view);
    }),
    (UNSWITCH.name, |manager, function, given, _, _| {
        let is_asked = given.form.conditions == Conditions::Unswitched;
        manager.unswitch(function, if is_asked { LARGE_LOOP } else { SMALL_LOOP });
    }),
    (UNROLL.name, |manager, function, _, view, _| {
        manager.improve(function, UNROLL_LIMITS);
        apply_ranges(manager, function, view);
        manager.promote_in_loops(function);
    }),
    ("inline", |manager, function, given, view, is_kernel| {
        if is_kernel {
            manager.run(INLINE_IMAGES, function, |it| inline::images(it, given));
        }
        manager.hoist_invariants(function);
        manager.run(INLINE_MATH, function, |it| inline::math(it, given));
        apply_ranges(manager, function, view);
    }),
    (STORE_FORWARDING.name, |manager, function, _, view, _| manager.forward_stores(function, view)),
    (SCALAR_PROMOTION.name, |manager, function, _, view, _| manager.promote_scalars(function, view)),
    (COALESCE.name, |manager, function, _, view, _| manager.coalesce(function, view)),
];

fn apply_ranges(manager: &PassManager, function: &mut Function, view: &RoutineFacts) {
    manager.simplify(function);
    // The second round sees the unsigned and narrow forms that the first one made.
    (0..2).for_each(|_| manager.apply_ranges(function, view));
}

impl Specialised {
    pub fn new(given: &Specialisation, manager: &PassManager) -> Specialised {
        let routines = &given.plan.routines;
        let mut functions: Vec<Function> = routines.iter().map(|routine| routine.function.clone()).collect();
        manager.dump("plan", &functions);
        let mut has_invariant_branch = false;
        for (name, step) in STEPS {
            for (index, (function, routine)) in functions.iter_mut().zip(routines).enumerate() {
                step(manager, function, given, &given.view(routine, &[]), index + 1 == routines.len());
                *function = passes::canonical_copy(function);
            }
            has_invariant_branch |=
                *name == UNSWITCH.name && functions.iter().any(|it| passes::can_unswitch(it, LARGE_LOOP));
            manager.dump(name, &functions);
        }
        let mut has_alike_arms = false;
        for function in &mut functions {
            let mut merged = function.clone();
            has_alike_arms |= manager.merge_arms(&mut merged);
            if given.form.conditions == Conditions::Selects {
                *function = passes::canonical_copy(&merged);
            }
        }
        manager.dump(MERGE_ARMS.name, &functions);
        Specialised { functions, has_alike_arms, has_invariant_branch }
    }

    /// Whether a form may have tiles of this many rows.
    pub fn can_tile(&self, given: &Specialisation, rows: usize) -> bool {
        self.jammed(given, rows).is_some()
    }

    fn jammed(&self, given: &Specialisation, rows: usize) -> Option<Function> {
        let [kernel] = &self.functions[..] else { return None };
        tile::jammed(kernel, given.row_spacing(rows)?)
    }

    /// Makes each work-item do several rows. `given` then describes the positions of the first.
    pub fn tile(
        &mut self,
        given: &mut Specialisation,
        rows: usize,
        manager: &PassManager,
    ) -> Result<(), CodegenError> {
        let mut jammed = self.jammed(given, rows).ok_or(CodegenError::NoTile)?;
        given.rows = rows;
        let view = given.view(given.plan.entry(), &[]);
        manager.run(TILE, &mut jammed, |function| apply_ranges(manager, function, &view));
        self.functions = vec![passes::canonical_copy(&jammed)];
        manager.dump(TILE.name, &self.functions);
        Ok(())
    }

    pub fn size(&self) -> usize {
        self.functions.iter().map(Function::size).sum()
    }

    /// Cuts the kernel into phases. With `keeps_barriers` it stays whole, for a batch that holds an entire work-group.
    pub fn phased<'a>(
        &self,
        given: &'a Specialisation,
        keeps_barriers: bool,
        manager: &PassManager,
    ) -> Result<PhasedKernel<'a>, CodegenError> {
        let (mut functions, entry) = (self.functions.clone(), given.plan.entry());
        let mut kernel = functions.pop().expect("a plan holds the kernel's function");
        let phases = match keeps_barriers {
            true => Some(Phases {
                functions: vec![kernel],
                waits: Vec::new(),
                cells: Vec::new(),
                run_counts: vec![1.0],
            }),
            false => {
                manager.run(COUNT_YIELDS, &mut kernel, inline::count_yields);
                passes::cut_into_phases(&kernel, &given.view(entry, &[]), MAX_SIZE, manager)
            }
        };
        let Phases { functions: phases, waits, cells, run_counts } =
            phases.ok_or(CodegenError::TooLarge(MAX_SIZE))?;
        let routines = given.plan.routines.iter().chain(std::iter::repeat(entry));
        let bodies = functions.into_iter().chain(phases).zip(routines).map(|(mut function, routine)| {
            manager.hoist_invariants(&mut function);
            Body::new(&function, routine)
        });
        Ok(PhasedKernel { bodies: bodies.collect(), waits, cells, run_counts })
    }
}

impl<'a> Body<'a> {
    pub fn new(function: &Function, routine: &'a Routine) -> Body<'a> {
        let function = passes::canonical_copy(function);
        Body { schedule: function.schedule(), function, routine }
    }

    /// Whether a loop, and none inside it, has a compare-and-swap.
    pub fn is_cas_loop(&self, id: LoopId) -> bool {
        let loops = &self.schedule.loops;
        let own = loops.all[id].blocks.iter().filter(|&&block| loops.innermost(block) == Some(id));
        own.flat_map(|&block| self.function.insts_of(block))
            .any(|inst| inst.op == Op::Atomic(Atomic::CompareExchange))
    }
}

impl PhasedKernel<'_> {
    pub fn first_phase(&self) -> usize {
        self.bodies.len() - self.waits.len() - 1
    }
}
