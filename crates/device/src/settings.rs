//! How a program's kernels are optimised and run.

use once_cell::sync::Lazy;
use weftcl_codegen::{Assumes, Form, TILE_ROWS, Target, WIDEST};
use weftcl_host::config::{self, Checks, Native};
use weftcl_host::cpu::{self, Isa};
use weftcl_plan::OutOfResources;

/// Results do not depend on these.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DeviceSettings {
    /// Without it, the IR runs as the front end wrote it: the reference for testing the optimiser.
    pub optimize: bool,
    pub native: Native,
    /// The most that native code may take for granted of its launches.
    pub assumes: Assumes,
    pub target: Target,
    /// The form that native code starts in.
    pub form: Form,
    /// Other forms are timed against it.
    pub trials: bool,
    /// An analysis or a chain that costs more than it saves is left out.
    pub weighs_chains: bool,
    /// The checks that observe the module's probes.
    pub checks: Checks,
    pub disabled_passes: &'static [String],
}

impl DeviceSettings {
    pub fn with_native(native: Native) -> DeviceSettings {
        DeviceSettings {
            optimize: true,
            native,
            assumes: Assumes::Values,
            target: Target::of(config::isa()),
            form: Form::default(),
            trials: native == Native::Auto && config::settings().trials,
            weighs_chains: false,
            checks: Checks::default(),
            disabled_passes: disabled_passes(),
        }
    }

    /// Refuses what would make code that this CPU cannot run.
    pub(crate) fn check(&self) -> Result<(), OutOfResources> {
        let is_runnable = cpu::LEVELS.contains(&self.target.isa) && self.target.isa <= Isa::detect();
        if self.native != Native::Off && !is_runnable {
            return Err(OutOfResources(format!("this CPU cannot run code for {}", self.target.isa.name())));
        }
        if self.form.tile_rows.is_some_and(|rows| !TILE_ROWS.contains(&rows)) {
            return Err(OutOfResources(format!("a tile must have one of {TILE_ROWS:?} rows")));
        }
        match self.form.width {
            Some(width) if !width.is_power_of_two() || width > WIDEST => {
                Err(OutOfResources(format!("a batch cannot have {width} lanes")))
            }
            _ => Ok(()),
        }
    }
}

impl Default for DeviceSettings {
    fn default() -> DeviceSettings {
        DeviceSettings {
            weighs_chains: config::settings().weighs_chains(),
            checks: config::settings().checks,
            ..DeviceSettings::with_native(config::settings().native)
        }
    }
}

/// The names of all passes that can be turned off.
pub fn optional_passes() -> impl Iterator<Item = &'static str> {
    let all = weftcl_ir::passes::names::ALL.iter().chain(weftcl_codegen::pass_names::ALL);
    all.filter(|pass| pass.is_optional).map(|pass| pass.name)
}

/// The passes that the environment turns off. A name that is none of them gets one warning.
fn disabled_passes() -> &'static [String] {
    static NAMES: Lazy<&[String]> = Lazy::new(|| {
        let names = &config::settings().disabled_passes;
        for name in names.iter().filter(|&name| optional_passes().all(|known| known != name)) {
            let known = Vec::from_iter(optional_passes()).join(", ");
            config::warn(format_args!("ignoring {name:?} in WEFTCL_DISABLE_PASSES: it takes {known}"));
        }
        names
    });
    &NAMES
}
