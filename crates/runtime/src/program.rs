//! Programs, and what has been built of them for each device.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;
use weftcl_frontend as compiler;
use weftcl_frontend::{Binary, BinaryKind, BuildStage, Header, Options, Unit};
use weftcl_ir::{KernelInfo, KernelRole, Parameter};
use weftcl_spirv as spirv;

use super::build::{self, Product, StepResult};
use super::built::Built;
use super::{Context, Device, Identity, Kernel, KernelCode};
use crate::sys::*;
use crate::{Result, bail, ensure, error};

pub enum ProgramSource {
    Source(Vec<u8>),
    Il(Arc<[u8]>),
    /// One for each of the program's devices.
    Binaries(Vec<Arc<Binary>>),
    Link {
        has_source: bool,
    },
}

/// The last build that was asked for on a device. It also serves sub-devices that have none of their own.
#[derive(Clone)]
pub struct Build {
    device: Arc<Device>,
    pub status: cl_build_status,
    pub options: Arc<[u8]>,
    pub log: Arc<str>,
    product: Option<Product>,
}

impl Build {
    pub fn built(&self) -> Option<&Arc<Built>> {
        self.product.as_ref()?.built.as_ref()
    }
}

/// While a kernel holds one of these, its program cannot be built again.
#[derive(Clone, Default)]
pub struct Attachment(Arc<()>);

#[derive(Default)]
struct BuildState {
    builds: Vec<Build>,
    attachment: Attachment,
    specializations: Vec<(u32, u64)>,
}

pub struct Program {
    pub identity: Identity,
    pub context: Arc<Context>,
    pub devices: Vec<Arc<Device>>,
    pub origin: ProgramSource,
    state: Mutex<BuildState>,
}

/// Devices that have the same input, and so share one build.
type BuildGroups<T> = Vec<(T, Vec<Arc<Device>>)>;

fn grouped<T: PartialEq>(inputs: impl IntoIterator<Item = (T, Arc<Device>)>) -> BuildGroups<T> {
    let mut groups = BuildGroups::new();
    for (input, device) in inputs {
        match groups.iter_mut().find(|(known, _)| *known == input) {
            Some((_, devices)) => devices.push(device),
            None => groups.push((input, vec![device])),
        }
    }
    groups
}

