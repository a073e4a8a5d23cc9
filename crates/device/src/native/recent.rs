//! Remembers the native tiers of recent kernels, so that a program that is built again keeps its code and its heat.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use weftcl_host::os::PerProcess;

use super::Variants;

/// The most kernels that are kept, and the most instructions that they have together.
const MAX_KERNELS: usize = 256;
const MAX_INSTRUCTIONS: usize = 100_000;

/// The latest comes first.
static RECENT: PerProcess<Mutex<VecDeque<Arc<Variants>>>> = PerProcess::new(Mutex::default);

/// Returns the tier of an equal kernel, or else this one.
pub fn shared(new: Variants) -> Arc<Variants> {
    let mut recent = RECENT.get().lock();
    let is_equal = |it: &Arc<Variants>| {
        (it.fingerprint, &it.name, it.settings) == (new.fingerprint, &new.name, new.settings)
    };
    let known = recent.iter().position(is_equal).and_then(|place| recent.remove(place));
    let kernel = known.unwrap_or_else(|| Arc::new(new));
    recent.push_front(kernel.clone());
    let mut room = MAX_INSTRUCTIONS;
    let fits = |it: &&Arc<Variants>| room.checked_sub(it.plan.traits.size).map(|left| room = left).is_some();
    let kept = 1 + recent.iter().skip(1).take(MAX_KERNELS - 1).take_while(fits).count();
    recent.truncate(kept);
    kernel
}
