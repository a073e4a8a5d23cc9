//! The passes on the vector IR. The verifier runs after each in tests, and once in releases.

mod expand;
mod extremes;
mod hoist_checks;
mod late_terms;
mod look_ahead;
mod merge_checks;
mod order;
mod pack;
mod prefetch;
mod shield;
mod simplify;
mod split;
mod versions;

use super::cost::Model;
use super::vector::{VectorFunction, VectorModule, verify};
use crate::layout::Layout;
use crate::stages::Stages;
use crate::{CodegenError, Target};

/// The instructions that each of the passes that copy code may add to a kernel.
const COPY_BUDGET: usize = 3_000;

struct Context<'a> {
    model: Model<'a>,
    layout: &'a mut Layout,
    tile_row: Option<u64>,
    rooms: &'a [Option<u64>],
    /// The instructions that may still be copied.
    budget: usize,
}

type Pass = fn(&mut VectorFunction, &mut Context);

/// Brings a module to the form that the cost model judges.
pub fn prepare(module: &mut VectorModule, target: &Target, stages: &mut Stages) -> Result<(), CodegenError> {
    let passes: [(_, Pass); _] = [
        ("vectorise", |function, _| simplify::run(&mut function.code)),
        ("pack", pack::run),
        ("order", order::run),
    ];
    run(&passes, module, target, stages)
}

/// Leaves only operations that can be printed.
pub fn finish(module: &mut VectorModule, target: &Target, stages: &mut Stages) -> Result<(), CodegenError> {
    let passes: [(_, Pass); _] = [
        ("prefetch", prefetch::run),
        ("look-ahead", look_ahead::run),
        ("extremes", extremes::run),
        ("hoist-checks", hoist_checks::run),
        ("merge-checks", merge_checks::run),
        ("expand", expand::run),
        ("split", split::run),
        ("late-terms", late_terms::run),
        ("shield", shield::run),
    ];
    run(&passes, module, target, stages)?;
    expand::drop_unread_entries(module);
    verify(module).map_err(|error| CodegenError::BrokenRule("the last pass", error))
}

fn run(
    passes: &[(&'static str, Pass)],
    module: &mut VectorModule,
    target: &Target,
    stages: &mut Stages,
) -> Result<(), CodegenError> {
    for &(name, pass) in passes {
        let model = Model::new(target, module.layout.width, &[]);
        let mut context = Context {
            model,
            layout: &mut module.layout,
            tile_row: module.tile_row,
            rooms: &module.rooms,
            budget: COPY_BUDGET,
        };
        // The kernel's own code comes last, and has the first claim on the budget.
        module.functions.iter_mut().rev().for_each(|function| pass(function, &mut context));
        stages.note(name, &module.functions);
        if cfg!(debug_assertions) {
            verify(module).map_err(|error| CodegenError::BrokenRule(name, error))?;
        }
    }
    Ok(())
}
