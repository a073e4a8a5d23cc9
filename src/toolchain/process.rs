//! Runs compilers as child processes, from inside a host that we know nothing about.
//!
//! The host may be huge, ignore `SIGCHLD`, reap every child or have closed its standard streams. So a
//! child starts by `vfork`, talks through in-memory files, and need not deliver an exit status.
//! There are no pipes: one would stay open in every child that another thread forks meanwhile.

use std::ffi::{CString, OsStr, OsString, c_char, c_int, c_void};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

use super::Tool;
use crate::os::{self, above_standard_streams};

pub struct Output {
    /// The tool's standard output. If the host took the exit status, it may be cut short.
    pub bytes: Vec<u8>,
    /// What the tool wrote to standard error.
    pub log: String,
}

/// Prints as the end of a build log.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The failed tool's diagnostics, or what happened to it.
    #[error("{0}")]
    Refused(String),
    /// Memory, processes, descriptors or disk ran out, so another try may succeed.
    #[error("error: {0}\n")]
    Shortage(String),
}

/// What lies beyond this in a tool's diagnostics is dropped.
const MAX_LOG_BYTES: u64 = 16 << 20;

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        use libc::{EAGAIN, EDQUOT, EFBIG, EMFILE, ENFILE, ENOMEM, ENOSPC};
        let problem = format!("could not run the compiler: {error}");
        // An error that a crate has wrapped keeps only its kind.
        let is_it = |code| {
            error
                .raw_os_error()
                .map_or(io::Error::from_raw_os_error(code).kind() == error.kind(), |own| own == code)
        };
        match [EAGAIN, EDQUOT, EFBIG, EMFILE, ENFILE, ENOMEM, ENOSPC].into_iter().any(is_it) {
            true => Failure::Shortage(problem),
            false => Failure::Refused(format!("error: {problem}\n")),
        }
    }
}

/// A file that has no name in any folder, so that nothing is left of it however the host ends.
pub struct MemoryFile(File);

impl MemoryFile {
    pub fn new(contents: &[u8]) -> io::Result<MemoryFile> {
        // SAFETY: the name is a C string, and the new descriptor is ours alone.
        let file = unsafe { adopt(libc::memfd_create(c"weftcl".as_ptr(), libc::MFD_CLOEXEC)) }?;
        let mut file = above_standard_streams(file)?;
        file.write_all(contents)?;
        file.rewind()?;
        Ok(MemoryFile(file))
    }

    /// Where a tool that is given the file finds it.
    pub fn path(&self) -> String {
        format!("/proc/self/fd/{}", self.0.as_raw_fd())
    }

