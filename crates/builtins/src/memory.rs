//! Describes the regions of memory that a kernel may touch.

/// A range of real addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    start: u64,
    size: u64,
    writable: bool,
    watched: bool,
    intent: Intent,
}

/// The access that the application declared for kernels. Only the memory check enforces it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Any,
    ReadOnly,
    WriteOnly,
}

impl Region {
    pub const EMPTY: Region =
        Region { start: 0, size: 0, writable: false, watched: false, intent: Intent::Any };

    /// # Safety
    /// The bytes must stay allocated (and writable, if said so) whenever a launch that was given the
    /// region runs, and no Rust reference to them may be alive then.
    #[inline]
    pub unsafe fn new(start: *mut u8, size: usize, writable: bool) -> Region {
        Region {
            start: start.expose_provenance() as u64,
            size: size as u64,
            writable,
            watched: false,
            intent: Intent::Any,
        }
    }

    #[inline]
    pub fn start(&self) -> u64 {
        self.start
    }

    #[inline]
    pub fn size(&self) -> u64 {
        self.size
    }

    #[inline]
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    #[inline]
    pub fn intent(&self) -> Intent {
        self.intent
    }

    #[inline]
    pub fn meant_as(self, intent: Intent) -> Region {
        Region { intent, ..self }
    }

    /// Whether the host may look at it while a kernel runs.
    pub fn is_watched(&self) -> bool {
        self.watched
    }

    #[inline]
    pub fn watched_if(self, watched: bool) -> Region {
        Region { watched, ..self }
    }

    /// The part at `offset`, or nothing if that is not inside.
    #[inline]
    pub fn part(&self, offset: u64, size: u64) -> Region {
        let start = self.start.wrapping_add(offset);
        if self.contains(start, size) { Region { start, size, ..*self } } else { Region::EMPTY }
    }

    #[inline]
    pub fn read_only(self) -> Region {
        Region { writable: false, ..self }
    }

    /// The number of offsets at which an access of `size` bytes is allowed.
    #[inline]
    pub fn valid_offsets(&self, size: u64, is_write: bool) -> u64 {
        if is_write && !self.writable { 0 } else { (self.size + 1).saturating_sub(size) }
    }

    #[inline]
    pub fn allows(&self, address: u64, size: u64, is_write: bool) -> bool {
        address.wrapping_sub(self.start) < self.valid_offsets(size, is_write)
    }

    /// The bytes from an address on that may be read, or written.
    #[inline]
    pub fn room_after(&self, address: u64, is_write: bool) -> u64 {
        self.valid_offsets(1, is_write).saturating_sub(address.wrapping_sub(self.start))
    }

    #[inline]
    pub fn overlaps(&self, other: &Region) -> bool {
        self.start < other.start + other.size && other.start < self.start + self.size
    }

    /// Whether all `size` bytes at `address` are inside.
    #[inline]
    pub fn contains(&self, address: u64, size: u64) -> bool {
        size <= self.size && address.wrapping_sub(self.start) <= self.size - size
    }
}

/// A kernel's address as a pointer. Using it is sound only after a check against a [`Region`].
#[inline(always)]
pub fn pointer<T>(address: u64) -> *mut T {
    std::ptr::with_exposed_provenance_mut(address as usize)
}
