//! Moves the allowed bytes of one work-item's load or store, for both tiers.

use std::ops::Range;

use weftcl_builtins::pointer;

/// A load or store of which only the bytes `inside` are allowed. They are counted from its address.
pub struct PartialAccess {
    pub address: u64,
    pub inside: Range<usize>,
}

impl PartialAccess {
    /// Loads the access's value number `index`, with zero for the bytes that are not allowed.
    ///
    /// # Safety
    /// The allowed bytes must be readable, and `value` must have room for `size` bytes.
    pub unsafe fn load(&self, index: usize, size: usize, value: *mut u8) {
        // SAFETY: as the caller promises.
        unsafe {
            value.write_bytes(0, size);
            if let Some((memory, part)) = self.part_of(index, size) {
                value.add(part.start).copy_from_nonoverlapping(memory, part.len());
            }
        }
    }

    /// # Safety
    /// The allowed bytes must be writable, and `value` must hold `size` bytes.
    pub unsafe fn store(&self, index: usize, size: usize, value: *const u8) {
        if let Some((memory, part)) = self.part_of(index, size) {
            // SAFETY: as the caller promises.
            unsafe { memory.copy_from_nonoverlapping(value.add(part.start), part.len()) };
        }
    }

    /// Where the allowed bytes of one value are in memory, and in the value.
    fn part_of(&self, index: usize, size: usize) -> Option<(*mut u8, Range<usize>)> {
        let first = index * size;
        let (start, end) = (self.inside.start.max(first), self.inside.end.min(first + size));
        (start < end).then(|| (pointer(self.address.wrapping_add(start as u64)), start - first..end - first))
    }
}
