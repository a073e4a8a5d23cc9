//! Runs the passes on the vector IR in order.

mod branch_selects;
mod cells;
mod expand;
mod hoist_checks;
mod merge_checks;
mod mulhi_workaround;
mod prefetch;
mod prefetch_rows;
mod reassociate;
mod simplify;
mod slp;
mod split_pairs;
mod versions;

use weftcl_ir::passes::{Pass, PassManager};
use weftcl_ir::{Verify, VerifyError};

use crate::cost::Model;
use crate::pass_names::*;
use crate::vector::{VectorFunction, VectorModule};
use crate::{CodeLayout, Conditions, Form, Target};

/// The instructions that each of the passes that copy code may add to a kernel.
const COPY_BUDGET: usize = 3_000;

struct PassContext<'a> {
    model: Model<'a>,
    layout: &'a mut CodeLayout,
    tile_row: Option<u64>,
    /// The instructions that may still be copied.
    budget: usize,
}

type FunctionPass = (Pass, fn(&mut VectorFunction, &mut PassContext));

/// These passes run before the cost model estimates a module.
const EARLY: &[FunctionPass] =
    &[(VECTORISE, |function, _| simplify::run(&mut function.code)), (SLP, slp::run)];

/// These passes leave only operations that the printer supports.
const LATE: &[FunctionPass] = &[
    (PREFETCH, prefetch::run),
    (HOIST_CHECKS, hoist_checks::run),
    (MERGE_CHECKS, merge_checks::run),
    (EXPAND, expand::run),
    (SPLIT_PAIRS, split_pairs::run),
    (REASSOCIATE, reassociate::run),
    (MULHI_WORKAROUND, mulhi_workaround::run),
];

pub fn prepare(module: &mut VectorModule, target: &Target, manager: &PassManager) {
    run_all(EARLY, module, target, manager);
    manager.run(CELLS, module, cells::run);
    manager.dump(CELLS.name, &module.functions);
}

/// Whether [`Conditions::Branches`] changes the code.
pub fn has_carried_select(module: &VectorModule) -> bool {
    module.functions.iter().any(branch_selects::applies_to)
}

/// Whether [`Form::prefetches_rows`] changes the code.
pub fn has_loads_of_rows(module: &VectorModule) -> bool {
    module.functions.iter().any(prefetch_rows::applies_to)
}

/// Runs the late passes. The result is verified in release builds too, because a bug in it could harm the host.
pub fn finish(
    module: &mut VectorModule,
    target: &Target,
    form: Form,
    manager: &PassManager,
) -> Result<(), VerifyError> {
    if form.prefetches_rows {
        run_all(&[(PREFETCH_ROWS, |function, _| prefetch_rows::run(function))], module, target, manager);
    }
    run_all(LATE, module, target, manager);
    if form.conditions == Conditions::Branches {
        run_all(&[(BRANCH_SELECTS, |function, _| branch_selects::run(function))], module, target, manager);
    }
    expand::drop_unread_entries(module);
    module.verify()
}

fn run_all(passes: &[FunctionPass], module: &mut VectorModule, target: &Target, manager: &PassManager) {
    for &(pass, run) in passes {
        manager.run(pass, module, |VectorModule { functions, tile_row, layout }| {
            let model = Model::new(target, layout.width, &[]);
            let mut context = PassContext { model, layout, tile_row: *tile_row, budget: COPY_BUDGET };
            // The kernel's own code comes last, and has the first claim on the budget.
            functions.iter_mut().rev().for_each(|function| run(function, &mut context));
        });
        manager.dump(pass.name, &module.functions);
    }
}
