//! Prints what becomes of a source at each stage.

use std::path::PathBuf;
use std::sync::Arc;

use weftcl_builtins::Region;
use weftcl_codegen::Assumes;
use weftcl_device::{DeviceKernel, DeviceSettings, Executable, Launch};
use weftcl_exec::{Argument, NdRange};
use weftcl_frontend::{Binary, BinaryKind, BuildStage, Options, Unit};
use weftcl_host::config::Native;
use weftcl_ir::{AddressSpace, ParameterKind};
use weftcl_plan::MAX_GROUP_SIZE;

use crate::Result;

/// The code that is shown depends on the size of a launch's groups, and not on how many there are.
const GROUPS_PER_DIMENSION: usize = 64;

/// Short names that `--after` also takes.
const STEP_ALIASES: &[(&str, &str)] = &[
    ("forward", "store-forwarding"),
    ("carry", "scalar-promotion"),
    ("neighbours", "coalesce"),
    ("regions", "phases"),
    ("pack", "slp"),
    ("split", "split-pairs"),
    ("late-terms", "reassociate"),
    ("shield", "mulhi-workaround"),
];

#[derive(clap::Args)]
pub struct DumpCommand {
    form: Form,
    /// OpenCL C, or a SPIR-V module
    file: PathBuf,
    /// Print only this kernel's IR or native code
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Build options, as for clBuildProgram
    #[arg(long, default_value = "", allow_hyphen_values = true, hide_default_value = true)]
    options: String,
    /// The work-group size that native code is made for
    #[arg(long, value_name = "X[,Y[,Z]]", value_delimiter = ',', default_value = "64")]
    local: Vec<usize>,
    /// Stop after this step of the native tier
    #[arg(long, value_name = "STEP")]
    after: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Form {
    /// What the compiler hands to the driver
    Spirv,
    /// The optimised code that both tiers start from
    Ir,
    /// The vector IR of the native tier, with its masks and checks
    Vector,
    /// The LLVM IR from which the native tier makes machine code
    Native,
}

pub fn compile(input: &[u8], options: &str) -> Result<Unit> {
    let options = Options::parse(options.as_bytes(), BuildStage::Build).map_err(|problem| problem.0)?;
    let spirv = match input.starts_with(&spirv::MAGIC_NUMBER.to_le_bytes()) {
        true => input.into(),
        false => weftcl_frontend::compile(input, &[], &options).map_err(|log| log.to_string())?.bytes.into(),
    };
    Ok(Unit { spirv, math: options.math, ..Unit::default() })
}

impl DumpCommand {
    pub fn text(&self) -> Result<String> {
        let unit = compile(&crate::read(&self.file)?, &self.options)?;
        if self.form == Form::Spirv {
            return weftcl_spirv::listing(&unit.spirv).map_err(|problem| format!("bad SPIR-V: {problem}"));
        }
        let binary = Binary { kind: BinaryKind::Executable, units: vec![unit] };
        let module = binary.link().map_err(|problem| problem.to_string())?;
        let settings =
            DeviceSettings { assumes: Assumes::Structure, ..DeviceSettings::with_native(Native::Off) };
        let executable = Executable::with_settings(module, settings).map_err(|problem| problem.0)?;
        let is_wanted =
            |kernel: &&Arc<DeviceKernel>| self.kernel.as_ref().is_none_or(|name| *name == kernel.info().name);
        let wanted: Vec<_> = executable.kernels().iter().filter(is_wanted).collect();
        if wanted.is_empty() {
            let names: Vec<_> = executable.kernels().iter().map(|kernel| &kernel.info().name).collect();
            return Err(format!("no kernel to print; those of {} are {names:?}", self.file.display()));
        }
        let section = |kernel: &Arc<DeviceKernel>| {
            let (name, is_ir) = (&kernel.info().name, self.form == Form::Ir);
            let text =
                if is_ir { kernel.dump_ir().map_err(|problem| problem.0) } else { self.native(kernel) };
            text.map(|text| format!("; kernel {name}\n{text}"))
                .map_err(|problem| format!("kernel {name}: {problem}"))
        };
        wanted.into_iter().map(section).collect()
    }

    fn native(&self, kernel: &Arc<DeviceKernel>) -> Result<String> {
        let items = self.local.iter().fold(1usize, |items, &size| items.saturating_mul(size));
        if self.local.len() > 3 || !(1..=MAX_GROUP_SIZE).contains(&items) {
            return Err(format!("a work-group has up to 3 dimensions, and 1 to {MAX_GROUP_SIZE} work-items"));
        }
        let given = [0, 1, 2].map(|d| self.local.get(d).copied().unwrap_or(1));
        let local = kernel.info().required_group_size.unwrap_or(given);
        let dimensions = self.local.len().max(local.iter().rposition(|&size| size > 1).map_or(1, |d| d + 1));
        let global = [0, 1, 2].map(|d| if d < dimensions { local[d] * GROUPS_PER_DIMENSION } else { 1 });
        let range = NdRange { dimensions: dimensions as u32, offset: [0; 3], global, local };
        // The launch never runs, so its arguments only have to be there.
        let arguments = kernel.info().parameters.iter().map(|parameter| match parameter.kind {
            ParameterKind::Pointer(AddressSpace::Local) => Argument::Local(1),
            ParameterKind::Value { size, .. } | ParameterKind::Struct { size } => {
                Argument::Bytes(vec![0; size].into())
            }
            _ => Argument::pointer_to(Region::EMPTY),
        });
        let launch =
            Launch::new(kernel.clone(), arguments.collect(), None, range).map_err(|problem| problem.0)?;
        let (stages, last) = (
            launch.dump_native().map_err(|problem| problem.to_string())?,
            if self.form == Form::Vector { "merge-checks" } else { "llvm" },
        );
        let wanted = self.after.as_deref().unwrap_or(last);
        let wanted = STEP_ALIASES.iter().find(|(alias, _)| *alias == wanted).map_or(wanted, |(_, step)| step);
        let names: Vec<_> = stages.iter().map(|stage| stage.step).collect();
        let stage = stages.into_iter().find(|stage| stage.step == wanted);
        stage
            .map(|stage| stage.text)
            .ok_or_else(|| format!("there is no step {wanted}; the steps are {}", names.join(", ")))
    }
}
