//! The memory that a launch reaches beyond the objects that its arguments name.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use weftcl_builtins::Region;

/// What an access may still reach when it leaves the object that its pointer argument was given for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Nothing: the access is out of bounds.
    Object,
    /// The buffer that the object is a sub-buffer of. That is a mistake, but it works on other drivers.
    Parent(Region),
    /// Any allocation in the launch's [`Directory`]. The application should declare that it means this.
    Allocations { is_declared: bool },
}

impl Reach {
    /// All that a pointer to the object `own` may lead to, unless that is any allocation.
    pub fn extent(self, own: Region) -> Option<Region> {
        match self {
            Reach::Object => Some(own),
            Reach::Parent(parent) => Some(parent),
            Reach::Allocations { .. } => None,
        }
    }
}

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
    /// Leases whose key a different allocation has since taken.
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
