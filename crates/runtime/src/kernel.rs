//! Kernel objects: a kernel of a built program, and the arguments set on it.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use smallvec::SmallVec;
use weftcl_builtins::{Image, Region};
use weftcl_device as device;
use weftcl_device::Launch;
use weftcl_exec::{Argument, Directory, NdRange, Reach};
use weftcl_host::config::{SYSTEM_SVM_HINT, settings};
use weftcl_ir::KernelInfo;
use weftcl_profile::profile;

use super::built::Built;
use super::operands::Held;
use super::program::Attachment;
use super::table::Owner;
use super::{Action, Command, Device, Identity, Memory, Program};
use crate::sys::*;
use crate::{Result, bail, error, limits, portability, system_memory};

/// An argument. A kernel does not keep memory objects alive; a launch does.
#[derive(Clone)]
pub enum ArgumentValue {
    Unset,
    Bytes(SmallVec<[u8; 32]>),
    Local(usize),
    Memory(Weak<Memory>),
    Address {
        address: u64,
        rule: PointerRule,
        /// The allocation that the last launch found there.
        region: Region,
    },
    Sampler(weftcl_builtins::Sampler),
}

/// How a launch treats a pointer that leads to no allocation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PointerRule {
    /// Accept it, since the kernel may never dereference it.
    Any,
    /// Refuse it as freed, since it pointed into SVM when it was set.
    Svm,
    /// Always refuse it: it was passed as an SVM pointer, but was not one.
    NotSvm,
}

impl ArgumentValue {
    pub fn address(address: u64, rule: PointerRule) -> ArgumentValue {
        ArgumentValue::Address { address, rule, region: Region::EMPTY }
    }

    fn is_same(&self, other: &ArgumentValue) -> bool {
        match (self, other) {
            (ArgumentValue::Bytes(a), ArgumentValue::Bytes(b)) => a == b,
            (ArgumentValue::Local(a), ArgumentValue::Local(b)) => a == b,
            (ArgumentValue::Memory(a), ArgumentValue::Memory(b)) => a.ptr_eq(b),
            (
                ArgumentValue::Address { address: a, rule, .. },
                ArgumentValue::Address { address: b, rule: other, .. },
            ) => (a, rule) == (b, other),
            _ => false,
        }
    }
}

#[derive(Clone)]
pub struct Arguments {
    values: Vec<ArgumentValue>,
    /// Whether the application has declared that the kernel uses allocations that no argument points into.
    declares_indirect_access: bool,
    /// Loops often ask for the same launch again, or for one with other values.
    last_launch: Option<Launch>,
    have_changed: bool,
}

impl Arguments {
    pub fn set(&mut self, index: usize, value: ArgumentValue) {
        if !self.values[index].is_same(&value) {
            self.values[index] = value;
            self.have_changed = true;
        }
    }

    pub fn declare_indirect_access(&mut self) {
        self.have_changed |= !std::mem::replace(&mut self.declares_indirect_access, true);
    }

    pub fn are_all_set(&self) -> bool {
        !self.values.iter().any(|value| matches!(value, ArgumentValue::Unset))
    }

    pub fn local_bytes(&self) -> usize {
        let size = |value: &ArgumentValue| if let ArgumentValue::Local(size) = value { *size } else { 0 };
        self.values.iter().map(size).fold(0, usize::saturating_add)
    }

    /// Holds the memory objects that are still alive.
    pub(super) fn memory(&self) -> SmallVec<[Arc<Memory>; 4]> {
        self.values
            .iter()
            .filter_map(
                |value| if let ArgumentValue::Memory(memory) = value { memory.upgrade() } else { None },
            )
            .collect()
    }
}

/// A kernel as it was built for one device.
#[derive(Clone)]
pub struct KernelCode {
    pub(super) device: Arc<Device>,
    pub code: Arc<device::DeviceKernel>,
    pub(super) built: Arc<Built>,
    pub has_argument_info: bool,
}

pub struct Kernel {
    pub identity: Identity,
    pub program: Arc<Program>,
    pub arguments: Mutex<Arguments>,
    /// One for each device that has an executable, so at least one.
    codes: Vec<KernelCode>,
    attachment: Attachment,
}

impl Kernel {
    pub(super) fn new(program: Arc<Program>, codes: Vec<KernelCode>, attachment: Attachment) -> Kernel {
        let values = vec![ArgumentValue::Unset; codes[0].code.info().parameters.len()];
        let arguments = Mutex::new(Arguments {
            values,
            declares_indirect_access: false,
            last_launch: None,
            have_changed: false,
        });
        Kernel { identity: Identity::default(), program, arguments, codes, attachment }
    }

    pub fn duplicate(&self) -> Kernel {
        let copy = Kernel::new(self.program.clone(), self.codes.clone(), self.attachment.clone());
        *copy.arguments.lock() = self.arguments.lock().clone();
        copy
    }

    pub fn info(&self) -> &KernelInfo {
        self.any_code().code.info()
    }

    /// The first of the builds, which all take the same arguments.
    pub fn any_code(&self) -> &KernelCode {
        &self.codes[0]
    }

    /// The device's own build, or else that of the nearest device that it was split from.
    #[inline]
    pub fn on(&self, device: &Device) -> Result<&KernelCode> {
        device.nearest(&self.codes, |code| &code.device).ok_or_else(|| {
            error!(CL_INVALID_PROGRAM_EXECUTABLE, "{} was not built for this device", self.info().name)
        })
    }

