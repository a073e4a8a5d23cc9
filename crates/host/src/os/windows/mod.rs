//! Windows.

mod child;
mod code_page;
pub mod debugging;
mod facts;
mod files;
mod job;
mod memory;
pub mod vendors;

use std::ffi::{OsString, c_int, c_uint, c_void};
use std::os::windows::ffi::OsStringExt;
use std::sync::{Once, OnceLock};
use std::time::Instant;

use windows_sys::Win32::Foundation::{FILETIME, HMODULE};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN,
    GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT, GetModuleFileNameW, GetModuleHandleA, GetModuleHandleExW,
    GetProcAddress,
};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThreadId, GetProcessTimes, TerminateProcess,
};

pub use self::child::{Child, is_shortage};
pub use self::facts::{cpu_count, cpu_facts};
pub use self::files::*;
pub use self::job::{Relay, exit_code};
pub use self::memory::{
    commit_stack, copy_guarded, is_mapped, memory_bytes, prefer_huge_pages, stack_bounds,
};
use super::LoadedLibrary;
pub use super::named_file::ToolFile;

// The C runtime's.
unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
    fn __acrt_iob_func(stream: c_uint) -> *mut c_void;
    fn fwrite(items: *const c_void, size: usize, count: usize, stream: *mut c_void) -> usize;
    fn fflush(stream: *mut c_void) -> c_int;
}

/// For a call that gives zero if it fails.
fn checked(success: windows_sys::core::BOOL) -> std::io::Result<()> {
    if success == 0 { Err(std::io::Error::last_os_error()) } else { Ok(()) }
}

/// The resolution of [`now`], in nanoseconds.
pub const CLOCK_RESOLUTION: u64 = 100;

/// Nanoseconds on the performance counter, which is both the host's timer and the device's.
pub fn now() -> u64 {
    static START: OnceLock<Instant> = OnceLock::new();
    // Programs take a time of zero for a missing one.
    START.get_or_init(Instant::now).elapsed().as_nanos() as u64 + CLOCK_RESOLUTION
}

/// The nanoseconds for which the process's threads have computed.
pub fn cpu_time() -> u64 {
    let [mut start, mut end, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the four times are writable.
    unsafe { GetProcessTimes(GetCurrentProcess(), &mut start, &mut end, &mut kernel, &mut user) };
    let nanos = |time: FILETIME| (u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime)) * 100;
    nanos(kernel) + nanos(user)
}

pub fn thread_id() -> u64 {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { GetCurrentThreadId() }.into()
}

/// A new thread has the CPUs of the process, and not its creator's.
pub fn unpinned<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    work
}

/// There are no signals.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    work()
}
pub use without_signals as with_signals_blocked;

type ForkHandler = Option<extern "C" fn()>;

/// Does nothing, since Windows has no forks.
pub fn on_fork(_before: ForkHandler, _in_parent: ForkHandler, _in_child: ForkHandler) {}

/// Threads keep running the library's code after a `FreeLibrary`.
pub fn stay_loaded() {
    static PINNING: Once = Once::new();
    PINNING.call_once(|| _ = handle_at((stay_loaded as *const ()).addr(), GET_MODULE_HANDLE_EX_FLAG_PIN));
}

/// Runs the one function when the program has done all else: a library's handlers follow the program's.
pub fn at_exit(work: fn()) {
    static LAST_WORK: OnceLock<fn()> = OnceLock::new();
    extern "C" fn finalise() {
        LAST_WORK.get().inspect(|work| work());
    }
    if LAST_WORK.set(work).is_ok() {
        atexit(finalise);
    }
}

fn handle_at(address: usize, flags: u32) -> Option<HMODULE> {
    let (mut module, flags) = (HMODULE::default(), flags | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS);
    // SAFETY: with this flag the address is only compared, and `module` is writable.
    (unsafe { GetModuleHandleExW(flags, std::ptr::without_provenance(address), &mut module) } != 0)
        .then_some(module)
}

pub fn module_at(address: usize) -> Option<LoadedLibrary> {
    let (module, mut name) =
        (handle_at(address, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT)?, vec![0; 1 << 15]);
    // SAFETY: the call writes no more than it is given room for.
    let length = unsafe { GetModuleFileNameW(module, name.as_mut_ptr(), name.len() as u32) };
    Some(LoadedLibrary { path: OsString::from_wide(&name[..length as usize]).into(), base: module.addr() })
}

/// Writes through the C runtime's stream, so that the text keeps its place among that of a host which shares it.
pub fn write_to_c_stdout(text: &[u8]) {
    // SAFETY: stream 1 is standard output, which the runtime locks, and `text` is readable.
    unsafe {
        fwrite(text.as_ptr().cast(), 1, text.len(), __acrt_iob_func(1));
        fflush(__acrt_iob_func(1));
    }
}

/// Memory nodes are left to the system.
pub fn spread_pages(_start: usize, _length: usize) {}

pub fn stay_near(_worker: usize, _workers: usize) {}

/// The command line of this process. Those of the processes above it are not known.
pub fn command_lines() -> Vec<Vec<String>> {
    vec![std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect()]
}

/// Looks for a function of the Python in this process. The name ends in a zero.
pub fn python_symbol(name: &str) -> Option<*mut c_void> {
    let name = std::ffi::CStr::from_bytes_with_nul(name.as_bytes()).ok()?;
    (10..30).find_map(|minor| {
        // SAFETY: both names end in a zero, and the module is loaded.
        unsafe {
            let module = GetModuleHandleA(format!("python3{minor}.dll\0").as_ptr());
            let function = (!module.is_null()).then(|| GetProcAddress(module, name.as_ptr().cast()))??;
            Some(function as *mut c_void)
        }
    })
}

/// Ends the process at once, and runs none of its code.
pub fn end_process() {
    // SAFETY: the calls have no preconditions.
    unsafe { TerminateProcess(GetCurrentProcess(), 1) };
}
