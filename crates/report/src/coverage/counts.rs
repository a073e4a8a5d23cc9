//! How counts leave a process. One file has a line of JSON for each program, and a second has the counts of all, as
//! 64-bit numbers. Those are rewritten after each launch, so that a program which is killed loses nothing.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use weftcl_host::os;

#[derive(Serialize, Deserialize)]
pub struct CountedProgram {
    /// The folder that relative names of files start from.
    pub folder: PathBuf,
    pub files: Vec<SourceFile>,
    pub counters: Vec<Counter>,
}

#[derive(Serialize, Deserialize)]
pub struct SourceFile {
    pub name: String,
    /// Empty if it is not known.
    pub text: String,
}

#[derive(Serialize, Deserialize)]
pub struct Counter {
    pub file: usize,
    pub line: u32,
    /// The branch within the line and the way out of it, unless it counts the line itself.
    pub way: Option<(u8, u16)>,
}

pub struct CountsFile {
    programs: File,
    length: u64,
    file: File,
    counts: Vec<[u8; 8]>,
    /// The counters that the file may lack.
    changed: Option<Range<usize>>,
}

impl CountsFile {
    pub fn create(folder: &Path) -> io::Result<CountsFile> {
        let path = folder.join(format!("{}-{}", os::now(), std::process::id()));
        let create =
            |ending| File::create_new(path.with_extension(ending)).and_then(os::above_standard_streams);
        Ok(CountsFile {
            file: create("counts")?,
            programs: create("programs")?,
            length: 0,
            counts: Vec::new(),
            changed: None,
        })
    }

    /// Gives the number of the program's first counter.
    pub fn add_program(&mut self, program: &CountedProgram) -> io::Result<usize> {
        let (line, first) = (serde_json::to_string(program)? + "\n", self.counts.len());
        os::write_at(&self.programs, line.as_bytes(), self.length)?;
        self.length += line.len() as u64;
        self.counts.resize(first + program.counters.len(), [0; 8]);
        Ok(first)
    }

    pub fn add(&mut self, counter: usize, count: u64) {
        self.counts[counter] = (u64::from_le_bytes(self.counts[counter]) + count).to_le_bytes();
        let Range { start, end } = self.changed.take().unwrap_or(counter..counter);
        self.changed = Some(start.min(counter)..end.max(counter + 1));
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let Some(changed) = self.changed.take() else { return Ok(()) };
        os::write_at(&self.file, self.counts[changed.clone()].as_flattened(), changed.start as u64 * 8)
    }
}

/// Visits each program of each process, with the counts of its counters.
pub fn read(folder: &Path, mut visit: impl FnMut(CountedProgram, Vec<u64>)) -> io::Result<()> {
    for path in folder.read_dir()? {
        let path = path?.path();
        if path.extension().is_none_or(|ending| ending != "programs") {
            continue;
        }
        let bytes = std::fs::read(path.with_extension("counts"))?;
        let mut counts =
            bytes.as_chunks().0.iter().map(|&count| u64::from_le_bytes(count)).chain(std::iter::repeat(0));
        for line in BufReader::new(File::open(path)?).split(b'\n') {
            // A process may have been killed in the middle of its last line.
            let Ok(program) = serde_json::from_slice::<CountedProgram>(&line?) else { break };
            let own = counts.by_ref().take(program.counters.len()).collect();
            visit(program, own);
        }
    }
    Ok(())
}
