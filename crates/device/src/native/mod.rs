//! The native tier: kernels that have run long enough are compiled by clang, in the background.
//!
//! `variants` and `profile` decide when, and on which `facts`. `compile` has the code generated and compiled, and
//! `run` runs it.

mod compile;
mod error;
mod facts;
mod jobs;
mod profile;
mod request;
mod run;
mod tuning;
mod variants;

pub use self::compile::dump;
pub use self::error::NoCode;
pub use self::run::stack_suits_native_code;
pub use self::variants::Variants;
