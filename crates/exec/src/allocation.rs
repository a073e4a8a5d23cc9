//! Zeroed memory that kernels reach by address, and that Rust never holds a reference to.

use std::alloc::Layout;
use std::ptr::NonNull;

use weftcl_builtins::Region;
use weftcl_plan::{ALIGNMENT, MARGIN, OutOfResources};

pub struct KernelAllocation {
    block: NonNull<u8>,
    layout: Layout,
    start: *mut u8,
    size: usize,
}

// SAFETY: it owns plain bytes, and hands out only raw addresses.
unsafe impl Send for KernelAllocation {}
// SAFETY: as above.
unsafe impl Sync for KernelAllocation {}

impl KernelAllocation {
    /// `purpose` names the memory in the error.
    pub fn new(size: u64, align: u64, purpose: &str) -> Result<KernelAllocation, OutOfResources> {
        KernelAllocation::padded(size, align, 0, purpose)
    }

    /// The same with [`MARGIN`] spare bytes on each side.
    pub fn with_margins(size: u64, align: u64, purpose: &str) -> Result<KernelAllocation, OutOfResources> {
        KernelAllocation::padded(size, align, MARGIN as usize, purpose)
    }

    fn padded(
        size: u64,
        align: u64,
        margin: usize,
        purpose: &str,
    ) -> Result<KernelAllocation, OutOfResources> {
        let refusal = || OutOfResources(format!("cannot allocate {size} bytes for {purpose}"));
        // Aligning by hand keeps this a calloc, whose pages cost nothing until they are touched.
        let align = align.max(ALIGNMENT).checked_next_power_of_two().ok_or_else(refusal)? as usize;
        let layout =
            Layout::array::<u8>((size as usize).saturating_add(align + 2 * margin)).map_err(|_| refusal())?;
        // SAFETY: the layout is not empty.
        let block = NonNull::new(unsafe { std::alloc::alloc_zeroed(layout) }).ok_or_else(refusal)?;
        let start = block.as_ptr().map_addr(|address| (address + margin).next_multiple_of(align));
        Ok(KernelAllocation { block, layout, start, size: size as usize })
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub fn size(&self) -> u64 {
        self.size as u64
    }

    /// The bytes that it takes from the heap, with its margins.
    pub fn footprint(&self) -> u64 {
        self.layout.size() as u64
    }

    /// # Safety
    /// The allocation must outlive every use of the region.
    pub unsafe fn region(&self) -> Region {
        // SAFETY: the bytes are ours and the caller keeps them alive.
        unsafe { Region::new(self.start, self.size, true) }
    }
}

impl Drop for KernelAllocation {
    fn drop(&mut self) {
        // SAFETY: the block came from this layout.
        unsafe { std::alloc::dealloc(self.block.as_ptr(), self.layout) };
    }
}
