//! Passes signals on to a program, so that stopping `weftcl run` is like stopping the program itself.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

const SIGNALS: [libc::c_int; 7] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM];

pub struct Relay {
    signals: libc::sigset_t,
    mask_before: libc::sigset_t,
}

impl Relay {
    /// From here on, the signals wait for [`Relay::pass_on`].
    pub fn start() -> Relay {
        // SAFETY: zero is a valid signal set, and the calls only use the sets that they are given.
        unsafe {
            let (mut signals, mut mask_before) = std::mem::zeroed();
            SIGNALS.into_iter().for_each(|signal| _ = libc::sigaddset(&mut signals, signal));
            libc::sigprocmask(libc::SIG_BLOCK, &signals, &mut mask_before);
            Relay { signals, mask_before }
        }
    }

    /// The program also dies if this process is killed outright.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let (mask, parent) = (self.mask_before, std::process::id());
        // SAFETY: the closure only makes system calls, which is allowed between fork and exec.
        unsafe {
            command.pre_exec(move || {
                libc::sigprocmask(libc::SIG_SETMASK, &mask, std::ptr::null_mut());
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                if libc::getppid() as u32 == parent { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
            })
        };
        command.spawn()
    }

    /// Waits for a signal, but no longer than `patience`. The child must not have been reaped.
    pub fn pass_on(&self, child: &Child, patience: Duration) {
        let limit =
            libc::timespec { tv_sec: patience.as_secs() as _, tv_nsec: patience.subsec_nanos().into() };
        // SAFETY: zero is a valid `siginfo_t`, and an unreaped child still owns its number.
        unsafe {
            let mut details: libc::siginfo_t = std::mem::zeroed();
            let signal = libc::sigtimedwait(&self.signals, &mut details, &limit);
            // A terminal sends these to its whole group, so the program has them already.
            let is_typed =
                matches!(signal, libc::SIGINT | libc::SIGQUIT) && details.si_code == libc::SI_KERNEL;
            if signal > 0 && !is_typed {
                libc::kill(child.id() as libc::pid_t, signal);
            }
        }
    }
}
