//! Passes signals on to a program, so that stopping `weftcl run` is like stopping the program itself.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use super::signals::set_of;
use crate::os::system::{die_with_parent, take_signal};

const SIGNALS: [libc::c_int; 7] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM];

pub struct Relay {
    signals: libc::sigset_t,
    mask_before: libc::sigset_t,
}

impl Relay {
    /// From here on, the signals wait for [`Relay::pass_on`].
    pub fn start() -> Relay {
        let (signals, mut mask_before) = (set_of(SIGNALS), set_of([]));
        // SAFETY: the call only uses the sets that it is given.
        unsafe { libc::sigprocmask(libc::SIG_BLOCK, &signals, &mut mask_before) };
        Relay { signals, mask_before }
    }

    /// The program also dies if this process is killed outright.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let (mask, parent) = (self.mask_before, std::process::id());
        // SAFETY: the closure only makes system calls, which is allowed between fork and exec.
        unsafe {
            command.pre_exec(move || {
                libc::sigprocmask(libc::SIG_SETMASK, &mask, std::ptr::null_mut());
                die_with_parent();
                if libc::getppid() as u32 == parent { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
            })
        };
        command.spawn()
    }

    /// Waits for a signal, but no longer than `patience`. The child must not have been reaped.
    pub fn pass_on(&self, child: &Child, patience: Duration) {
        // A terminal sends these to its whole group, so the program has them already.
        let is_typed =
            |signal, is_from_kernel| matches!(signal, libc::SIGINT | libc::SIGQUIT) && is_from_kernel;
        if let Some((signal, is_from_kernel)) = take_signal(&self.signals, patience)
            && !is_typed(signal, is_from_kernel)
        {
            // SAFETY: an unreaped child still owns its number.
            unsafe { libc::kill(child.id() as libc::pid_t, signal) };
        }
    }
}

/// Returns the exit code that a shell would report.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)
}
