//! The table of words that native code and the driver share.

use weftcl_codegen::{CodeLayout, FrameEntry};

/// A frame, while its code runs.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Frame(*mut u64);

impl Frame {
    /// # Safety
    /// The words must be a frame for the code's layout, and outlive every use of the result.
    pub unsafe fn new(words: *mut u64) -> Frame {
        Frame(words)
    }

    #[inline(always)]
    fn word(self, entry: FrameEntry) -> *mut u64 {
        self.0.wrapping_add(entry.fixed_index().expect("the entry is a fixed one"))
    }

    #[inline(always)]
    pub fn get(self, entry: FrameEntry) -> u64 {
        // SAFETY: every frame has its fixed words.
        unsafe { self.word(entry).read() }
    }

    #[inline(always)]
    pub fn set(self, entry: FrameEntry, word: u64) {
        // SAFETY: every frame has its fixed words.
        unsafe { self.word(entry).write(word) }
    }

    /// Does nothing if the code never reads the entry.
    pub fn set_if_used(self, layout: &CodeLayout, entry: FrameEntry, word: u64) {
        if let Some(&index) = layout.indices.get(&entry) {
            // SAFETY: the frame is for this layout.
            unsafe { self.0.add(index).write(word) }
        }
    }
}
