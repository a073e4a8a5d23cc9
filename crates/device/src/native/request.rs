//! Tracks one attempt to get native code, so that threads can wait for it or retry it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Once, OnceLock};
use std::time::{Duration, Instant};

use weftcl_host::os::lock::Mutex;
use weftcl_host::os::{self, PerProcess};

/// The longest wait for code that is on its way.
pub const PATIENCE: Duration = Duration::from_secs(20);

/// A request, and a function that is called at exit and says how long to wait for it.
type Awaited = (Arc<CompileRequest>, Box<dyn Fn() -> Duration + Send>);

static AWAITED_AT_EXIT: PerProcess<Mutex<Vec<Awaited>>> = PerProcess::new(Mutex::default);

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
    is_overdue: AtomicBool,
    lock: Mutex<()>,
    has_ended: Condvar,
}

impl CompileRequest {
    pub fn new(effort: Effort) -> Arc<CompileRequest> {
        let (wasted, is_overdue, lock, has_ended) = Default::default();
        Arc::new(CompileRequest { effort, fork_depth: os::fork_depth(), wasted, is_overdue, lock, has_ended })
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

    pub fn has_ended(&self) -> bool {
        self.wasted.get().is_some()
    }

    /// Once it has outlasted one wait, it holds up nobody else.
    pub fn wait(&self) {
        if !self.is_overdue.load(Relaxed) {
            self.wait_until(Instant::now() + PATIENCE);
            self.is_overdue.store(true, Relaxed);
        }
    }

    fn wait_until(&self, deadline: Instant) {
        if self.fork_depth == os::fork_depth() {
            let (guard, patience) = (self.lock.lock(), deadline.saturating_duration_since(Instant::now()));
            drop(self.has_ended.wait_timeout_while(guard, patience, |()| !self.has_ended()));
        }
    }

    pub fn await_at_exit(self: &Arc<Self>, patience: impl Fn() -> Duration + Send + 'static) {
        static HANDLER: Once = Once::new();
        if os::THREADS_RUN_AT_EXIT {
            let mut all = AWAITED_AT_EXIT.get().lock();
            all.retain(|(request, _)| !request.has_ended());
            all.push((self.clone(), Box::new(patience)));
            drop(all);
            HANDLER.call_once(|| {
                os::at_exit(|| {
                    let (all, start) = (std::mem::take(&mut *AWAITED_AT_EXIT.get().lock()), Instant::now());
                    all.iter()
                        .for_each(|(request, patience)| request.wait_until(start + patience().min(PATIENCE)));
                })
            });
        }
    }
}