impl Program {
    pub fn new(context: Arc<Context>, devices: Vec<Arc<Device>>, origin: ProgramSource) -> Program {
        Program { identity: Identity::default(), context, devices, origin, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, BuildState> {
        self.state.lock()
    }

    /// Whether it, or a program that was linked into it, was made from OpenCL C.
    pub fn has_source(&self) -> bool {
        matches!(self.origin, ProgramSource::Source(_) | ProgramSource::Link { has_source: true })
    }

    pub fn build_on(&self, device: &Device) -> Option<Build> {
        device.nearest(&self.state().builds, |build| &build.device).cloned()
    }

    /// What was built for the device, or else what the application gave for it.
    pub fn binary_on(&self, device: &Device) -> Option<Arc<Binary>> {
        let product = self.build_on(device).and_then(|build| build.product);
        product.map(|product| product.binary).or_else(|| self.given_binary(device))
    }

    fn given_binary(&self, device: &Device) -> Option<Arc<Binary>> {
        let ProgramSource::Binaries(binaries) = &self.origin else { return None };
        let given: Vec<_> = self.devices.iter().zip(binaries).collect();
        device.nearest(&given, |pair| pair.0).map(|pair| pair.1.clone())
    }

    pub fn specialize(&self, id: u32, value: &[u8]) -> Result<()> {
        let ProgramSource::Il(il) = &self.origin else {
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
            !matches!(self.origin, ProgramSource::Link { .. }),
            CL_INVALID_OPERATION,
            "a linked program cannot be built"
        );
        let groups = grouped(devices.iter().map(|device| (self.given_binary(device), device.clone())));
        self.run(BuildStage::Build, groups, options, |given, options, log| {
            let units = match given {
                Some(binary) => binary.units.clone(),
                None => vec![self.unit(&[], options, log)?],
            };
            Ok(Binary { kind: BinaryKind::Executable, units })
        })
    }

    pub fn compile(&self, devices: &[Arc<Device>], options: &[u8], headers: &[Header<'_>]) -> Result<()> {
        let has_code = matches!(self.origin, ProgramSource::Source(_) | ProgramSource::Il(_));
        ensure!(has_code, CL_INVALID_OPERATION, "the program has neither source nor SPIR-V to compile");
        self.run(BuildStage::Compile, vec![((), devices.to_vec())], options, |(), options, log| {
            Ok(Binary { kind: BinaryKind::Object, units: vec![self.unit(headers, options, log)?] })
        })
    }

    /// Leaves out the devices for which no input has been compiled.
    pub fn link(&self, options: &[u8], inputs: &[Arc<Program>]) -> Result<()> {
        let mut linkable = Vec::new();
        for device in &self.devices {
            let compiled = |input: &Arc<Program>| {
                input.binary_on(device).filter(|binary| binary.kind != BinaryKind::Executable)
            };
            let binaries: Vec<_> = inputs.iter().filter_map(compiled).collect();
            if binaries.len() == inputs.len() {
                linkable.push((binaries, device.clone()));
            } else if let Some(index) = inputs.iter().position(|input| compiled(input).is_none()) {
                ensure!(
                    binaries.is_empty(),
                    CL_INVALID_OPERATION,
                    "input {index} is not a compiled object or a library for a device on which others are"
                );
            }
        }
        ensure!(!linkable.is_empty(), CL_INVALID_OPERATION, "no input is a compiled object or a library");
        self.run(BuildStage::Link, grouped(linkable), options, |binaries, options, _| {
            let mut units: Vec<_> = binaries.iter().flat_map(|binary| binary.units.clone()).collect();
            units.iter_mut().for_each(|unit| unit.math = unit.math.with(options.math));
            Ok(Binary {
                kind: if options.create_library { BinaryKind::Library } else { BinaryKind::Executable },
                units,
            })
        })
    }

    fn unit(&self, headers: &[Header<'_>], options: &Options, log: &mut String) -> StepResult<Unit> {
        let mut uniform_groups = options.uniform_groups;
        let spirv = match &self.origin {
            ProgramSource::Source(source) => {
                let output = compiler::compile(source, headers, options)?;
                *log = output.log;
                uniform_groups |= options.language_version() < (2, 0);
                output.bytes.into()
            }
            ProgramSource::Il(il) => il.clone(),
            _ => unreachable!("the callers have checked the origin"),
        };
        let specializations = self.state().specializations.clone();
        Ok(Unit {
            spirv,
            specializations,
            math: options.math,
            uniform_groups,
            detailed_errors: options.debug_info,
        })
    }

    /// Builds once for each group, and gives the first error.
    fn run<T: Send>(
        &self,
        stage: BuildStage,
        groups: BuildGroups<T>,
        options: &[u8],
        make: impl Fn(T, &Options, &mut String) -> StepResult<Binary> + Sync,
    ) -> Result<()> {
        self.begin(&Vec::from_iter(groups.iter().flat_map(|(_, devices)| devices.clone())), options)?;
        let mut overall = Ok(());
        for (input, devices) in groups {
            let (result, log) = build::run(stage, options, |options, log| make(input, options, log));
            let log = Arc::<str>::from(log);
            let is_asked = |build: &&mut Build| is_among(&build.device, &devices);
            for build in self.state().builds.iter_mut().filter(is_asked) {
                build.status = if result.is_ok() { CL_BUILD_SUCCESS } else { CL_BUILD_ERROR };
                (build.log, build.product) = (log.clone(), result.as_ref().ok().cloned());
            }
            overall = overall.and(result.map(drop));
        }
        overall
    }

    fn begin(&self, devices: &[Arc<Device>], options: &[u8]) -> Result<()> {
        // A sub-device that the program does not list follows its parent.
        let is_replaced = |build: &Build| {
            is_among(&build.device, devices)
                || (build.device.is_within(devices) && !is_among(&build.device, &self.devices))
        };
        let BuildState { builds, attachment, .. } = &mut *self.state();
        let is_busy = builds.iter().any(|build| build.status == CL_BUILD_IN_PROGRESS && is_replaced(build));
        ensure!(!is_busy, CL_INVALID_OPERATION, "the program is being built");
        let has_kernels = Arc::strong_count(&attachment.0) > 1;
        ensure!(!has_kernels, CL_INVALID_OPERATION, "the program still has kernel objects");
        builds.retain(|build| !is_replaced(build));
        builds.extend(devices.iter().map(|device| Build {
            device: device.clone(),
            status: CL_BUILD_IN_PROGRESS,
            options: options.into(),
            log: "".into(),
            product: None,
        }));
        Ok(())
    }

    /// For each kernel with a wanted name, a new object, or an error if the devices disagree about it.
    pub fn kernels(self: &Arc<Program>, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Result<Kernel>>> {
        let state = self.state();
        let kernel = |codes| Kernel::new(self.clone(), codes, state.attachment.clone());
        Ok(self.definitions(&state, is_wanted)?.into_iter().map(|codes| codes.map(kernel)).collect())
    }

    /// Returns the names for which kernel objects can be made.
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let definitions = self.definitions(&self.state(), |_| true)?;
        Ok(definitions.iter().flatten().map(|codes| codes[0].code.info().name.clone()).collect())
    }

    fn definitions(
        &self,
        state: &BuildState,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<Result<Vec<KernelCode>>>> {
        let executables: Vec<_> =
            state.builds.iter().filter_map(|build| Some((&build.device, build.built()?))).collect();
        ensure!(!executables.is_empty(), CL_INVALID_PROGRAM_EXECUTABLE, "the program has not been built");
        let mut codes_by_name = Vec::<Vec<KernelCode>>::new();
        let mut places = FxHashMap::default();
        for &(device, built) in &executables {
            for code in built.kernels(KernelRole::Entry).filter(|code| is_wanted(&code.info().name)) {
                let place = *places.entry(&code.info().name).or_insert(codes_by_name.len());
                codes_by_name.resize_with(places.len(), Vec::new);
                codes_by_name[place].push(KernelCode {
                    device: device.clone(),
                    code: code.clone(),
                    built: built.clone(),
                    // The specification requires a build option for it with source. Other programs give what their
                    // modules hold.
                    has_argument_info: built.wants_argument_info
                        || !matches!(self.origin, ProgramSource::Source(_)),
                });
            }
        }
        let checked = |codes: Vec<KernelCode>| {
            let first = codes[0].code.info();
            ensure!(
                codes.len() >= executables.len() && codes.iter().all(|each| agree(first, each.code.info())),
                CL_INVALID_KERNEL_DEFINITION,
                "{} is missing, or has other arguments, in the build for one of the devices",
                first.name
            );
            Ok(codes)
        };
        Ok(codes_by_name.into_iter().map(checked).collect())
    }
}

fn is_among(device: &Arc<Device>, devices: &[Arc<Device>]) -> bool {
    devices.iter().any(|listed| Arc::ptr_eq(listed, device))
}

/// Whether one list of arguments serves both.
fn agree(one: &KernelInfo, other: &KernelInfo) -> bool {
    let is_same = |(a, b): (&Parameter, &Parameter)| {
        let is_unnamed = a.type_name.is_empty() || b.type_name.is_empty();
        (&a.kind, a.handle) == (&b.kind, b.handle) && (is_unnamed || a.type_name == b.type_name)
    };
    one.parameters.len() == other.parameters.len()
        && one.parameters.iter().zip(&other.parameters).all(is_same)
}
