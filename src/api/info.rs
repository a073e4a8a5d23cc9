//! The protocol of the `clGet*Info` calls, in one place.

use weftcl_frontend::features::Versioned;
use weftcl_runtime::ImageFormat;

use super::prelude::*;

/// A C value that a query may return, or an argument may hold.
///
/// # Safety
/// It must have no padding, and any bits must be a valid one.
pub unsafe trait Plain: Copy {}

macro_rules! plain {
    ($($ty:ty),*) => {$(
        // SAFETY: these are integers, or structs of integers with no gap between them.
        unsafe impl Plain for $ty {}
    )*};
}
plain!(u8, i32, u32, u64, usize, cl_name_version, ImageFormat);

// SAFETY: a handle is an address that is looked up before any use.
unsafe impl<T> Plain for Handle<T> {}

/// Where an answer goes: the last three arguments of a query.
pub struct Reply(usize, Out<u8>, Out<usize>);

impl Reply {
    /// # Safety
    /// `value` must be null, or have that much room.
    pub unsafe fn new(room: &usize, value: &Out<u8>, size: &Out<usize>) -> Reply {
        Reply(*room, *value, *size)
    }

    /// The bytes that the value may have, if it is wanted.
    pub fn room(&self) -> Option<usize> {
        (!self.1.is_null()).then_some(self.0)
    }

    /// For a query whose value is a list of places, which the application has put there.
    pub fn places(self, count: usize) -> Result<Vec<Out<u8>>> {
        self.reserve(count * size_of::<usize>())?;
        // SAFETY: the room for that many has just been checked.
        let places = unsafe { self.1.cast() }.as_input();
        // SAFETY: as above.
        Ok(unsafe { List::new(&places, count) }.iter().collect())
    }

    /// Reports the size, and checks that there is room if the value is wanted.
    fn reserve(&self, size: usize) -> Result<()> {
        let Reply(room, value, size_ret) = *self;
        ensure!(
            value.is_null() || room >= size,
            CL_INVALID_VALUE,
            "the answer has {size} bytes, and there is room for {room}"
        );
        size_ret.set(size);
        Ok(())
    }

    pub fn list<T: Plain>(self, values: &[T]) -> Result<()> {
        self.reserve(size_of_val(values))?;
        // SAFETY: the room has just been checked.
        unsafe { self.1.cast().set_all(values.iter().copied()) };
        Ok(())
    }

    pub fn value(self, value: impl Plain) -> Result<()> {
        self.list(&[value])
    }

    pub fn uint(self, value: cl_uint) -> Result<()> {
        self.value(value)
    }

    pub fn ulong(self, value: cl_ulong) -> Result<()> {
        self.value(value)
    }

    pub fn size(self, value: usize) -> Result<()> {
        self.value(value)
    }

    pub fn flag(self, value: bool) -> Result<()> {
        self.uint(value.into())
    }

    pub fn empty(self) -> Result<()> {
        self.reserve(0)
    }

    pub fn text(self, text: impl AsRef<[u8]>) -> Result<()> {
        self.list(&[text.as_ref(), b"\0"].concat())
    }

    pub fn handles<T: Object>(self, objects: &[Arc<T>]) -> Result<()> {
        self.list(&objects.iter().map(|object| object.handle()).collect::<Vec<_>>())
    }

    pub fn names(self, items: impl IntoIterator<Item = Versioned>) -> Result<()> {
        self.text(items.into_iter().map(|(name, _)| name).collect::<Vec<_>>().join(" "))
    }

    pub fn versioned(self, items: impl IntoIterator<Item = Versioned>) -> Result<()> {
        let entry = |(text, version): Versioned| {
            let mut name = [0; 64];
            name[..text.len()].copy_from_slice(text.as_bytes());
            cl_name_version { version, name }
        };
        self.list(&items.into_iter().map(entry).collect::<Vec<_>>())
    }

    pub fn unknown(self, name: cl_uint) -> Result<()> {
        bail!(CL_INVALID_VALUE, "{name:#x} is not a known query")
    }
}
