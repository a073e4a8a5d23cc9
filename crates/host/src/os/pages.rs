//! Memory that comes straight from the system, in pages of whatever size it has.

use std::io;

use memmap2::{Mmap, MmapMut, MmapRaw};

/// Zeroed bytes that are only reached by their address.
pub struct Pages(MmapRaw);

impl Pages {
    pub fn new(length: usize) -> io::Result<Pages> {
        let pages = Pages(MmapMut::map_anon(length)?.into());
        super::prefer_huge_pages(pages.start(), length);
        super::spread_pages(pages.start(), length);
        Ok(pages)
    }

    pub fn start(&self) -> usize {
        self.0.as_mut_ptr().expose_provenance()
    }

    pub fn length(&self) -> usize {
        self.0.len()
    }
}

/// Machine code. It is never writable and executable at once.
pub struct CodePages(Mmap);

impl CodePages {
    pub fn new(code: &[u8]) -> io::Result<CodePages> {
        let mut pages = MmapMut::map_anon(code.len())?;
        pages.copy_from_slice(code);
        let pages = pages.make_exec()?;
        crate::cpu::publish_code(&pages);
        Ok(CodePages(pages))
    }

    /// Maps a file's start as code, which is how a program names the file to a profiler.
    pub fn of_file(file: &std::fs::File) -> io::Result<CodePages> {
        // SAFETY: the caller only appends to the file.
        unsafe { memmap2::MmapOptions::new().map_exec(file) }.map(CodePages)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    #[inline]
    pub fn at(&self, offset: usize) -> *const u8 {
        self.0[offset..].as_ptr()
    }
}

/// Whether the heap could give this much now. Asked before work whose many allocations would end the host
/// if one failed.
pub fn has_room(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let has_room = probe.try_reserve_exact(bytes).is_ok();
    std::hint::black_box(probe);
    has_room
}
