//! The files that a compilation read, so that a cache entry is used only while they are unchanged.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use crate::spirv::MAX_PROGRAM_BYTES;

/// Gives nothing for a device or pipe, which might never end, nor for a file larger than any program.
pub fn read(path: &Path) -> Option<Vec<u8>> {
    let is_plain = path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_PROGRAM_BYTES as u64);
    is_plain.then(|| std::fs::read(path).ok())?
}

/// A hash of the file, or nothing if it is absent.
pub fn state_of(path: &Path) -> Vec<u8> {
    read(path).map_or(Vec::new(), |bytes| blake3::hash(&bytes).as_bytes().to_vec())
}

/// The headers, and every place where a new file of the same name could be found instead.
pub fn with_rivals(headers: &[PathBuf], folders: &[PathBuf]) -> BTreeSet<PathBuf> {
    let anchored = |path: &PathBuf| Path::new(".").join(path);
    let mut folders: BTreeSet<PathBuf> = folders.iter().map(anchored).collect();
    folders.extend(headers.iter().filter_map(|header| Some(anchored(header).parent()?.to_owned())));
    let mut paths = BTreeSet::new();
    for header in headers.iter().map(anchored) {
        for name in folders.iter().filter_map(|folder| header.strip_prefix(folder).ok()) {
            paths.extend(folders.iter().map(|folder| folder.join(name)));
        }
        paths.insert(header);
    }
    paths
}

/// The prerequisites of the Make rule that clang writes.
pub fn parse_rule(mut rule: &[u8]) -> Vec<PathBuf> {
    let mut words = vec![Vec::new()];
    loop {
        let (byte, rest) = match rule {
            [] => break,
            [b'\\', byte @ (b' ' | b'#'), rest @ ..] | [b'$', byte @ b'$', rest @ ..] => (Some(*byte), rest),
            [b'\\', b'\n', rest @ ..] | [b' ' | b'\n', rest @ ..] => (None, rest),
            [byte, rest @ ..] => (Some(*byte), rest),
        };
        match (byte, words.last_mut()) {
            (Some(byte), Some(word)) => word.push(byte),
            _ => words.push(Vec::new()),
        }
        rule = rest;
    }
    words
        .into_iter()
        .skip(1)
        .filter(|word| !word.is_empty())
        .map(|word| OsString::from_vec(word).into())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_names_are_restored() {
        assert_eq!(
            parse_rule(b"out: a\\ b.h \\\n  $$c\\#.h\n"),
            [PathBuf::from("a b.h"), PathBuf::from("$c#.h")]
        );
    }
}
