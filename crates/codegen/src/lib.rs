//! Generates native code: a kernel's plan, assumptions and a target go in, and LLVM IR text and a layout come out.
//!
//! This is a pure function. It knows no launch, and it touches no thread or file. `specialise` rewrites the IR for the
//! assumptions, `vectorise` turns it into the `vector` IR at the width that `choose` finds cheapest, `passes` improve
//! that, and `print` writes the text.

mod access;
mod assumptions;
mod choose;
mod cost;
mod form;
mod layout;
pub mod pass_names;
mod passes;
mod print;
mod specialise;
mod target;
mod uniformity;
mod vector;
mod vectorise;

use weftcl_ir::VerifyError;
use weftcl_ir::passes::PassManager;
use weftcl_plan::{MAX_TILE_ROWS, Plan};

pub use self::access::{AccessKind, VectorAccess};
pub use self::assumptions::{Assumes, Assumptions, Distinct, Fact};
pub use self::form::{Conditions, Form};
pub use self::layout::{AccessSite, BoundsPart, CodeLayout, FrameEntry, HelperTask, ItemOrder, scratch};
pub use self::print::{ATTRIBUTE_GROUP, phase_name};
use self::specialise::{Specialisation, Specialised};
pub use self::target::Target;

/// The most work-items in a batch, unless it has to hold a larger sub-group.
pub const WIDEST: usize = 32;
/// The rows that a tile may have, the most promising first.
pub const TILE_ROWS: [usize; 2] = [MAX_TILE_ROWS, 2];
/// The most work-items in any batch, which is the largest sub-group size.
const MOST_LANES: usize = 64;
/// With more instructions than this, clang would take minutes to optimise, so it only selects instructions.
const WORTH_OPTIMISING: usize = 150_000;

#[derive(Clone, Copy)]
pub struct CodegenInput<'a> {
    pub plan: &'a Plan,
    pub assumptions: &'a Assumptions,
    pub target: Target,
    pub form: Form,
    /// The object file is to have a line table.
    pub has_lines: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum CodegenError {
    #[error("it has more than {0} instructions")]
    TooLarge(usize),
    #[error("no width suits it")]
    NoWidth,
    #[error("its rows cannot share a tile")]
    NoTile,
    #[error("the generated code breaks a rule {0}")]
    BrokenRule(#[from] VerifyError),
}

pub struct Generated {
    /// The kernel as LLVM IR text.
    pub text: String,
    /// With these, clang reads the text from its standard input and writes an object file to its standard output.
    pub clang_arguments: Vec<String>,
    pub layout: CodeLayout,
    /// Other forms that may be faster, the most promising first.
    pub alternatives: Vec<Form>,
}

pub fn generate(input: CodegenInput, manager: &PassManager) -> Result<Generated, CodegenError> {
    let (target, mut given) = (&input.target, Specialisation::new(input));
    let mut specialised = Specialised::new(&given, manager);
    if let Some(rows) = input.form.tile_rows {
        specialised.tile(&mut given, rows, manager)?;
    }
    let (mut module, other_widths) = choose::best_module(&given, &specialised, manager)?;
    let (width, has_carried_select) = (Some(module.layout.width), passes::has_carried_select(&module));
    let loads_rows = given.plan.traits.has_loop && passes::has_loads_of_rows(&module);
    passes::finish(&mut module, target, input.form, manager)?;
    let plain = Form::default();
    let tiles = TILE_ROWS.into_iter().filter(|&rows| given.rows == 1 && specialised.can_tile(&given, rows));
    let others = [
        (!given.combinable().is_empty()).then_some(Form { combines_atomics: true, ..plain }),
        loads_rows.then_some(Form { width, prefetches_rows: true, ..plain }),
        specialised.has_alike_arms.then_some(Form { conditions: Conditions::Selects, ..plain }),
        has_carried_select.then_some(Form { width, conditions: Conditions::Branches, ..plain }),
        specialised.has_invariant_branch.then_some(Form { conditions: Conditions::Unswitched, ..plain }),
    ];
    let alternatives = (tiles.map(|rows| Form { tile_rows: Some(rows), ..plain }))
        .chain(others.into_iter().flatten())
        .chain(other_widths.into_iter().map(|width| Form { width: Some(width), ..plain }))
        .collect();
    let size: usize = module.functions.iter().map(|function| function.code.size()).sum();
    let text = print::module(&mut module, target, input.has_lines);
    manager.dump("llvm", [&text]);
    let level = if size > WORTH_OPTIMISING { "-O0" } else { "-O2" };
    // The IR is optimised already, and LLVM's own passes would turn masks into slower vectors of bits.
    let line = format!(
        "-x ir -c {level} {} -fPIC -ffp-contract=off -Wno-override-module -Xclang -disable-llvm-passes - -o -",
        target.clang_flags()
    );
    let mut arguments: Vec<String> =
        line.split(' ').chain(["-fstack-size-section"]).map(str::to_owned).collect();
    if input.form.conditions == Conditions::Selects {
        arguments.extend(target.flags_to_keep_selects().iter().map(|&flag| flag.to_owned()));
    }
    Ok(Generated { text, clang_arguments: arguments, layout: module.layout, alternatives })
}
