//! The memory that a launch reaches through addresses that no argument gave it.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use super::Region;

/// Knows the allocations that are alive.
pub trait Directory: Debug + Send + Sync {
    /// The allocation that holds the byte at an address.
    fn lease(&self, address: u64) -> Option<Lease>;
    /// The allocation that starts nearest below an address. It may be gone already, so it only serves messages.
    fn below(&self, address: u64) -> Option<Region>;
}

/// A region, and what keeps its bytes allocated.
pub struct Lease {
    pub region: Region,
    pub owner: Arc<dyn Any + Send + Sync>,
}

/// The allocations that one thread has found while it runs a chunk. They stay allocated until it is cleared.
#[derive(Default)]
pub struct Reached {
    last: Option<Region>,
    /// By start and size, since buffers in the application's memory may overlap.
    leases: BTreeMap<(u64, u64), Lease>,
    /// Those whose place another has taken.
    replaced: Vec<Lease>,
}

impl Reached {
    pub fn find(&mut self, address: u64, directory: &dyn Directory) -> Option<Region> {
        let holds_it = |region: &Region| region.contains(address, 1);
        let known = || self.leases.range(..=(address, u64::MAX)).next_back().map(|(_, lease)| lease.region);
        let region = match self.last.filter(holds_it).or_else(|| known().filter(holds_it)) {
            Some(region) => region,
            None => self.keep(directory.lease(address)?),
        };
        Some(*self.last.insert(region))
    }

    fn keep(&mut self, lease: Lease) -> Region {
        let (region, owner) = (lease.region, Arc::as_ptr(&lease.owner));
        let old = self.leases.insert((region.start(), region.size()), lease);
        self.replaced.extend(old.filter(|old| !std::ptr::addr_eq(Arc::as_ptr(&old.owner), owner)));
        region
    }

    #[inline]
    pub fn clear(&mut self) {
        if self.last.is_some() {
            *self = Reached::default();
        }
    }
}
