//! What Linux and macOS have in common.

pub mod debugging;
mod files;
mod relay;
pub mod signals;
pub mod vendors;

use std::io;

pub use self::files::*;
pub use self::relay::{Relay, exit_code};
pub use self::signals::{with_signals_blocked, without_signals};

/// The resolution of [`now`], in nanoseconds.
pub const CLOCK_RESOLUTION: u64 = 1;

/// Nanoseconds on `CLOCK_MONOTONIC`, which is both the host's timer and the device's.
pub fn now() -> u64 {
    nanos_on(libc::CLOCK_MONOTONIC)
}

/// The nanoseconds for which the process's threads have computed.
pub fn cpu_time() -> u64 {
    nanos_on(libc::CLOCK_PROCESS_CPUTIME_ID)
}

#[inline]
fn nanos_on(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn page_size() -> usize {
    // SAFETY: the call has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

pub fn physical_memory() -> u64 {
    // SAFETY: the call has no preconditions.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    pages.max(0) as u64 * page_size() as u64
}

/// Whether the process has any memory at an address. It need not be readable.
pub fn is_mapped(address: usize) -> bool {
    let page = std::ptr::without_provenance_mut(address & !(page_size() - 1));
    // SAFETY: the call only looks at the page tables, and writes one byte for the one page.
    let result = unsafe { libc::mincore(page, 1, &mut 0) };
    result == 0 || io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM)
}

/// For a system that cannot copy on the driver's behalf. Memory that goes away meanwhile still ends the process.
///
/// # Safety
/// As for `copy_guarded`.
pub unsafe fn copy_if_mapped(source: *const u8, target: *mut u8, length: usize) -> bool {
    let offsets = (0..length).step_by(page_size()).chain(length.checked_sub(1));
    let is_there = offsets.flat_map(|at| [source.addr() + at, target.addr() + at]).all(is_mapped);
    // SAFETY: the pages are there, and the caller may overwrite the target.
    is_there.then(|| unsafe { source.copy_to(target, length) }).is_some()
}

/// Does nothing, since a stack grows to wherever it is touched.
pub fn commit_stack(_bytes: std::ops::Range<usize>) {}

type ForkHandler = Option<extern "C" fn()>;

pub fn on_fork(before: ForkHandler, in_parent: ForkHandler, in_child: ForkHandler) {
    let [before, in_parent, in_child] =
        [before, in_parent, in_child].map(|handler| handler.map(|it| it as unsafe extern "C" fn()));
    // SAFETY: the handlers are plain functions, and the library is never unloaded.
    unsafe { libc::pthread_atfork(before, in_parent, in_child) };
}

/// Whether memory, processes, descriptors or disk ran out.
pub fn is_shortage(error: &io::Error) -> bool {
    use libc::{EAGAIN, EDQUOT, EFBIG, EMFILE, ENFILE, ENOMEM, ENOSPC};
    let codes = [EAGAIN, EDQUOT, EFBIG, EMFILE, ENFILE, ENOMEM, ENOSPC];
    error.raw_os_error().is_some_and(|code| codes.contains(&code))
}

/// Writes through the C library's stream, so that the text keeps its place among the host's.
pub fn write_to_c_stdout(text: &[u8]) {
    unsafe extern "C" {
        #[cfg_attr(target_os = "macos", link_name = "__stdoutp")]
        static stdout: *mut libc::FILE;
    }
    // SAFETY: the stream is the C library's, which locks it, and `text` is readable.
    without_signals(|| unsafe {
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
        libc::fflush(stdout);
    });
}

/// Looks for a function of the Python in this process. The name ends in a zero.
pub fn python_symbol(name: &str) -> Option<*mut libc::c_void> {
    let name = std::ffi::CStr::from_bytes_with_nul(name.as_bytes()).ok()?;
    // SAFETY: the name is a C string. The second call clears the error, which the host might take for its own.
    let (address, _) = unsafe { (libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()), libc::dlerror()) };
    (!address.is_null()).then_some(address)
}

/// Ends the process at once, and runs none of its code.
pub fn end_process() {
    // SAFETY: the calls have no preconditions.
    unsafe { libc::kill(libc::getpid(), libc::SIGKILL) };
}
