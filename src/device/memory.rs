//! The memory that a kernel may touch.

/// A range of real addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    start: u64,
    size: u64,
    writable: bool,
}

impl Region {
    pub const EMPTY: Region = Region { start: 0, size: 0, writable: false };

    /// # Safety
    /// The bytes must stay allocated (and writable, if said so) whenever a launch that was given the
    /// region runs, and no Rust reference to them may be alive then.
    pub unsafe fn new(start: *mut u8, size: usize, writable: bool) -> Region {
        Region { start: start.expose_provenance() as u64, size: size as u64, writable }
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// Whether all `size` bytes at `address` are inside.
    pub fn contains(&self, address: u64, size: u64) -> bool {
        size <= self.size && address.wrapping_sub(self.start) <= self.size - size
    }
}
