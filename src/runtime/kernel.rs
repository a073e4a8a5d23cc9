//! Kernel objects: a kernel of a built program, and the arguments set on it.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::program::Built;
use super::{Allocation, Command, Identity, Memory, Program, svm};
use crate::device::{self, Argument, Image, LOCAL_MEMORY_SIZE, Launch, NdRange, Region};
use crate::error::{Result, bail, ensure, error};
use crate::ir::{KernelInfo, SUB_GROUP_SIZE};
use crate::sys::*;

/// An argument. A kernel does not keep memory objects alive; a launch does.
#[derive(Clone)]
pub enum Value {
    Unset,
    Bytes(SmallVec<[u8; 16]>),
    Local(usize),
    Memory(Weak<Memory>),
    /// An address in SVM, or one that reaches nothing, such as null.
    Address {
        address: u64,
        region: Region,
    },
    Sampler(device::Sampler),
}

impl Value {
    pub fn address(address: usize, allocation: Option<&Allocation>) -> Value {
        Value::Address { address: address as u64, region: allocation.map_or(Region::EMPTY, svm::region) }
    }

    fn is_same(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Bytes(a), Value::Bytes(b)) => a == b,
            (Value::Local(a), Value::Local(b)) => a == b,
            (Value::Memory(a), Value::Memory(b)) => a.ptr_eq(b),
            _ => false,
        }
    }
}

#[derive(Clone)]
pub struct Arguments {
    values: Vec<Value>,
    /// The values as the device takes them. Launches share this until a value changes.
    resolved: Option<Arc<[Argument]>>,
}

impl Arguments {
    pub fn set(&mut self, index: usize, value: Value) {
        if !self.values[index].is_same(&value) {
            self.values[index] = value;
            self.resolved = None;
        }
    }

    pub fn are_all_set(&self) -> bool {
        !self.values.iter().any(|value| matches!(value, Value::Unset))
    }

    pub fn local_bytes(&self) -> usize {
        let size = |value: &Value| if let Value::Local(size) = value { *size } else { 0 };
        self.values.iter().map(size).fold(0, usize::saturating_add)
    }

    /// Holds the memory objects that are still alive.
    pub(super) fn memory(&self) -> SmallVec<[Arc<Memory>; 4]> {
        self.values
            .iter()
            .filter_map(|value| if let Value::Memory(memory) = value { memory.upgrade() } else { None })
            .collect()
    }
}

/// The index space that the application asks for. Unused dimensions have offset 0 and size 1.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub dimensions: u32,
    pub offset: [usize; 3],
    pub global: [usize; 3],
    pub local: Option<[usize; 3]>,
}

pub struct Kernel {
    pub identity: Identity,
    pub program: Arc<Program>,
    pub code: Arc<device::Kernel>,
    pub arguments: Mutex<Arguments>,
    /// While a kernel holds this, its program cannot be built again.
    built: Arc<Built>,
}

impl Kernel {
    pub(super) fn new(program: Arc<Program>, built: Arc<Built>, code: Arc<device::Kernel>) -> Kernel {
        let arguments =
            Arguments { values: vec![Value::Unset; code.info().parameters.len()], resolved: None };
        Kernel { identity: Identity::default(), program, code, arguments: Mutex::new(arguments), built }
    }

    pub fn duplicate(&self) -> Kernel {
        let copy = Kernel::new(self.program.clone(), self.built.clone(), self.code.clone());
        *copy.arguments.lock() = self.arguments.lock().clone();
        copy
    }

    pub fn info(&self) -> &KernelInfo {
        self.code.info()
    }

