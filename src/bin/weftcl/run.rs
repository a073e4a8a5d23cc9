//! Runs a program on this driver.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::time::Duration;

use weftcl_host::config::{Checks, Ignored};
use weftcl_host::os::{Relay, exit_code, vendors};
use weftcl_profile::{BUILT_IN, DeviceProfile};

use crate::Result;
use crate::findings::Findings;
use crate::verdict::Verdict;

const POLL: Duration = Duration::from_millis(20);

#[derive(clap::Args)]
pub struct RunCommand {
    /// Check order, memory, races, uninit, stall, leaks or all of those, and portability (separated by commas)
    #[arg(long, value_name = "CHECKS", num_args = 0..=1, default_missing_value = "all", value_parser = checks)]
    check: Option<String>,
    /// Keep a check silent about a kernel, or about all whose names start so if it ends in *
    #[arg(long, value_name = "CHECK:KERNEL", value_parser = ignored)]
    ignore: Vec<String>,
    /// Also fail if no kernel ran or a call failed
    #[arg(long, requires = "check")]
    strict: bool,
    /// End with a table of where the time went, and the critical path
    #[arg(long)]
    stats: bool,
    /// Run commands in a seeded order; without a seed, one is chosen and shown
    #[arg(long, value_name = "SEED")]
    shuffle: Option<Option<u64>>,
    /// Write a trace, by default to trace.json
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "trace.json")]
    trace: Option<PathBuf>,
    /// Report the device as a GPU, for programs that skip CPUs
    #[arg(long)]
    gpu: bool,
    /// Stand in for a GPU: a name that `weftcl profiles` lists, or a file from `clinfo --json`
    #[arg(long = "as", value_name = "PROFILE", value_parser = profile)]
    profile: Option<OsString>,
    /// Offer this many devices
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64))]
    devices: Option<u8>,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    program: Vec<OsString>,
}

fn checks(text: &str) -> Result<String> {
    Checks::parse(text)
        .map(|_| text.to_owned())
        .ok_or("the checks are order, memory, races, uninit, stall, leaks, portability and all".into())
}

/// A file gets its whole path, since the program may change its folder.
fn profile(text: &str) -> Result<OsString> {
    DeviceProfile::load(text)?;
    match BUILT_IN.iter().any(|(name, _)| name.eq_ignore_ascii_case(text)) {
        true => Ok(text.into()),
        false => std::path::absolute(text).map(Into::into).map_err(|problem| problem.to_string()),
    }
}

fn ignored(text: &str) -> Result<String> {
    let form = "it takes order, memory, races, uninit, portability or all, then a colon and a kernel's name";
    Ignored::parse(text).map(|_| text.to_owned()).ok_or(form.into())
}

impl RunCommand {
    /// A finding gives 1. Otherwise the program's own status is passed on.
    pub fn run(self) -> Result<ExitCode> {
        let library = crate::library()?;
        let (status, verdict) = self
            .run_on(&library)
            .map_err(|problem| format!("cannot run {}: {problem}", self.program[0].display()))?;
        if self.check.is_some() {
            eprintln!("weftcl: {verdict}");
        } else if verdict.findings > 0 {
            eprintln!("weftcl: {}", crate::verdict::counted(verdict.findings, "finding"));
        }
        if verdict.findings > 0 || self.strict && verdict.is_doubtful() {
            return Ok(ExitCode::FAILURE);
        }
        // An `ExitCode` has only eight bits.
        std::process::exit(exit_code(status))
    }

    fn run_on(&self, library: &Path) -> io::Result<(ExitStatus, Verdict)> {
        let relay = Relay::start();
        let folder = tempfile::Builder::new().prefix("weftcl-").tempdir()?;
        let mut findings = Findings::new(folder.path().join("findings"))?;
        let tallies = folder.path().join("tallies");
        std::fs::create_dir(&tallies)?;
        let trace = self.trace.clone().or(self.stats.then(|| folder.path().join("trace.json")));

        let mut command = Command::new(&self.program[0]);
        vendors::choose(command.args(&self.program[1..]), library, folder.path())?;
        command
            .env("WEFTCL_FINDINGS", &findings.path)
            .envs(self.check.iter().map(|checks| ("WEFTCL_CHECK", checks)));
        command.envs(self.gpu.then_some(("WEFTCL_DEVICE_TYPE", "gpu")));
        command.envs(self.profile.iter().map(|profile| ("WEFTCL_PROFILE", profile)));
        command.envs(self.devices.map(|count| ("WEFTCL_DEVICES", count.to_string())));
        command.envs((!self.ignore.is_empty()).then(|| ("WEFTCL_IGNORE", self.ignore.join(","))));
        command.envs(self.check.is_some().then_some(("WEFTCL_TALLY", &tallies)));
        if let Some(trace) = &trace {
            command.env("WEFTCL_TRACE", std::path::absolute(trace)?);
        }
        if let Some(seed) = self.shuffle {
            let seed = seed.unwrap_or_else(|| {
                eprintln!("weftcl: shuffling with seed {}", std::process::id());
                std::process::id().into()
            });
            command.env("WEFTCL_SHUFFLE", seed.to_string());
        }
        let status = wait(relay.spawn(&mut command)?, &relay, &mut findings)?;
        if let Some(trace) = trace.filter(|_| self.stats) {
            let table = crate::timeline::table(&trace);
            eprint!(
                "{}",
                table.unwrap_or_else(|_| "weftcl: no command ended, so there are no figures\n".into())
            );
        }
        Ok((status, Verdict::read(findings.read()?, &tallies)?))
    }
}

/// A program that has stalled would never end, so it is stopped.
fn wait(mut child: Child, relay: &Relay, findings: &mut Findings) -> io::Result<ExitStatus> {
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        if findings.read()?.lines().any(|line| line.starts_with("stall:")) {
            eprintln!("weftcl: stopping the stalled program");
            return child.kill().and_then(|()| child.wait());
        }
        relay.pass_on(&child, POLL);
    }
}
