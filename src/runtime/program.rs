//! Programs, and the steps from source, SPIR-V or a binary to an executable.
//!
//! All devices are parts of one CPU, so a program has one build, which serves them all.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::observer::{Activity, span};
use super::{Context, Device, Identity, Kernel};
use crate::compiler::{self, Binary, BinaryKind, Header, Options, Stage, Unit};
use crate::device::Executable;
use crate::error::{Result, bail, ensure, error};
use crate::sys::*;
use crate::toolchain::Failure;
use crate::{os, spirv};

pub enum Origin {
    Source(Vec<u8>),
    Il(Arc<[u8]>),
    Binary(Arc<Binary>),
    Link,
}

pub struct Built {
    pub executable: Executable,
    pub uniform_groups: bool,
}

pub struct BuildState {
    pub status: cl_build_status,
    pub options: Vec<u8>,
    pub log: String,
    pub binary: Option<Arc<Binary>>,
    pub built: Option<Arc<Built>>,
    /// The devices that builds were asked for.
    pub devices: Vec<Arc<Device>>,
    specializations: Vec<(u32, u64)>,
}

pub struct Program {
    pub identity: Identity,
    pub context: Arc<Context>,
    pub devices: Vec<Arc<Device>>,
    pub origin: Origin,
    state: Mutex<BuildState>,
}

/// A step's result, or else why it failed.
type Step<T> = std::result::Result<T, Failure>;

/// What loading a program takes at most, for each byte of its SPIR-V.
const ROOM_PER_BYTE: usize = 32;

impl Program {
    pub fn new(context: Arc<Context>, devices: Vec<Arc<Device>>, origin: Origin) -> Program {
        let state = BuildState {
            status: CL_BUILD_NONE,
            options: Vec::new(),
            log: String::new(),
            binary: if let Origin::Binary(binary) = &origin { Some(binary.clone()) } else { None },
            built: None,
            devices: Vec::new(),
            specializations: Vec::new(),
        };
        Program { identity: Identity::default(), context, devices, origin, state: Mutex::new(state) }
    }

