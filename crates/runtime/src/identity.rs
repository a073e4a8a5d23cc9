//! The link from an object to the handle by which the application knows it.

use std::sync::OnceLock;

/// An object gets a handle when the application first sees it, and keeps it for life.
#[derive(Default)]
pub struct Identity(OnceLock<(usize, fn(usize))>);

impl Identity {
    pub fn handle(&self) -> Option<usize> {
        self.0.get().map(|&(handle, _)| handle)
    }

    /// `retire` is called with the handle when the object is dropped.
    pub fn assign(&self, handle: usize, retire: fn(usize)) {
        assert!(self.0.set((handle, retire)).is_ok(), "an object has one handle");
    }
}

impl Drop for Identity {
    fn drop(&mut self) {
        if let Some(&(handle, retire)) = self.0.get() {
            retire(handle);
        }
    }
}
