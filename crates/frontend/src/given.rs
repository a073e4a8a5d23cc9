//! The headers given to `clCompileProgram`. Clang sees each in every folder that it searches, in place of
//! any real file of that name.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};

use weftcl_host::os::{ToolFile, path_from_bytes};

pub struct Header<'a> {
    pub name: &'a [u8],
    pub source: &'a [u8],
}

#[derive(Default)]
pub struct Overlay {
    /// The headers, and then the map of clang's virtual file system.
    pub files: Vec<ToolFile>,
    /// Which of the files is seen at each path.
    places: BTreeMap<PathBuf, usize>,
}

impl Overlay {
    pub fn new(headers: &[Header<'_>], folders: &[PathBuf]) -> io::Result<Overlay> {
        let mut overlay = Overlay::default();
        for (index, header) in headers.iter().enumerate() {
            overlay.files.push(ToolFile::new(header.source)?);
            for folder in folders {
                // Of two headers with one name the first counts.
                overlay.places.entry(plain(&folder.join(path_from_bytes(header.name)))?).or_insert(index);
            }
        }
        if !headers.is_empty() {
            overlay.files.push(ToolFile::new(&overlay.map())?);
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

    /// Writes the map of the virtual file system in YAML, whose strings clang takes byte by byte.
    fn map(&self) -> Vec<u8> {
        let mut map = b"{version: 0, use-external-names: false, roots: [\n".to_vec();
        for (place, &index) in &self.places {
            let [file, name] = [&self.files[index].path(), place].map(|path| escaped(path));
            map.extend(
                [&b"{type: file, external-contents: \""[..], &file, b"\", name: \"", &name, b"\"},\n"]
                    .concat(),
            );
        }
        map.extend(b"]}");
        map
    }
}

fn escaped(path: &Path) -> Vec<u8> {
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' | ..b' ' => format!("\\x{byte:02x}").into_bytes(),
        _ => vec![byte],
    };
    path.as_os_str().as_encoded_bytes().iter().flat_map(escape).collect()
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
