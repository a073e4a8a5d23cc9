//! The lines of a program's files that reports may quote, or the debugger show.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Header;

/// A longer line is cut. Reports cut it sooner, so they have the same text under `-g`.
const LINE_BYTES: usize = 1600;
/// `#line` can name any number.
const LAST_LINE: u32 = 1 << 20;

/// Lines by the file name and number that clang gives them.
#[derive(Default)]
pub struct Excerpts {
    lines: BTreeMap<(PathBuf, u32), String>,
    /// All lines are wanted, as they are written.
    is_whole: bool,
}

impl Excerpts {
    pub fn new(
        source: &[u8],
        given: &[Header<'_>],
        folders: &[PathBuf],
        included: &[PathBuf],
        is_whole: bool,
    ) -> Excerpts {
        let mut excerpts = Excerpts { is_whole, ..Excerpts::default() };
        for path in included.iter().filter(|path| path.is_file()) {
            excerpts.add(path, &std::fs::read(path).unwrap_or_default());
        }
        for (header, folder) in given.iter().flat_map(|header| folders.iter().map(move |it| (header, it))) {
            excerpts.add(&folder.join(weftcl_host::os::path_from_bytes(header.name)), header.source);
        }
        excerpts.add(Path::new("<stdin>"), source);
        excerpts
    }

    /// Where `#line` gives two lines one place, neither is quoted.
    fn add(&mut self, path: &Path, text: &[u8]) {
        let (mut path, mut number) = (without_dot(path), 1u32);
        for line in String::from_utf8_lossy(text).lines() {
            if let Some((next, name)) = line_directive(line.trim()) {
                (path, number) = (name.map_or(path, |name| without_dot(Path::new(name))), next);
                continue;
            }
            let (line, most) = if self.is_whole { (line, usize::MAX) } else { (line.trim(), LINE_BYTES) };
            let line = line.char_indices().take_while(|&(at, _)| at < most).map(|(_, letter)| letter);
            let is_kept = |letter: char| !letter.is_control() || self.is_whole && letter == '\t';
            let line: String = line.map(|letter| if is_kept(letter) { letter } else { ' ' }).collect();
            if !line.is_empty() && number <= LAST_LINE {
                let known = self.lines.entry((path.clone(), number)).or_insert_with(|| line.clone());
                if *known != line {
                    known.clear();
                }
            }
            number = number.saturating_add(1);
        }
    }

    /// A file's text, in which only these rising lines are not blank, unless all are wanted.
    pub fn text(&self, file: &str, lines: impl Iterator<Item = u32>) -> String {
        let (mut key, mut text, mut reached) = ((without_dot(Path::new(file)), 0), String::new(), 1);
        let all = self.lines.range(key.clone()..(key.0.clone(), u32::MAX)).map(|((_, number), _)| *number);
        for number in if self.is_whole { Vec::from_iter(all) } else { Vec::from_iter(lines) } {
            key.1 = number;
            if let Some(line) = self.lines.get(&key) {
                text.extend((reached..number).map(|_| '\n'));
                text += line;
                reached = number;
            }
        }
        text
    }
}

fn without_dot(path: &Path) -> PathBuf {
    path.strip_prefix(".").unwrap_or(path).into()
}

/// Reads `#line 7 "name"` and `# 7 "name"`.
fn line_directive(line: &str) -> Option<(u32, Option<&str>)> {
    let rest = line.strip_prefix('#')?.trim_start();
    let number = rest.strip_prefix("line").unwrap_or(rest).split_whitespace().next()?.parse().ok()?;
    Some((number, rest.split('"').nth(1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_found_where_directives_put_them() {
        let source = b"one\n#line 3 \"other.cl\"\n  three\x1b\nfour\n# 4\nanother four\n";
        let excerpts = Excerpts::new(source, &[], &[], &[], false);
        assert_eq!(excerpts.text("<stdin>", 1..9), "one");
        assert_eq!(excerpts.text("./other.cl", 1..9), "\n\nthree \n");
    }
}
