//! Rewrites a kernel's IR for a list of assumptions, and cuts it into the functions that native code will have.

mod given;
mod inline;
mod substitute;

use weftcl_ir::analysis::{Interval, LoopId, Schedule};
use weftcl_ir::passes::Regions;
use weftcl_ir::{Atomic, Function, Op, Type, passes};
use weftcl_plan::Routine;

pub use self::given::{Given, Sweep, View};
use crate::CodegenError;
use crate::stages::Stages;

/// The most trips and instructions of an unrolled loop. Native code gains more from it than the interpreter.
const UNROLL_LIMITS: (usize, usize) = (32, 900);
/// The most instructions that a kernel's regions may have together.
const MAX_SIZE: usize = 2_000_000;
/// How many loops around an access it may be taken out of.
const CARRY_ROUNDS: usize = 3;

/// The plan's routines, in its order.
pub struct Specialised {
    functions: Vec<Function>,
}

/// A function with canonical loops.
pub struct Body<'a> {
    pub function: Function,
    pub schedule: Schedule,
    /// What it was made from.
    pub routine: &'a Routine,
}

pub struct Blueprint<'a> {
    /// The called functions, as the plan numbers them, and then the kernel's regions.
    pub bodies: Vec<Body<'a>>,
    /// What each region but the first starts after.
    pub waits: Vec<Op>,
    pub cells: Vec<(Type, Interval)>,
    /// A guess of how often each region runs.
    pub turns: Vec<f32>,
}

/// A pass on the IR of one routine.
type Pass = fn(&mut Function, &Given, &View, bool);

const PASSES: &[(&str, Pass)] = &[
    ("substitute", |function, given, view, is_kernel| {
        substitute::ids(function, given);
        if is_kernel {
            substitute::arguments(function, given);
        }
        decide(function, view);
    }),
    ("unroll", |function, _, view, _| {
        passes::improve_unrolling(function, UNROLL_LIMITS);
        decide(function, view);
    }),
    ("inline", |function, given, view, is_kernel| {
        if is_kernel {
            inline::images(function, given);
        }
        passes::hoist_invariants(function);
        inline::math(function, given);
        decide(function, view);
    }),
    ("forward", |function, _, view, _| {
        passes::forward_values(function, view);
        passes::hoist_invariants(function);
    }),
    ("carry", |function, _, view, _| {
        for _ in 0..CARRY_ROUNDS {
            if !passes::carry_cells(function, view) {
                break;
            }
            passes::hoist_invariants(function);
        }
    }),
    ("neighbours", |function, _, view, _| {
        passes::join_neighbours(function, view);
        passes::simplify(function);
    }),
];

fn decide(function: &mut Function, view: &View) {
    passes::simplify(function);
    // The second round sees the unsigned and narrow forms that the first one made.
    for _ in 0..2 {
        passes::decide_by_ranges(function, view);
        passes::simplify(function);
    }
}

impl Specialised {
    pub fn new(given: &Given, stages: &mut Stages) -> Specialised {
        let routines = &given.plan.routines;
        let mut functions: Vec<Function> = routines.iter().map(|routine| routine.function.clone()).collect();
        stages.note("plan", &functions);
        for (name, pass) in PASSES {
            for (index, (function, routine)) in functions.iter_mut().zip(routines).enumerate() {
                pass(function, given, &given.view(routine, &[]), index + 1 == routines.len());
                *function = passes::canonicalize(function);
            }
            stages.note(name, &functions);
        }
        Specialised { functions }
    }

    pub fn size(&self) -> usize {
        self.functions.iter().map(Function::size).sum()
    }

    /// With `keeps_barriers` the kernel stays whole, for a batch that holds an entire work-group.
    pub fn blueprint<'a>(
        &self,
        given: &'a Given,
        keeps_barriers: bool,
    ) -> Result<Blueprint<'a>, CodegenError> {
        let (mut functions, entry) = (self.functions.clone(), given.plan.entry());
        let mut kernel = functions.pop().expect("a plan holds the kernel's function");
        let regions = match keeps_barriers {
            true => Some(Regions {
                functions: vec![kernel],
                waits: Vec::new(),
                cells: Vec::new(),
                turns: vec![1.0],
            }),
            false => {
                inline::giving_way(&mut kernel);
                passes::cut_into_regions(&kernel, &given.view(entry, &[]), MAX_SIZE)
            }
        };
        let Regions { functions: regions, waits, cells, turns } =
            regions.ok_or(CodegenError::TooLarge(MAX_SIZE))?;
        let routines = given.plan.routines.iter().chain(std::iter::repeat(entry));
        let bodies = functions.into_iter().chain(regions).zip(routines).map(|(mut function, routine)| {
            passes::hoist_invariants(&mut function);
            Body::new(&function, routine)
        });
        Ok(Blueprint { bodies: bodies.collect(), waits, cells, turns })
    }
}

impl<'a> Body<'a> {
    pub fn new(function: &Function, routine: &'a Routine) -> Body<'a> {
        let function = passes::canonicalize(function);
        Body { schedule: Schedule::new(&function), function, routine }
    }

    /// Whether a loop, and none inside it, has a compare-and-swap.
    pub fn retries_a_swap(&self, id: LoopId) -> bool {
        let loops = &self.schedule.loops;
        let own = loops.all[id].blocks.iter().filter(|&&block| loops.innermost(block) == Some(id));
        own.flat_map(|&block| self.function.insts_of(block))
            .any(|inst| inst.op == Op::Atomic(Atomic::CompareExchange))
    }
}

impl Blueprint<'_> {
    pub fn first_region(&self) -> usize {
        self.bodies.len() - self.waits.len() - 1
    }
}
