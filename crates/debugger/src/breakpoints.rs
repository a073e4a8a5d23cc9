//! Breakpoints as the user gave them, and what they mean in one kernel.

use std::path::{Path, PathBuf};

use weftcl_exec::{NdRange, WorkUnit};
use weftcl_host::config::names_kernel;
use weftcl_ir::SourceLine;

use crate::Result;
use crate::condition::candidates;
use crate::expression::Expression;
use crate::program::DebugProgram;
use crate::sources::FileMatch;
use crate::view::ItemView;

#[derive(Clone, Debug)]
pub struct Breakpoint {
    pub id: u64,
    pub location: BreakLocation,
    pub condition: Option<String>,
}

#[derive(Clone, Debug)]
pub enum BreakLocation {
    /// The first line of a kernel or another function.
    Function(String),
    /// The name is that of a function or else of a file.
    Named(String, u32),
    File(PathBuf, u32),
    /// A line of the program with this number.
    Shown(u32, SourceLine),
}

impl BreakLocation {
    /// Reads `NAME` or `NAME:LINE`.
    pub fn parse(text: &str) -> BreakLocation {
        match text.rsplit_once(':').and_then(|(name, line)| Some((name, line.trim().parse().ok()?))) {
            Some((name, line)) => BreakLocation::Named(name.trim().into(), line),
            None => BreakLocation::Function(text.trim().into()),
        }
    }
}

/// A breakpoint in one kernel.
pub struct Trap {
    pub id: u64,
    /// No line stands for the start of a kernel that has none.
    pub line: SourceLine,
    /// It is only for the first line after a call.
    pub is_entry: bool,
    pub condition: Option<Result<Expression>>,
}

#[derive(Default)]
pub struct Traps {
    pub all: Vec<Trap>,
    /// The user's files that breakpoints have named.
    pub files: Vec<FileMatch>,
}

impl Traps {
    pub fn new<'a>(
        breakpoints: impl Iterator<Item = &'a Breakpoint>,
        program: &DebugProgram,
        kernel: usize,
    ) -> Traps {
        let (own_name, functions) = (&program.module.kernels[kernel].name, program.functions_of(kernel));
        let reached = Vec::from_iter(functions.iter().flat_map(|function| program.lines_in(function)));
        // A line without code stands for the next one of its function.
        let next_with_code = |place: SourceLine| {
            let later = reached.iter().filter(|(line, _)| line.file == place.file && *line >= place);
            let (line, function) = later.min_by_key(|it| it.0)?;
            // The code of a block is in another function than the lines around it.
            let mut all = program.module.functions.values().flat_map(|function| program.lines_in(function));
            let is_gap = (1..=place.line).contains(&function.line) && all.all(|(other, _)| other != place);
            (*line == place || is_gap).then_some(*line)
        };
        let first_lines = |name: &str| {
            let firsts =
                Vec::from_iter(functions.iter().filter_map(|function| program.lines_in(function).next()));
            let named =
                Vec::from_iter(firsts.iter().filter(|it| names_kernel(name, &it.1.name)).map(|it| it.0));
            match names_kernel(name, own_name) {
                true => vec![firsts.last().map(|it| it.0).unwrap_or_default()],
                false => named,
            }
        };
        let mut traps = Traps::default();
        for Breakpoint { id, location, condition } in breakpoints {
            let mut in_file = |path: &Path, line: u32| {
                let matches = FileMatch::all(path, &program.module);
                let found = |it: &FileMatch| {
                    next_with_code(it.to_program(line)?).filter(|&next| it.to_file(next).is_some())
                };
                let lines = Vec::from_iter(matches.iter().filter_map(found));
                traps.files.extend(matches.into_iter().filter(|it| it.path.is_file()));
                lines
            };
            let lines = match location {
                BreakLocation::Function(name) => first_lines(name),
                BreakLocation::Named(name, line) => match first_lines(name).first() {
                    Some(first) => {
                        Vec::from_iter(next_with_code(SourceLine { file: first.file, line: *line }))
                    }
                    None if program.module.kernels.iter().any(|it| it.name == *name) => Vec::new(),
                    None => in_file(Path::new(name), *line),
                },
                BreakLocation::File(path, line) => in_file(path, *line),
                &BreakLocation::Shown(number, line) => {
                    Vec::from_iter(next_with_code(line).filter(|_| number == program.number))
                }
            };
            let is_entry = matches!(location, BreakLocation::Function(_));
            let condition = || condition.as_ref().map(|text| Expression::parse(text, &program.info));
            traps.all.extend(lines.into_iter().map(|line| Trap {
                id: *id,
                line,
                is_entry,
                condition: condition(),
            }));
        }
        traps
    }

    /// False if the work-item functions alone show that no condition can hold in a group.
    pub fn may_spring(
        &self,
        program: &DebugProgram,
        range: &NdRange,
        sub_group_size: usize,
        group: WorkUnit,
    ) -> bool {
        self.all.iter().any(|trap| {
            let Some(Ok(condition)) = &trap.condition else { return true };
            let may_hold = |position| {
                ItemView { info: &program.info, range, sub_group_size, position, live: None }
                    .may_hold(condition)
            };
            let [across, down, mut deep] = candidates(condition, range, group);
            !across.is_empty()
                && deep.any(|z| down.clone().any(|y| across.clone().any(|x| may_hold([x, y, z]))))
        })
    }
}
