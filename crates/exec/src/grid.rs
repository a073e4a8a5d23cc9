//! Cuts a launch into units: boxes of the index space that one thread runs from start to end.
//!
//! A unit is a work-group if the kernel can observe its groups. Otherwise it is a tile of whatever shape fills the
//! vector lanes, so a poor choice of local size costs nothing.
//!
//! Lanes run along a grid's first dimension. It is swapped with another dimension of the range if the kernel's accesses
//! are closer together along that one.

use std::ops::Range;

use once_cell::sync::Lazy;
use weftcl_plan::{KernelTraits, MAX_TILE_ROWS};

use super::NdRange;

/// The work-items in a unit that the driver chooses itself.
const FULL_UNIT: usize = 512;
/// Below this many work-items, a unit would waste lanes.
const SMALLEST_UNIT: usize = 32;
/// The private memory of a row of groups whose work-items may all be alive at once.
const PACKED_PRIVATE_MEMORY: u64 = 64 << 20;

static CPUS: Lazy<usize> = Lazy::new(weftcl_host::os::cpu_count);

#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// The range's dimension that is the grid's first.
    pub axis: u8,
    /// The launch's range, with dimensions 0 and `axis` swapped.
    pub range: NdRange,
    /// The size of a unit that is not cut short by the end of the range.
    pub size: [usize; 3],
    pub counts: [usize; 3],
    /// Whether a unit is a row of several whole one-dimensional work-groups.
    pub packs_groups: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct WorkUnit {
    pub index: [usize; 3],
    /// The position of the first work-item, without the launch's offset.
    pub start: [usize; 3],
    pub size: [usize; 3],
}

impl Grid {
    pub fn new(range: &NdRange, traits: &KernelTraits) -> Grid {
        let axis = if range.dimensions > 1 { choose_axis(range, traits) } else { 0 };
        let [offset, global, local] =
            [range.offset, range.global, range.local].map(|sizes| turn(axis, sizes));
        let range = NdRange { offset, global, local, ..*range };
        let [width, height, _] = range.global.map(|size| size.max(1));
        let items = || if traits.has_loop { items_per_unit(range.global) } else { FULL_UNIT };
        let packs_groups =
            traits.needs_groups() && can_pack(&range, traits, 0) && range.local[0] * 2 <= items();
        let size = match (traits.needs_groups(), packs_groups) {
            (true, false) => range.local,
            (true, true) => [items() / range.local[0] * range.local[0], 1, 1],
            (false, _) => {
                let rows = (items() / width).clamp(1, height);
                let suits_tiles = turn(axis, traits.shares_loads)[1]
                    && height.is_multiple_of(MAX_TILE_ROWS)
                    && range.global.iter().product::<usize>() >= FULL_UNIT * MAX_TILE_ROWS * 4 * *CPUS;
                [width.min(items()), if suits_tiles { rows.next_multiple_of(MAX_TILE_ROWS) } else { rows }, 1]
            }
        };
        let counts = [0, 1, 2].map(|d| range.global[d].div_ceil(size[d]));
        Grid { axis, range, size, counts, packs_groups }
    }

    /// A grid whose units are the range's work-groups, whatever the kernel can observe. Only the interpreter runs it.
    pub fn of_groups(range: &NdRange) -> Grid {
        let counts = [0, 1, 2].map(|d| range.global[d].div_ceil(range.local[d]));
        Grid { axis: 0, range: *range, size: range.local, counts, packs_groups: false }
    }

    /// Converts from the range's order of dimensions to the grid's, or back.
    pub fn turn<T>(&self, along: [T; 3]) -> [T; 3] {
        turn(self.axis, along)
    }

    pub fn unit_count(&self) -> u64 {
        self.counts.iter().product::<usize>() as u64
    }

    pub fn items_per_unit(&self) -> u64 {
        (0..3).map(|d| self.size[d].min(self.range.global[d]) as u64).product()
    }

    /// Boxes of ids that together hold just these units, in the range's own order of dimensions.
    pub fn boxes(&self, mut numbers: Range<u64>) -> impl Iterator<Item = [Range<usize>; 3]> {
        let strides = [1, self.counts[0], self.counts[0] * self.counts[1]];
        std::iter::from_fn(move || {
            let (first, left) = (numbers.start as usize, (numbers.end - numbers.start) as usize);
            let along = (0..3).rfind(|&d| first.is_multiple_of(strides[d]) && left >= strides[d])?;
            let index = [0, 1, 2].map(|d| first / strides[d] % self.counts[d]);
            let mut lengths = [0, 1, 2].map(|d| if d < along { self.counts[d] } else { 1 });
            lengths[along] = (left / strides[along]).min(self.counts[along] - index[along]);
            numbers.start += (lengths[along] * strides[along]) as u64;
            let id = |d: usize, unit: usize| unit.saturating_mul(self.size[d]).min(self.range.global[d]);
            Some(self.turn([0, 1, 2].map(|d| id(d, index[d])..id(d, index[d] + lengths[d]))))
        })
    }

    /// Rounds a count of units down to whole rows or planes where those fit. The result is at least one.
    pub fn rounded(&self, wanted: u64) -> u64 {
        let strides = [1, self.counts[0], self.counts[0] * self.counts[1]].map(|stride| stride as u64);
        strides.into_iter().rfind(|&stride| stride <= wanted).map_or(1, |stride| wanted / stride * stride)
    }

