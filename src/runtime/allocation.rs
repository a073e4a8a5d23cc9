//! The memory behind buffers, images and SVM.

use std::alloc::{self, Layout};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::{Result, ensure, error};
use crate::sys::CL_MEM_OBJECT_ALLOCATION_FAILURE;

/// The size of the largest OpenCL type, `long16`.
pub const ALIGNMENT: usize = 128;
const HUGE_PAGE: usize = 2 << 20;

/// Zeroed bytes, which are only ever reached through raw addresses.
pub struct Allocation {
    address: usize,
    size: usize,
    block: Block,
}

enum Block {
    Heap(Layout),
    Mapping { start: usize, length: usize },
}

impl Allocation {
    /// `alignment` is a power of two of at most a page.
    pub fn new(size: usize, alignment: usize) -> Result<Allocation> {
        let failure = || error!(CL_MEM_OBJECT_ALLOCATION_FAILURE, "could not allocate {size} bytes");
        let layout = Layout::from_size_align(size.max(1), alignment.max(ALIGNMENT)).map_err(|_| failure())?;
        if size >= HUGE_PAGE {
            return Allocation::map(size, layout.align());
        }
        // SAFETY: the layout is not empty.
        let address = unsafe { alloc::alloc_zeroed(layout) }.expose_provenance();
        (address != 0).then(|| Allocation { address, size, block: Block::Heap(layout) }).ok_or_else(failure)
    }

    fn map(size: usize, alignment: usize) -> Result<Allocation> {
        // Buffers that all began on a huge page would compete for the same cache sets.
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let skew = (COUNT.fetch_add(1, Ordering::Relaxed) % 8 * (4096 + 512)).next_multiple_of(alignment);
        let length = size + skew + HUGE_PAGE;
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping touches no other memory.
        let block = unsafe { libc::mmap(std::ptr::null_mut(), length, access, kind, -1, 0) };
        ensure!(block != libc::MAP_FAILED, CL_MEM_OBJECT_ALLOCATION_FAILURE, "could not map {size} bytes");
        // SAFETY: advice changes no contents.
        unsafe { libc::madvise(block, length, libc::MADV_HUGEPAGE) };
        let start = block.expose_provenance();
        Ok(Allocation {
            address: start.next_multiple_of(HUGE_PAGE) + skew,
            size,
            block: Block::Mapping { start, length },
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
        // SAFETY: the block is freed as it was made, and whoever uses it holds this value.
        unsafe {
            match self.block {
                Block::Heap(layout) => {
                    alloc::dealloc(std::ptr::with_exposed_provenance_mut(self.address), layout)
                }
                Block::Mapping { start, length } => {
                    _ = libc::munmap(std::ptr::with_exposed_provenance_mut(start), length)
                }
            }
        }
    }
}
