//! Makes one kernel of several that each work element by element.
//!
//! `element` rewrites a kernel, for one range and one list of integer arguments, so that each work-item handles one
//! element. `linear` tells how its addresses depend on the ids, and `join` puts such kernels one after the other.

mod element;
mod join;
mod linear;

pub use self::element::{ElementKernel, IdRange, OwnBytes, PointerUse};
pub use self::join::{FusedMember, Shadow, join};
