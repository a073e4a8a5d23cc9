//! Threads that inherit nothing from the host's.

use std::cell::Cell;
use std::{io, thread};

use super::system::{stay_loaded, unpinned, with_signals_blocked};
use crate::cpu::DefaultFloatMode;

/// Enough for compiler passes, native code and the application's callbacks.
pub const STACK_SIZE: usize = 16 << 20;

thread_local! {
    static ROLE: Cell<Option<&'static str>> = const { Cell::new(None) };
}

/// What a thread of the driver is for. Unlike the standard library, this also answers in a thread's destructors.
pub fn thread_role() -> Option<&'static str> {
    ROLE.get()
}

/// Starts a thread that has none of the host's signals, nor the caller's floating-point mode or pinning.
pub fn spawn(role: &'static str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    stay_loaded();
    let work = unpinned(in_role(role, work));
    undisturbed(|| builder(role).spawn(work)).map(drop)
}

/// Runs `work` on a thread of its own, because the caller's stack may be small.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> io::Result<T> {
    let work = unpinned(in_role("build", work));
    thread::scope(|scope| {
        let thread = undisturbed(|| builder("build").spawn_scoped(scope, work))?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// A new thread inherits both settings.
fn undisturbed<T>(start: impl FnOnce() -> T) -> T {
    let _mode = DefaultFloatMode::enter();
    with_signals_blocked(start)
}

fn in_role<T>(role: &'static str, work: impl FnOnce() -> T + Send) -> impl FnOnce() -> T + Send {
    move || {
        ROLE.set(Some(role));
        work()
    }
}

fn builder(role: &str) -> thread::Builder {
    thread::Builder::new().name(format!("weftcl-{role}")).stack_size(STACK_SIZE)
}
