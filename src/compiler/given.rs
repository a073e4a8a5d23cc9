//! The headers given to `clCompileProgram`. Clang sees each in every folder that it searches, in place of
//! any real file of that name, and nothing is written to disk.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use crate::toolchain::MemoryFile;

pub struct Header<'a> {
    pub name: &'a [u8],
    pub source: &'a [u8],
}

#[derive(Default)]
pub struct Overlay {
    /// The headers, and then the map of clang's virtual file system.
    pub files: Vec<MemoryFile>,
    /// Which of the files is seen at each path.
    places: BTreeMap<PathBuf, usize>,
}

impl Overlay {
    pub fn new(headers: &[Header<'_>], folders: &[PathBuf]) -> io::Result<Overlay> {
        let mut overlay = Overlay::default();
        for (index, header) in headers.iter().enumerate() {
            overlay.files.push(MemoryFile::new(header.source)?);
            for folder in folders {
                // Of two headers with one name the first counts.
                overlay.places.entry(plain(&folder.join(OsStr::from_bytes(header.name)))?).or_insert(index);
            }
        }
        if !headers.is_empty() {
            overlay.files.push(MemoryFile::new(&overlay.map())?);
        }
        Ok(overlay)
    }

    pub fn arguments(&self) -> impl Iterator<Item = OsString> {
        self.files.last().into_iter().flat_map(|map| ["-ivfsoverlay".into(), map.path().into()])
    }

    /// Whether clang sees a given header at this path.
    pub fn hides(&self, path: &Path) -> bool {
        plain(path).is_ok_and(|path| self.places.contains_key(&path))
    }

    /// In YAML, whose strings clang takes byte by byte.
    fn map(&self) -> Vec<u8> {
        let mut map = b"{version: 0, use-external-names: false, roots: [\n".to_vec();
        for (place, &index) in &self.places {
            let file = self.files[index].path();
            map.extend(format!("{{type: file, external-contents: \"{file}\", name: \"").bytes());
            for &byte in place.as_os_str().as_bytes() {
                match byte {
                    b'"' | b'\\' | ..b' ' => map.extend(format!("\\x{byte:02x}").bytes()),
                    _ => map.push(byte),
                }
            }
            map.extend(b"\"},\n");
        }
        map.extend(b"]}");
        map
    }
}

/// Absolute and without dots, as clang looks paths up.
fn plain(path: &Path) -> io::Result<PathBuf> {
    let mut plain = PathBuf::new();
    for part in std::path::absolute(path)?.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    Ok(plain)
}
