//! Cuts a unit into batches, and answers the work-item functions for one.

use weftcl_exec::{Grid, NdRange, WorkUnit};
use weftcl_ir::WorkItem;

use super::register::{Affine, Registers, TypedRegister};

/// The work-items of a batch.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    unit: WorkUnit,
    layout: TileLayout,
    pub width: usize,
    pub lanes: usize,
}

#[derive(Clone, Copy, Debug)]
enum TileLayout {
    /// A rectangle in one plane of the unit, from this corner.
    Rectangle([usize; 3]),
    /// Whole one-dimensional groups, from this work-item of the unit on. A row is a group, unless that is
    /// a single work-item.
    Groups(usize),
    /// Work-items in their linear order, from this one on.
    Run(usize),
}

/// Calls `visit` with batches of at most `most` lanes, in the order of their work-items.
#[inline(always)]
pub fn cut<E>(
    unit: WorkUnit,
    grid: &Grid,
    lockstep_lanes: usize,
    most: usize,
    mut visit: impl FnMut(Tile) -> Result<(), E>,
) -> Result<(), E> {
    let [across, down, deep] = unit.size;
    let (items, group) = (across * down * deep, grid.range.local[0]);
    let splits_sub_groups = across < items && !across.is_multiple_of(lockstep_lanes);
    let has_small_planes = deep > 1 && across * down * 2 <= most;
    if grid.packs_groups && group <= most {
        let step = most / group * group;
        for first in (0..items).step_by(step) {
            let lanes = step.min(items - first);
            visit(Tile {
                unit,
                layout: TileLayout::Groups(first),
                width: if group == 1 { lanes } else { group },
                lanes,
            })?;
        }
    } else if grid.packs_groups || splits_sub_groups || has_small_planes {
        for first in (0..items).step_by(most) {
            let lanes = most.min(items - first);
            visit(Tile { unit, layout: TileLayout::Run(first), width: lanes, lanes })?;
        }
    } else {
        let rows = if down == 1 { 1 } else { (most / across).max(1) };
        let [mut x, mut y, mut z] = [0; 3];
        while z < deep {
            let width = most.min(across - x);
            visit(Tile {
                unit,
                layout: TileLayout::Rectangle([x, y, z]),
                width,
                lanes: width * rows.min(down - y),
            })?;
            [x, y, z] = match (x + width < across, y + rows < down) {
                (true, _) => [x + width, y, z],
                (false, true) => [0, y + rows, z],
                (false, false) => [0, 0, z + 1],
            };
        }
    }
    Ok(())
}

impl Tile {
    /// A lane's position in the whole range, without the offset.
    fn position(&self, lane: usize) -> [usize; 3] {
        let [across, down, _] = self.unit.size;
        let within = match self.layout {
            TileLayout::Rectangle([x, y, z]) => [x + lane % self.width, y + lane / self.width, z],
            TileLayout::Groups(first) | TileLayout::Run(first) => {
                let item = first + lane;
                [item % across, item / across % down, item / across / down]
            }
        };
        [0, 1, 2].map(|d| self.unit.start[d] + within[d])
    }

    /// The position of its first lane, which identifies the tile within its unit.
    pub fn first(&self) -> [usize; 3] {
        self.position(0)
    }

    /// The index of its first lane among the unit's work-items. The other lanes follow consecutively.
    pub fn first_item(&self) -> usize {
        match (self.layout, self.unit.size) {
            (TileLayout::Rectangle([x, y, z]), [across, down, _]) => (z * down + y) * across + x,
            (TileLayout::Groups(first) | TileLayout::Run(first), _) => first,
        }
    }

    pub fn items_in_unit(&self) -> usize {
        self.unit.size.iter().product()
    }

    pub fn is_whole_unit(&self) -> bool {
        self.lanes == self.items_in_unit()
    }

    pub fn global_id(&self, lane: usize, range: &NdRange) -> [u64; 3] {
        let position = self.position(lane);
        [0, 1, 2].map(|d| position[d].wrapping_add(range.offset[d]) as u64)
    }

    pub fn answer(&self, query: WorkItem, grid: &Grid, registers: &mut Registers, result: TypedRegister) {
        let range = &grid.range;
        let uniform = match query {
            WorkItem::LocalSize(d) => self.unit.size[d as usize].min(range.local[d as usize]),
            WorkItem::GroupId(d) if d > 0 || !grid.packs_groups => self.unit.index[d as usize],
            WorkItem::GlobalId(d) | WorkItem::LocalId(d) | WorkItem::GroupId(d) => {
                return self.answer_per_lane(query, d as usize, range, registers, result);
            }
            _ => range.answer(query).unwrap_or(0),
        };
        registers.set_uniform(result.index, uniform as u64);
    }

    fn answer_per_lane(
        &self,
        query: WorkItem,
        d: usize,
        range: &NdRange,
        registers: &mut Registers,
        result: TypedRegister,
    ) {
        let (start, local) = (self.unit.start[d], range.local[d]);
        let (base, steps) = match (self.layout, query) {
            (TileLayout::Rectangle(corner), _) => {
                let origin =
                    if let WorkItem::LocalId(_) = query { 0 } else { start.wrapping_add(range.offset[d]) };
                (origin.wrapping_add(corner[d]), [d == 0, d == 1].map(usize::from))
            }
            (TileLayout::Groups(_), WorkItem::LocalId(_)) => (0, [usize::from(d == 0 && local > 1), 0]),
            (TileLayout::Groups(first), WorkItem::GroupId(_)) => {
                ((start + first) / local, if local == 1 { [1, 0] } else { [0, 1] })
            }
            (TileLayout::Groups(first), _) if d == 0 => {
                ((start + first).wrapping_add(range.offset[0]), [1, self.width])
            }
            (TileLayout::Groups(_), _) => (start.wrapping_add(range.offset[d]), [0, 0]),
            (TileLayout::Run(_), _) => {
                for (lane, id) in registers.overwrite(result).of::<u64>()[..self.lanes].iter_mut().enumerate()
                {
                    let position = self.position(lane)[d];
                    *id = match query {
                        WorkItem::LocalId(_) => position % local,
                        WorkItem::GroupId(_) => position / local,
                        _ => position.wrapping_add(range.offset[d]),
                    } as u64;
                }
                return;
            }
        };
        registers.set_affine(result, self.affine(base as u64, steps.map(|step| step as i64)));
    }

    /// Drops the step along an axis that has only one lane, so that such a value is seen to be uniform.
    pub fn affine(&self, base: u64, [across, down]: [i64; 2]) -> Affine {
        Affine {
            base,
            steps: [if self.width > 1 { across } else { 0 }, if self.lanes > self.width { down } else { 0 }],
        }
    }

    /// An affine value that rises by `step` from lane to lane.
    pub fn linear(&self, base: u64, step: u64) -> Affine {
        self.affine(base, [step as i64, step.wrapping_mul(self.width as u64) as i64])
    }
}

impl Default for Tile {
    fn default() -> Tile {
        let unit = WorkUnit { index: [0; 3], start: [0; 3], size: [1; 3] };
        Tile { unit, layout: TileLayout::Run(0), width: 1, lanes: 1 }
    }
}
