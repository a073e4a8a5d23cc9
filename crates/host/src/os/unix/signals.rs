//! Keeps the host's signals from the driver's threads, and the driver's from the host.

use std::time::Duration;

use crate::os::system::take_signal;

pub fn set_of(signals: impl IntoIterator<Item = libc::c_int>) -> libc::sigset_t {
    // SAFETY: zero is a valid signal set, and the calls only change that.
    unsafe {
        let mut set = std::mem::zeroed();
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

/// Blocks all signals but those that a thread causes itself.
pub fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: zero is a valid signal set, and the calls only use the sets that they are given.
    let before = unsafe {
        let (mut blocked, mut before) = std::mem::zeroed();
        libc::sigfillset(&mut blocked);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        before
    };
    let result = work();
    // SAFETY: as above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut()) };
    result
}

/// Writes to one of the host's files. If that is a broken pipe or at its size limit, no signal reaches the host.
pub fn without_signals<T>(write: impl FnOnce() -> T) -> T {
    let is_pending = |signal| {
        // SAFETY: zero is a valid signal set, and the calls only use the set that they are given.
        unsafe {
            let mut pending = std::mem::zeroed();
            libc::sigpending(&mut pending);
            libc::sigismember(&pending, signal) == 1
        }
    };
    with_signals_blocked(|| {
        let ours = [libc::SIGPIPE, libc::SIGXFSZ].map(|signal| (!is_pending(signal)).then_some(signal));
        let result = write();
        for signal in ours.into_iter().flatten() {
            take_signal(&set_of([signal]), Duration::ZERO);
        }
        result
    })
}
