//! Finds clang by its file name alone: asking one for its version would cost a process.

use std::env::consts::EXE_SUFFIX;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use once_cell::sync::Lazy;

use crate::config::settings;
use crate::os;

const VERSIONS: std::ops::RangeInclusive<u32> = 15..=40;

pub const NO_CLANG: &str = "building OpenCL C needs clang 15 or later, and there is none on PATH.\n\
    Install it (on Debian: scripts/setup, or apt install clang-19; with pip: 'weftcl[compiler]'), or name it in \
    WEFTCL_CLANG.\nPrograms from SPIR-V or from binaries run without it.";

#[derive(Clone, Debug)]
pub struct Tool {
    pub path: PathBuf,
    /// LLVM's major version, if the path tells it.
    pub version: Option<u32>,
    /// Changes when the tool is replaced. Cache keys include it.
    pub fingerprint: String,
}

/// The clang that `WEFTCL_CLANG` names, or the one that pip put beside the driver, or the newest on `PATH`.
pub fn clang() -> Option<&'static Tool> {
    static FOUND: Lazy<Option<Tool>> = Lazy::new(|| match &settings().clang {
        Some(chosen) => locate(chosen),
        None => beside_the_wheel().or_else(newest),
    });
    FOUND.as_ref()
}

/// Changes when the file that holds this code is replaced.
pub fn driver_fingerprint() -> &'static str {
    static FINGERPRINT: Lazy<String> = Lazy::new(|| {
        let file = own_file().and_then(|path| size_and_date(&path));
        format!("{} {}", env!("CARGO_PKG_VERSION"), file.unwrap_or_default())
    });
    &FINGERPRINT
}

impl Tool {
    fn at(path: PathBuf) -> Option<Tool> {
        let mut suffixed = path.clone();
        suffixed.as_mut_os_string().push(EXE_SUFFIX);
        let path = [suffixed, path]
            .into_iter()
            .find(|path| path.metadata().is_ok_and(|file| os::is_program(&file)))?;
        let real_path = path.canonicalize().ok()?;
        let version = version_in(&path).or_else(|| version_in(&real_path));
        let fingerprint = format!("{} {}", real_path.display(), size_and_date(&path)?);
        Some(Tool { path: std::path::absolute(path).ok()?, version, fingerprint })
    }

    /// Zig holds a whole clang, as one of its commands.
    pub(super) fn command(&self) -> Option<&'static OsStr> {
        self.path.file_stem().is_some_and(|name| name == "zig").then_some(OsStr::new("clang"))
    }
}

fn size_and_date(path: &Path) -> Option<String> {
    path.metadata().ok().map(|file| format!("{} {:?}", file.len(), file.modified().ok()))
}

fn own_file() -> Option<PathBuf> {
    os::own_module()?.path.canonicalize().ok()
}

/// The wheel's files are in `weftcl/lib` and `weftcl/bin`, and its extra is the package `ziglang`.
fn beside_the_wheel() -> Option<Tool> {
    let file = own_file()?;
    let package =
        file.parent()?.parent().filter(|it| it.ends_with("weftcl") && it.join("__init__.py").exists())?;
    Tool::at(package.with_file_name("ziglang").join("zig"))
}

fn newest() -> Option<Tool> {
    let numbered = VERSIONS.rev().find_map(|version| locate(Path::new(&format!("clang-{version}"))));
    let plain =
        locate(Path::new("clang")).filter(|it| it.version.is_none_or(|number| number >= *VERSIONS.start()));
    plain.into_iter().chain(numbered).max_by_key(|tool| tool.version)
}

fn locate(name: &Path) -> Option<Tool> {
    if name.components().count() > 1 {
        return Tool::at(name.to_owned());
    }
    let folders = std::env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin".into());
    std::env::split_paths(&folders)
        .filter(|folder| folder.is_absolute())
        .find_map(|folder| Tool::at(folder.join(name)))
}

/// Reads the 15 of `clang-15` or `llvm-15/bin/clang`.
fn version_in(path: &Path) -> Option<u32> {
    path.iter().rev().filter_map(|part| part.to_str()).find_map(|part| {
        let number = ["clang-", "llvm-", "llvm"].iter().find_map(|name| part.strip_prefix(name))?;
        number.split('.').next()?.parse().ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_from_paths() {
        assert_eq!(version_in(Path::new("/usr/bin/clang-15")), Some(15));
        assert_eq!(version_in(Path::new("/usr/lib/llvm-18/bin/clang")), Some(18));
        assert_eq!(version_in(Path::new("/opt/bin/clang")), None);
    }
}
