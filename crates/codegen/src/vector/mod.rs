//! The vector IR: a function describes a whole batch, with explicit masks, and bounds checks as operations.
//!
//! It shares its arenas, arithmetic, analyses and general passes with the IR of one work-item.

mod build;
mod op;
mod verify;

use std::fmt::{self, Display, Formatter};

use cranelift_entity::SecondaryMap;
use weftcl_ir::{Block, Ssa};

pub use self::build::{BuildVectors, VectorBuilder, constant_lanes};
pub use self::op::{AccessOperands, Ty, VectorOp};
use crate::layout::CodeLayout;

pub type VectorCode = Ssa<VectorOp>;

pub struct VectorFunction {
    pub code: VectorCode,
    /// The weight of each block. They are valid only until the checks are hoisted.
    pub weights: SecondaryMap<Block, Weight>,
    /// How many of the loops around the kernel's own code iterate over work-groups and batches.
    pub batch_loops: usize,
}

/// What the cost model needs to know of a block.
#[derive(Clone, Copy, Default)]
pub struct Weight {
    /// How often it runs for one batch.
    pub frequency: f32,
    /// The block of the scalar IR that it was made for.
    pub source: Option<Block>,
}

pub struct VectorModule {
    /// The called functions, as the plan numbers them, and then the kernel's phases.
    pub functions: Vec<VectorFunction>,
    /// The length of a work-group's rows, if it has several.
    pub tile_row: Option<u64>,
    pub layout: CodeLayout,
}

impl Display for VectorFunction {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.code.fmt(out)
    }
}
