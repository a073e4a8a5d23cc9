//! Says why a kernel is slower here than it might be.

use weftcl_host::config::Native;

use super::Launch;

/// Fewer work-items side by side do not fill a vector register.
const FEW_ITEMS: u64 = 8;
const MANY_SCATTERED_PERCENT: u8 = 25;
const FEW_ACTIVE_PERCENT: u64 = 50;

impl Launch {
    /// Returns the remarks. Each starts with its kind and a colon.
    pub fn remarks(&self, is_watched: bool) -> Vec<String> {
        let (prepared, mut remarks) = (self.prepared(), Vec::new());
        if is_watched {
            remarks.push("not compiled: a check is on".into());
        } else if self.kernel().settings.native == Native::Off {
            remarks.push("not compiled: WEFTCL_NATIVE is off".into());
        } else if !self.is_native() {
            remarks.push(format!("not compiled: {}", prepared.variants.why_interpreted(&self.invocation())));
        }
        remarks
            .extend(prepared.variants.verdicts(&self.invocation()).iter().map(|it| format!("trial: {it}")));
        let scattered = prepared.plan.traits.scattered_percent[usize::from(self.grid.axis)];
        if scattered >= MANY_SCATTERED_PERCENT {
            remarks.push(format!(
                "gathers: in about {scattered}% of its accesses, neighbouring work-items are far apart"
            ));
        }
        let (items, active) =
            (self.grid.items_per_unit(), prepared.interpreter.lane_use.percent().unwrap_or(100));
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
