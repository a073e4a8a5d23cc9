//! Keeps the bytes that a thread overwrites, so that its work can be taken back and done again as native code.

use weftcl_builtins::pointer;

/// The most memory that a log takes.
const CAPACITY: usize = 32 << 20;

#[derive(Default)]
pub struct UndoLog {
    /// The address and the length of each write, in their order.
    writes: Vec<(u64, usize)>,
    old_bytes: Vec<u8>,
    is_open: bool,
}

impl UndoLog {
    pub fn opened() -> UndoLog {
        UndoLog { is_open: true, ..UndoLog::default() }
    }

    /// Whether it still holds every write since it was opened.
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// Whether it will soon have to give up.
    pub fn is_nearly_full(&self) -> bool {
        self.size() > CAPACITY / 2
    }

    fn size(&self) -> usize {
        size_of_val(&self.writes[..]) + self.old_bytes.len()
    }

    /// # Safety
    /// The bytes must be readable now, and writable whenever [`UndoLog::undo`] is called.
    #[inline]
    pub unsafe fn save(&mut self, address: u64, length: usize) {
        // A sum that is kept in memory is written again and again.
        if !self.is_open || self.writes.last() == Some(&(address, length)) {
            return;
        }
        if self.size() > CAPACITY
            || self.old_bytes.try_reserve(length).and(self.writes.try_reserve(1)).is_err()
        {
            return *self = UndoLog::default();
        }
        self.writes.push((address, length));
        // SAFETY: the caller vouches for the source, and the vector has just made room.
        unsafe {
            self.old_bytes.as_mut_ptr_range().end.copy_from_nonoverlapping(pointer(address), length);
            self.old_bytes.set_len(self.old_bytes.len() + length);
        }
    }

    pub fn undo(self) {
        let mut end = self.old_bytes.len();
        for &(address, length) in self.writes.iter().rev() {
            end -= length;
            // SAFETY: whoever saved the bytes has vouched for them.
            unsafe {
                pointer::<u8>(address).copy_from_nonoverlapping(self.old_bytes[end..].as_ptr(), length)
            };
        }
    }
}
