//! The files that clang says it read, so that a cache entry is used only while they are unchanged.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use weftcl_host::os::{last_change, path_from_bytes};
use weftcl_spirv::MAX_PROGRAM_BYTES;

use super::wire::{Reader, WireWriter};

/// The target of the Make rule with which clang ends its output.
pub const RULE_TARGET: &str = ";read";

/// Cuts clang's output into the code and the files that were read. Output without the rule is incomplete.
pub fn split_rule(output: &[u8]) -> Option<(&[u8], Vec<PathBuf>)> {
    let head = format!("{RULE_TARGET}:");
    let start = output.strip_suffix(b"\n")?.windows(head.len()).rposition(|it| it == head.as_bytes())?;
    Some((&output[..start], parse_rule(&output[start + head.len()..])))
}

/// Paths, each with the hash of its file, or with nothing if there is none.
pub struct Watched(Vec<(PathBuf, Vec<u8>)>);

impl Watched {
    /// Gives nothing if a file may now differ from what a compiler that began at `start` saw.
    pub fn unchanged_since(start: SystemTime, read: &[PathBuf], folders: &[PathBuf]) -> Option<Watched> {
        // The dates are looked at last, so that they vouch for the hashes.
        let states: Vec<_> =
            with_rivals(read, folders).into_iter().map(|path| (hash_of(&path), path)).collect();
        let is_old = |path: &Path| {
            [path.metadata(), path.symlink_metadata()].iter().flatten().all(|file| last_change(file) <= start)
        };
        let is_settled = read.iter().all(|path| is_plain_file(path)) && states.iter().all(|it| is_old(&it.1));
        is_settled.then(|| Watched(states.into_iter().map(|(hash, path)| (path, hash)).collect()))
    }

    pub fn write(&self, entry: &mut WireWriter) {
        entry.list(&self.0, |entry, (path, hash)| {
            entry.bytes(path.as_os_str().as_encoded_bytes());
            entry.bytes(hash);
        });
    }

    /// Reads a written list, and gives nothing if a file has changed.
    pub fn check(entry: &mut Reader<'_>) -> Option<()> {
        let is_same = |entry: &mut Reader<'_>| {
            (hash_of(&path_from_bytes(entry.bytes()?)) == entry.bytes()?).then_some(())
        };
        entry.list(is_same).map(drop)
    }
}

/// Rejects devices and pipes, which might never end, and files larger than any program.
fn is_plain_file(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_PROGRAM_BYTES as u64)
}

fn hash_of(path: &Path) -> Vec<u8> {
    let contents = is_plain_file(path).then(|| std::fs::read(path).ok()).flatten();
    contents.map_or(Vec::new(), |bytes| blake3::hash(&bytes).as_bytes().to_vec())
}

/// The headers, and every place where a new file of the same name could be found instead.
fn with_rivals(headers: &[PathBuf], folders: &[PathBuf]) -> BTreeSet<PathBuf> {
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

/// The names in a Make rule, after its colon.
fn parse_rule(mut rule: &[u8]) -> Vec<PathBuf> {
    let mut words = vec![Vec::new()];
    loop {
        let (byte, rest) = match rule {
            [] => break,
            [b'\\', byte @ (b' ' | b'#'), rest @ ..] | [b'$', byte @ b'$', rest @ ..] => (Some(*byte), rest),
            [b'\\', b'\n' | b'\r', rest @ ..] | [b' ' | b'\n' | b'\r', rest @ ..] => (None, rest),
            [byte, rest @ ..] => (Some(*byte), rest),
        };
        match (byte, words.last_mut()) {
            (Some(byte), Some(word)) => word.push(byte),
            _ => words.push(Vec::new()),
        }
        rule = rest;
    }
    words.into_iter().filter(|word| !word.is_empty()).map(|word| path_from_bytes(&word)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_names_are_restored() {
        assert_eq!(
            parse_rule(b" a\\ b.h \\\n  $$c\\#.h\n"),
            [PathBuf::from("a b.h"), PathBuf::from("$c#.h")]
        );
    }
}
