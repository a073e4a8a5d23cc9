//! Threads that inherit nothing from the host's.

use std::{io, thread};

use super::system::{stay_loaded, unpinned, with_signals_blocked};
use crate::cpu::DefaultFloatMode;

/// Enough for compiler passes and the application's callbacks.
const STACK_SIZE: usize = 16 << 20;

/// Starts a thread that has none of the host's signals, nor the caller's floating-point mode or pinning.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    stay_loaded();
    let work = unpinned(work);
    undisturbed(|| builder(name).spawn(work)).map(drop)
}

/// Runs `work` on a thread of its own, because the caller's stack may be small.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> io::Result<T> {
    let work = unpinned(work);
    thread::scope(|scope| {
        let thread = undisturbed(|| builder("weftcl-build").spawn_scoped(scope, work))?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// A new thread inherits both settings.
fn undisturbed<T>(start: impl FnOnce() -> T) -> T {
    let _mode = DefaultFloatMode::enter();
    with_signals_blocked(start)
}

fn builder(name: &str) -> thread::Builder {
    thread::Builder::new().name(name.into()).stack_size(STACK_SIZE)
}