    fn contents(mut self, most: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.0.rewind()?;
        self.0.take(most).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

impl Tool {
    /// Runs the tool on `input` as its standard input. It does not outlive the calling thread.
    pub fn run(
        &self,
        arguments: &[impl AsRef<OsStr>],
        input: &[u8],
        limit: Duration,
    ) -> Result<Output, Failure> {
        self.run_with_files(arguments, input, &[], limit)
    }

    pub fn run_with_files(
        &self,
        arguments: &[impl AsRef<OsStr>],
        input: &[u8],
        files: &[MemoryFile],
        limit: Duration,
    ) -> Result<Output, Failure> {
        let deadline = Instant::now() + limit;
        let (input, output, log) = (MemoryFile::new(input)?, MemoryFile::new(&[])?, MemoryFile::new(&[])?);
        let arguments: Vec<&OsStr> =
            self.command().into_iter().chain(arguments.iter().map(AsRef::as_ref)).collect();
        let end = Child::spawn(self, &arguments, [&input, &output, &log], files)?.wait(deadline);
        let log = without_stack_trace(&String::from_utf8_lossy(&log.contents(MAX_LOG_BYTES)?));
        let bytes = output.contents(u64::MAX)?;
        let problem = match end {
            End::Exited(0) => return Ok(Output { bytes, log }),
            End::Unknown if !bytes.is_empty() => return Ok(Output { bytes, log }),
            End::Exited(_) | End::Unknown if log.contains("error") => return Err(Failure::Refused(log)),
            End::Unknown => "gave no output".into(),
            End::Exited(code) => format!("exited with status {code}"),
            End::Killed(signal) => format!("was killed by signal {signal}"),
            End::TimedOut => format!("was stopped after {} seconds", limit.as_secs()),
        };
        Err(Failure::Refused(format!("{log}error: {} {problem}\n", self.path.display())))
    }
}

/// Of the report that LLVM prints when it crashes, only the place in the source is of use.
fn without_stack_trace(log: &str) -> String {
    let Some((before, report)) = log.split_once("PLEASE submit a bug report") else { return log.into() };
    let place = report.lines().find_map(|line| line.split_once("\t")?.1.split_once(": current parser token"));
    before.to_owned()
        + &place.map_or(String::new(), |(place, _)| format!("{place}: note: clang crashed here\n"))
}

/// # Safety
/// `descriptor` is the result of a call that makes a new one.
unsafe fn adopt(descriptor: c_int) -> io::Result<OwnedFd> {
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: nothing else owns a new descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
}

enum End {
    Exited(c_int),
    Killed(c_int),
    TimedOut,
    /// The host took the status.
    Unknown,
}

/// Killed when dropped, unless it has ended.
struct Child(Option<libc::pid_t>);

struct Start<'a> {
    arguments: *const *const c_char,
    environment: *const *const c_char,
    streams: [c_int; 3],
    files: &'a [MemoryFile],
    parent: libc::pid_t,
    error: c_int,
}

impl Child {
    fn spawn(
        tool: &Tool,
        arguments: &[&OsStr],
        streams: [&MemoryFile; 3],
        files: &[MemoryFile],
    ) -> io::Result<Child> {
        let c_string = |text: &OsStr| CString::new(text.as_bytes());
        let arguments = std::iter::once(tool.path.as_os_str()).chain(arguments.iter().copied());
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
        let id = os::with_signals_blocked(|| unsafe {
            libc::clone(become_tool, stack_top.cast(), flags, (&raw mut start).cast())
        });
        if id < 0 {
            return Err(io::Error::last_os_error());
        }
        let child = Child(Some(id));
        if start.error == 0 { Ok(child) } else { Err(io::Error::from_raw_os_error(start.error)) }
    }

    fn wait(&mut self, deadline: Instant) -> End {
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

/// Runs in the child, on the parent's memory.
extern "C" fn become_tool(start: *mut c_void) -> c_int {
    // SAFETY: `start` is the sleeping parent's `Start`. These calls neither lock nor allocate.
    unsafe {
        let start = &mut *start.cast::<Start<'_>>();
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        if libc::getppid() != start.parent {
            return 127;
        }
        for (target, &stream) in (0..).zip(&start.streams) {
            libc::dup2(stream, target);
        }
        libc::syscall(libc::SYS_close_range, 3, c_int::MAX, libc::CLOSE_RANGE_CLOEXEC);
        for file in start.files {
            libc::fcntl(file.0.as_raw_fd(), libc::F_SETFD, 0);
        }
        for signal in 1..=libc::SIGRTMAX() {
            libc::signal(signal, libc::SIG_DFL);
        }
        libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
        libc::execve(*start.arguments, start.arguments, start.environment);
        start.error = *libc::__errno_location();
    }
    127
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, limit: Duration) -> Result<Output, Failure> {
        Tool { path: "/bin/sh".into(), version: None, fingerprint: String::new() }.run(
            &["-c", script],
            b"in",
            limit,
        )
    }

    #[test]
    fn output_and_log_come_back() {
        let output = shell("cat; echo note >&2", Duration::from_secs(60)).unwrap();
        assert_eq!((&output.bytes[..], &output.log[..]), (&b"in"[..], "note\n"));
    }

    #[test]
    fn a_crash_leaves_its_place_and_no_stack_trace() {
        let log = "PLEASE submit a bug report to x.\nStack dump:\n0.\tProgram arguments: clang\n\
            1.\t<stdin>:3:5: current parser token '('\n #0 0x7f00 llvm::sys::PrintStackTrace\n";
        assert_eq!(without_stack_trace(log), "<stdin>:3:5: note: clang crashed here\n");
    }

    #[test]
    fn a_killed_or_stuck_tool_is_a_failure() {
        assert!(
            shell("kill -9 $$", Duration::from_secs(60))
                .is_err_and(|error| error.to_string().contains("signal 9"))
        );
        assert!(
            shell("exec sleep 600", Duration::ZERO).is_err_and(|error| error.to_string().contains("stopped"))
        );
    }
}
