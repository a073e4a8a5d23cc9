//! Decides how `WEFTCL_SHUFFLE` reorders the work-groups of a launch.

use weftcl_exec::{Grid, NdRange, Permutation};
use weftcl_host::config::settings;
use weftcl_plan::KernelTraits;

/// In a launch of up to so many work-items, each work-group becomes a unit. Larger ones keep their usual units, which
/// may hold several groups, so that they stay fast.
const SMALL_LAUNCH: usize = 1 << 15;

#[derive(Clone, Copy, Default)]
pub struct Shuffle {
    pub units: Option<Permutation>,
    /// Only the interpreter reorders the atomics of a batch, or runs units that the kernel's own traits do not give.
    pub needs_interpreter: bool,
}

impl Shuffle {
    /// Returns a launch's grid, and the order in which it runs.
    #[inline]
    pub fn of(range: &NdRange, traits: &KernelTraits) -> (Grid, Shuffle) {
        let usual = Grid::new(range, traits);
        let Some(seed) = settings().shuffle else { return (usual, Shuffle::default()) };
        // A group that waits for an earlier one would hang.
        if traits.may_wait || traits.prints {
            return (usual, Shuffle { units: None, needs_interpreter: traits.polls_memory });
        }
        let is_small = range.global.iter().product::<usize>() <= SMALL_LAUNCH;
        let grid = if is_small { Grid::of_groups(range) } else { usual };
        let units = Some(Permutation::new(seed, grid.unit_count()));
        (grid, Shuffle { units, needs_interpreter: is_small || traits.polls_memory })
    }
}
