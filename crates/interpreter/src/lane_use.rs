//! Counts how well a kernel fills the interpreter's lanes.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The lanes that were active at the interpreter's branches, and those that were computed along with them.
#[derive(Default)]
pub struct LaneUse([AtomicU64; 2]);

impl LaneUse {
    pub fn add(&self, counts: [u64; 2]) {
        self.0.iter().zip(counts).for_each(|(total, count)| _ = total.fetch_add(count, Relaxed));
    }

    pub fn percent(&self) -> Option<u64> {
        let [active, all] = self.0.each_ref().map(|count| u128::from(count.load(Relaxed)));
        (100 * active).checked_div(all).map(|percent| percent as u64)
    }
}
