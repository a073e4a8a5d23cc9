//! The memory behind buffers, images and SVM.

use std::alloc::{self, Layout};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use weftcl_exec::{Spare, empty_reserve};
use weftcl_host::os::Pages;
use weftcl_profile::profile;

use crate::sys::CL_MEM_OBJECT_ALLOCATION_FAILURE;
use crate::{Device, Result, error};

/// The size of the largest OpenCL type, `long16`.
pub const ALIGNMENT: usize = 128;
/// Unused bytes after each allocation. Some heaps leave none, and then a pointer to the end of one allocation, or an
/// access that runs over it, would belong to the next.
const GAP: usize = ALIGNMENT;
const HUGE_PAGE: usize = 2 << 20;

/// Bytes that are only ever reached through raw addresses. They are zero, or what the same context left there.
pub struct Allocation {
    address: usize,
    size: usize,
    block: Provenance,
    _charge: Option<Charge>,
}

/// A part of a device's memory, which is given back when this is dropped.
struct Charge(Arc<Device>, u64);

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.allocated.fetch_sub(self.1, Relaxed);
    }
}

enum Provenance {
    Heap(Layout),
    /// The option is `None` only during the drop.
    Large(Option<Pages>, Weak<PagePool>),
}

/// A context's large blocks that are free. Reusing one spares the system's work of mapping and clearing it.
#[derive(Default)]
pub struct PagePool(Mutex<Vec<(usize, Arc<Spare<Pages>>)>>);

impl PagePool {
    /// Takes the latest one, which is the warmest.
    fn take(&self, length: usize) -> Option<Pages> {
        let mut blocks = self.0.lock();
        let place = blocks.iter().rposition(|(own, _)| (length..=length + length / 8).contains(own))?;
        blocks.remove(place).1.take()
    }

    fn keep(&self, pages: Pages) {
        let (length, spare) = (pages.length(), Spare::empty());
        let _ = spare.keep(pages, length as u64);
        let mut blocks = self.0.lock();
        blocks.push((length, spare));
        blocks.retain(|(_, spare)| !spare.is_evicted());
    }
}

impl Allocation {
    /// `alignment` is a power of two of at most a page.
    pub fn new(size: usize, alignment: usize, pool: &Arc<PagePool>) -> Result<Allocation> {
        let layout = Layout::from_size_align(size.saturating_add(GAP), alignment.max(ALIGNMENT)).ok();
        let attempt = || match layout? {
            layout if size < HUGE_PAGE => Allocation::small(size, layout),
            layout => Allocation::large(size, layout.align(), pool),
        };
        let after_making_room = || {
            empty_reserve();
            attempt()
        };
        let failure = || error!(CL_MEM_OBJECT_ALLOCATION_FAILURE, "could not allocate {size} bytes");
        attempt().or_else(after_making_room).ok_or_else(failure)
    }

    /// Counts the bytes against the memory of the first of the devices that has room.
    pub fn charged_to(mut self, devices: &[Arc<Device>]) -> Result<Allocation> {
        let (Some(limit), size) = (profile().limits.global_bytes, self.size as u64) else { return Ok(self) };
        let take = |taken: u64| Some(taken + size).filter(|&total| total <= limit);
        let device =
            devices.iter().find(|device| device.allocated.fetch_update(Relaxed, Relaxed, take).is_ok());
        let failure = || {
            error!(
                CL_MEM_OBJECT_ALLOCATION_FAILURE,
                "{size} more bytes do not fit in the {limit} of {}",
                profile()
            )
        };
        self._charge = Some(Charge(device.ok_or_else(failure)?.clone(), size));
        Ok(self)
    }

    fn small(size: usize, layout: Layout) -> Option<Allocation> {
        // SAFETY: the layout is not empty.
        let address = unsafe { alloc::alloc_zeroed(layout) }.expose_provenance();
        (address != 0).then(|| Allocation { address, size, block: Provenance::Heap(layout), _charge: None })
    }

    fn large(size: usize, alignment: usize, pool: &Arc<PagePool>) -> Option<Allocation> {
        // Buffers that all began on a huge page would compete for the same cache sets.
        const SKEW: usize = 4096 + 512;
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let skew = (COUNT.fetch_add(1, Ordering::Relaxed) % 8 * SKEW).next_multiple_of(alignment);
        let length = size + 8 * SKEW + HUGE_PAGE;
        let pages = pool.take(length).or_else(|| Pages::new(length).ok())?;
        let address = pages.start().next_multiple_of(HUGE_PAGE) + skew;
        Some(Allocation {
            address,
            size,
            block: Provenance::Large(Some(pages), Arc::downgrade(pool)),
            _charge: None,
        })
    }

    pub fn address(&self) -> usize {
        self.address
    }

    pub fn size(&self) -> usize {
        self.size
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        match &mut self.block {
            // SAFETY: the block came from this layout, and whoever uses it holds this value.
            Provenance::Heap(layout) => unsafe {
                alloc::dealloc(std::ptr::with_exposed_provenance_mut(self.address), *layout)
            },
            Provenance::Large(pages, pool) => {
                pool.upgrade().zip(pages.take()).map_or((), |(pool, pages)| pool.keep(pages))
            }
        }
    }
}
