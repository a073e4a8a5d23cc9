//! A context's shared virtual memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Allocation;
use super::observer::{Storage, bytes_at, observer};
use crate::device::Region;

#[derive(Default)]
pub struct SvmHeap(Mutex<Allocations>);

#[derive(Default)]
struct Allocations {
    by_address: BTreeMap<usize, Arc<Allocation>>,
    snapshot: Option<Arc<SvmSnapshot>>,
}

/// The allocations that a launch may reach through stored pointers. It keeps them alive, so a
/// `clSVMFree` that comes too early does no harm.
pub struct SvmSnapshot {
    pub regions: Arc<[Region]>,
    _allocations: Vec<Arc<Allocation>>,
}

impl SvmHeap {
    pub fn insert(&self, allocation: Allocation) {
        if let Some(observer) = observer() {
            observer.allocated(Storage::Svm, bytes_at(allocation.address(), allocation.size()));
        }
        let mut heap = self.0.lock();
        heap.by_address.insert(allocation.address(), Arc::new(allocation));
        heap.snapshot = None;
    }

    /// Tells whether an allocation started there.
    pub fn free(&self, address: usize) -> bool {
        let mut heap = self.0.lock();
        heap.snapshot = None;
        let Some(allocation) = heap.by_address.remove(&address) else { return false };
        drop(heap);
        if let Some(observer) = observer() {
            observer.freed(bytes_at(address, allocation.size()));
        }
        true
    }

    /// The allocation that holds an address, or ends just before it.
    pub fn find(&self, address: usize) -> Option<Arc<Allocation>> {
        let heap = self.0.lock();
        let (start, allocation) = heap.by_address.range(..=address).next_back()?;
        (address - start <= allocation.size()).then(|| allocation.clone())
    }

    /// The allocation that holds the byte at an address, and how many of its bytes start there.
    pub fn containing(&self, address: usize) -> Option<(Arc<Allocation>, usize)> {
        let allocation = self.find(address)?;
        let left = allocation.address() + allocation.size() - address;
        (left > 0).then_some((allocation, left))
    }

    pub(super) fn snapshot(&self) -> Option<Arc<SvmSnapshot>> {
        let Allocations { by_address, snapshot } = &mut *self.0.lock();
        let take = || {
            let allocations: Vec<_> = by_address.values().cloned().collect();
            Arc::new(SvmSnapshot {
                regions: allocations.iter().map(|each| region(each)).collect(),
                _allocations: allocations,
            })
        };
        (!by_address.is_empty()).then(|| snapshot.get_or_insert_with(take).clone())
    }
}

impl SvmSnapshot {
    pub fn holds(&self, region: Region) -> bool {
        self.regions
            .binary_search_by_key(&region.start(), Region::start)
            .is_ok_and(|index| self.regions[index] == region)
    }
}

/// Whoever launches with the region must hold a snapshot that has it.
pub(super) fn region(allocation: &Allocation) -> Region {
    // SAFETY: the snapshot keeps the bytes allocated, and nothing makes a reference to them.
    unsafe {
        Region::new(std::ptr::with_exposed_provenance_mut(allocation.address()), allocation.size(), true)
    }
}
