//! Runs a program on this driver, and reports what the checks have found in all its processes.

mod ctest;
mod options;

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use weftcl_host::os::{Relay, exit_code, vendors};
use weftcl_report::coverage::Coverage;
use weftcl_report::journal::JournalReader;
use weftcl_report::tally::Tally;
use weftcl_report::{BaselineFile, ReportFormat, Summary};

use self::ctest::TestList;
use self::options::ProjectOptions;
use crate::Result;

/// The folder, within the run's own, of the counts for coverage.
const COUNTS: &str = "counts";
const SYCL_DEVICES: &str = "SYCL_DEVICE_ALLOWLIST";
const POLL: Duration = Duration::from_millis(20);
/// Reports come merged, at the end. A program that goes on for longer than this gets a line for each meanwhile.
const NOTICE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct RunCommand {
    #[command(flatten)]
    options: ProjectOptions,
    /// Accept all findings of this run, and write them to a file, with those of --baseline if it is given too
    #[arg(long, value_name = "FILE")]
    write_baseline: Option<PathBuf>,
    /// Read options from this file, and not from the nearest weftcl.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Read no weftcl.toml
    #[arg(long, conflicts_with = "config")]
    no_config: bool,
    /// Print each report whole, however many there are
    #[arg(long)]
    full: bool,
    /// Say nothing of findings until the program has ended
    #[arg(long)]
    quiet: bool,
    /// End with a table of where the time went, and the critical path
    #[arg(long)]
    stats: bool,
    /// End with each kernel's source, and each line's share of the time, its active lanes and its gathers
    #[arg(long, conflicts_with_all = ["check", "coverage", "capture"])]
    lines: bool,
    /// Run commands in a seeded order; without a seed, one is chosen and shown
    #[arg(long, value_name = "SEED")]
    shuffle: Option<Option<u64>>,
    /// Write a trace, by default to trace.json
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "trace.json")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    capture: crate::replay::CaptureOptions,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    program: Vec<OsString>,
}

impl RunCommand {
    /// A finding that is not in the baseline gives 1. Otherwise the program's own status is passed on.
    pub fn run(mut self) -> Result<ExitCode> {
        let here =
            std::env::current_dir().map_err(|problem| format!("cannot find this folder: {problem}"))?;
        self.settle_options(&here)?;
        let library = crate::library()?;
        let folder = tempfile::Builder::new().prefix("weftcl-").tempdir();
        let folder = folder.map_err(|problem| format!("cannot make a temporary folder: {problem}"))?;
        let (status, summary) = self
            .run_on(&library, folder.path())
            .map_err(|problem| format!("cannot run {}: {problem}", self.program[0].display()))?;
        // Code hosts want paths from the root of the repository.
        let root = here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here);
        let coverage =
            self.options.coverage.as_ref().map(|file| save_coverage(&folder.path().join(COUNTS), root, file));
        // `exit` runs no destructor.
        drop(folder);
        say(&summary.reports(self.full));
        // The counts of a program that the debugger has ended are incomplete.
        if std::env::var_os("WEFTCL_DEBUGGER").is_some() && exit_code(status) > 128 {
            std::process::exit(exit_code(status))
        }
        if self.options.check.is_some() {
            say(&format!("weftcl: {}\n", summary.last_line()));
        } else if !summary.findings.is_empty() {
            say(&format!("weftcl: {}\n", summary.verdict()));
        }
        for file in &self.options.report {
            save(file, &ReportFormat::of(file)?.write(&summary, root))?;
        }
        if let Some(file) = &self.write_baseline {
            if file.exists() && (summary.tally.launches == 0 || status.code().is_none()) {
                return Err(format!(
                    "{} is left as it was, since no kernel ran or the program was killed",
                    file.display()
                ));
            }
            let kept =
                self.options.baseline.as_deref().map_or(Ok(BaselineFile::empty()), BaselineFile::read)?;
            save(file, &kept.text_with(&summary))?;
        }
        coverage.transpose()?;
        if summary.new_findings().next().is_some() || self.options.strict && summary.is_doubtful() {
            return Ok(ExitCode::FAILURE);
        }
        // An `ExitCode` has only eight bits.
        std::process::exit(exit_code(status))
    }

    fn settle_options(&mut self, here: &Path) -> Result<()> {
        let named = self.config.as_ref().map(|file| here.join(file));
        let file = named.or_else(|| options::find_file(here)).filter(|_| !self.no_config);
        let mut shared = file.as_deref().map(ProjectOptions::read).transpose()?.unwrap_or_default();
        // The project's baseline is the one to be replaced, and may not exist yet.
        shared.baseline.take_if(|_| self.write_baseline.is_some());
        let mut options = std::mem::take(&mut self.options).within(here).over(shared);
        // A report or a baseline of no check at all would look like that of a clean run.
        if options.strict
            || self.write_baseline.is_some()
            || options.baseline.is_some()
            || !options.report.is_empty()
        {
            let inherited = std::env::var("WEFTCL_CHECK").ok().filter(|checks| !checks.is_empty());
            options.check.get_or_insert(inherited.unwrap_or("all".into()));
        }
        if self.lines {
            (options.check, options.coverage) = (None, None);
        }
        self.options = options;
        self.options.validate()
    }

    fn run_on(&self, library: &Path, folder: &Path) -> io::Result<(ExitStatus, Summary)> {
        let tests = TestList::of(&self.program);
        let relay = Relay::start();
        let [journal, tallies, counts] = ["journal", "tallies", COUNTS].map(|name| folder.join(name));
        [&journal, &tallies, &counts].into_iter().try_for_each(std::fs::create_dir)?;
        let trace = self.trace.clone().or(self.stats.then(|| folder.join("trace.json")));

        let mut command = Command::new(&self.program[0]);
        vendors::choose(command.args(&self.program[1..]), library, folder)?;
        // The `sycl.conf` of Intel's compiler would hide the device.
        if std::env::var_os(SYCL_DEVICES).is_none() {
            command.env(SYCL_DEVICES, "BackendName:opencl");
        }
        command.env("WEFTCL_JOURNAL", &journal);
        command.envs(self.options.check.is_some().then_some(("WEFTCL_TALLY", &tallies)));
        command.envs(self.options.coverage.is_some().then_some(("WEFTCL_COVERAGE", &counts)));
        if let Some(trace) = &trace {
            command.env("WEFTCL_TRACE", std::path::absolute(trace)?);
        }
        self.pass_options(&mut command);
        let lines = self.lines.then(|| tempfile::tempdir_in(folder)).transpose()?;
        command.envs(lines.iter().map(|lines| ("WEFTCL_LINES", lines.path())));
        let capture = self.capture.pass_to(&mut command)?;
        let status = wait(relay.spawn(&mut command)?, &relay, (!self.quiet).then_some(&journal))?;
        capture.iter().filter_map(|capture| capture.complaint()).for_each(|text| say(&text));
        if let Some(trace) = trace.filter(|_| self.stats) {
            let table = crate::timeline::table(&trace);
            say(&table.unwrap_or_else(|_| "weftcl: no command ended, so there are no figures\n".into()));
        }
        if let Some(lines) = lines {
            say(&weftcl_debugger::line_profile::tables(lines.path())?);
        }
        let mut entries = JournalReader::default().read(&journal)?;
        entries.iter_mut().for_each(|entry| tests.name(entry));
        Ok((status, Summary::new(entries, Tally::read(&tallies)?)))
    }

    fn pass_options(&self, command: &mut Command) {
        let ProjectOptions { check, ignore, baseline, coverage, gpu, profile, devices, .. } = &self.options;
        command.envs(check.iter().map(|checks| ("WEFTCL_CHECK", checks)));
        // A binary that PyOpenCL has kept from a plain run has no text of its source.
        command.envs((check.is_some() || coverage.is_some()).then_some(("PYOPENCL_NO_CACHE", "1")));
        command.envs((!ignore.is_empty()).then(|| ("WEFTCL_IGNORE", ignore.join(","))));
        command.envs(baseline.iter().map(|file| ("WEFTCL_BASELINE", file)));
        command.envs(self.write_baseline.is_some().then_some(("WEFTCL_BASELINE", "all")));
        command.envs(gpu.then_some(("WEFTCL_DEVICE_TYPE", "gpu")));
        command.envs(profile.iter().map(|profile| ("WEFTCL_PROFILE", profile)));
        command.envs(devices.map(|count| ("WEFTCL_DEVICES", count.to_string())));
        if let Some(seed) = self.shuffle {
            let seed = seed.unwrap_or_else(|| {
                eprintln!("weftcl: shuffling with seed {}", std::process::id());
                std::process::id().into()
            });
            command.env("WEFTCL_SHUFFLE", seed.to_string());
        }
    }
}

