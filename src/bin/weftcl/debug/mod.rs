//! `weftcl debug`. The engine is in the driver; this starts the program, and is the adapter and one client.

mod adapter;
mod client;
mod commands;
mod prompt;
mod terminal;

use std::ffi::OsString;
use std::io::{self, BufReader};
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::mpsc;

use weftcl_debugger::protocol;

use self::adapter::{Adapter, Input};
use crate::Result;

#[derive(clap::Args)]
pub struct DebugCommand {
    #[command(flatten)]
    pub device: DeviceOptions,
    /// Run the commands in a file, and end
    #[arg(short = 'x', long = "commands", value_name = "FILE")]
    pub script: Option<PathBuf>,
    /// Serve the Debug Adapter Protocol on standard input and output
    #[arg(long, conflicts_with = "script")]
    pub dap: bool,
    /// The program and its arguments
    #[arg(last = true, required_unless_present = "dap")]
    pub program: Vec<OsString>,
}

/// The options that are passed on to `weftcl run`.
#[derive(clap::Args, Clone, Default)]
pub struct DeviceOptions {
    /// Turn on checks, as for `weftcl run`; the debugger stops at each finding
    #[arg(long, value_name = "CHECKS", num_args = 0..=1, default_missing_value = "all")]
    pub check: Option<String>,
    /// Silence a check, altogether or about one kernel
    #[arg(long, value_name = "CHECK[:KERNEL]")]
    pub ignore: Vec<String>,
    /// Report the device as a GPU, for programs that skip CPUs
    #[arg(long)]
    pub gpu: bool,
    /// Stand in for a GPU: a name that `weftcl profiles` lists, or a file from `clinfo --json`
    #[arg(long = "as", value_name = "PROFILE")]
    pub profile: Option<String>,
}

impl DeviceOptions {
    /// `weftcl run` with these options. More may follow.
    pub fn runner(&self) -> Result<Command> {
        let mut command = Command::new(crate::own_path()?);
        command.args(["run", "--no-config", "--quiet"]).args(self.gpu.then_some("--gpu"));
        command.args(self.check.iter().map(|checks| format!("--check={checks}")));
        command.args(self.ignore.iter().map(|rule| format!("--ignore={rule}")));
        command.args(self.profile.iter().map(|profile| format!("--as={profile}")));
        Ok(command)
    }
}

impl DebugCommand {
    pub fn run(self) -> Result<ExitCode> {
        if !self.dap {
            return terminal::converse(self);
        }
        let (sender, inbox) = mpsc::channel();
        let requests = sender.clone();
        std::thread::spawn(move || {
            let mut input = BufReader::new(io::stdin());
            let complain = |problem: &io::Error| eprintln!("weftcl: cannot read a request: {problem}");
            while let Ok(Some(request)) = protocol::read_message(&mut input).inspect_err(complain) {
                _ = requests.send(Input::Client(request));
            }
            _ = requests.send(Input::ClientGone);
        });
        let reply = |message| _ = protocol::write_message(&mut io::stdout(), &message);
        Adapter::new(self.device, self.program, true, sender, Box::new(reply))?.serve(&inbox);
        Ok(ExitCode::SUCCESS)
    }
}
