//! A temporary file to talk with a child process, on systems whose files all have names.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;

use tempfile::NamedTempFile;

use super::system::create_scratch_file;

pub struct ToolFile(NamedTempFile);

impl ToolFile {
    pub fn new(contents: &[u8]) -> io::Result<ToolFile> {
        let mut file = tempfile::Builder::new().prefix("weftcl-").make(create_scratch_file)?;
        file.write_all(contents)?;
        file.rewind()?;
        Ok(ToolFile(file))
    }

    pub(super) fn file(&self) -> &File {
        self.0.as_file()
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
