//! Child processes through the standard library, and temporary files to talk with them.

use std::ffi::OsStr;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use tempfile::NamedTempFile;

use super::End;
use super::system::{TOOL_VARIABLES, await_end, create_scratch_file, spawn_tool};

pub struct ToolFile(NamedTempFile);

impl ToolFile {
    pub fn new(contents: &[u8]) -> io::Result<ToolFile> {
        let mut file = tempfile::Builder::new().prefix("weftcl-").make(create_scratch_file)?;
        file.write_all(contents)?;
        file.rewind()?;
        Ok(ToolFile(file))
    }

    /// Where a tool that is given the file finds it.
    pub fn path(&self) -> PathBuf {
        self.0.path().into()
    }

    pub fn contents(mut self, most: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.0.rewind()?;
        self.0.take(most).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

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
        let [input, output, log] = streams.map(|stream| stream.0.as_file().try_clone());
        // Clang takes options and include paths from some variables, which no cache key would show.
        let variables = TOOL_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(variables).stdin(input?).stdout(output?).stderr(log?);
        spawn_tool(&mut command).map(Child)
    }

    pub fn wait(&mut self, deadline: Instant) -> End {
        loop {
            match (self.0.try_wait(), deadline.checked_duration_since(Instant::now())) {
                (Ok(Some(status)), _) => return End::Exited(super::exit_code(status)),
                (Ok(None), Some(left)) => await_end(&self.0, left),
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
