//! The options of a run, from the command line and from `weftcl.toml`.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use weftcl_host::config::{Checks, Ignored};
use weftcl_profile::{BUILT_IN, DeviceProfile};
use weftcl_report::{BaselineFile, ReportFormat};

use crate::Result;

const FILE_NAME: &str = "weftcl.toml";

/// The options that a project shares. Each has the same name in the file.
#[derive(clap::Args, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectOptions {
    /// Check order, memory, races, uninit, stall, leaks or all of those, and portability and numbers (separated by commas; a minus
    /// leaves one out, as in all,-leaks)
    #[arg(long, value_name = "CHECKS", num_args = 0..=1, default_missing_value = "")]
    pub check: Option<String>,
    /// Silence a check, altogether or about one kernel, or about all whose names start so if it ends in *
    #[arg(long, value_name = "CHECK[:KERNEL]")]
    pub ignore: Vec<String>,
    /// Also fail if no kernel ran or a call failed
    #[arg(long)]
    pub strict: bool,
    /// Fail only on findings that are not in this file
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Write the findings as SARIF (.sarif), JUnit XML (.xml) or JSON (.json); may be repeated
    #[arg(long, value_name = "FILE")]
    pub report: Vec<PathBuf>,
    /// Write the lines and branches of kernels that ran, in lcov's format
    #[arg(long, value_name = "FILE")]
    pub coverage: Option<PathBuf>,
    /// Report the device as a GPU, for programs that skip CPUs
    #[arg(long)]
    pub gpu: bool,
    /// Stand in for a GPU: a name that `weftcl profiles` lists, or a file from `clinfo --json`
    #[arg(long = "as", value_name = "PROFILE")]
    #[serde(rename = "as")]
    pub profile: Option<PathBuf>,
    /// Offer this many devices
    #[arg(long, value_name = "N")]
    pub devices: Option<u64>,
}

/// The nearest `weftcl.toml` in this folder or above, within one repository.
pub fn find_file(folder: &Path) -> Option<PathBuf> {
    let last = folder.ancestors().position(|it| it.join(".git").exists()).unwrap_or(usize::MAX - 1);
    folder.ancestors().take(last + 1).map(|it| it.join(FILE_NAME)).find(|file| file.is_file())
}

impl ProjectOptions {
    pub fn read(file: &Path) -> Result<ProjectOptions> {
        let complain = |problem: &dyn std::fmt::Display| format!("cannot read {}: {problem}", file.display());
        let text = std::fs::read_to_string(file).map_err(|problem| complain(&problem))?;
        let options: ProjectOptions = toml::from_str(&text).map_err(|problem| complain(&problem))?;
        Ok(options.within(file.parent().unwrap_or(file)))
    }

    /// Gives each file its whole path, since the program may change its folder.
    pub fn within(mut self, folder: &Path) -> ProjectOptions {
        let is_file = |profile: &&mut PathBuf| {
            !BUILT_IN.iter().any(|it| profile.as_os_str().eq_ignore_ascii_case(it.0))
        };
        let files = self
            .baseline
            .iter_mut()
            .chain(&mut self.report)
            .chain(&mut self.coverage)
            .chain(self.profile.iter_mut().filter(is_file));
        files.for_each(|file| *file = folder.join(&*file));
        self
    }

    /// A value here replaces the file's, and lists are joined. A bare `--check` takes the file's checks, or else all.
    pub fn over(self, file: ProjectOptions) -> ProjectOptions {
        let is_bare = self.check.as_deref() == Some("");
        ProjectOptions {
            check: self.check.filter(|_| !is_bare).or(file.check).or(is_bare.then(|| "all".into())),
            ignore: [file.ignore, self.ignore].concat(),
            strict: self.strict || file.strict,
            baseline: self.baseline.or(file.baseline),
            report: [file.report, self.report].concat(),
            coverage: self.coverage.or(file.coverage),
            gpu: self.gpu || file.gpu,
            profile: self.profile.or(file.profile),
            devices: self.devices.or(file.devices),
        }
    }

    /// Finds what is wrong before the program has run for an hour.
    pub fn validate(&self) -> Result<()> {
        let checks = "order, memory, races, uninit, stall, leaks, portability, numbers and all";
        if let Some(text) = self.check.as_ref().filter(|text| Checks::parse(text).is_none()) {
            return Err(format!("cannot check {text:?}: the checks are {checks}"));
        }
        if let Some(text) = self.ignore.iter().find(|text| Ignored::parse(text).is_none()) {
            let form = "a check, and for one that is about kernels perhaps then a colon and a kernel's name";
            return Err(format!("cannot ignore {text:?}: it takes {form}"));
        }
        if self.devices.is_some_and(|count| !(1..=64).contains(&count)) {
            return Err("there can be 1 to 64 devices".into());
        }
        self.baseline.iter().try_for_each(|file| BaselineFile::read(file).map(drop))?;
        self.report.iter().try_for_each(|file| ReportFormat::of(file).map(drop))?;
        self.profile.iter().try_for_each(|name| DeviceProfile::load(&name.to_string_lossy()).map(drop))
    }
}
