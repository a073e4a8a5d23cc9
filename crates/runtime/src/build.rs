//! One build, compilation or link: its options, its thread, its log, and loading an executable.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use weftcl_device::Executable;
use weftcl_frontend::{Binary, BinaryKind, BuildStage, Options};
use weftcl_host::config::settings;
use weftcl_host::os;
use weftcl_host::toolchain::Failure;
use weftcl_spirv as spirv;

use super::built::Built;
use super::observer::{Activity, span};
use crate::sys::*;
use crate::{Result, error};

/// A step's result, or else why it failed.
pub type StepResult<T> = std::result::Result<T, Failure>;

/// The most memory that loading a program takes, for each byte of its SPIR-V.
const ROOM_PER_BYTE: usize = 32;

#[derive(Clone)]
pub struct Product {
    pub binary: Arc<Binary>,
    /// An object or a library has none.
    pub built: Option<Arc<Built>>,
}

/// Gives the result and the log.
pub fn run(
    stage: BuildStage,
    options: &[u8],
    make: impl FnOnce(&Options, &mut String) -> StepResult<Binary> + Send,
) -> (Result<Product>, String) {
    let _span = span(|| {
        Activity::Build(match stage {
            BuildStage::Build => "clBuildProgram",
            BuildStage::Compile => "clCompileProgram",
            BuildStage::Link => "clLinkProgram",
        })
    });
    let mut log = String::new();
    let result = Options::parse(options, stage)
        .map_err(|problem| error!(bad_options(stage), "{problem}"))
        .inspect_err(|error| log = format!("error: {}\n", error.message));
    let result = result.and_then(|options| {
        let work = || make(&options, &mut log).and_then(|binary| load(binary, &options));
        let result = match os::on_large_stack(|| catch_unwind(AssertUnwindSafe(work))) {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => Err(Failure::Refused("error: internal error in the driver\n".into())),
            Err(problem) => {
                Err(Failure::Shortage(format!("could not start a thread for the build: {problem}")))
            }
        };
        result.map_err(|failure| {
            let code = match (&failure, stage) {
                (Failure::Shortage(_), _) => CL_OUT_OF_RESOURCES,
                (_, BuildStage::Build) => CL_BUILD_PROGRAM_FAILURE,
                (_, BuildStage::Compile) => CL_COMPILE_PROGRAM_FAILURE,
                (_, BuildStage::Link) => CL_LINK_PROGRAM_FAILURE,
            };
            let problem = failure.to_string();
            log += &problem;
            error!(
                code,
                "{}",
                problem.lines().find(|line| line.contains("error")).unwrap_or("see the build log")
            )
        })
    });
    (result, log)
}

fn load(binary: Binary, options: &Options) -> StepResult<Product> {
    if binary.kind != BinaryKind::Executable {
        return Ok(Product { binary: Arc::new(binary), built: None });
    }
    let size = binary.spirv_bytes();
    // A larger program is refused for that, whatever memory there is.
    if size <= spirv::MAX_PROGRAM_BYTES && !os::has_room(size * ROOM_PER_BYTE) {
        return Err(Failure::Shortage(format!("there is too little memory to load {size} bytes of SPIR-V")));
    }
    let binary = Arc::new(binary);
    let timer = weftcl_debugger::line_profile::overseer();
    let probes = match settings().coverage {
        _ if timer.is_some() => spirv::SourceProbes::Timing,
        Some(_) => spirv::SourceProbes::Counting,
        None => spirv::SourceProbes::None,
    };
    let module =
        binary.link_with(settings().checks, probes).map_err(|problem| match problem.is_shortage {
            true => Failure::Shortage(problem.to_string()),
            false => Failure::Refused(format!("error: {problem}\n")),
        })?;
    crate::limits::check_program(&module)
        .map_err(|problem| Failure::Refused(format!("error: {problem}\n")))?;
    let executable = Executable::new(module).map_err(|problem| Failure::Shortage(problem.0))?;
    let built = Built::new(executable, &binary, options.argument_info)
        .map_err(|problem| Failure::Refused(format!("error: a constructor failed: {problem}\n")))?;
    if let Some(overseer) =
        timer.or_else(|| weftcl_debugger::overseer(&binary)).or_else(|| weftcl_capture::overseer(&binary))
    {
        built.executable.hand_to(&overseer);
    }
    Ok(Product { binary, built: Some(Arc::new(built)) })
}

fn bad_options(stage: BuildStage) -> cl_int {
    match stage {
        BuildStage::Build => CL_INVALID_BUILD_OPTIONS,
        BuildStage::Compile => CL_INVALID_COMPILER_OPTIONS,
        BuildStage::Link => CL_INVALID_LINKER_OPTIONS,
    }
}
