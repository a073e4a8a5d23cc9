//! Threads, signals, descriptors, clocks and per-process state, done so that the host does not notice.

mod cpus;

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
use std::thread;

pub use self::cpus::cpu_count;
use crate::float_mode::DefaultFloatMode;

/// Enough for compiler passes, native kernels and the application's callbacks.
const STACK_SIZE: usize = 16 << 20;

/// Starts a thread that has none of the host's signals, nor the caller's floating-point mode or pinning.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let work = cpus::unpinned(work);
    undisturbed(|| builder(name).spawn(work)).map(drop)
}

/// Runs `work` on a thread of its own, because the caller's stack may be small.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> io::Result<T> {
    let work = cpus::unpinned(work);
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
            // SAFETY: as above. With a time limit of zero, the call only takes a signal that is pending.
            unsafe {
                let mut only = std::mem::zeroed();
                libc::sigaddset(&mut only, signal);
                libc::sigtimedwait(&only, std::ptr::null_mut(), &std::mem::zeroed());
            }
        }
        result
    })
}

/// A host that has closed a standard stream may still write to its number, or count on getting it back.
pub fn above_standard_streams(file: impl Into<OwnedFd>) -> io::Result<File> {
    let file = file.into();
    // A duplicate is never numbered below 3.
    Ok(if file.as_raw_fd() < 3 { file.try_clone()? } else { file }.into())
}

/// Whether the heap could give this much now. Asked before work whose many allocations would end the host
/// if one failed.
pub fn has_room(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let has_room = probe.try_reserve_exact(bytes).is_ok();
    std::hint::black_box(probe);
    has_room
}

/// Whether the process has any memory at an address. It need not be readable.
pub fn is_mapped(address: usize) -> bool {
    // SAFETY: the call only looks at the page tables, and writes one byte for the one page.
    let result = unsafe {
        let page = address & !(libc::sysconf(libc::_SC_PAGESIZE) as usize - 1);
        libc::mincore(std::ptr::without_provenance_mut(page), 1, &mut 0)
    };
    result == 0 || io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM)
}

/// Nanoseconds on `CLOCK_MONOTONIC`, which is both the host's timer and the device's.
pub fn now() -> u64 {
    nanos_on(libc::CLOCK_MONOTONIC)
}

/// The nanoseconds for which the process's threads have computed.
pub fn cpu_time() -> u64 {
    nanos_on(libc::CLOCK_PROCESS_CPUTIME_ID)
}

pub fn thread_id() -> u64 {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::gettid() as u64 }
}

#[inline]
fn nanos_on(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

static FORKS: AtomicU64 = AtomicU64::new(0);

/// The memory that this process may use.
pub fn memory_bytes() -> u64 {
    // SAFETY: the call has no preconditions.
    let [pages, size] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    let quota =
        std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|text| text.trim().parse().ok());
    ((pages.max(0) * size) as u64).min(quota.unwrap_or(u64::MAX))
}

/// How many forks lie between the process that loaded the driver and this one.
pub fn fork_depth() -> u64 {
    FORKS.load(Ordering::Relaxed)
}

/// A value that is made at first use and never dropped. A forked child makes its own, since the
/// parent's threads are gone there and may have left locks held.
pub struct PerProcess<T> {
    current: AtomicPtr<(u64, T)>,
    make: fn() -> T,
}

impl<T: Sync + Send> PerProcess<T> {
    pub const fn new(make: fn() -> T) -> PerProcess<T> {
        PerProcess { current: AtomicPtr::new(std::ptr::null_mut()), make }
    }

    pub fn get(&'static self) -> &'static T {
        loop {
            let current = self.current.load(Ordering::Acquire);
            // SAFETY: the pointer is null or came from a box that is never freed.
            match unsafe { current.as_ref() } {
                Some((depth, value)) if *depth == fork_depth() => return value,
                _ => self.replace(current),
            }
        }
    }

    /// The loser of a race leaks its value.
    #[cold]
    fn replace(&self, old: *mut (u64, T)) {
        extern "C" fn count_fork() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        static COUNTING: std::sync::Once = std::sync::Once::new();
        COUNTING.call_once(|| {
            // SAFETY: the handler only touches an atomic, and the library is never unloaded.
            unsafe { libc::pthread_atfork(None, None, Some(count_fork)) };
        });
        let new = Box::into_raw(Box::new((fork_depth(), (self.make)())));
        let _ = self.current.compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire);
    }
}
