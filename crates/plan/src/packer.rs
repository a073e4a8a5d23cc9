//! Lays objects out in a block of memory.

/// The alignment of `long16`, which is the most that a type of OpenCL C needs.
pub const ALIGNMENT: u64 = 128;

/// The idle lanes of a batch may read this far beside local or private memory, and write back what they read.
pub const MARGIN: u64 = 4096;

/// Gives out offsets for objects that follow each other.
#[derive(Clone, Copy, Debug)]
pub struct Packer {
    /// Saturates, so that an absurd size fails a later comparison with a limit.
    pub size: u64,
    pub align: u64,
}

impl Default for Packer {
    fn default() -> Packer {
        Packer { size: 0, align: 1 }
    }
}

impl Packer {
    pub fn place(&mut self, size: u64, align: u64) -> u64 {
        let offset = self.size.checked_next_multiple_of(align.max(1)).unwrap_or(u64::MAX);
        self.size = offset.saturating_add(size);
        self.align = self.align.max(align);
        offset
    }
}
