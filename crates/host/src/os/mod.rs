//! All that differs between operating systems, done so that the host does not notice. No other module names one.
//!
//! Each system's folder has the same functions. `unix/` holds what Linux and macOS share.

mod exit;
pub mod lock;
#[cfg(not(target_os = "linux"))]
mod named_file;
mod pages;
mod per_process;
mod stack;
mod threads;
#[cfg(unix)]
mod unix;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

use std::path::PathBuf;

pub use self::exit::{THREADS_RUN_AT_EXIT, at_exit};
pub use self::pages::{CodePages, Pages, has_room};
pub use self::per_process::{PerProcess, fork_depth};
pub use self::stack::{has_stack_room, reserve_stack};
pub use self::system::{
    CLOCK_RESOLUTION, Child, Relay, ToolFile, above_standard_streams, command_lines, copy_guarded, cpu_count,
    cpu_facts, cpu_time, debugging, end_process, exit_code, is_mapped, is_private, is_program, is_shortage,
    last_change, memory_bytes, module_at, now, on_fork, open_folder, path_from_bytes, prefer_huge_pages,
    private_folders, python_symbol, spread_pages, stay_near, thread_id, user_cache_folder, vendors,
    without_signals, write_at, write_to_c_stdout,
};
pub use self::threads::{STACK_SIZE, on_large_stack, spawn, thread_role};

/// How a [`Child`] ended.
pub enum End {
    Exited(i32),
    #[allow(dead_code, reason = "only some systems tell")]
    Killed(i32),
    TimedOut,
    /// The host reaped the child, so its status is lost.
    Unknown,
}

/// What the system tells of the CPU.
#[derive(Default)]
pub struct CpuFacts {
    pub name: Option<String>,
    /// As the CPU itself gives it.
    pub maker: Option<String>,
    pub megahertz: Option<u32>,
    /// The size of the largest cache.
    pub cache_bytes: Option<u64>,
}

/// A program or library that is loaded into this process.
pub struct LoadedLibrary {
    pub path: PathBuf,
    /// What has been added to the addresses in its file.
    pub base: usize,
}

/// The driver's library, or the program that this code is linked into.
pub fn own_module() -> Option<LoadedLibrary> {
    module_at((own_module as *const ()).addr())
}
