//! Pointer arguments. The caller of an OpenCL function promises that each is null or valid for the
//! length that the specification gives it; these types rely on that, and deal with null.

use std::ffi::{CStr, c_void};

use weftcl_runtime::sys::*;
use weftcl_runtime::{Result, ensure, error};

/// A `const T *`.
#[repr(transparent)]
pub struct In<T>(*const T);

/// A `T *` that receives results.
#[repr(transparent)]
pub struct Out<T>(*mut T);

/// A pointer that only the application looks through.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct UserData(*mut c_void);

// SAFETY: the driver never dereferences it, and OpenCL says that callbacks may run on any thread.
unsafe impl Send for UserData {}
// SAFETY: as above.
unsafe impl Sync for UserData {}

impl UserData {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }
}

impl<T> Clone for In<T> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T> Copy for In<T> {}

impl<T> Clone for Out<T> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T> Copy for Out<T> {}

impl<T> In<T> {
    pub const NULL: In<T> = In(std::ptr::null());

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn address(self) -> usize {
        self.0.expose_provenance()
    }

    pub fn get(self) -> Option<T> {
        // SAFETY: the caller's promise. These are plain C values, so a copy owns nothing.
        (!self.is_null()).then(|| unsafe { self.0.read_unaligned() })
    }

    pub fn require(self, name: &str) -> Result<T> {
        self.get().ok_or_else(|| error!(CL_INVALID_VALUE, "{name} is null"))
    }

    /// # Safety
    /// The pointer must have more than `index` items behind it.
    pub unsafe fn item(self, index: usize) -> T {
        // SAFETY: as the caller promises. These are plain C values, so a copy owns nothing.
        unsafe { self.0.add(index).read_unaligned() }
    }
}

impl In<u8> {
    /// A C string, without its terminator.
    pub fn text(&self) -> Option<&[u8]> {
        // SAFETY: the caller's promise.
        (!self.is_null()).then(|| unsafe { CStr::from_ptr(self.0.cast()) }.to_bytes())
    }
}

impl In<u64> {
    /// The words of a list up to the first zero among every `stride`th, and that zero.
    pub fn terminated(self, stride: usize) -> Vec<u64> {
        let word = |index| In(self.0.wrapping_add(index)).get();
        let end = (0..).step_by(stride).find(|&index| word(index).is_none_or(|word| word == 0));
        (0..=end.unwrap_or(0)).map_while(word).collect()
    }

    /// Pairs of a name and a value. A name that is not `known`, or comes twice, gives `code`.
    pub fn properties(self, known: &[cl_uint], code: cl_int) -> Result<Properties> {
        let words = self.terminated(2);
        for (index, pair) in words.chunks_exact(2).enumerate() {
            let name = pair[0];
            ensure!(
                known.iter().any(|&known| name == u64::from(known)),
                code,
                "{name:#x} is not a supported property"
            );
            ensure!(
                !words.iter().step_by(2).take(index).any(|&earlier| earlier == name),
                code,
                "the property {name:#x} is given twice"
            );
        }
        Ok(Properties(words))
    }
}

pub struct Properties(pub Vec<u64>);

impl Properties {
    pub fn get(&self, name: cl_uint) -> Option<u64> {
        self.0.chunks_exact(2).find(|pair| pair[0] == u64::from(name)).map(|pair| pair[1])
    }
}

impl<T> Out<T> {
    pub const NULL: Out<T> = Out(std::ptr::null_mut());

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// # Safety
    /// The pointer must be null, or have room for a `U` whenever one is read or written through the result.
    pub unsafe fn cast<U>(self) -> Out<U> {
        Out(self.0.cast())
    }

    pub fn as_input(self) -> In<T> {
        In(self.0)
    }

    /// Does nothing if the pointer is null.
    pub fn set(self, value: T) {
        // SAFETY: it has room for one.
        unsafe { self.set_all([value]) };
    }

    /// Does not advance the iterator if the pointer is null.
    ///
    /// # Safety
    /// The pointer must be null, or have room for all the values.
    pub unsafe fn set_all(self, values: impl IntoIterator<Item = T>) {
        if !self.is_null() {
            for (index, value) in values.into_iter().enumerate() {
                // SAFETY: the caller vouches for the room.
                unsafe { self.0.add(index).write_unaligned(value) };
            }
        }
    }
}
