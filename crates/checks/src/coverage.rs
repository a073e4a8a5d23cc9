//! Keeps, for the whole process, how many work-items have come to each line and taken each way out of a branch.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weftcl_exec::LoadedProgram;
use weftcl_host::config::{settings, warn};
use weftcl_host::os::PerProcess;
use weftcl_ir::{Op, Probe, SourceProbe};
use weftcl_plan::ProbeSite;
use weftcl_report::coverage::{CountedProgram, Counter, CountsFile, SourceFile};

struct ProcessCounts {
    file: CountsFile,
    /// The number of each site's counter, by the program's fingerprint. All builds of a source share them.
    programs: FxHashMap<u64, FxHashMap<ProbeSite, usize>>,
}

/// After a failure, this process counts no more.
fn with_counts(work: impl FnOnce(&mut ProcessCounts) -> std::io::Result<()>) {
    fn complain(problem: &std::io::Error) {
        warn(format_args!("cannot write the counts for coverage: {problem}"));
    }
    static COUNTS: PerProcess<Mutex<Option<ProcessCounts>>> = PerProcess::new(|| {
        let file =
            settings().coverage.as_deref().and_then(|it| CountsFile::create(it).inspect_err(complain).ok());
        Mutex::new(file.map(|file| ProcessCounts { file, programs: FxHashMap::default() }))
    });
    if settings().coverage.is_some() {
        COUNTS.get().lock().take_if(|counts| work(counts).inspect_err(complain).is_err());
    }
}

/// Makes the lines of a program count, also if it is never launched.
pub fn note_program(program: &LoadedProgram) {
    with_counts(|counts| counts.add_program(program));
}

impl ProcessCounts {
    /// The counters come from the module, since the optimiser drops code that cannot run.
    fn add_program(&mut self, program: &LoadedProgram) -> std::io::Result<()> {
        if self.programs.contains_key(&program.fingerprint()) {
            return Ok(());
        }
        let (module, mut numbers, mut counters) = (&program.module, FxHashMap::default(), Vec::new());
        for inst in module.functions.values().flat_map(|function| function.all_insts()) {
            let (probe, way) = match inst.op {
                Op::Probe(probe @ Probe::Source(SourceProbe::Line)) => (probe, None),
                Op::Probe(probe @ Probe::Source(SourceProbe::Way { branch, way })) => {
                    (probe, Some((branch, way)))
                }
                _ => continue,
            };
            numbers.entry(ProbeSite { probe, line: inst.line }).or_insert_with(|| {
                counters.push(Counter { file: inst.line.file as usize, line: inst.line.line, way });
                counters.len() - 1
            });
        }
        let files = module.files.iter().enumerate().map(|(index, name)| SourceFile {
            name: name.clone(),
            text: module.texts.get(index).cloned().unwrap_or_default(),
        });
        let folder = std::env::current_dir().unwrap_or_default().to_string_lossy().into_owned().into();
        let first = self.file.add_program(&CountedProgram { folder, files: files.collect(), counters })?;
        numbers.values_mut().for_each(|number| *number += first);
        self.programs.insert(program.fingerprint(), numbers);
        Ok(())
    }
}

/// `counts` has a number of work-items for each of a plan's `sites`.
pub(crate) fn add_counts(program: &LoadedProgram, sites: &[ProbeSite], counts: &[u64]) {
    with_counts(|process| {
        // A forked child has yet to list the programs of its parent.
        process.add_program(program)?;
        let numbers = &process.programs[&program.fingerprint()];
        let reached = sites.iter().zip(counts).filter(|&(_, &count)| count > 0);
        for (site, &count) in reached {
            numbers.get(site).inspect(|&&counter| process.file.add(counter, count));
        }
        Ok(())
    });
}

pub fn launch_ended() {
    with_counts(|process| process.file.flush());
}
