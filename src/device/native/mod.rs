//! The native tier: kernels that have run long enough are compiled by clang, in the background.
//!
//! `variants` and `profile` decide when, and on which `assumptions`. Then `specialise` rewrites the IR for
//! those, `vectorise` turns it into the `vector` IR at the width that `choose` finds cheapest, `passes` improve
//! that, `print` writes LLVM's text, `compile` makes code of it, and `run` runs the code.

mod assumptions;
mod choose;
mod compile;
mod cost;
mod error;
mod jobs;
mod passes;
mod print;
mod profile;
mod request;
mod run;
mod shape;
mod specialise;
mod variants;
mod vector;
mod vectorise;

use self::assumptions::Assumptions;
pub use self::assumptions::{Assumes, Questions};
pub use self::compile::Stage;
pub use self::error::NoCode;
pub use self::run::stack_suits_native_code;
pub use self::variants::{Variant, Variants};
use super::Launch;

/// The most work-items in a batch, unless it has to hold a larger sub-group.
const WIDEST: usize = 32;
/// The most that it has even then.
const MOST_LANES: usize = 64;

/// The kernel after each step, assuming as much of this launch as the settings allow.
pub fn dump(launch: &Launch) -> Result<Vec<Stage>, NoCode> {
    let assumptions = Assumptions::of(launch).up_to(launch.kernel().program.settings.assumes);
    let mut stages = compile::Stages::kept();
    compile::generate(&launch.kernel().program, launch.prepared(), &assumptions, &mut stages)?;
    Ok(stages.into_list())
}
