//! macOS. This compiles, and has never run.

mod child;

use std::ffi::{CStr, c_int};
use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

pub use self::child::Child;
pub use super::named_file::ToolFile;
pub use super::unix::{copy_if_mapped as copy_guarded, physical_memory as memory_bytes, *};
use super::{CpuFacts, LoadedLibrary};

pub fn create_scratch_file(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)
        .and_then(above_standard_streams)
}

/// The usable addresses of the calling thread's stack.
pub fn stack_bounds() -> Option<std::ops::Range<usize>> {
    // SAFETY: the calls only read the record of a thread that is alive.
    let (end, size) = unsafe {
        let thread = libc::pthread_self();
        (libc::pthread_get_stackaddr_np(thread).addr(), libc::pthread_get_stacksize_np(thread))
    };
    Some(end.checked_sub(size)?..end)
}

/// There is no way to ask for that.
pub fn die_with_parent() {}

/// Takes a blocked signal of the set, if one comes in time. Its sender is not known.
pub fn take_signal(signals: &libc::sigset_t, patience: Duration) -> Option<(c_int, bool)> {
    std::thread::sleep(patience);
    let mut pending = signals::set_of([]);
    // SAFETY: the calls only use the sets that they are given, and a pending signal is taken at once.
    unsafe {
        libc::sigpending(&mut pending);
        let is_due =
            |&signal: &c_int| [&pending, signals].iter().all(|&set| libc::sigismember(set, signal) == 1);
        let signal = (1..32).find(is_due)?;
        libc::sigwait(&signals::set_of([signal]), &mut 0);
        Some((signal, false))
    }
}

/// Threads cannot be pinned.
pub fn unpinned<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    work
}

pub fn cpu_count() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn cpu_facts() -> CpuFacts {
    CpuFacts::default()
}

pub fn prefer_huge_pages(_start: usize, _length: usize) {}

pub fn thread_id() -> u64 {
    let mut id = 0;
    // SAFETY: zero stands for this thread, and `id` is writable.
    unsafe { libc::pthread_threadid_np(0, &mut id) };
    id
}

/// A library with thread-local variables is never unloaded.
pub fn stay_loaded() {}

pub fn at_exit(work: fn()) {
    static LAST_WORK: OnceLock<fn()> = OnceLock::new();
    extern "C" fn finalise() {
        LAST_WORK.get().inspect(|work| work());
    }
    if LAST_WORK.set(work).is_ok() {
        // SAFETY: the library is never unloaded.
        unsafe { libc::atexit(finalise) };
    }
}

pub fn module_at(address: usize) -> Option<LoadedLibrary> {
    // SAFETY: zero is a valid `Dl_info`. The name that the call gives lives as long as its module is loaded.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let is_found = libc::dladdr(std::ptr::without_provenance(address), &mut info) != 0;
        let name = is_found.then(|| CStr::from_ptr(info.dli_fname))?;
        Some(LoadedLibrary { path: path_from_bytes(name.to_bytes()), base: info.dli_fbase.addr() })
    }
}

/// Memory nodes are left to the system.
pub fn spread_pages(_start: usize, _length: usize) {}

pub fn stay_near(_worker: usize, _workers: usize) {}

/// The command line of this process. Those of the processes above it are not known.
pub fn command_lines() -> Vec<Vec<String>> {
    vec![std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect()]
}
