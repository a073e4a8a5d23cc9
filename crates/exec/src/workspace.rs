//! Keeps the memory that threads need for a kernel between its chunks and launches.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use once_cell::race::OnceBox;
use once_cell::sync::Lazy;
use weftcl_host::config::settings;
use weftcl_host::os;
use weftcl_plan::OutOfResources;

use super::reserve::Spare;

/// Sizes are counted in steps of this, so that a workspace that grows a little does not trouble the reserve.
const GRAIN: u64 = 64 << 10;

/// Has a slot for each thread that may compute, and one for the host. A thread tries its own slot first, so it usually
/// gets the workspace that is in its cache. A workspace is boxed because it is taken and put back for every chunk.
pub struct WorkspacePool<T>(Box<[PoolSlot<T>]>);

type PoolSlot<T> = OnceBox<Arc<Spare<Box<T>>>>;

impl<T> Default for WorkspacePool<T> {
    fn default() -> WorkspacePool<T> {
        static THREADS: Lazy<usize> = Lazy::new(|| settings().threads.unwrap_or_else(os::cpu_count));
        WorkspacePool((0..=*THREADS).map(|_| PoolSlot::new()).collect())
    }
}

impl<T: Send + 'static> WorkspacePool<T> {
    pub fn take(&self, make: impl FnOnce() -> Result<T, OutOfResources>) -> Result<Box<T>, OutOfResources> {
        self.slots().find_map(|slot| slot.get()?.take()).map_or_else(|| make().map(Box::new), Ok)
    }

    pub fn put_back(&self, workspace: Box<T>, bytes: u64) {
        let (bytes, mut slots) = ((bytes + 1).next_multiple_of(GRAIN), self.slots());
        // Stops at the first slot that accepts the workspace.
        slots.try_fold(workspace, |workspace, slot| {
            slot.get_or_init(|| Box::new(Spare::empty())).keep(workspace, bytes).err()
        });
    }

    /// All slots, from this thread's own on.
    #[inline]
    fn slots(&self) -> impl Iterator<Item = &PoolSlot<T>> {
        let (own, count) = (thread_number(), self.0.len());
        (own..own + count).map(move |number| self.0.get(number).unwrap_or_else(|| &self.0[number % count]))
    }
}

/// Numbers threads in the order of their first call.
#[inline]
fn thread_number() -> usize {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    thread_local! {
        // It has no destructor, so it also serves a launch from an exit handler or from a thread's destructor.
        static NUMBER: Cell<usize> = Cell::new(COUNT.fetch_add(1, Relaxed));
    }
    NUMBER.get()
}
