//! Finds which lines of a program are those of a file. Most programs pass their source as a string, which has no
//! name, and many join several files or put lines before them.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use weftcl_ir::{Module, SourceLine};

/// A line that stands more often than this says nothing about a place.
const MOST_COPIES: usize = 8;

/// A stretch of a program's file that is also in a file of the user.
#[derive(Clone, Debug, PartialEq)]
pub struct FileMatch {
    pub path: PathBuf,
    file: u32,
    /// In the program.
    lines: RangeInclusive<u32>,
    /// What is added to a line of the user's file.
    shift: i64,
}

impl FileMatch {
    pub fn all(path: &Path, module: &Module) -> Vec<FileMatch> {
        let is_plain = path
            .metadata()
            .is_ok_and(|it| it.is_file() && it.len() <= weftcl_spirv::MAX_PROGRAM_BYTES as u64);
        let contents = is_plain.then(|| std::fs::read(path).ok()).flatten().unwrap_or_default();
        let (own, real) = (String::from_utf8_lossy(&contents), path.canonicalize().ok());
        let found = module.files.iter().zip(&module.texts).zip(0..).filter_map(|((name, text), file)| {
            let name = Path::new(name);
            let is_same = real.is_some() && name.canonicalize().ok() == real;
            // A name that `#line` gave, or that is relative to the folder of an earlier build.
            let is_alike = name.ends_with(path) || !name.exists() && path.ends_with(name);
            let (lines, shift) = if is_same || is_alike { (1..=u32::MAX, 0) } else { align(&own, text)? };
            Some(FileMatch { path: path.into(), file, lines, shift })
        });
        found.collect()
    }

    pub fn to_program(&self, line: u32) -> Option<SourceLine> {
        let line = u32::try_from(i64::from(line) + self.shift).ok()?;
        self.lines.contains(&line).then_some(SourceLine { file: self.file, line })
    }

    pub fn to_file(&self, place: SourceLine) -> Option<u32> {
        (place.file == self.file && self.lines.contains(&place.line))
            .then(|| (i64::from(place.line) - self.shift) as u32)
    }
}

/// Where one text is nearly all inside the other: the lines of the program that they share, and how far they have moved.
fn align(file: &str, program: &str) -> Option<(RangeInclusive<u32>, i64)> {
    fn filled(text: &str) -> Vec<(&str, i64)> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        lines.filter(|(line, _)| !line.is_empty()).collect()
    }
    let (file, program) = (filled(file), filled(program));
    let mut places = FxHashMap::<&str, Vec<i64>>::default();
    file.iter().for_each(|&(line, number)| places.entry(line).or_default().push(number));
    let mut votes = FxHashMap::<i64, usize>::default();
    for (line, number) in &program {
        let own = places.get(line).filter(|own| own.len() <= MOST_COPIES).into_iter().flatten();
        own.for_each(|own| *votes.entry(number - own).or_default() += 1);
    }
    let (shift, _) = votes.into_iter().max_by_key(|&(shift, count)| (count, -shift.abs()))?;
    let is_shared = |&&(line, number): &&(&str, i64)| {
        places.get(line).is_some_and(|own| own.binary_search(&(number - shift)).is_ok())
    };
    let shared = Vec::from_iter(program.iter().filter(is_shared).map(|it| it.1 as u32));
    // A string in a host's file shares its first and last line with the host's code, and PyOpenCL adds a line.
    let missing = file.len().min(program.len()) - shared.len();
    let is_alike = missing <= 3.max(shared.len() / 10) && missing < shared.len();
    is_alike.then(|| (shared[0].saturating_sub(1).max(1)..=shared[shared.len() - 1] + 1, shift))
}

#[cfg(test)]
mod tests {
    use super::*;

    const KERNEL: &str = "kernel void k() {\n  int a = 1;\n\n  a++;\n}\n";

    #[test]
    fn a_file_is_found_inside_a_program_and_a_program_inside_a_file() {
        assert_eq!(align(KERNEL, &format!("#define A\n#define B\n{KERNEL}")), Some((2..=8, 2)));
        assert_eq!(align(&format!("import cl\nsource = '''\n{KERNEL}'''\nrun()"), KERNEL), Some((1..=6, -2)));
        assert_eq!(align(KERNEL, "kernel void other() {\n  float b;\n\n  b--;\n}\n"), None);
    }
}