    pub fn units(&self, numbers: Range<u64>) -> impl Iterator<Item = WorkUnit> {
        let [across, down, _] = self.counts.map(|count| count.max(1));
        let first = numbers.start as usize;
        let mut index =
            if first == 0 { [0; 3] } else { [first % across, first / across % down, first / across / down] };
        numbers.map(move |_| {
            let start = [0, 1, 2].map(|d| index[d] * self.size[d]);
            let unit = WorkUnit {
                index,
                start,
                size: [0, 1, 2].map(|d| self.size[d].min(self.range.global[d] - start[d])),
            };
            index = match index {
                [x, y, z] if x + 1 < across => [x + 1, y, z],
                [_, y, z] if y + 1 < down => [0, y + 1, z],
                [_, _, z] => [0, 0, z + 1],
            };
            unit
        })
    }
}

/// Returns the size of a full unit, or a smaller one if a small range would otherwise leave CPUs idle.
fn items_per_unit(global: [usize; 3]) -> usize {
    let items: usize = global.iter().product();
    let unit = 1 << (items / (*CPUS * 2)).clamp(SMALLEST_UNIT, FULL_UNIT).ilog2();
    items.div_ceil(*CPUS).clamp(1, unit)
}

fn turn<T>(axis: u8, mut along: [T; 3]) -> [T; 3] {
    along.swap(0, axis.into());
    along
}

/// Whether the groups along a dimension can share units.
fn can_pack(range: &NdRange, traits: &KernelTraits, axis: usize) -> bool {
    !traits.cooperates()
        && (0..3).all(|d| d == axis || range.local[d] == 1)
        && range.global[axis].is_multiple_of(range.local[axis])
        && (!traits.yields || traits.private_bytes * FULL_UNIT as u64 <= PACKED_PRIVATE_MEMORY)
}

fn choose_axis(range: &NdRange, traits: &KernelTraits) -> u8 {
    // Sub-groups follow the range's own order. So should groups that wait for each other, and printed lines.
    if traits.uses_sub_groups || traits.yields || traits.prints {
        return 0;
    }
    let cost = |&axis: &u8| {
        let d = usize::from(axis);
        let row = if traits.needs_groups() && !can_pack(range, traits, d) {
            range.local[d]
        } else {
            range.global[d]
        };
        (traits.axis_costs[d] + 4) * (8 / row.clamp(1, 8) as u64) * if axis == 0 { 2 } else { 3 }
    };
    (0..3).filter(|&d| d == 0 || range.global[usize::from(d)] > 1).min_by_key(cost).unwrap_or(0)
}

/// The largest divisors of the global size that fit in a unit, with the first dimension served first.
pub fn suggest_local_size(global: [usize; 3], max_group_size: usize) -> [usize; 3] {
    let mut room = items_per_unit(global).min(max_group_size);
    global.map(|size| {
        let divisor = (1..=room.min(size)).rev().find(|&divisor| size.is_multiple_of(divisor)).unwrap_or(1);
        room /= divisor;
        divisor
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(global: [usize; 3], local: [usize; 3]) -> NdRange {
        NdRange { dimensions: 3, offset: [0; 3], global, local }
    }

    #[test]
    fn units_cover_the_range_once_from_any_start() {
        let traits = KernelTraits { has_barrier: true, ..KernelTraits::default() };
        let grid = Grid::new(&range([10, 7, 3], [4, 3, 2]), &traits);
        let items: usize =
            grid.units(0..grid.unit_count()).map(|unit| unit.size.iter().product::<usize>()).sum();
        assert_eq!(items, 10 * 7 * 3);
        for (number, unit) in (0..).zip(grid.units(0..grid.unit_count())) {
            assert_eq!(grid.units(number..number + 1).next().unwrap().start, unit.start);
        }
    }

    #[test]
    fn boxes_hold_exactly_their_units() {
        let grid = Grid::new(
            &range([10, 7, 5], [4, 3, 2]),
            &KernelTraits { has_barrier: true, ..KernelTraits::default() },
        );
        for (start, end) in (0..27).flat_map(|start| (start..=27).map(move |end| (start, end))) {
            let boxes: Vec<_> = grid.boxes(start..end).collect();
            for (number, unit) in (0..).zip(grid.units(0..27)) {
                let holds = |ids: &&[Range<usize>; 3]| {
                    (0..3).all(|d| ids[d].contains(&(unit.start[d] + unit.size[d] - 1)))
                };
                assert_eq!(boxes.iter().filter(holds).count(), usize::from((start..end).contains(&number)));
            }
        }
    }

    #[test]
    fn lanes_follow_the_dimension_whose_accesses_are_closest() {
        let traits = KernelTraits { axis_costs: [24, 3, 0], ..KernelTraits::default() };
        assert_eq!(Grid::new(&range([64, 48, 1], [8, 8, 1]), &traits).range.global, [48, 64, 1]);
        assert_eq!(Grid::new(&range([64, 1, 1], [8, 1, 1]), &traits).axis, 0);
        assert_eq!(
            Grid::new(&range([64, 48, 1], [8, 8, 1]), &KernelTraits { prints: true, ..traits }).axis,
            0
        );
    }

    #[test]
    fn a_few_heavy_work_items_reach_every_cpu() {
        let grid = Grid::new(
            &range([4, 1, 1], [1, 1, 1]),
            &KernelTraits { has_loop: true, ..KernelTraits::default() },
        );
        assert!(grid.unit_count() as usize >= (*CPUS).clamp(1, 4) / 2 * 2);
    }

    #[test]
    fn a_tiny_local_size_still_fills_the_lanes() {
        let range = range([4096, 1, 1], [2, 1, 1]);
        assert_eq!(Grid::new(&range, &KernelTraits::default()).size, [FULL_UNIT, 1, 1]);
        assert!(
            Grid::new(&range, &KernelTraits { observes_groups: true, ..KernelTraits::default() })
                .packs_groups
        );
        assert_eq!(
            Grid::new(&range, &KernelTraits { has_barrier: true, ..KernelTraits::default() }).size,
            [2, 1, 1]
        );
    }
}
