//! What joins the debugger to a program: a socket in a private folder, and who gets Ctrl-C.

use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use super::signals::set_of;
use crate::os::system::{die_with_parent, take_signal};

pub type Channel = UnixStream;

pub struct Listener(UnixListener);

impl Listener {
    /// Only the folder's owner may open it from now on.
    pub fn new(path: &Path) -> io::Result<Listener> {
        let only_owner = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        std::fs::set_permissions(path.with_file_name(""), only_owner)?;
        let listener = UnixListener::bind(path)?;
        listener.set_nonblocking(true).map(|()| Listener(listener))
    }

    /// Does not wait.
    pub fn accept(&self) -> Option<Channel> {
        let (channel, _) = self.0.accept().ok()?;
        channel.set_nonblocking(false).ok().map(|()| channel)
    }
}

pub fn connect(path: &Path) -> io::Result<Channel> {
    UnixStream::connect(path)
}

/// From here on, Ctrl-C waits for [`take_interruption`], in this thread and in those that it starts.
pub fn hold_interruptions() {
    // SAFETY: the call only uses the set that it is given. It may come between a fork and an exec.
    unsafe { libc::sigprocmask(libc::SIG_BLOCK, &set_of([libc::SIGINT]), std::ptr::null_mut()) };
}

pub fn take_interruption() -> bool {
    take_signal(&set_of([libc::SIGINT]), Duration::ZERO).is_some()
}

/// The program does not get Ctrl-C, and dies with the calling thread.
pub fn spawn_shielded(command: &mut Command) -> io::Result<Child> {
    // SAFETY: the closure only makes system calls, which is allowed between fork and exec.
    unsafe {
        command.pre_exec(|| {
            hold_interruptions();
            die_with_parent();
            Ok(())
        })
    };
    command.spawn()
}

/// The child must not have been reaped.
pub fn ask_to_end(child: &mut Child) {
    // SAFETY: an unreaped child still owns its number.
    unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGTERM) };
}

/// Runs no exit handler, since those may wait for a kernel that is stopped.
pub fn end_process() -> ! {
    // SAFETY: the call does not return.
    unsafe { libc::_exit(128 + libc::SIGKILL) }
}
