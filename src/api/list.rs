//! Arrays of the application. A list is made once from a pointer and its count, and is safe from then on.

use weftcl_runtime::sys::*;
use weftcl_runtime::{Result, ensure};

use super::info::Plain;
use super::pointer::In;

/// It may be null whatever its count, and need not be aligned.
pub struct List<'call, T> {
    start: &'call In<T>,
    count: usize,
}

pub type SizeThenBytes<'call> = List<'call, u8>;
pub type BytesThenSize<'call> = List<'call, u8>;

impl<T> Clone for List<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T> Copy for List<'_, T> {}

impl<'call, T> List<'call, T> {
    pub const NULL: List<'call, T> = List { start: &In::NULL, count: 0 };

    /// # Safety
    /// The pointer must be null, or have so many items behind it for as long as it is borrowed.
    pub unsafe fn new(start: &'call In<T>, count: usize) -> Self {
        List { start, count }
    }

    /// # Safety
    /// As for [`List::new`].
    pub unsafe fn after_count(count: &cl_uint, start: &'call In<T>) -> Self {
        List { start, count: *count as usize }
    }

    /// # Safety
    /// As for [`List::new`].
    pub unsafe fn after_size(size: &usize, start: &'call In<T>) -> Self {
        List { start, count: *size }
    }

    /// # Safety
    /// As for [`List::new`].
    pub unsafe fn before_size(start: &'call In<T>, size: &usize) -> Self {
        List { start, count: *size }
    }

    pub fn start(self) -> In<T> {
        *self.start
    }

    pub fn is_null(self) -> bool {
        self.start.is_null()
    }

    /// As the application gave it.
    pub fn count(self) -> usize {
        self.count
    }

    /// A null list has no items.
    pub fn iter(self) -> impl ExactSizeIterator<Item = T> + use<'call, T> {
        // SAFETY: whoever made the list vouches for this many.
        (0..if self.is_null() { 0 } else { self.count }).map(move |index| unsafe { self.start.item(index) })
    }

    /// The items of a list that is either null with a count of zero, or neither.
    pub fn optional(
        self,
        code: cl_int,
        name: &str,
    ) -> Result<impl ExactSizeIterator<Item = T> + use<'call, T>> {
        let (address, count) = (self.start.address(), self.count);
        ensure!(self.is_null() == (count == 0), code, "{name} is {address:#x} and its count is {count}");
        Ok(self.iter())
    }

    pub fn required(self, name: &str) -> Result<impl ExactSizeIterator<Item = T> + use<'call, T>> {
        ensure!(!self.is_null() && self.count > 0, CL_INVALID_VALUE, "{name} is null or empty");
        Ok(self.iter())
    }
}

impl<'call> List<'call, u8> {
    /// The value that the bytes hold, unless they are null or of another size.
    pub fn value<T: Plain>(self) -> Option<T> {
        let bytes = self.bytes().filter(|bytes| bytes.len() == size_of::<T>())?;
        // SAFETY: there are enough bytes, and any bits are a plain value.
        Some(unsafe { bytes.as_ptr().cast::<T>().read_unaligned() })
    }

    pub fn bytes(self) -> Option<&'call [u8]> {
        let start = std::ptr::with_exposed_provenance(self.start.address());
        // SAFETY: whoever made the list vouches for this many.
        (!self.is_null() && isize::try_from(self.count).is_ok())
            .then(|| unsafe { std::slice::from_raw_parts(start, self.count) })
    }
}
