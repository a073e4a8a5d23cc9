//! Bounds the results of the work-item functions, from what is known of a launch's index space.

use super::Interval;
use crate::WorkItem;

/// What is known along one dimension.
#[derive(Clone, Copy)]
pub struct AxisBounds {
    pub global_size: Option<Interval>,
    pub offset: Option<Interval>,
    pub enqueued_local_size: Interval,
    /// Can be less than the enqueued size, in a partial last work-group.
    pub local_size: Interval,
    /// The global ids in question, without the offset.
    pub ids: Option<Interval>,
}

impl AxisBounds {
    /// Bounds on a work-item function of this dimension.
    #[inline]
    pub fn range_of(&self, query: WorkItem) -> Option<Interval> {
        let Interval(smallest, largest) = self.enqueued_local_size;
        let groups_of = |ids: Interval| Interval(ids.0 / largest, ids.1 / smallest);
        match query {
            WorkItem::GlobalId(_) => self.ids?.plus(self.offset?),
            WorkItem::GlobalSize(_) => self.global_size,
            WorkItem::GlobalOffset(_) => self.offset,
            WorkItem::LocalId(_) => Some(Interval(0, largest - 1)),
            WorkItem::LocalSize(_) => Some(self.local_size),
            WorkItem::EnqueuedLocalSize(_) => Some(self.enqueued_local_size),
            WorkItem::GroupId(_) => self.ids.map(groups_of),
            WorkItem::GroupCount(_) => {
                groups_of(self.global_size?.plus(Interval(-1, -1))?).plus(Interval(1, 1))
            }
            WorkItem::Dimensions | WorkItem::Position(_) => None,
        }
    }
}
