//! Cuts a launch into units: boxes of the index space that one thread runs from start to end.
//!
//! A unit is a work-group where the kernel can tell. Where it cannot, units have whatever shape
//! fills the vector lanes, so a poor choice of local size costs nothing.

use once_cell::sync::Lazy;

use super::NdRange;
use super::plan::Traits;

/// The work-items in a unit that the driver chooses itself.
const FULL_UNIT: usize = 512;
/// Below this many work-items, a unit would waste lanes.
const SMALLEST_UNIT: usize = 32;

static CPUS: Lazy<usize> = Lazy::new(crate::os::cpu_count);

#[derive(Clone, Copy, Debug)]
pub struct Grid {
    global: [usize; 3],
    /// The size of a unit that is not cut short by the end of the range.
    pub size: [usize; 3],
    pub counts: [usize; 3],
    /// Whether a unit is a row of several whole one-dimensional work-groups.
    pub packs_groups: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Unit {
    pub index: [usize; 3],
    /// The position of the first work-item, without the launch's offset.
    pub start: [usize; 3],
    pub size: [usize; 3],
}

impl Grid {
    pub fn new(range: &NdRange, traits: &Traits) -> Grid {
        let [width, height, _] = range.global.map(|size| size.max(1));
        let items = || if traits.has_loop { items_per_unit(range.global) } else { FULL_UNIT };
        let packs_groups = traits.observes_groups
            && !traits.cooperates()
            && range.local[1..] == [1, 1]
            && width.is_multiple_of(range.local[0])
            && range.local[0] * 2 <= items();
        let size = match (traits.observes_groups || traits.cooperates(), packs_groups) {
            (true, false) => range.local,
            (true, true) => [items() / range.local[0] * range.local[0], 1, 1],
            (false, _) => [width.min(items()), (items() / width).clamp(1, height), 1],
        };
        let counts = [0, 1, 2].map(|d| range.global[d].div_ceil(size[d]));
        Grid { global: range.global, size, counts, packs_groups }
    }

    pub fn unit_count(&self) -> u64 {
        self.counts.iter().product::<usize>() as u64
    }

    pub fn items_per_unit(&self) -> u64 {
        (0..3).map(|d| self.size[d].min(self.global[d]) as u64).product()
    }

    pub fn units(&self, numbers: std::ops::Range<u64>) -> impl Iterator<Item = Unit> {
        let [across, down, _] = self.counts.map(|count| count.max(1));
        let first = numbers.start as usize;
        let mut index =
            if first == 0 { [0; 3] } else { [first % across, first / across % down, first / across / down] };
        numbers.map(move |_| {
            let start = [0, 1, 2].map(|d| index[d] * self.size[d]);
            let unit =
                Unit { index, start, size: [0, 1, 2].map(|d| self.size[d].min(self.global[d] - start[d])) };
            index = match index {
                [x, y, z] if x + 1 < across => [x + 1, y, z],
                [_, y, z] if y + 1 < down => [0, y + 1, z],
                [_, _, z] => [0, 0, z + 1],
            };
            unit
        })
    }
}

/// A full unit, or a smaller one if that is what gives every CPU some of a small range.
fn items_per_unit(global: [usize; 3]) -> usize {
    let share = global.iter().product::<usize>() / (*CPUS * 2);
    1 << share.clamp(SMALLEST_UNIT, FULL_UNIT).ilog2()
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
        let traits = Traits { has_barrier: true, ..Traits::default() };
        let grid = Grid::new(&range([10, 7, 3], [4, 3, 2]), &traits);
        let items: usize =
            grid.units(0..grid.unit_count()).map(|unit| unit.size.iter().product::<usize>()).sum();
        assert_eq!(items, 10 * 7 * 3);
        for (number, unit) in (0..).zip(grid.units(0..grid.unit_count())) {
            assert_eq!(grid.units(number..number + 1).next().unwrap().start, unit.start);
        }
    }

    #[test]
    fn a_tiny_local_size_still_fills_the_lanes() {
        let range = range([4096, 1, 1], [2, 1, 1]);
        assert_eq!(Grid::new(&range, &Traits::default()).size, [FULL_UNIT, 1, 1]);
        assert!(Grid::new(&range, &Traits { observes_groups: true, ..Traits::default() }).packs_groups);
        assert_eq!(Grid::new(&range, &Traits { has_barrier: true, ..Traits::default() }).size, [2, 1, 1]);
    }
}
