//! Keeps the memory that threads need for a kernel between its launches.

use parking_lot::Mutex;

use super::OutOfResources;

/// A workspace that holds more memory than this is not kept.
const MAX_IDLE_BYTES: u64 = 64 << 20;

/// Workspaces are boxed because one is taken and put back for every chunk of a launch.
pub struct Shelf<T>(Mutex<Vec<Box<T>>>);

impl<T> Default for Shelf<T> {
    fn default() -> Shelf<T> {
        Shelf(Mutex::default())
    }
}

impl<T> Shelf<T> {
    pub fn take(&self, make: impl FnOnce() -> Result<T, OutOfResources>) -> Result<Box<T>, OutOfResources> {
        let idle = self.0.lock().pop();
        idle.map_or_else(|| make().map(Box::new), Ok)
    }

    pub fn put_back(&self, workspace: Box<T>, bytes: u64) {
        if bytes <= MAX_IDLE_BYTES {
            self.0.lock().push(workspace);
        }
    }
}
