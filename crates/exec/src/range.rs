//! The index space of a launch.

use weftcl_ir::WorkItem;

/// Unused dimensions have an offset of 0 and sizes of 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange {
    pub dimensions: u32,
    pub offset: [usize; 3],
    /// The product fits in a `usize`. A size of zero makes an empty launch.
    pub global: [usize; 3],
    /// Need not divide `global`: the last group of a dimension is then smaller.
    pub local: [usize; 3],
}

impl NdRange {
    /// The answer to a work-item function, if it is the same for the whole range.
    #[inline]
    pub fn answer(&self, query: WorkItem) -> Option<usize> {
        Some(match query {
            WorkItem::Dimensions => self.dimensions as usize,
            WorkItem::GlobalSize(d) => self.global[d as usize],
            WorkItem::GlobalOffset(d) => self.offset[d as usize],
            WorkItem::EnqueuedLocalSize(d) => self.local[d as usize],
            WorkItem::GroupCount(d) => self.global[d as usize].div_ceil(self.local[d as usize]),
            _ => return None,
        })
    }

    /// Whether all work-groups have the same size.
    pub fn is_uniform(&self) -> bool {
        (0..3).all(|d| self.global[d].is_multiple_of(self.local[d]))
    }
}
