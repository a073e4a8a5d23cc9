//! Finds the compilers by their file names alone: asking one for its version would cost a process.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use once_cell::sync::Lazy;

use crate::config::settings;

const VERSIONS: std::ops::RangeInclusive<u32> = 14..=30;

#[derive(Clone, Debug)]
pub struct Tool {
    pub path: PathBuf,
    /// LLVM's major version, if the path tells it.
    pub version: Option<u32>,
    /// Changes when the tool is replaced. Cache keys include it.
    pub fingerprint: String,
}

/// The clang that `WEFTCL_CLANG` names, or the newest one, preferring one with a matching llvm-spirv.
pub fn clang() -> Option<&'static Tool> {
    FOUND.0.as_ref()
}

pub fn llvm_spirv() -> Option<&'static Tool> {
    FOUND.1.as_ref()
}

static FOUND: Lazy<(Option<Tool>, Option<Tool>)> = Lazy::new(|| {
    let clangs = candidates("clang", settings().clang.as_deref());
    let translators = candidates("llvm-spirv", settings().llvm_spirv.as_deref());
    let pairs =
        || clangs.iter().flat_map(|clang| translators.iter().map(move |translator| (clang, translator)));
    let pair = pairs().find(|(clang, translator)| clang.version == translator.version).or_else(|| {
        let is_chosen = settings().clang.is_some() && settings().llvm_spirv.is_some();
        pairs()
            .find(|(clang, translator)| is_chosen || clang.version.is_none() || translator.version.is_none())
    });
    match pair {
        Some((clang, translator)) => (Some(clang.clone()), Some(translator.clone())),
        None => (clangs.first().cloned(), None),
    }
});

impl Tool {
    fn at(path: PathBuf) -> Option<Tool> {
        let file = path.metadata().ok().filter(|file| file.is_file() && file.mode() & 0o111 != 0)?;
        let real_path = path.canonicalize().ok()?;
        let version = version_in(&path).or_else(|| version_in(&real_path));
        let fingerprint =
            format!("{} {} {}.{}", real_path.display(), file.size(), file.mtime(), file.mtime_nsec());
        Some(Tool { path: std::path::absolute(path).ok()?, version, fingerprint })
    }
}

/// The newest first.
fn candidates(name: &str, chosen: Option<&Path>) -> Vec<Tool> {
    if let Some(chosen) = chosen {
        return locate(chosen).into_iter().collect();
    }
    let names = VERSIONS.map(|version| format!("{name}-{version}")).chain([name.to_owned()]);
    let mut tools: Vec<Tool> = names.filter_map(|name| locate(Path::new(&name))).collect();
    tools.sort_by_key(|tool| std::cmp::Reverse(tool.version));
    tools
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

/// Reads the 15 of `clang-15`, `llvm-spirv-15` or `llvm-15/bin/clang`.
fn version_in(path: &Path) -> Option<u32> {
    path.iter().rev().filter_map(|part| part.to_str()).find_map(|part| {
        let number =
            ["clang-", "llvm-spirv-", "llvm-", "llvm"].iter().find_map(|name| part.strip_prefix(name))?;
        number.split('.').next()?.parse().ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_from_paths() {
        assert_eq!(version_in(Path::new("/usr/bin/llvm-spirv-15")), Some(15));
        assert_eq!(version_in(Path::new("/usr/lib/llvm-18/bin/clang")), Some(18));
        assert_eq!(version_in(Path::new("/opt/bin/clang")), None);
    }
}
