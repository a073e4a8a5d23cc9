//! Keeps the memory that threads need for a kernel between its chunks and launches.

use std::sync::Arc;

use thread_local::ThreadLocal;

use super::OutOfResources;
use super::reserve::Spare;

/// Sizes are counted in steps of this, so that a workspace that grows a little does not trouble the reserve.
const GRAIN: u64 = 64 << 10;

/// Each thread has a workspace of its own. It is boxed because it is taken and put back for every chunk.
pub struct Shelf<T: Send>(ThreadLocal<Arc<Spare<Box<T>>>>);

impl<T: Send> Default for Shelf<T> {
    fn default() -> Shelf<T> {
        Shelf(ThreadLocal::new())
    }
}

impl<T: Send + 'static> Shelf<T> {
    pub fn take(&self, make: impl FnOnce() -> Result<T, OutOfResources>) -> Result<Box<T>, OutOfResources> {
        self.0.get().and_then(|spare| spare.take()).map_or_else(|| make().map(Box::new), Ok)
    }

    pub fn put_back(&self, workspace: Box<T>, bytes: u64) {
        self.0.get_or(Spare::empty).keep(workspace, (bytes + 1).next_multiple_of(GRAIN));
    }
}
