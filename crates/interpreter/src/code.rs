//! Defines what the interpreter runs: steps on registers, for all the functions of one kernel.

use weftcl_builtins::MathRoutine;
use weftcl_exec::{AtomicOperation, Environment};
use weftcl_ir::analysis::Extension;
use weftcl_ir::{Arith, Probe, Service, SourceLine, Type, WorkItem};
use weftcl_plan::{Bound, SlotPlace};

use super::arith::ArithRoutine;
use super::batch::Batch;
use super::register::TypedRegister;
use crate::probe::Prober;

/// An index into the steps.
pub type StepIndex = u32;

pub struct Code {
    /// A function's steps come after those of its callees, and the kernel's come last.
    pub steps: Vec<Step>,
    pub entry: StepIndex,
    pub resume: unsafe fn(&mut Batch, &Code, &Environment, &mut Option<Prober>),
    /// The first registers hold the launch's words, and the next ones these constants.
    pub constants: Vec<u64>,
    pub pinned_registers: usize,
    pub register_count: usize,
    /// The most lanes that a batch should have.
    pub batch_size: usize,
    /// It has [`Step::Count`].
    pub counts: bool,
}

// An explicit tag is quicker to dispatch on than a niche.
#[repr(u8)]
pub enum Step {
    Arith(ArithStep),
    /// An integer addition, the most common operation on affine values.
    Add(ArithStep),
    Math {
        routine: MathRoutine,
        operands: [TypedRegister; 3],
        result: TypedRegister,
    },
    Service(Box<ServiceStep>),
    WorkItem {
        query: WorkItem,
        result: TypedRegister,
    },
    SlotAddress {
        slot: SlotPlace,
        result: TypedRegister,
    },
    Access(Box<AccessStep>),
    Element(Box<ElementStep>),
    Probe(Box<ProbeStep>),
    /// Stands for all of a block's probes of lines and branches, by the numbers of their sites.
    Count(Box<[u32]>),
    Fence,
    Barrier,
    /// A barrier that checks that the whole work-group arrives.
    WatchedBarrier(SourceLine),
    Yield,
    /// Starts each iteration of a loop, in a run that may be abandoned.
    Checkpoint,
    /// Holds the registers that are live afterwards.
    Regroup(Box<[TypedRegister]>),
    Jump(Jump),
    Branch {
        condition: TypedRegister,
        edges: Box<[Jump; 2]>,
    },
    Call(Jump),
    /// The end of a function, where all its lanes have reconverged.
    Return,
}

/// A missing operand is the constant zero.
pub struct ArithStep {
    pub op: Arith,
    pub operands: [TypedRegister; 3],
    pub result: TypedRegister,
    pub run: ArithRoutine,
}

pub struct ServiceStep {
    pub service: Service,
    pub operands: Vec<TypedRegister>,
    pub operand_types: Vec<Type>,
    pub results: Vec<TypedRegister>,
    pub result_types: Vec<Type>,
    pub line: SourceLine,
}

pub struct ProbeStep {
    pub probe: Probe,
    /// Its number among the plan's sites.
    pub site: u32,
    /// The probe's address, if it has one. The address is then left out of `operands`.
    pub access: Option<AccessStep>,
    /// The image access that the probe comes before, if there is one.
    pub service: Option<ServiceStep>,
    pub operands: Vec<TypedRegister>,
    pub results: Vec<TypedRegister>,
}

/// A load, store or atomic at `base + index * scale + displacement`.
pub struct AccessStep {
    pub run: unsafe fn(&mut Batch, &Environment, &AccessStep),
    pub base: TypedRegister,
    pub index: TypedRegister,
    pub extension: Extension,
    pub scale: u64,
    pub displacement: u64,
    pub bound: Bound,
    /// The bytes that one lane touches.
    pub size: u64,
    pub is_write: bool,
    /// What is loaded or stored. For an atomic: the result, then the operands.
    pub values: Vec<TypedRegister>,
    /// The loaded value is dead before the next write, so the register may point into the buffer and skip the copy.
    pub may_borrow: bool,
    pub atomic: Option<AtomicOperation>,
    pub line: SourceLine,
}

/// A load or store of an element of an interleaved private array.
pub struct ElementStep {
    pub run: unsafe fn(&mut Batch, &Environment, &ElementStep),
    pub slot: SlotPlace,
    /// The array's offset in private memory, divided by the batch's capacity in lanes.
    pub offset: u64,
    pub index: TypedRegister,
    pub value: TypedRegister,
    pub line: SourceLine,
}

pub struct Jump {
    pub target: StepIndex,
    /// In an order in which no move overwrites the source of a later one.
    pub moves: Box<[Move]>,
}

#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub from: TypedRegister,
    pub to: u32,
    /// Nothing needs the source afterwards.
    pub is_last_use: bool,
}
