//! Linux.

mod child;
mod cpus;
mod facts;
mod memory;
mod nodes;

use std::ffi::{CStr, c_int, c_void};
use std::sync::OnceLock;
use std::time::Duration;

pub use self::child::{Child, ToolFile};
pub use self::cpus::{cpu_count, unpinned};
pub use self::facts::cpu_facts;
pub use self::memory::{copy_guarded, memory_bytes, prefer_huge_pages, stack_bounds};
pub use self::nodes::{spread_pages, stay_near};
use super::LoadedLibrary;
pub use super::unix::*;

/// glibc has a function for it only from 2.30 on.
pub fn thread_id() -> u64 {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u64 }
}

/// Does nothing, since a linker flag keeps the library loaded.
pub fn stay_loaded() {}

/// Takes a blocked signal of the set, if one comes in time, and tells whether the kernel sent it.
pub fn take_signal(signals: &libc::sigset_t, patience: Duration) -> Option<(c_int, bool)> {
    let limit = libc::timespec { tv_sec: patience.as_secs() as _, tv_nsec: patience.subsec_nanos().into() };
    // SAFETY: zero is a valid `siginfo_t`, and the call only writes that.
    unsafe {
        let mut details: libc::siginfo_t = std::mem::zeroed();
        let signal = libc::sigtimedwait(signals, &mut details, &limit);
        (signal > 0).then_some((signal, details.si_code == libc::SI_KERNEL))
    }
}

/// May be called between a fork and an exec.
pub fn die_with_parent() {
    // SAFETY: the call only sets a flag of this process.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
}

static LAST_WORK: OnceLock<fn()> = OnceLock::new();

/// A library's finalisers run after the program's exit handlers and static destructors.
#[used]
#[unsafe(link_section = ".fini_array")]
static FINALISER: extern "C" fn() = {
    extern "C" fn finalise() {
        LAST_WORK.get().inspect(|work| work());
    }
    finalise
};

/// Runs the one function when the program has done all else.
pub fn at_exit(work: fn()) {
    LAST_WORK.get_or_init(|| work);
}

/// Unlike `dladdr`, this does not wait for a thread that is in a library's constructor.
pub fn module_at(address: usize) -> Option<LoadedLibrary> {
    type Search = (usize, Option<LoadedLibrary>);

    unsafe extern "C" fn visit(module: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the C library describes a loaded module, and passes on the `Search`.
        let ((address, found), base, name, segments) = unsafe {
            let libc::dl_phdr_info { dlpi_addr, dlpi_name, dlpi_phdr, dlpi_phnum, .. } = *module;
            let segments = std::slice::from_raw_parts(dlpi_phdr, dlpi_phnum.into());
            (&mut *search.cast::<Search>(), dlpi_addr, CStr::from_ptr(dlpi_name), segments)
        };
        let offset = (*address as u64).wrapping_sub(base);
        if segments
            .iter()
            .any(|it| it.p_type == libc::PT_LOAD && offset.wrapping_sub(it.p_vaddr) < it.p_memsz)
        {
            *found = Some(LoadedLibrary { path: path_from_bytes(name.to_bytes()), base: base as usize });
        }
        found.is_some().into()
    }

    let mut search: Search = (address, None);
    // SAFETY: `visit` takes a `Search`.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    let LoadedLibrary { path, base } = search.1?;
    // The program itself has no name there.
    let path = if path.as_os_str().is_empty() { std::env::current_exe().ok()? } else { path };
    Some(LoadedLibrary { path, base })
}

/// The command lines of this process and of the nearest ones above it.
pub fn command_lines() -> Vec<Vec<String>> {
    const MOST: usize = 4;
    let parent = |process: &String| {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        status.lines().find_map(|line| Some(line.strip_prefix("PPid:")?.trim().to_owned()))
    };
    let words = |process: String| {
        let line = std::fs::read(format!("/proc/{process}/cmdline")).ok()?;
        Some(String::from_utf8_lossy(&line).split_terminator('\0').map(String::from).collect())
    };
    std::iter::successors(Some("self".to_owned()), parent).take(MOST).map_while(words).collect()
}
