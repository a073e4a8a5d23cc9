//! Child processes that die with this one, since they are in a job whose only handle it holds.

use std::io::{self, ErrorKind};
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use once_cell::sync::OnceCell;
use windows_sys::Win32::Foundation::{
    ERROR_COMMITMENT_LIMIT, ERROR_NO_SYSTEM_RESOURCES, ERROR_TOO_MANY_OPEN_FILES,
};
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, INFINITE, WaitForSingleObject};
use windows_sys::core::BOOL;

pub const TOOL_VARIABLES: &[&str] = &["PATH", "SystemRoot", "TEMP", "TMP"];

struct Job(OwnedHandle);

impl Job {
    fn new(flags: JOB_OBJECT_LIMIT) -> io::Result<Job> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags | JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        // SAFETY: the new handle is ours alone, and the limits have the type and size that are named.
        unsafe {
            let job = HandleOrNull::from_raw_handle(CreateJobObjectW(std::ptr::null(), std::ptr::null()));
            let job = OwnedHandle::try_from(job).map_err(|_| io::Error::last_os_error())?;
            let (kind, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
            match SetInformationJobObject(job.as_raw_handle(), kind, (&raw const limits).cast(), size) {
                0 => Err(io::Error::last_os_error()),
                _ => Ok(Job(job)),
            }
        }
    }

    fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let child = command.spawn()?;
        // SAFETY: both handles are open. The call fails for a child that has ended already.
        unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), child.as_raw_handle()) };
        Ok(child)
    }
}

/// A host without a console would otherwise get a window for each.
pub fn spawn_tool(command: &mut Command) -> io::Result<Child> {
    static TOOLS: OnceCell<Job> = OnceCell::new();
    TOOLS.get_or_try_init(|| Job::new(0))?.spawn(command.creation_flags(CREATE_NO_WINDOW))
}

/// May return early.
pub fn await_end(child: &Child, patience: Duration) {
    let milliseconds = (patience.as_millis() + 1).min((INFINITE - 1).into()) as u32;
    // SAFETY: the handle is open.
    unsafe { WaitForSingleObject(child.as_raw_handle(), milliseconds) };
}

/// Whether memory, handles or disk ran out.
pub fn is_shortage(error: &io::Error) -> bool {
    let codes = [ERROR_COMMITMENT_LIMIT, ERROR_NO_SYSTEM_RESOURCES, ERROR_TOO_MANY_OPEN_FILES];
    matches!(error.kind(), ErrorKind::OutOfMemory | ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
        || error.raw_os_error().is_some_and(|code| codes.contains(&(code as u32)))
}

/// Makes stopping `weftcl run` like stopping the program itself.
pub struct Relay(OnceCell<Job>);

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
        self.0.get_or_try_init(|| Job::new(JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK))?.spawn(command)
    }

    pub fn pass_on(&self, child: &Child, patience: Duration) {
        await_end(child, patience);
    }
}

pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}
