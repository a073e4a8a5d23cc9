//! The `weftcl` command. `docs/debugging.md` is its manual.

mod debug;
mod doctor;
mod dump;
mod replay;
mod run;
mod timeline;

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use weftcl_host::os::vendors;
use weftcl_profile::{BUILT_IN, DeviceProfile};

/// An error is a sentence for the user.
type Result<T> = std::result::Result<T, String>;

/// Runs and examines OpenCL programs with the WeftCL driver.
#[derive(Parser)]
#[command(name = "weftcl", version)]
enum Invoked {
    /// Run a program on this driver alone, and fail if a check finds a mistake
    Run(Box<run::RunCommand>),
    /// Stop inside a program's kernels, look at each work-item, and step forward or back
    Debug(debug::DebugCommand),
    /// Run a captured launch again, here or on another driver, and compare the results
    Replay(replay::ReplayCommand),
    /// Show the loader, compiler, CPU, cache and settings, and say what is missing
    Doctor,
    /// Make the ICD loader show this driver to all programs, which takes an administrator
    Register {
        /// Undo that
        #[arg(long)]
        remove: bool,
    },
    /// List the GPUs that the driver can stand in for, or show one as a file that `run --as` takes
    Profiles {
        /// A name from the list, or a file from `clinfo --json`
        profile: Option<String>,
    },
    /// Print a kernel's SPIR-V, IR or native code
    Dump(dump::DumpCommand),
    /// Draw a trace as an SVG picture, with the critical path marked
    Timeline(timeline::Timeline),
}

fn main() -> ExitCode {
    let result = match Invoked::parse() {
        Invoked::Run(run) => run.run(),
        Invoked::Debug(debug) => debug.run(),
        Invoked::Replay(replay) => replay.run(),
        Invoked::Doctor => doctor::examine(),
        Invoked::Register { remove } => register(remove),
        Invoked::Profiles { profile } => profiles(profile.as_deref()).and_then(|text| print(&text)),
        Invoked::Dump(dump) => dump.text().and_then(|text| print(&text)),
        Invoked::Timeline(timeline) => timeline.draw().and_then(|text| print(&text)),
    };
    result.unwrap_or_else(|problem| {
        eprintln!("weftcl: {problem}");
        ExitCode::from(2)
    })
}

fn register(remove: bool) -> Result<ExitCode> {
    let result = if remove { vendors::unregister() } else { vendors::register(&library()?) };
    result
        .map(|()| ExitCode::SUCCESS)
        .map_err(|problem| format!("cannot change the list of drivers: {problem}"))
}

fn profiles(shown: Option<&str>) -> Result<String> {
    let line = |(name, _)| {
        let profile = DeviceProfile::load(name)?;
        Ok(format!("{name:9}{:28}{}\n", profile.answers.text("CL_DEVICE_NAME"), profile.source))
    };
    shown.map_or_else(
        || BUILT_IN.into_iter().map(line).collect(),
        |name| Ok(DeviceProfile::load(name)?.to_json()),
    )
}

fn print(text: &str) -> Result<ExitCode> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(problem) if problem.kind() != ErrorKind::BrokenPipe => Err(format!("cannot print: {problem}")),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|problem| format!("cannot read {}: {problem}", path.display()))
}

fn own_path() -> Result<PathBuf> {
    std::env::current_exe().map_err(|problem| format!("cannot find this command: {problem}"))
}

/// The driver that was built or installed with this command.
fn library() -> Result<PathBuf> {
    let command = own_path()?;
    let name = format!("{DLL_PREFIX}weftcl{DLL_SUFFIX}");
    let in_folder = |folder: String| dunce::canonicalize(command.parent()?.join(folder).join(&name)).ok();
    let found = vendors::library_folders().into_iter().find_map(in_folder);
    found.ok_or_else(|| format!("{name} is neither beside {} nor in ../lib", command.display()))
}
