//! A small SSA representation of kernels, with its analyses and passes.
//!
//! A function describes one work-item, in scalars. Executors run it for many work-items at once.

pub mod analysis;
mod arith;
mod builder;
mod cfg;
pub mod debug;
mod dialect;
mod effects;
mod formula;
mod function;
pub mod fusion;
mod math;
mod module;
mod op;
pub mod passes;
mod probe;
mod service;
pub mod text;
mod types;
mod verify;

pub use arith::{Arith, TypeRole};
pub use builder::Builder;
pub use cfg::{Cfg, Dominators};
pub use dialect::Dialect;
pub use effects::*;
pub use formula::{Formula, FormulaUser, Lane};
pub use function::*;
pub use math::*;
pub use module::*;
pub use op::*;
pub use probe::*;
pub use service::*;
pub use types::Type;
pub use verify::{MAX_ACCESS_VALUES, VerifiedModule, Verify, VerifyError, verify_with};
