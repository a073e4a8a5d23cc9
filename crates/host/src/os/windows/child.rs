//! A compiler as a child process.
//!
//! The standard library cannot start a process inside a job, and one that is put there afterwards would be left
//! behind, suspended, by a host that ends in between. Nor can it keep the host's other handles from the child.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::System::Threading::*;

use super::job::JobObject;
use super::{ToolFile, checked};
use crate::os::End;

/// Killed when dropped, unless it has ended.
pub struct Child(OwnedHandle);

impl Child {
    /// It opens no window, does not outlive the host, and finds the further files by their paths.
    pub fn spawn(
        program: &Path,
        arguments: &[&OsStr],
        streams: [&ToolFile; 3],
        _: &[ToolFile],
    ) -> io::Result<Child> {
        static TOOLS: OnceCell<JobObject> = OnceCell::new();
        let job = [TOOLS.get_or_try_init(|| JobObject::new(0))?.as_raw_handle()];
        let streams = streams.map(|stream| stream.file().as_raw_handle());
        let name: Vec<u16> = program.as_os_str().encode_wide().chain([0]).collect();
        let mut line = command_line([program.as_os_str()].iter().chain(arguments).copied());
        let (environment, mut attributes) = (environment(), [0usize; 32]);

        let mut start =
            STARTUPINFOEXW { lpAttributeList: attributes.as_mut_ptr().cast(), ..Default::default() };
        let (info, list) = (&mut start.StartupInfo, start.lpAttributeList);
        (info.cb, info.dwFlags) = (size_of::<STARTUPINFOEXW>() as u32, STARTF_USESTDHANDLES);
        [info.hStdInput, info.hStdOutput, info.hStdError] = streams;
        let flags = CREATE_NO_WINDOW | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT;
        // SAFETY: the texts end in zeros, the list has room for two attributes, and their handles stay open until
        // the process exists. The two new handles are ours alone.
        unsafe {
            for stream in streams {
                checked(SetHandleInformation(stream, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT))?;
            }
            checked(InitializeProcThreadAttributeList(list, 2, 0, &mut size_of_val(&attributes)))?;
            for (kind, handles) in
                [(PROC_THREAD_ATTRIBUTE_JOB_LIST, &job[..]), (PROC_THREAD_ATTRIBUTE_HANDLE_LIST, &streams)]
            {
                let (value, size) = (handles.as_ptr().cast(), size_of_val(handles));
                checked(UpdateProcThreadAttribute(list, 0, kind as usize, value, size, null_mut(), null()))?;
            }
            let (mut new, variables) = (PROCESS_INFORMATION::default(), environment.as_ptr().cast());
            let (name, line, start) = (name.as_ptr(), line.as_mut_ptr(), (&raw const start).cast());
            let result = checked(CreateProcessW(
                name,
                line,
                null(),
                null(),
                TRUE,
                flags,
                variables,
                null(),
                start,
                &mut new,
            ));
            DeleteProcThreadAttributeList(list);
            result?;
            CloseHandle(new.hThread);
            Ok(Child(OwnedHandle::from_raw_handle(new.hProcess)))
        }
    }

    pub fn wait(&mut self, deadline: Instant) -> End {
        if !ends_within(&self.0, deadline.saturating_duration_since(Instant::now())) {
            return End::TimedOut;
        }
        let mut code = 0;
        // SAFETY: the handle is open, and `code` is writable.
        checked(unsafe { GetExitCodeProcess(self.0.as_raw_handle(), &mut code) })
            .map_or(End::Unknown, |()| End::Exited(code as i32))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // SAFETY: the handle is open. The call fails for a process that has ended.
        unsafe { TerminateProcess(self.0.as_raw_handle(), 1) };
    }
}

pub fn ends_within(process: &impl AsRawHandle, patience: Duration) -> bool {
    let milliseconds = patience.as_millis().min((INFINITE - 1).into()) as u32;
    // SAFETY: the handle is open.
    unsafe { WaitForSingleObject(process.as_raw_handle(), milliseconds) == WAIT_OBJECT_0 }
}

/// Each word stands in quotes. Backslashes are special only before a quote.
fn command_line<'a>(words: impl Iterator<Item = &'a OsStr>) -> Vec<u16> {
    let ([quote, backslash, space], mut line) = (b"\"\\ ".map(u16::from), Vec::new());
    for word in words {
        line.push(quote);
        for unit in word.encode_wide().map(Some).chain([None]) {
            if unit.is_none_or(|unit| unit == quote) {
                let before = line.iter().rev().take_while(|&&earlier| earlier == backslash).count();
                line.extend(std::iter::repeat_n(backslash, before + usize::from(unit.is_some())));
            }
            line.push(unit.unwrap_or(quote));
        }
        line.push(space);
    }
    line.push(0);
    line
}

/// Clang takes options and include paths from some variables, which no cache key would show.
fn environment() -> Vec<u16> {
    let mut block = Vec::new();
    for name in ["PATH", "SystemRoot", "TEMP", "TMP"] {
        let value = std::env::var_os(name).unwrap_or_default();
        block.extend(name.encode_utf16().chain([b'='.into()]).chain(value.encode_wide()).chain([0]));
    }
    block.push(0);
    block
}

/// Whether memory, handles or disk ran out.
pub fn is_shortage(error: &io::Error) -> bool {
    let codes = [ERROR_COMMITMENT_LIMIT, ERROR_NO_SYSTEM_RESOURCES, ERROR_TOO_MANY_OPEN_FILES];
    matches!(error.kind(), ErrorKind::OutOfMemory | ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
        || error.raw_os_error().is_some_and(|code| codes.contains(&(code as u32)))
}