    pub fn state(&self) -> MutexGuard<'_, BuildState> {
        self.state.lock()
    }

    pub fn specialize(&self, id: u32, value: &[u8]) -> Result<()> {
        let Origin::Il(il) = &self.origin else {
            bail!(CL_INVALID_PROGRAM, "the program was not made from SPIR-V")
        };
        let size = spirv::Module::decode(il).ok().and_then(|module| module.specialization_constant_size(id));
        let size =
            size.ok_or_else(|| error!(CL_INVALID_SPEC_ID, "the module has no specialization constant {id}"))?;
        ensure!(
            size == value.len() && size <= 8,
            CL_INVALID_VALUE,
            "constant {id} has {size} bytes, not {}",
            value.len()
        );
        let mut bytes = [0; 8];
        bytes[..size].copy_from_slice(value);
        let specializations = &mut self.state().specializations;
        specializations.retain(|&(known, _)| known != id);
        specializations.push((id, u64::from_le_bytes(bytes)));
        Ok(())
    }

    pub fn build(&self, devices: &[Arc<Device>], options: &[u8]) -> Result<()> {
        ensure!(
            !matches!(self.origin, Origin::Link),
            CL_INVALID_OPERATION,
            "a linked program cannot be built"
        );
        self.run(Stage::Build, devices, options, |options, log| {
            let units = match &self.origin {
                Origin::Binary(binary) => binary.units.clone(),
                _ => vec![self.unit(&[], options, log)?],
            };
            Ok(Binary { kind: BinaryKind::Executable, units })
        })
    }

    pub fn compile(&self, devices: &[Arc<Device>], options: &[u8], headers: &[Header<'_>]) -> Result<()> {
        let has_code = matches!(self.origin, Origin::Source(_) | Origin::Il(_));
        ensure!(has_code, CL_INVALID_OPERATION, "the program has neither source nor SPIR-V to compile");
        self.run(Stage::Compile, devices, options, |options, log| {
            Ok(Binary { kind: BinaryKind::Object, units: vec![self.unit(headers, options, log)?] })
        })
    }

    pub fn link(&self, options: &[u8], inputs: &[Arc<Program>]) -> Result<()> {
        let mut units = Vec::new();
        for (index, input) in inputs.iter().enumerate() {
            let binary = input.state().binary.clone().filter(|binary| binary.kind != BinaryKind::Executable);
            let binary = binary.ok_or_else(|| {
                error!(CL_INVALID_OPERATION, "input {index} is not a compiled object or a library")
            })?;
            units.extend_from_slice(&binary.units);
        }
        self.run(Stage::Link, &self.devices, options, |options, _| {
            units.iter_mut().for_each(|unit| unit.fast_math |= options.fast_math);
            Ok(Binary {
                kind: if options.create_library { BinaryKind::Library } else { BinaryKind::Executable },
                units,
            })
        })
    }

    fn unit(&self, headers: &[Header<'_>], options: &Options, log: &mut String) -> Step<Unit> {
        let mut uniform_groups = options.uniform_groups;
        let spirv = match &self.origin {
            Origin::Source(source) => {
                let output = compiler::compile(source, headers, options)?;
                *log = output.log;
                uniform_groups |= options.language_version() < (2, 0);
                output.bytes.into()
            }
            Origin::Il(il) => il.clone(),
            _ => unreachable!("the callers have checked the origin"),
        };
        let specializations = self.state().specializations.clone();
        Ok(Unit { spirv, specializations, fast_math: options.fast_math, uniform_groups })
    }

    /// Does what all stages share: the state's changes, the options, and loading an executable.
    fn run(
        &self,
        stage: Stage,
        devices: &[Arc<Device>],
        options: &[u8],
        make: impl FnOnce(&Options, &mut String) -> Step<Binary> + Send,
    ) -> Result<()> {
        self.begin(devices, options)?;
        let _span = span(|| {
            Activity::Build(match stage {
                Stage::Build => "clBuildProgram",
                Stage::Compile => "clCompileProgram",
                Stage::Link => "clLinkProgram",
            })
        });
        let mut log = String::new();
        let result =
            Options::parse(options, stage).inspect_err(|error| log = format!("error: {}\n", error.message));
        let result = result.and_then(|options| {
            let work = || make(&options, &mut log).and_then(load);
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
                    (_, Stage::Build) => CL_BUILD_PROGRAM_FAILURE,
                    (_, Stage::Compile) => CL_COMPILE_PROGRAM_FAILURE,
                    (_, Stage::Link) => CL_LINK_PROGRAM_FAILURE,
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

        let mut state = self.state();
        state.log = log;
        state.status = if result.is_ok() { CL_BUILD_SUCCESS } else { CL_BUILD_ERROR };
        let (binary, built) = result?;
        state.binary = Some(Arc::new(binary));
        state.built = built.map(Arc::new);
        Ok(())
    }

    fn begin(&self, devices: &[Arc<Device>], options: &[u8]) -> Result<()> {
        let mut state = self.state();
        ensure!(state.status != CL_BUILD_IN_PROGRESS, CL_INVALID_OPERATION, "the program is being built");
        let has_kernels = state.built.as_ref().is_some_and(|built| Arc::strong_count(built) > 1);
        ensure!(!has_kernels, CL_INVALID_OPERATION, "the program still has kernel objects");
        state.status = CL_BUILD_IN_PROGRESS;
        state.options = options.to_vec();
        state.built = None;
        state.binary.take_if(|_| !matches!(self.origin, Origin::Binary(_)));
        state.devices.retain(|known| !devices.iter().any(|device| Arc::ptr_eq(known, device)));
        state.devices.extend_from_slice(devices);
        Ok(())
    }

    pub fn built(&self) -> Result<Arc<Built>> {
        self.state()
            .built
            .clone()
            .ok_or_else(|| error!(CL_INVALID_PROGRAM_EXECUTABLE, "the program has not been built"))
    }

    /// New kernel objects for those kernels whose names are wanted.
    pub fn kernels(self: &Arc<Program>, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Kernel>> {
        let built = self.built()?;
        let wanted = built.executable.kernels().iter().filter(|code| is_wanted(&code.info().name));
        Ok(wanted.map(|code| Kernel::new(self.clone(), built.clone(), code.clone())).collect())
    }
}

fn load(binary: Binary) -> Step<(Binary, Option<Built>)> {
    if binary.kind != BinaryKind::Executable {
        return Ok((binary, None));
    }
    let size = binary.spirv_bytes();
    // A larger program is refused for that, whatever memory there is.
    if size <= spirv::MAX_PROGRAM_BYTES && !os::has_room(size * ROOM_PER_BYTE) {
        return Err(Failure::Shortage(format!("there is too little memory to load {size} bytes of SPIR-V")));
    }
    let module = binary.link().map_err(|problem| match problem.is_shortage {
        true => Failure::Shortage(problem.to_string()),
        false => Failure::Refused(format!("error: {problem}\n")),
    })?;
    let executable = Executable::new(module).map_err(|problem| Failure::Shortage(problem.0))?;
    let uniform_groups = binary.units.iter().any(|unit| unit.uniform_groups);
    Ok((binary, Some(Built { executable, uniform_groups })))
}
