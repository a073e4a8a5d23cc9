//! Builds a kernel's plan: its optimised IR and memory layout. Both tiers start from it, and it depends on no launch.

mod combinable;
mod fingerprint;
mod limits;
mod optimizer;
mod packer;
mod plan;
mod private;
mod probe_sites;
mod routines;

pub use self::combinable::Combinable;
pub use self::limits::{
    LOCAL_MEMORY_SIZE, MAX_GROUP_SIZE, MAX_TILE_ROWS, OutOfResources, PRIVATE_MEMORY_SIZE,
};
pub use self::optimizer::{Optimizer, PlanOptions, callees_first};
pub use self::packer::{ALIGNMENT, MARGIN, Packer};
pub use self::plan::{Bound, KernelTraits, Plan, PlanKind, Variable, Word};
pub use self::private::{PrivateLayout, SlotPlace};
pub use self::probe_sites::{ProbeSite, ProbeSites};
pub use self::routines::Routine;