/// Meanwhile, tells of new findings in the journal.
fn wait(mut child: Child, relay: &Relay, journal: Option<&PathBuf>) -> io::Result<ExitStatus> {
    let (mut reader, mut seen, mut last_look) = (JournalReader::default(), HashSet::new(), Instant::now());
    let mut notices = String::new();
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        if let Some(journal) = journal.filter(|_| last_look.elapsed() > NOTICE) {
            say(&std::mem::take(&mut notices));
            let new =
                reader.read(journal)?.into_iter().filter(|it| !it.is_known && it.finding.check != "leaks");
            let new = new.filter(|entry| seen.insert(entry.finding.fingerprint.clone()));
            notices
                .extend(new.map(|entry| format!("weftcl: to be reported: {}\n", entry.finding.headline())));
            last_look = Instant::now();
        }
        relay.pass_on(&child, POLL);
    }
}

fn save_coverage(counts: &Path, root: &Path, file: &Path) -> Result<()> {
    let coverage = Coverage::read(counts, root, &file.with_extension("sources"))
        .map_err(|problem| format!("cannot read the counts for coverage: {problem}"))?;
    let ((reached, lines), (taken, branches)) = (coverage.lines(), coverage.branches());
    say(&format!(
        "weftcl: kernels ran {reached} of {lines} lines, and took {taken} of {branches} branches\n"
    ));
    coverage.strings.iter().try_for_each(|(path, text)| save(path, text))?;
    save(file, &coverage.lcov())
}

/// The files must still be written if nobody reads standard error any more.
fn say(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

/// A file that is there stays whole until the new one is.
fn save(file: &Path, text: &str) -> Result<()> {
    let write = || {
        file.parent().map(std::fs::create_dir_all).transpose()?;
        let draft = file.with_extension(format!("{}.tmp", std::process::id()));
        let written = std::fs::write(&draft, text).and_then(|()| std::fs::rename(&draft, file));
        written.inspect_err(|_| _ = std::fs::remove_file(&draft))
    };
    write().map_err(|problem| format!("cannot write {}: {problem}", file.display()))
}
