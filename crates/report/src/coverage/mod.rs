//! Which lines and branches of kernels have run, merged over processes and builds, in lcov's format.

mod counts;
mod origins;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};

pub use self::counts::{CountedProgram, Counter, CountsFile, SourceFile};
use self::origins::{Origin, Origins};

#[derive(Default)]
struct FileCounts {
    lines: BTreeMap<u32, u64>,
    /// By line, branch and way.
    ways: BTreeMap<(u32, u8, u16), u64>,
}

pub struct Coverage {
    files: BTreeMap<PathBuf, FileCounts>,
    /// The sources that are in no file, by the paths under which the report names them.
    pub strings: BTreeMap<PathBuf, String>,
}

impl Coverage {
    /// Adds up the counts in `folder`. Sources are looked for under `root`, and else named as files in `strings`.
    pub fn read(folder: &Path, root: &Path, strings: &Path) -> io::Result<Coverage> {
        let mut coverage = Coverage { files: BTreeMap::new(), strings: BTreeMap::new() };
        let origins = Origins::under(root, strings);
        counts::read(folder, |program, counts| {
            let found: Vec<Origin> =
                program.files.iter().map(|file| origins.of(file, &program.folder)).collect();
            for (counter, count) in program.counters.iter().zip(counts) {
                let Some((source, origin)) = program.files.get(counter.file).zip(found.get(counter.file))
                else {
                    continue;
                };
                let place = origin.place(counter.line).or_else(|| {
                    // The driver's own definitions have no text, and neither has SPIR-V from elsewhere.
                    source.text.lines().nth(counter.line.checked_sub(1)? as usize)?;
                    coverage
                        .strings
                        .entry(origin.saved.clone())
                        .or_insert_with(|| source.text.clone() + "\n");
                    Some((&origin.saved, counter.line))
                });
                let Some((path, line)) = place else { continue };
                let file = coverage.files.entry(path.into()).or_default();
                *match counter.way {
                    Some((branch, way)) => file.ways.entry((line, branch, way)).or_default(),
                    None => file.lines.entry(line).or_default(),
                } += count;
            }
        })?;
        Ok(coverage)
    }

    /// How many lines have run, and how many there are.
    pub fn lines(&self) -> (usize, usize) {
        share(self.files.values().flat_map(|file| file.lines.values()))
    }

    /// The same for the ways out of branches.
    pub fn branches(&self) -> (usize, usize) {
        share(self.files.values().flat_map(|file| file.ways.values()))
    }

    pub fn lcov(&self) -> String {
        let mut text = String::new();
        for (path, FileCounts { lines, ways }) in &self.files {
            _ = writeln!(text, "TN:\nSF:{}", path.to_string_lossy().replace(char::is_control, " "));
            for (&(line, branch, way), count) in ways {
                let is_reached = ways.range((line, branch, 0)..=(line, branch, u16::MAX)).any(|it| *it.1 > 0);
                let count = if is_reached { count.to_string() } else { "-".into() };
                _ = writeln!(text, "BRDA:{line},{branch},{way},{count}");
            }
            let (taken, all) = share(ways.values());
            _ = writeln!(text, "BRF:{all}\nBRH:{taken}");
            text.extend(lines.iter().map(|(line, count)| format!("DA:{line},{count}\n")));
            let (reached, all) = share(lines.values());
            _ = writeln!(text, "LF:{all}\nLH:{reached}\nend_of_record");
        }
        text
    }
}

fn share<'a>(counts: impl Iterator<Item = &'a u64>) -> (usize, usize) {
    counts.fold((0, 0), |(some, all), &count| (some + usize::from(count > 0), all + 1))
}
