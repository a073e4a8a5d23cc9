//! The memory that a launch reaches beyond the objects that its arguments name.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use weftcl_builtins::Region;

use crate::Argument;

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
    /// The allocation at an address, if it lives as long as the directory and so needs no lease.
    fn held(&self, _address: u64) -> Option<Region> {
        None
    }
}

/// Holds the allocations that some arguments point into, for launches that will probably use them through other pointers.
#[derive(Debug)]
pub struct ArgumentsFirst {
    leases: Vec<Lease>,
    all: Arc<dyn Directory>,
}

impl ArgumentsFirst {
    pub fn new(arguments: &[Argument], all: Arc<dyn Directory>) -> ArgumentsFirst {
        let leases = arguments.iter().filter_map(|argument| all.lease(argument.region()?.start())).collect();
        ArgumentsFirst { leases, all }
    }
}

impl Directory for ArgumentsFirst {
    fn lease(&self, address: u64) -> Option<Lease> {
        self.all.lease(address)
    }

    fn below(&self, address: u64) -> Option<Region> {
        self.all.below(address)
    }

    fn held(&self, address: u64) -> Option<Region> {
        self.leases.iter().map(|lease| lease.region).find(|region| region.contains(address, 1))
    }
}

/// A region, and what keeps its bytes allocated.
#[derive(Debug)]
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
            None => directory.held(address).or_else(|| Some(self.keep(directory.lease(address)?)))?,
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
        if self.last.take().is_some() && !self.leases.is_empty() {
            *self = Reached::default();
        }
    }
}