    /// Finds the memory of the arguments, if all of them can be used.
    #[inline]
    fn hold(&self, Arguments { values, have_changed, .. }: &mut Arguments) -> Result<Held> {
        let (name, mut held) = (&self.info().name, Held::default());
        for (index, value) in values.iter_mut().enumerate() {
            let gone = || {
                error!(CL_INVALID_KERNEL_ARGS, "the memory of argument {index} of {name} has been released")
            };
            match value {
                ArgumentValue::Unset => {
                    bail!(CL_INVALID_KERNEL_ARGS, "argument {index} of {name} is not set")
                }
                ArgumentValue::Memory(object) => held
                    .add(Owner::Buffer(object.upgrade().filter(|it| !it.is_discarded()).ok_or_else(gone)?)),
                ArgumentValue::Address { address: 0, .. } => {}
                ArgumentValue::Address { address, rule: PointerRule::NotSvm, .. } => bail!(
                    CL_INVALID_OPERATION,
                    "argument {index} of {name} is {address:#x}, which is not from clSVMAlloc in this context; {SYSTEM_SVM_HINT}"
                ),
                ArgumentValue::Address { address, rule, region } => {
                    let (found, owner) = self.program.context.allocations.target_of(*address).unzip();
                    if *rule == PointerRule::Svm && !matches!(owner, Some(Owner::Shared(_))) {
                        return Err(gone());
                    }
                    owner.into_iter().for_each(|owner| held.add(owner));
                    let found =
                        found.or_else(|| system_memory::mapping_at(*address)).unwrap_or(Region::EMPTY);
                    if std::mem::replace(region, found) != found {
                        *have_changed = true;
                    }
                }
                _ => {}
            }
        }
        Ok(held)
    }

    /// Fails as a launch with the present arguments would.
    pub fn check_arguments(&self) -> Result<()> {
        self.hold(&mut self.arguments.lock()).map(drop)
    }

    /// Captures the arguments as they are now.
    pub fn launch(
        &self,
        KernelCode { code, built, .. }: &KernelCode,
        arguments: &mut Arguments,
        range: NdRange,
    ) -> Result<Command> {
        let mut held = self.hold(arguments)?;
        held.program = built.outlives_launches.then(|| built.clone());
        let is_same = |last: &Launch| *last.range() == range && Arc::ptr_eq(last.kernel(), code);
        if let Some(last) =
            arguments.last_launch.as_ref().filter(|last| !arguments.have_changed && is_same(last))
        {
            return Ok(Command { action: Action::Launch(last.clone()), held });
        }
        limits::check_local_memory(
            self.info(),
            arguments.local_bytes().saturating_add(code.local_memory_size()),
        )?;
        if range.global.contains(&0) {
            return Ok(Command { action: Action::Nothing, held });
        }
        let resolved: Arc<[Argument]> =
            arguments.values.iter().map(|value| resolve(value, arguments.declares_indirect_access)).collect();
        if profile().is_stand_in() {
            limits::check_launch(code, &resolved)?;
        }
        let is_checked = settings().checks.portability;
        if is_checked {
            portability::check_images(&self.program.context, self.info(), &resolved);
        }
        let needs_directory =
            code.has_indirect_access() || resolved.iter().any(|it| it.reach() != Reach::Object);
        let (table, is_undeclared) = (&self.program.context.allocations, !arguments.declares_indirect_access);
        let directory = || match is_checked && is_undeclared && code.has_indirect_access() {
            true => portability::undeclared(&self.program.context, self.info()),
            false => table.clone() as Arc<dyn Directory>,
        };
        let is_reusable =
            |last: &Launch| !is_checked && is_same(last) && last.directory().is_some() == needs_directory;
        let launch = match arguments.last_launch.take().filter(is_reusable) {
            Some(last) => last.with_arguments(resolved),
            None => Launch::new(code.clone(), resolved, needs_directory.then(directory), range),
        };
        let launch = launch.map_err(|problem| error!(CL_OUT_OF_RESOURCES, "{problem}"))?;
        (arguments.last_launch, arguments.have_changed) = (Some(launch.clone()), false);
        Ok(Command { action: Action::Launch(launch), held })
    }
}

fn resolve(value: &ArgumentValue, is_declared: bool) -> Argument {
    let null = Argument::pointer_to(Region::EMPTY);
    match value {
        ArgumentValue::Unset | ArgumentValue::Address { address: 0, .. } => null,
        ArgumentValue::Bytes(bytes) => Argument::Bytes(bytes.clone()),
        ArgumentValue::Local(size) => Argument::Local(*size),
        &ArgumentValue::Address { address, rule, region } => {
            // An SVM pointer has to lie in its allocation, so leaving that is more likely an overrun than meant.
            let is_open = rule == PointerRule::Any || is_declared;
            let reach = if is_open { Reach::Allocations { is_declared } } else { Reach::Object };
            Argument::Pointer { address, region, reach }
        }
        ArgumentValue::Sampler(sampler) => Argument::Sampler(*sampler),
        ArgumentValue::Memory(memory) => memory.upgrade().map_or(null, |memory| match memory.image {
            None => Argument::Pointer {
                address: memory.address() as u64,
                region: memory.region(),
                reach: memory.reach(),
            },
            Some(layout) => Argument::Image(Box::new(Image {
                pixels: memory.region(),
                shape: layout.shape,
                extent: layout.extent,
                row_pitch: layout.row_pitch,
                slice_pitch: layout.slice_pitch,
                channel_order: layout.format.order,
                channel_type: layout.format.channel_type,
            })),
        }),
    }
}
