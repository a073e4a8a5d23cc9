//! The native tier: kernels that have run long enough are compiled by clang, in the background.
//!
//! `variants` and `profile` decide when, and on which `facts`. `jobs` has the threads on which `compile` makes the code
//! or finds it in the `store`, and `run` runs it. A `contest` times other forms of it.

mod compile;
mod contest;
mod error;
mod facts;
pub mod jitdump;
mod jobs;
mod pool;
mod profile;
mod recent;
mod request;
mod run;
mod store;
mod trial;
mod tuning;
mod variants;

pub use self::compile::dump;
pub use self::error::NoCode;
pub use self::run::stack_suits_native_code;
pub use self::variants::Variants;
