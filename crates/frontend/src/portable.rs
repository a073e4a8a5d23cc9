//! Makes one text of a source, its macros and its headers, which any driver can build. A capture needs that.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use weftcl_host::os::path_from_bytes;
use weftcl_spirv::MAX_PROGRAM_BYTES;

use crate::{Header, Options};

/// The file names under which a module holds the two parts.
pub(crate) const TEXT_FILE: &str = "<portable source>";
pub(crate) const OPTIONS_FILE: &str = "<portable options>";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PortableSource {
    pub text: String,
    pub options: String,
}

struct Expander<'a> {
    given: &'a [Header<'a>],
    folders: &'a [PathBuf],
    /// The files that clang read. Any other `#include` was not in force.
    included: Vec<PathBuf>,
    open: Vec<PathBuf>,
    text: String,
}

impl PortableSource {
    /// Gives nothing if the text would be larger than any program.
    pub(crate) fn new(
        source: &[u8],
        given: &[Header<'_>],
        folders: &[PathBuf],
        included: &[PathBuf],
        options: &Options,
    ) -> Option<PortableSource> {
        let included = included.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let text = String::from_utf8_lossy(&options.directives).into_owned();
        let mut expander = Expander { given, folders, included, open: Vec::new(), text };
        expander.expand(Path::new("<stdin>"), source)?;
        Some(PortableSource { text: expander.text, options: options.portable_flags.join(" ") })
    }
}

impl Expander<'_> {
    fn expand(&mut self, path: &Path, source: &[u8]) -> Option<()> {
        let source = String::from_utf8_lossy(source);
        let name = path.to_string_lossy().replace(['\\', '"'], "/");
        let directive = |line: &str| {
            Some(line.trim().strip_prefix('#')?.split_whitespace().collect::<Vec<_>>().join(" "))
        };
        let is_once = |line: &str| directive(line).is_some_and(|words| words == "pragma once");
        let guard = source
            .lines()
            .any(is_once)
            .then(|| format!("INCLUDED_{:.16}", blake3::hash(source.as_bytes()).to_hex()));
        self.text.extend(guard.iter().map(|guard| format!("#ifndef {guard}\n#define {guard}\n")));
        self.text += &format!("#line 1 \"{name}\"\n");
        let (mut is_in_comment, mut has_expanded) = (false, false);
        for (line, next) in source.trim_start_matches('\u{feff}').lines().zip(2..) {
            let words = directive(line).filter(|_| !is_in_comment).unwrap_or_default();
            match words
                .strip_prefix("include")
                .and_then(|rest| self.find(rest.split(['"', '<', '>']).nth(1)?, path))
            {
                // Its guard would make it empty.
                Some((header, _)) if self.open.contains(&header) => {}
                Some((header, contents)) => {
                    self.open.push(header.clone());
                    self.expand(&header, &contents)?;
                    self.open.pop();
                    has_expanded = true;
                    self.text += &format!("#line {next} \"{name}\"");
                }
                None if is_once(line) => {}
                None => {
                    self.text += line;
                    is_in_comment = ends_in_comment(line, is_in_comment);
                    // The lines of a header count even where a condition skips them.
                    if has_expanded
                        && !is_in_comment
                        && !line.ends_with('\\')
                        && ["el", "endif"].iter().any(|it| words.starts_with(it))
                    {
                        self.text += &format!("\n#line {next} \"{name}\"");
                    }
                }
            }
            self.text.push('\n');
        }
        self.text.extend(guard.map(|_| "#endif\n"));
        (self.text.len() <= MAX_PROGRAM_BYTES / 4).then_some(())
    }

    fn find(&self, name: &str, includer: &Path) -> Option<(PathBuf, Vec<u8>)> {
        let beside = includer.with_file_name(name);
        let is_named =
            |header: &&Header<'_>| [Path::new(name), &beside].contains(&&*path_from_bytes(header.name));
        if let Some(header) = self.given.iter().find(is_named) {
            return Some((path_from_bytes(header.name), header.source.to_vec()));
        }
        let places = [beside].into_iter().chain(self.folders.iter().map(|folder| folder.join(name)));
        let path = places
            .filter_map(|path| path.canonicalize().ok())
            .find(|path| path.is_file() && self.included.contains(path))?;
        std::fs::read(&path).ok().map(|contents| (path, contents))
    }
}

fn ends_in_comment(mut line: &str, mut is_inside: bool) -> bool {
    while let Some((before, after)) = line.split_once(if is_inside { "*/" } else { "/*" }) {
        if !is_inside && (before.contains("//") || before.matches('"').count() % 2 == 1) {
            break;
        }
        (line, is_inside) = (after, !is_inside);
    }
    is_inside
}
