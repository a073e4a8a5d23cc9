//! Says why a kernel is slower here than it might be.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Launch;
use crate::config::Native;

/// Fewer work-items side by side do not fill a vector register.
const FEW_ITEMS: u64 = 8;
const MANY_SCATTERED_PERCENT: u8 = 25;
const FEW_ACTIVE_PERCENT: u64 = 50;

/// The lanes that were active at the interpreter's branches, and those that were computed along with them.
#[derive(Default)]
pub struct LaneUse([AtomicU64; 2]);

impl LaneUse {
    pub fn add(&self, counts: [u64; 2]) {
        self.0.iter().zip(counts).for_each(|(total, count)| _ = total.fetch_add(count, Relaxed));
    }

    fn percent(&self) -> Option<u64> {
        let [active, all] = self.0.each_ref().map(|count| u128::from(count.load(Relaxed)));
        (100 * active).checked_div(all).map(|percent| percent as u64)
    }
}

impl Launch {
    /// Each starts with its kind, and a colon.
    pub fn remarks(&self, is_watched: bool) -> Vec<String> {
        let (prepared, mut remarks) = (self.prepared(), Vec::new());
        if is_watched {
            remarks.push("not compiled: a check is on".into());
        } else if self.kernel().program.settings.native == Native::Off {
            remarks.push("not compiled: WEFTCL_NATIVE is off".into());
        } else if !self.is_native() {
            remarks.push(format!("not compiled: {}", prepared.variants.excuse()));
        }
        let scattered = prepared.plan.traits.scattered_percent[usize::from(self.grid.axis)];
        if scattered >= MANY_SCATTERED_PERCENT {
            remarks.push(format!(
                "gathers: in about {scattered}% of its accesses, neighbouring work-items are far apart"
            ));
        }
        let (items, active) = (self.grid.items_per_unit(), prepared.lane_use.percent().unwrap_or(100));
        if items < FEW_ITEMS {
            remarks.push(format!("few active lanes: its work-items run in groups of {items}"));
        } else if active < FEW_ACTIVE_PERCENT {
            remarks.push(format!(
                "few active lanes: work-items take different ways, so {active}% of the lanes work"
            ));
        }
        remarks
    }
}
