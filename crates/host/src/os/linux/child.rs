//! Child processes of a host that we know nothing about.
//!
//! The host may be huge, ignore `SIGCHLD`, reap every child or have closed its standard streams. So a
//! child starts by `vfork`, talks through in-memory files, and need not deliver an exit status.
//! There are no pipes: one would stay open in every child that another thread forks meanwhile.

use std::ffi::{CString, OsStr, OsString, c_char, c_int, c_void};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::{above_standard_streams, die_with_parent, with_signals_blocked};
use crate::os::End;

/// A file that has no name in any folder, so that nothing is left of it however the host ends.
pub struct ToolFile(File);

impl ToolFile {
    pub fn new(contents: &[u8]) -> io::Result<ToolFile> {
        // SAFETY: the name is a C string, and the new descriptor is ours alone.
        let file = unsafe { adopt(libc::memfd_create(c"weftcl".as_ptr(), libc::MFD_CLOEXEC)) }?;
        let mut file = above_standard_streams(file)?;
        file.write_all(contents)?;
        file.rewind()?;
        Ok(ToolFile(file))
    }

    /// Where a tool that is given the file finds it.
    pub fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }

    pub fn contents(mut self, most: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.0.rewind()?;
        self.0.take(most).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// # Safety
/// `descriptor` is the result of a call that makes a new one.
unsafe fn adopt(descriptor: c_int) -> io::Result<File> {
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: nothing else owns a new descriptor.
    Ok(unsafe { File::from_raw_fd(descriptor) })
}

/// Killed when dropped, unless it has ended.
pub struct Child(Option<libc::pid_t>);

struct Start<'a> {
    arguments: *const *const c_char,
    environment: *const *const c_char,
    streams: [c_int; 3],
    files: &'a [ToolFile],
    parent: libc::pid_t,
    error: c_int,
}

unsafe extern "C" {
    /// ThreadSanitizer wraps the name `clone`, takes every call for a fork, and then ends the host.
    #[cfg_attr(target_env = "gnu", link_name = "__clone")]
    #[cfg_attr(not(target_env = "gnu"), link_name = "clone")]
    fn unwrapped_clone(
        run: extern "C" fn(*mut c_void) -> c_int,
        stack: *mut c_void,
        flags: c_int,
        argument: *mut c_void,
        ...
    ) -> c_int;
}

impl Child {
    /// It does not outlive the calling thread.
    pub fn spawn(
        program: &Path,
        arguments: &[&OsStr],
        streams: [&ToolFile; 3],
        files: &[ToolFile],
    ) -> io::Result<Child> {
        let c_string = |text: &OsStr| CString::new(text.as_bytes());
        let arguments = std::iter::once(program.as_os_str()).chain(arguments.iter().copied());
        let arguments: Vec<CString> = arguments.map(c_string).collect::<Result<_, _>>()?;
        // Clang takes options and include paths from some variables, which no cache key would show.
        let environment = ["PATH", "LD_LIBRARY_PATH", "TMPDIR"].into_iter().filter_map(|name| {
            let mut entry = OsString::from(format!("{name}="));
            entry.push(std::env::var_os(name)?);
            c_string(&entry).ok()
        });
        let environment: Vec<CString> = environment.collect();
        let pointers = |strings: &[CString]| -> Vec<*const c_char> {
            strings.iter().map(|string| string.as_ptr()).chain([std::ptr::null()]).collect()
        };
        let (arguments, environment) = (pointers(&arguments), pointers(&environment));
        let mut start = Start {
            arguments: arguments.as_ptr(),
            environment: environment.as_ptr(),
            streams: streams.map(|stream| stream.0.as_raw_fd()),
            files,
            parent: std::process::id() as libc::pid_t,
            error: 0,
        };

        let mut stack = Vec::<u128>::with_capacity(4096);
        let stack_top = stack.spare_capacity_mut().as_mut_ptr_range().end;
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        // SAFETY: this thread sleeps until the child has called `execve` or ended, so the stack and `start`
        // outlive their use. No signal handler can run on the borrowed memory.
        let id = with_signals_blocked(|| unsafe {
            unwrapped_clone(become_tool, stack_top.cast(), flags, (&raw mut start).cast())
        });
        if id < 0 {
            return Err(io::Error::last_os_error());
        }
        let child = Child(Some(id));
        if start.error == 0 { Ok(child) } else { Err(io::Error::from_raw_os_error(start.error)) }
    }

    pub fn wait(&mut self, deadline: Instant) -> End {
        let Some(id) = self.0 else { return End::Unknown };
        // SAFETY: the call makes a new descriptor. Old kernels lack it, and then we poll.
        let watch = unsafe { adopt(libc::syscall(libc::SYS_pidfd_open, id, 0) as c_int) };
        let watch = watch.and_then(above_standard_streams).ok();
        loop {
            let mut status = 0;
            // SAFETY: `status` is writable.
            let waited = unsafe { libc::waitpid(id, &mut status, libc::WNOHANG) };
            if waited != 0 {
                self.0 = None;
                return match waited {
                    ..0 => End::Unknown,
                    _ if libc::WIFEXITED(status) => End::Exited(libc::WEXITSTATUS(status)),
                    _ => End::Killed(libc::WTERMSIG(status)),
                };
            }
            if Instant::now() >= deadline {
                return End::TimedOut;
            }
            let (fd, milliseconds) = watch.as_ref().map_or((-1, 1), |watch| (watch.as_raw_fd(), 100));
            // SAFETY: the list has one entry, as said.
            unsafe {
                libc::poll(&mut libc::pollfd { fd, events: libc::POLLIN, revents: 0 }, 1, milliseconds)
            };
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let Some(id) = self.0 else { return };
        // SAFETY: plain system calls. The signal goes only to a process that is still our running child.
        unsafe {
            if libc::waitpid(id, std::ptr::null_mut(), libc::WNOHANG) == 0 {
                libc::kill(id, libc::SIGKILL);
                libc::waitpid(id, std::ptr::null_mut(), 0);
            }
        }
    }
}

/// Runs in the child, on the parent's memory. Descriptors and signals change by bare system calls, since a
/// host that wraps those functions would take the changes for its own.
extern "C" fn become_tool(start: *mut c_void) -> c_int {
    // SAFETY: `start` is the sleeping parent's `Start`. These calls neither lock nor allocate.
    unsafe {
        let start = &mut *start.cast::<Start<'_>>();
        die_with_parent();
        if libc::getppid() != start.parent {
            return 127;
        }
        for (target, &stream) in (0..).zip(&start.streams) {
            libc::syscall(libc::SYS_dup3, stream, target, 0);
        }
        libc::syscall(libc::SYS_close_range, 3, c_int::MAX, libc::CLOSE_RANGE_CLOEXEC);
        for file in start.files {
            libc::syscall(libc::SYS_fcntl, file.0.as_raw_fd(), libc::F_SETFD, 0usize);
        }
        let (default_action, no_signals, unread) = ([0usize; 4], 0u64, std::ptr::null_mut::<c_void>());
        for signal in 1..=libc::SIGRTMAX() {
            libc::syscall(libc::SYS_rt_sigaction, signal, &default_action, unread, size_of::<u64>());
        }
        libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, &no_signals, unread, size_of::<u64>());
        libc::execve(*start.arguments, start.arguments, start.environment);
        start.error = *libc::__errno_location();
    }
    127
}