    /// Checks a geometry, and chooses the local size if it has none.
    pub fn range(&self, geometry: &Geometry) -> Result<NdRange> {
        let Geometry { dimensions, offset, global, local } = *geometry;
        let product = |sizes: [usize; 3]| sizes.into_iter().try_fold(1, usize::checked_mul);
        ensure!(
            product(global).is_some(),
            CL_INVALID_GLOBAL_WORK_SIZE,
            "the global size {global:?} has too many work-items"
        );
        let fits = (0..3).all(|d| offset[d].checked_add(global[d]).is_some());
        ensure!(
            fits,
            CL_INVALID_GLOBAL_OFFSET,
            "the offset {offset:?} plus the global size {global:?} overflows"
        );

        let required = self.info().required_group_size;
        let mut range = NdRange { dimensions, offset, global, local: [1; 3] };
        let sub_groups = self.info().required_sub_groups;
        let implied = || sub_groups.map(|_| self.code.suggest_local_size(&range));
        let Some(local) = local.or(required).or_else(implied) else {
            if !global.contains(&0) {
                range.local = self.code.suggest_local_size(&range);
            }
            return Ok(range);
        };
        let limit = self.code.max_group_size();
        ensure!(
            required.is_none_or(|required| required == local),
            CL_INVALID_WORK_GROUP_SIZE,
            "the local size is {local:?}, but the kernel requires {:?}",
            required.unwrap_or_default()
        );
        ensure!(
            local.iter().all(|&size| size <= device::MAX_GROUP_SIZE),
            CL_INVALID_WORK_ITEM_SIZE,
            "the local size {local:?} is above {} in one dimension",
            device::MAX_GROUP_SIZE
        );
        ensure!(
            product(local).is_some_and(|items| (1..=limit).contains(&items)),
            CL_INVALID_WORK_GROUP_SIZE,
            "the local size {local:?} is not from 1 to {limit} work-items"
        );
        ensure!(
            sub_groups.is_none_or(|count| local.iter().product::<usize>().div_ceil(SUB_GROUP_SIZE) == count),
            CL_INVALID_WORK_GROUP_SIZE,
            "the local size {local:?} does not make the {} sub-groups that the kernel requires",
            sub_groups.unwrap_or_default()
        );
        ensure!(
            !self.built.uniform_groups || (0..3).all(|d| global[d] % local[d] == 0),
            CL_INVALID_WORK_GROUP_SIZE,
            "the local size {local:?} does not divide the global size {global:?}, as it must unless the program is built with -cl-std=CL2.0 or later"
        );
        Ok(NdRange { local, ..range })
    }

    /// Captures the arguments as they are now.
    pub fn launch(&self, arguments: &mut Arguments, range: NdRange) -> Result<Command> {
        let name = &self.info().name;
        let svm = self.program.context.svm.snapshot();
        let mut memory = SmallVec::new();
        for (index, value) in arguments.values.iter().enumerate() {
            let gone = || {
                error!(CL_INVALID_KERNEL_ARGS, "the memory of argument {index} of {name} has been released")
            };
            match value {
                Value::Unset => bail!(CL_INVALID_KERNEL_ARGS, "argument {index} of {name} is not set"),
                Value::Memory(object) => memory.push(object.upgrade().ok_or_else(gone)?),
                Value::Address { region, .. } if *region != Region::EMPTY => {
                    svm.as_ref().filter(|svm| svm.holds(*region)).ok_or_else(gone)?;
                }
                _ => {}
            }
        }
        let local_bytes = arguments.local_bytes().saturating_add(self.code.local_memory_size());
        ensure!(
            local_bytes <= LOCAL_MEMORY_SIZE,
            CL_OUT_OF_RESOURCES,
            "{name} needs {local_bytes} bytes of local memory, and there are {LOCAL_MEMORY_SIZE}"
        );
        if range.global.contains(&0) {
            return Ok(Command::Nothing);
        }
        let resolved =
            arguments.resolved.get_or_insert_with(|| arguments.values.iter().map(resolve).collect());
        let regions = svm.as_ref().map(|svm| svm.regions.clone());
        let launch = Launch::new(self.code.clone(), resolved.clone(), regions, range);
        Ok(Command::Launch {
            launch: launch.map_err(|problem| error!(CL_OUT_OF_RESOURCES, "{problem}"))?,
            _memory: memory,
            _svm: svm,
        })
    }
}

fn resolve(value: &Value) -> Argument {
    let null = Argument::Pointer { address: 0, region: Region::EMPTY };
    match value {
        Value::Unset => null,
        Value::Bytes(bytes) => Argument::Bytes(bytes.clone()),
        Value::Local(size) => Argument::Local(*size),
        Value::Address { address, region } => Argument::Pointer { address: *address, region: *region },
        Value::Sampler(sampler) => Argument::Sampler(*sampler),
        Value::Memory(memory) => memory.upgrade().map_or(null, |memory| match memory.image {
            None => Argument::Pointer { address: memory.address() as u64, region: memory.region() },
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
