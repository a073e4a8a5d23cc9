//! A compiler as a child process.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use super::ToolFile;
use crate::os::End;

/// Killed when dropped, unless it has ended.
pub struct Child(std::process::Child);

impl Child {
    /// It finds the further files by their paths.
    pub fn spawn(
        program: &Path,
        arguments: &[&OsStr],
        streams: [&ToolFile; 3],
        _: &[ToolFile],
    ) -> io::Result<Child> {
        let [input, output, log] = streams.map(|stream| stream.file().try_clone());
        // Clang takes options and include paths from some variables, which no cache key would show.
        let variables =
            ["PATH", "TMPDIR"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(variables).stdin(input?).stdout(output?).stderr(log?);
        command.spawn().map(Child)
    }

    pub fn wait(&mut self, deadline: Instant) -> End {
        loop {
            match (self.0.try_wait(), deadline.checked_duration_since(Instant::now())) {
                (Ok(Some(status)), _) => return End::Exited(super::exit_code(status)),
                (Ok(None), Some(left)) => std::thread::sleep(left.min(Duration::from_millis(1))),
                (Ok(None), None) => return End::TimedOut,
                (Err(_), _) => return End::Unknown,
            }
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            let _ = self.0.kill().and_then(|()| self.0.wait());
        }
    }
}
