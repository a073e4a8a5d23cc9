//! Runs a compiler as a child process, and makes sense of how it ended.

use std::ffi::OsStr;
use std::io;
use std::time::{Duration, Instant};

use super::Tool;
use crate::os::{self, Child, End, ToolFile};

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
        let problem = format!("could not run the compiler: {error}");
        match os::is_shortage(&error) {
            true => Failure::Shortage(problem),
            false => Failure::Refused(format!("error: {problem}\n")),
        }
    }
}

impl Tool {
    /// Runs the tool on `input` as its standard input. It does not outlive the host.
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
        files: &[ToolFile],
        limit: Duration,
    ) -> Result<Output, Failure> {
        let deadline = Instant::now() + limit;
        let (input, output, log) = (ToolFile::new(input)?, ToolFile::new(&[])?, ToolFile::new(&[])?);
        let arguments: Vec<&OsStr> =
            self.command().into_iter().chain(arguments.iter().map(AsRef::as_ref)).collect();
        let end = Child::spawn(&self.path, &arguments, [&input, &output, &log], files)?.wait(deadline);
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
