//! Tracks one attempt to get native code, so that threads can wait for it or retry it.

use std::sync::{Arc, Condvar, OnceLock};
use std::time::Duration;

use weftcl_host::os;
use weftcl_host::os::lock::Mutex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effort {
    CacheOnly,
    Compile,
}

pub struct CompileRequest {
    pub effort: Effort,
    fork_depth: u64,
    /// Set when the attempt has ended. It holds the time wasted, if the attempt failed for a transient reason.
    wasted: OnceLock<Option<Duration>>,
    lock: Mutex<()>,
    has_ended: Condvar,
}

impl CompileRequest {
    pub fn new(effort: Effort) -> Arc<CompileRequest> {
        let (wasted, lock, has_ended) = Default::default();
        Arc::new(CompileRequest { effort, fork_depth: os::fork_depth(), wasted, lock, has_ended })
    }

    pub fn end(&self, wasted: Option<Duration>) {
        let _guard = self.lock.lock();
        let _ = self.wasted.set(wasted);
        self.has_ended.notify_all();
    }

    /// The time that the attempt wasted, if another one may succeed.
    pub fn wasted_time(&self) -> Option<Duration> {
        *self.wasted.get()?
    }

    /// Whether the process has forked since, and so lacks the thread that was working on it.
    pub fn is_orphaned(&self) -> bool {
        self.fork_depth != os::fork_depth() && self.wasted.get().is_none()
    }

    pub fn wait(&self, patience: Duration) {
        if self.fork_depth == os::fork_depth() {
            let guard = self.lock.lock();
            drop(self.has_ended.wait_timeout_while(guard, patience, |()| self.wasted.get().is_none()));
        }
    }
}
