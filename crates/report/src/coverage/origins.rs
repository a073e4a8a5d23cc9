//! Finds the files that a program's source came from. A host hands the driver only a string, which may hold several.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::SourceFile;

const ENDINGS: [&str; 6] = ["cl", "clc", "clh", "ocl", "opencl", "kernel"];
/// A run may start in a folder that is no project.
const MOST_ENTRIES: usize = 200_000;

/// The files of kernels in a project.
pub struct Origins {
    /// The trimmed lines of each, by the longest of them.
    by_longest_line: HashMap<String, Vec<(PathBuf, Vec<String>)>>,
    strings: PathBuf,
}

/// Where the lines of one source are.
pub struct Origin {
    /// Files, each with the lines of the source that come before it, and its own length.
    parts: Vec<(PathBuf, usize, usize)>,
    /// Where the source is saved, if other lines have code.
    pub saved: PathBuf,
}

impl Origins {
    pub fn under(root: &Path, strings: &Path) -> Origins {
        let is_wanted = |entry: &DirEntry| {
            entry.path() != strings
                && (entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."))
        };
        let entries = WalkDir::new(root).into_iter().filter_entry(is_wanted).flatten().take(MOST_ENTRIES);
        let is_kernel =
            |path: &PathBuf| path.extension().is_some_and(|it| ENDINGS.iter().any(|ending| it == *ending));
        let mut paths: Vec<_> = entries.map(DirEntry::into_path).filter(is_kernel).collect();
        // Of equal files the first counts, which should not be the copy in a build's folder.
        let is_built = |folder: &Path| {
            ["CMakeCache.txt", "CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|it| folder.join(it).exists())
        };
        paths.sort_by_cached_key(|path| {
            (path.ancestors().take_while(|it| *it != root).any(is_built), path.clone())
        });
        let mut by_longest_line = HashMap::<_, Vec<_>>::new();
        for (lines, path) in paths.into_iter().filter_map(|path| Some((lines_in(&path)?, path))) {
            if let Some(longest) = lines.iter().max_by_key(|line| line.len()).filter(|line| !line.is_empty())
            {
                by_longest_line.entry(longest.clone()).or_default().push((path, lines));
            }
        }
        Origins { by_longest_line, strings: strings.into() }
    }

    pub fn of(&self, source: &SourceFile, folder: &Path) -> Origin {
        let lines: Vec<_> = source.text.lines().map(plain).collect();
        let name = Path::new(&source.name).file_stem().unwrap_or_default().to_string_lossy();
        let name: String =
            name.chars().filter(|&it| it.is_ascii_alphanumeric() || it == '_').take(40).collect();
        let saved =
            self.strings.join(format!("{name}-{}.cl", &blake3::hash(source.text.as_bytes()).to_hex()[..12]));
        // Of a header or of a part after `#line`, only some lines may be known.
        let named: PathBuf = folder.join(&source.name).components().collect();
        let agrees = |own: &Vec<String>| {
            lines.iter().enumerate().all(|(at, line)| line.is_empty() || own.get(at) == Some(line))
        };
        if let Some(own) = lines_in(&named).filter(agrees) {
            return Origin { parts: vec![(named, 0, own.len())], saved };
        }
        let mut parts = Vec::new();
        for (at, line) in lines.iter().enumerate() {
            for (path, own) in self.by_longest_line.get(line).into_iter().flatten() {
                let start =
                    own.iter().position(|it| it == line).and_then(|own_place| at.checked_sub(own_place));
                let is_there = |&start: &usize| {
                    let given = lines[start..].iter().map(String::as_str).chain(std::iter::repeat(""));
                    own.iter().zip(given).all(|(own, given)| own == given)
                };
                parts.extend(start.filter(is_there).map(|start| (path.clone(), start, own.len())));
            }
        }
        // A file may also be part of a longer one.
        parts.sort_by_key(|part| std::cmp::Reverse(part.2));
        Origin { parts, saved }
    }
}

impl Origin {
    pub fn place(&self, line: u32) -> Option<(&PathBuf, u32)> {
        self.parts.iter().find_map(|(path, before, length)| {
            let own = (line as usize).checked_sub(*before).filter(|own| (1..=*length).contains(own))?;
            Some((path, own as u32))
        })
    }
}

fn lines_in(path: &Path) -> Option<Vec<String>> {
    let bytes = path.is_file().then(|| std::fs::read(path).ok())??;
    Some(String::from_utf8_lossy(&bytes).lines().map(plain).collect())
}

fn plain(line: &str) -> String {
    line.replace(|it: char| it.is_control() || it == '\u{feff}', " ").trim().to_owned()
}
