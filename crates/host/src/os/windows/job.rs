//! Child processes that die with this one, since they are in a job whose only handle it holds.

use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle, RawHandle};
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use once_cell::sync::OnceCell;
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::core::BOOL;

use super::checked;
use super::child::ends_within;

pub struct JobObject(OwnedHandle);

impl JobObject {
    pub fn new(flags: JOB_OBJECT_LIMIT) -> io::Result<JobObject> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags | JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        // SAFETY: the new handle is ours alone, and the limits have the type and size that are named.
        unsafe {
            let job = HandleOrNull::from_raw_handle(CreateJobObjectW(std::ptr::null(), std::ptr::null()));
            let job = OwnedHandle::try_from(job).map_err(|_| io::Error::last_os_error())?;
            let (kind, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
            checked(SetInformationJobObject(job.as_raw_handle(), kind, (&raw const limits).cast(), size))
                .map(|()| JobObject(job))
        }
    }

    pub fn as_raw_handle(&self) -> RawHandle {
        self.0.as_raw_handle()
    }
}

/// Makes stopping `weftcl run` like stopping the program itself.
pub struct Relay(OnceCell<JobObject>);

impl Relay {
    /// The console tells the program of Ctrl+C too, so from here on this process lets it decide.
    pub fn start() -> Relay {
        extern "system" fn ignore(_event: u32) -> BOOL {
            true.into()
        }
        // SAFETY: the handler does nothing.
        unsafe { SetConsoleCtrlHandler(Some(ignore), true.into()) };
        Relay(OnceCell::new())
    }

    /// The program also dies if this process is killed outright. Its own children stay out of that.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let job = self.0.get_or_try_init(|| JobObject::new(JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK))?;
        let child = command.spawn()?;
        // SAFETY: both handles are open. The call fails for a child that has ended already.
        unsafe { AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle()) };
        Ok(child)
    }

    pub fn pass_on(&self, child: &Child, patience: Duration) {
        ends_within(child, patience);
    }
}

pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}
