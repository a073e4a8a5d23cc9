//! `weftcl replay`, and the options of `weftcl run` that make a capture.

mod compare;
mod launch;
mod platform;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::SystemTime;

use weftcl_capture::Capture;
use weftcl_exec::printable;
use weftcl_host::config::CaptureRequest;
use weftcl_profile::BUILT_IN;

use self::launch::Replay;
use self::platform::Platform;
use crate::Result;
use crate::debug::{DebugCommand, DeviceOptions};

#[derive(clap::Args)]
pub struct CaptureOptions {
    /// Save a kernel's first launch, or its Nth, for `weftcl replay`
    #[arg(long, value_name = "KERNEL[:N]", value_parser = request)]
    capture: Option<CaptureRequest>,
    /// Save it in this file, and not in KERNEL.weftcap
    #[arg(long, value_name = "FILE", requires = "capture")]
    capture_file: Option<PathBuf>,
}

fn request(text: &str) -> Result<CaptureRequest> {
    CaptureRequest::parse(text)
        .ok_or("it takes a kernel's name, and perhaps a colon and a number from 1 on".into())
}

/// A capture that a program is to save.
pub struct AwaitedCapture<'a> {
    request: &'a CaptureRequest,
    file: PathBuf,
    /// When a file of that name was last written before.
    earlier: Option<SystemTime>,
}

impl CaptureOptions {
    pub fn pass_to(&self, program: &mut Command) -> std::io::Result<Option<AwaitedCapture<'_>>> {
        let Some(request) = &self.capture else { return Ok(None) };
        let file = std::path::absolute(self.capture_file.clone().unwrap_or_else(|| request.usual_file()))?;
        program
            .env("WEFTCL_CAPTURE", format!("{}:{}", request.kernel, request.number))
            .env("WEFTCL_CAPTURE_FILE", &file);
        Ok(Some(AwaitedCapture { request, earlier: file.metadata().and_then(|it| it.modified()).ok(), file }))
    }
}

impl AwaitedCapture<'_> {
    pub fn complaint(&self) -> Option<String> {
        let CaptureRequest { kernel, number } = self.request;
        (self.file.metadata().and_then(|it| it.modified()).ok() == self.earlier).then(|| {
            format!(
                "weftcl: no launch {number} of a kernel {kernel} was captured; --stats lists the kernels\n"
            )
        })
    }
}

#[derive(clap::Args)]
pub struct ReplayCommand {
    /// A file from `weftcl run --capture`
    file: PathBuf,
    #[command(flatten)]
    device: DeviceOptions,
    /// Run on the installed driver whose platform or device has this in its name
    #[arg(long, value_name = "NAME", conflicts_with_all = ["check", "ignore", "gpu", "profile", "debug", "script", "lines"])]
    platform: Option<String>,
    /// Run it this many times more, and show how long that takes
    #[arg(long, value_name = "RUNS", num_args = 0..=1, default_missing_value = "20", value_parser = clap::value_parser!(u32).range(1..))]
    time: Option<u32>,
    /// Show the source with each line's share of the time, its active lanes and its gathers
    #[arg(long, conflicts_with_all = ["check", "debug", "script", "time"])]
    lines: bool,
    /// Run it under the debugger
    #[arg(long)]
    debug: bool,
    /// Run it under the debugger, with the commands in a file
    #[arg(short = 'x', long = "commands", value_name = "FILE")]
    script: Option<PathBuf>,
    /// Print the program's source, and run nothing
    #[arg(long)]
    source: bool,
    /// `weftcl run` has chosen the driver.
    #[arg(long, hide = true)]
    inside: bool,
}

impl ReplayCommand {
    /// Results that differ from the capture's give 1.
    pub fn run(self) -> Result<ExitCode> {
        let capture = Capture::decode(&crate::read(&self.file)?).map_err(|problem| {
            format!("cannot replay {}: {}", self.file.display(), printable(&problem.to_string()))
        })?;
        if self.source {
            let texts = capture
                .sources
                .iter()
                .map(|source| format!("// Build options: {}\n{}", source.options, source.text));
            let text: String =
                texts.collect::<String>().replace(|it: char| it.is_control() && !it.is_whitespace(), " ");
            return if text.is_empty() {
                Err("the capture has only SPIR-V".into())
            } else {
                crate::print(&text)
            };
        }
        if self.platform.is_none() && !self.inside {
            let profile = BUILT_IN
                .iter()
                .map(|it| it.0)
                .find(|name| name.eq_ignore_ascii_case(&capture.device) && *name != "cpu");
            drop(capture);
            return self.run_on_this_driver(profile);
        }
        let platform = Platform::find(self.platform.as_deref().unwrap_or_default())?;
        let (name, range) = (printable(&weftcl_host::demangled(&capture.kernel)), &capture.range);
        crate::print(&format!(
            "kernel {name}, global size {:?}, local size {:?}, on {}\n",
            range.global, range.local, platform.name
        ))?;
        let replay = Replay::prepare(&capture, &platform)?;
        replay.run()?;
        let differences = compare::differences(&capture, &replay.results()?);
        crate::print(if differences.is_empty() {
            "the results are the same bytes as in the capture\n"
        } else {
            &differences
        })?;
        if let Some(runs) = self.time {
            let mut times = (0..runs).map(|_| replay.run()).collect::<Result<Vec<_>>>()?;
            times.sort();
            let [least, median] = [times[0], times[times.len() / 2]].map(|time| time.as_secs_f64() * 1e3);
            crate::print(&format!(
                "{runs} runs: the median takes {median:.3} ms, and the fastest {least:.3} ms\n"
            ))?;
        }
        Ok(if differences.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn run_on_this_driver(self, captured_profile: Option<&str>) -> Result<ExitCode> {
        let mut device = DeviceOptions {
            profile: self.device.profile.or(captured_profile.map(Into::into)),
            ..self.device
        };
        device.ignore.push("leaks".into());
        let mut program: Vec<OsString> = vec![crate::own_path()?.into(), "replay".into(), "--inside".into()];
        program.extend(self.time.map(|runs| format!("--time={runs}").into()));
        program.extend(["--".into(), self.file.into()]);
        if self.debug || self.script.is_some() {
            return DebugCommand { device, script: self.script, dap: false, program }.run();
        }
        let mut command = device.runner()?;
        command.args(self.lines.then_some("--lines")).arg("--").args(program);
        let relay = weftcl_host::os::Relay::start();
        let mut child =
            relay.spawn(&mut command).map_err(|problem| format!("cannot start the replay: {problem}"))?;
        loop {
            match child.try_wait().map_err(|problem| format!("cannot wait for the replay: {problem}"))? {
                Some(status) => std::process::exit(weftcl_host::os::exit_code(status)),
                None => relay.pass_on(&child, std::time::Duration::from_millis(20)),
            }
        }
    }
}
