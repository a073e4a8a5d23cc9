//! Defines a linked program: functions, program-scope variables and the kernels' signatures.

use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};
use serde::{Deserialize, Serialize};
use weftcl_macros::FromText;

use super::debug::DebugInfo;
use super::{Function, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(u32);
entity_impl!(FunctionId, "fn");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GlobalId(u32);
entity_impl!(GlobalId, "global");

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub functions: PrimaryMap<FunctionId, Function>,
    pub globals: PrimaryMap<GlobalId, Global>,
    /// The variables that the host may read or write by name. If two share a name, the host gets the first.
    pub host_variables: Vec<HostVariable>,
    pub kernels: Vec<KernelInfo>,
    /// The names that [`super::SourceLine::file`] indexes.
    pub files: Vec<String>,
    /// The text of each file, as far as it is known.
    pub texts: Vec<String>,
    /// Its functions have [probes](super::Probe).
    pub has_probes: bool,
    /// Those of the checks are among them, so each access to memory has one.
    pub has_access_probes: bool,
    /// The work-items of a sub-group make their volatile accesses to local memory together, as a GPU's warp does.
    pub lanes_in_step: bool,
    /// Some function uses a device-side queue or event.
    pub uses_device_queues: bool,
    /// The names of the private variables that probes declare.
    pub names: Vec<String>,
    /// Only a program that is linked for the debugger has it.
    pub debug: Option<Arc<DebugInfo>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText, Serialize, Deserialize)]
pub enum AddressSpace {
    Private,
    Global,
    Constant,
    Local,
}

/// A variable that work-items share. A `Local` one exists once per work-group and has no contents.
#[derive(Clone, Debug)]
pub struct Global {
    pub name: String,
    pub space: AddressSpace,
    pub size: u64,
    pub align: u64,
    /// The leading bytes of the initial value. The rest is zero.
    pub contents: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// A name by which the host may reach a variable.
#[derive(Clone, Debug)]
pub struct HostVariable {
    pub name: Arc<str>,
    pub global: GlobalId,
    pub access: HostAccess,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostAccess {
    pub reads: bool,
    pub writes: bool,
}

/// A pointer inside an initial value: the eight bytes at `offset` hold `target`'s address plus `addend`.
#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub offset: u64,
    pub target: GlobalId,
    pub addend: i64,
}

/// The sub-group sizes that a kernel may require, and the size that it gets otherwise.
pub const SUB_GROUP_SIZES: [usize; 5] = [4, 8, 16, 32, 64];
pub const DEFAULT_SUB_GROUP_SIZE: usize = 16;

/// Who launches a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelRole {
    /// The application.
    Entry,
    /// Another kernel. It takes a block's bytes as a struct, and then local memory.
    Block,
    /// The driver, once, when the program has been built.
    Initializer,
    /// The driver, once, when the program goes away.
    Finalizer,
}

#[derive(Clone, Debug)]
pub struct KernelInfo {
    pub name: String,
    pub role: KernelRole,
    /// Takes the values that [`ParameterKind`] lists for each parameter, in order, and returns nothing.
    pub function: FunctionId,
    pub parameters: Vec<Parameter>,
    pub required_group_size: Option<[usize; 3]>,
    pub required_sub_groups: Option<usize>,
    /// Its function, and all that this calls, have been lowered for this size.
    pub sub_group_size: usize,
    pub requires_sub_group_size: bool,
    /// It runs with the CPU set to flush denormals.
    pub flushes_denormals: bool,
    /// The attributes as OpenCL C spells them, separated by spaces.
    pub attributes: String,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub kind: ParameterKind,
    /// Empty where the module does not say, as is `type_name`.
    pub name: String,
    pub type_name: String,
    pub qualifiers: Qualifiers,
    pub handle: Option<HandleKind>,
}

impl Parameter {
    pub fn unnamed(kind: ParameterKind) -> Parameter {
        let (name, type_name, qualifiers) = Default::default();
        Parameter { kind, name, type_name, qualifiers, handle: None }
    }
}

/// An object of the host, which a kernel receives as a global pointer or as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandleKind {
    Pipe { is_write: bool },
    Queue,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Qualifiers {
    pub is_const: bool,
    pub is_restrict: bool,
    pub is_volatile: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ParameterKind {
    /// One `I64`: the address.
    Pointer(AddressSpace),
    /// `count` values of type `element`, from an argument of `size` bytes.
    Value { size: usize, element: Type, count: usize },
    /// One `I64`: the address of a read-only copy of the argument's `size` bytes.
    Struct { size: usize },
    /// One `I64`: the parameter's index, which image operations look up in the launch.
    Image { shape: ImageShape, access: ImageAccess, is_depth: bool },
    /// One `I32`: the sampler's `CLK_*` bits.
    Sampler,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageShape {
    Line,
    Buffer,
    LineArray,
    Plane,
    PlaneArray,
    Volume,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageAccess {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}
