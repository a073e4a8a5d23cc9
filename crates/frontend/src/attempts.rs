//! Runs clang again where its answer shows that a valid source needs help. Most sources need one run.
//!
//! | Clang | The next run |
//! |---|---|
//! | meets a macro whose value no cache key shows | allows it, and is not cached |
//! | has let a function of the program hide the built-ins of its name, or lacks a built-in | declares them first |
//! | refuses a variable or type that has a built-in's name | renames it |
//! | refuses a loop hint, such as `#pragma unroll 0` | goes without the hints, which the driver ignores anyway |
//! | refuses a struct argument that holds pointers | passes it [as bytes](super::struct_arguments) |
//! | may have left out the body of an `inline` function | goes [without the word](super::inline) |

use std::collections::BTreeSet;
use std::path::PathBuf;

use rustc_hash::FxHashSet;
use weftcl_host::config::settings;
use weftcl_host::toolchain::{Failure, Output};
use weftcl_spirv::plain_name;

use super::clang::{Attempt, ClangJob, DECLARATIONS_FILE, Emitted};
use super::inline::Omitted;
use super::llvm::{self, LlvmModule, Opcode};
use super::{library, struct_arguments, translate};

const MAX_ATTEMPTS: usize = 8;

pub struct Compiled {
    pub output: Output,
    /// The files that the result depends on, or `None` if it depends on more than files.
    pub read: Option<Vec<PathBuf>>,
}

struct Search<'a> {
    job: &'a ClangJob<'a>,
    attempt: Attempt,
    /// The built-ins that have been declared, whether they still are or not.
    tried: BTreeSet<String>,
}

pub fn compile(job: &ClangJob<'_>) -> Result<Compiled, Failure> {
    let mut search = Search { job, attempt: Attempt::default(), tried: BTreeSet::new() };
    let (mut compiled, mut logs) = (None, Vec::new());
    for _ in 0..MAX_ATTEMPTS {
        let has_changed = match job.run(&search.attempt) {
            Ok(emitted) => {
                let (result, has_changed) = search.finish(emitted)?;
                compiled = Some(result);
                has_changed
            }
            Err(Failure::Refused(log)) if !search.attempt.allows_uncacheable && log.contains("poisoned") => {
                search.attempt.allows_uncacheable = true;
                true
            }
            Err(Failure::Refused(log)) => {
                let has_changed = log.contains(" generated.") && search.learn_from(&log);
                logs.push(log);
                has_changed
            }
            Err(shortage) => return Err(shortage),
        };
        if !has_changed {
            break;
        }
    }
    // The log with the fewest errors has the fewest that are not the source's fault.
    let best_log = || logs.into_iter().min_by_key(|log| log.matches("error: ").count()).unwrap_or_default();
    compiled.ok_or_else(|| Failure::Refused(best_log()))
}

/// The functions that may have been called in place of a built-in.
///
/// A plain function takes all calls of its name, as in C. Only kernels and overloads must share it.
fn hiding_names(module: &LlvmModule<'_>) -> Vec<String> {
    let is_own = |it: &&llvm::LlvmFunction<'_>| match it.name.starts_with("_Z") {
        true => !it.blocks.is_empty() || library::BuiltIn::find(it.name).is_none(),
        false => it.is_kernel,
    };
    let rivals =
        module.functions.iter().filter(|it| library::has_function(plain_name(it.name))).filter(is_own);
    let mut rivals: FxHashSet<&str> = rivals.map(|function| function.name).collect();
    let instructions = module.functions.iter().flat_map(|it| &it.blocks).flat_map(|it| &it.instructions);
    let called = instructions
        .filter_map(|it| if let Opcode::Call(name, _) = it.operation.opcode { Some(name) } else { None });
    called.filter(|name| rivals.remove(name)).map(|name| plain_name(name).to_owned()).collect()
}

impl Search<'_> {
    /// Each of these tells whether it changed the attempt.
    fn finish(&mut self, Emitted { text, log, read }: Emitted) -> Result<(Compiled, bool), Failure> {
        let failure = |error| match error {
            llvm::Error::OutOfMemory => Failure::Shortage(error.to_string()),
            _ => Failure::Refused(format!("{log}error: {error}\n")),
        };
        let mut module = llvm::read(&text).map_err(failure)?;
        self.attempt.omitted.iter().for_each(|omitted| omitted.restore_linkage(&mut module));
        let is_for_checks = settings().checks.look_inside_kernels();
        let (excerpts, portable) = (self.job.excerpts(&read), self.job.portable_source(&read));
        let bytes = translate::translate(&module, &translate::Extras { is_for_checks, excerpts, portable })
            .map_err(failure)?;
        let mut has_changed = self.declare(hiding_names(&module).iter().map(String::as_str));
        if !has_changed && self.attempt.omitted.is_none() && self.job.options.cxx.is_none() {
            self.attempt.omitted = Omitted::find(&module, &self.job.texts(&read), self.job, &self.attempt)?;
            has_changed = self.attempt.omitted.is_some();
        }
        let read = (!self.attempt.allows_uncacheable).then_some(read);
        Ok((Compiled { output: Output { bytes, log }, read }, has_changed))
    }

    fn declare<'n>(&mut self, names: impl Iterator<Item = &'n str>) -> bool {
        let before = self.attempt.declarations.len();
        for name in names.filter(|name| library::has_function(name)).flat_map(library::with_relatives) {
            if self.tried.insert(name.clone()) {
                self.attempt
                    .declarations
                    .extend(library::declarations(&name, self.job.options.language_version()));
            }
        }
        self.attempt.declarations.len() > before
    }

    fn learn_from(&mut self, log: &str) -> bool {
        let drops_hints =
            log.contains("unroll") && !std::mem::replace(&mut self.attempt.drops_loop_hints, true);
        let passes_bytes = log.contains(struct_arguments::REFUSAL)
            && self.job.options.language_version() >= (2, 0)
            && !std::mem::replace(&mut self.attempt.passes_structs_as_bytes, true);
        let words = log.split(|it: char| !it.is_alphanumeric() && it != '_');
        drops_hints
            | passes_bytes
            | self.withdraw_clashing(log)
            | self.rename_clashing(log)
            | self.declare(words)
    }

    /// The program's own function wins over a declaration that clang names as the previous one.
    fn withdraw_clashing(&mut self, log: &str) -> bool {
        let notes = log.lines().filter(|line| line.contains("note: previous"));
        let number = |note: &str| note.strip_prefix(DECLARATIONS_FILE)?.split(':').nth(1)?.parse().ok();
        let clashing: Vec<usize> = notes.filter_map(number).collect();
        let mut numbers = 1..;
        self.attempt.declarations.retain(|_| numbers.next().is_some_and(|it| !clashing.contains(&it)));
        !clashing.is_empty()
    }

    /// A variable or type cannot stand beside the built-ins of its name, so it gets another.
    fn rename_clashing(&mut self, log: &str) -> bool {
        let clashes = log.lines().filter(|line| line.ends_with("' as different kind of symbol"));
        let names = clashes.filter_map(|line| line.rsplit('\'').nth(1));
        let names = names.filter(|&name| library::has_function(name) && self.tried.insert(name.into()));
        let before = self.attempt.declarations.len();
        self.attempt.declarations.extend(names.map(|name| format!("#define {name} {name}__")));
        self.attempt.declarations.len() > before
    }
}
