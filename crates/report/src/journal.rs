//! How findings leave a process: a file of its own in a shared folder, with one line of JSON for each.
//!
//! A line is written at once, so that a program which is killed loses nothing. It starts with a count of fixed width,
//! and a repeat only rewrites that.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use weftcl_host::os;

use crate::Finding;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Entry {
    #[serde(skip_serializing)]
    pub count: u64,
    /// The baseline has it.
    pub is_known: bool,
    pub finding: Finding,
    /// The command lines of the process and of those above it, by which a test of CTest can be named.
    pub commands: Vec<Vec<String>>,
}

pub struct Journal {
    /// The file is opened for each write, since a program may close descriptors that it does not know.
    path: PathBuf,
    length: u64,
    /// The offset and the count of each line, by a hash of its key.
    lines: HashMap<blake3::Hash, (u64, u64)>,
}

impl Journal {
    pub fn new(folder: &Path) -> Journal {
        let path = folder.join(format!("{}-{}.jsonl", os::now(), std::process::id()));
        Journal { path, length: 0, lines: HashMap::new() }
    }

    /// Adds to the count of the line with this key. `make` is called only if there is none yet.
    pub fn add(&mut self, key: &[&str], count: u64, make: impl FnOnce() -> Entry) -> io::Result<()> {
        let file = File::options().create(true).write(true).truncate(false).open(&self.path)?;
        let (key, head) =
            (blake3::hash(key.join("\0").as_bytes()), |count| format!("{{\"count\":{count:<20},"));
        if let Some((offset, total)) = self.lines.get_mut(&key) {
            *total += count;
            return os::write_at(&file, head(*total).as_bytes(), *offset);
        }
        let line = head(count) + &serde_json::to_string(&make())?[1..] + "\n";
        os::write_at(&file, line.as_bytes(), self.length)?;
        self.lines.insert(key, (self.length, count));
        self.length += line.len() as u64;
        Ok(())
    }
}

/// Follows all the journals in a folder.
#[derive(Default)]
pub struct JournalReader {
    offsets: HashMap<PathBuf, u64>,
}

impl JournalReader {
    /// The whole lines that have been added since the last call, with the counts that they have now.
    pub fn read(&mut self, folder: &Path) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for path in folder.read_dir()? {
            let path = path?.path();
            if path.extension().is_none_or(|ending| ending != "jsonl") {
                continue;
            }
            let offset = self.offsets.entry(path.clone()).or_default();
            if path.metadata()?.len() == *offset {
                continue;
            }
            let bytes = std::fs::read(&path)?;
            let new = bytes.get(*offset as usize..).unwrap_or_default();
            for line in new.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n")) {
                entries.push(serde_json::from_slice(line)?);
                *offset += line.len() as u64;
            }
        }
        Ok(entries)
    }
}
