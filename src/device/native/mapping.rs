//! How a unit's work-items are spread over vector lanes. Native code is compiled for one mapping.

use crate::device::Launch;
use crate::device::grid::Unit;
use crate::device::plan::Traits;
use crate::ir::analysis::Interval;
use crate::ir::{SUB_GROUP_SIZE, WorkItem};

pub const NARROWEST: usize = 8;
pub const WIDEST: usize = 32;
/// Below this, an id plus a little still fits an `int`.
const SMALL_ID: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub units: Units,
    /// The launch's local size, if the kernel can tell.
    pub local: Option<[usize; 3]>,
    pub has_small_ids: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Units {
    /// Boxes of any size, whose rows are multiples of the widest batch if `is_even`.
    Any { is_even: bool },
    /// Boxes of this size, with lanes along a row.
    Rows([usize; 3]),
    /// Boxes of this size whose rows are too short for that: lanes follow the work-items' linear order.
    Linear([usize; 3]),
}

impl Mapping {
    pub fn of(launch: &Launch, traits: &Traits) -> Mapping {
        let (range, grid) = (launch.range(), &launch.grid);
        let sees_groups = traits.observes_groups || traits.cooperates();
        let is_group = sees_groups && (!grid.packs_groups || range.local[0] >= WIDEST);
        let size @ [across, down, deep] = if is_group { range.local } else { grid.size };
        let is_awkward =
            across < NARROWEST || traits.uses_sub_groups && !across.is_multiple_of(SUB_GROUP_SIZE);
        let units = match (is_awkward && down * deep > 1, is_group) {
            (true, _) => Units::Linear(size),
            (false, true) => Units::Rows(size),
            (false, false) => {
                Units::Any { is_even: [range.global[0], across].iter().all(|row| row.is_multiple_of(WIDEST)) }
            }
        };
        let has_small_ids = (0..3).all(|d| range.offset[d].saturating_add(range.global[d]) <= SMALL_ID);
        Mapping { units, local: sees_groups.then_some(range.local), has_small_ids }
    }

    pub fn size(&self) -> Option<[usize; 3]> {
        match self.units {
            Units::Any { .. } => None,
            Units::Rows(size) | Units::Linear(size) => Some(size),
        }
    }

    /// A unit at the range's edge may be smaller than the code expects.
    pub fn fits(&self, unit: &Unit) -> bool {
        self.size().is_none_or(|size| size == unit.size)
    }

    /// The work-items that a batch loop runs along, where that is fixed.
    pub fn row_length(&self) -> Option<usize> {
        match self.units {
            Units::Any { .. } => None,
            Units::Rows(size) => Some(size[0]),
            Units::Linear(size) => Some(size.iter().product()),
        }
    }

    /// The most lanes that leave few of them idle.
    pub fn widest_batch(&self, traits: &Traits) -> usize {
        let wastes_little =
            |&width: &usize| self.row_length().is_none_or(|row| row.next_multiple_of(width) <= row + row / 4);
        [WIDEST, WIDEST / 2].into_iter().find(wastes_little).unwrap_or(narrowest_batch(traits))
    }

    pub fn fills(&self, width: usize) -> bool {
        width == 1
            || self
                .row_length()
                .map_or(self.units == Units::Any { is_even: true }, |row| row.is_multiple_of(width))
    }

    /// Holds for the idle lanes at the end of a row too.
    pub fn range_of(&self, query: WorkItem, traits: &Traits) -> Option<Interval> {
        match (query, self.units) {
            (WorkItem::LocalId(0), Units::Rows([across, ..])) => {
                Some(Interval(0, across.next_multiple_of(self.widest_batch(traits)) as i64 - 1))
            }
            (WorkItem::LocalId(d), _) => self.size().map(|size| Interval(0, size[d as usize] as i64 - 1)),
            _ => self.has_small_ids.then_some(Interval(0, (SMALL_ID + WIDEST) as i64)),
        }
    }

    /// Where a lane is in its unit, given the position of its batch.
    pub fn position_of(&self, [x, y, z]: [usize; 3], lane: usize) -> [usize; 3] {
        match self.units {
            Units::Linear([across, down, _]) => {
                [(x + lane) % across, (x + lane) / across % down, (x + lane) / across / down]
            }
            _ => [x + lane, y, z],
        }
    }
}

pub fn narrowest_batch(traits: &Traits) -> usize {
    if traits.uses_sub_groups { SUB_GROUP_SIZE } else { NARROWEST }
}
