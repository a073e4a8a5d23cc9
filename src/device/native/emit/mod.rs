//! Turns a blueprint into LLVM's text, with a vector as wide as the batch for each varying value.
//!
//! Nothing is left for LLVM to decide that could change a result: no flag allows reassociation or
//! contraction, and no operation has undefined cases.

mod access;
mod arith;
mod batches;
mod call;
mod flow;
mod inst;
mod lanes;
mod load;
mod order;
mod packed;
mod prefetch;
mod store;
mod transpose;

use std::collections::BTreeSet;

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use self::lanes::Rep;
use super::blueprint::{Blueprint, Body};
use super::frame::{Entry, Frame, Layout, SPILL_BYTES};
use super::llvm::{self, Code, Ty, Val, int};
use super::mapping::Mapping;
use super::packs::Packs;
use super::shape::{Shape, Shapes};
use crate::device::plan::Plan;
use crate::device::program::Program;
use crate::ir::{Type, Value};

/// The stack that the driver's helpers and the built-ins may use.
const HELPER_STACK: u64 = 512 << 10;

pub fn region_name(number: usize) -> String {
    format!("region{number}")
}

/// Where the running batch is. Called functions get all of it as parameters.
#[derive(Clone, Copy)]
struct Batch {
    position: [Val; 3],
    private: Val,
    /// The address of its state, in a kernel with barriers.
    state: Val,
}

/// What the functions of a kernel have in common.
struct Shared<'a> {
    program: &'a Program,
    plan: &'a Plan,
    blueprint: &'a Blueprint,
    layout: Layout,
    table_index: FxHashMap<Entry, usize>,
    /// Where each cell is in a batch's memory. One more holds the mask, if lanes may end at different barriers.
    cell_offsets: Vec<u64>,
    keeps_mask: bool,
}

/// Writes one function.
struct Emitter<'a, 'b> {
    shared: &'b mut Shared<'a>,
    body: &'a Body,
    shapes: &'a Shapes,
    shapes_across_items: &'a Shapes,
    packs: &'a Packs,
    /// The values that something reads.
    needed: EntitySet<Value>,
    is_in_loop: bool,
    /// Each pack's vector, by its first member.
    packed: FxHashMap<Value, Val>,
    code: Code,
    width: usize,
    frame: Val,
    batch: Batch,
    /// The active lanes, of which there is at least one.
    mask: Val,
    values: SecondaryMap<Value, Option<Rep>>,
    /// What the prologue has loaded from each offset of the frame.
    invariants: FxHashMap<usize, Val>,
    limits: FxHashMap<(Val, [u64; 3]), Val>,
}

impl AsMut<Code> for Emitter<'_, '_> {
    fn as_mut(&mut self) -> &mut Code {
        &mut self.code
    }
}

pub fn emit(
    program: &Program,
    plan: &Plan,
    blueprint: &Blueprint,
    mapping: Mapping,
) -> Result<(String, Layout), String> {
    let width = blueprint.width;
    let mut memory = crate::device::allocation::Packer::default();
    memory.place(plan.private_memory.size * width as u64, plan.private_memory.align);
    let cells =
        blueprint.cells.iter().chain([&Some(Shape::Varying)]).filter(|_| blueprint.region_count() > 1);
    let cell_offsets = cells
        .map(|&shape| {
            if shape == Some(Shape::Varying) {
                memory.place(8 * width as u64, 64)
            } else {
                memory.place(8, 8)
            }
        })
        .collect();
    let values: usize = blueprint.bodies.iter().map(|body| body.function.values.len()).sum();
    let layout = Layout {
        mapping,
        width,
        region_count: blueprint.region_count(),
        batch_bytes: memory.size.next_multiple_of(memory.align.max(64)),
        // Each value might be spilled, with a few temporaries.
        stack_bytes: HELPER_STACK + 4 * (values * SPILL_BYTES) as u64,
        table: Vec::new(),
        routines: Vec::new(),
        sites: Vec::new(),
    };
    let keeps_mask = blueprint.shapes.iter().any(|shapes| shapes.splits_at_barrier);
    let mut shared = Shared {
        program,
        plan,
        blueprint,
        layout,
        table_index: FxHashMap::default(),
        cell_offsets,
        keeps_mask,
    };

    let (mut text, mut declarations) = (String::new(), BTreeSet::new());
    for index in 0..blueprint.bodies.len() {
        let mut emitter = Emitter::new(&mut shared, index);
        let signature = match index.checked_sub(blueprint.first_region) {
            Some(region) => emitter.region(region)?,
            None => emitter.called_function(index)?,
        };
        declarations.append(&mut emitter.code.declarations);
        emitter.code.finish(&signature, &mut text);
    }
    declarations.iter().for_each(|declaration| text.extend([declaration, "\n"]));
    Ok((text + llvm::METADATA, shared.layout))
}

impl<'a, 'b> Emitter<'a, 'b> {
    fn new(shared: &'b mut Shared<'a>, index: usize) -> Emitter<'a, 'b> {
        let mut code = Code::new();
        let (frame, width) = (code.register(Ty::scalar(Type::I64)), shared.layout.width);
        Emitter {
            body: &shared.blueprint.bodies[index],
            shapes: &shared.blueprint.shapes[index],
            shapes_across_items: shared.blueprint.shapes_across_items(index),
            packs: &shared.blueprint.packs[index],
            needed: EntitySet::new(),
            is_in_loop: false,
            packed: FxHashMap::default(),
            shared,
            code,
            width,
            frame,
            batch: Batch { position: [int(0); 3], private: int(0), state: int(0) },
            mask: lanes::vector_type(Type::Bool, width).constant(u64::MAX),
            values: SecondaryMap::new(),
            invariants: FxHashMap::default(),
            limits: FxHashMap::default(),
        }
    }

    fn in_frame(&mut self, offset: usize) -> Val {
        self.code.with_constant("add", self.frame, offset as u64)
    }

    fn spill_slot(&mut self, number: usize) -> Val {
        self.in_frame(std::mem::offset_of!(Frame, spills) + number * SPILL_BYTES)
    }

    fn spill(&mut self, number: usize, value: Val) -> Val {
        let slot = self.spill_slot(number);
        self.code.store(value, slot);
        slot
    }

    /// A word of the frame that stays the same while the function runs.
    fn invariant(&mut self, offset: usize) -> Val {
        let frame = self.frame;
        *self.invariants.entry(offset).or_insert_with(|| {
            self.code.in_prologue(|code| {
                let address = code.with_constant("add", frame, offset as u64);
                code.load(Ty::scalar(Type::I64), address)
            })
        })
    }

    fn table_index(&mut self, entry: Entry) -> usize {
        let table = &mut self.shared.layout.table;
        *self.shared.table_index.entry(entry).or_insert_with(|| {
            table.push(entry);
            table.len() - 1
        })
    }

    fn table_offset(&mut self, entry: Entry) -> usize {
        size_of::<Frame>() + self.table_index(entry) * size_of::<u64>()
    }

    fn invariant_entry(&mut self, entry: Entry) -> Val {
        let offset = self.table_offset(entry);
        self.invariant(offset)
    }

    /// Reads an entry here, because it may change or is not worth a register.
    fn load_entry(&mut self, entry: Entry) -> Val {
        let offset = self.table_offset(entry);
        let address = self.in_frame(offset);
        self.code.load(Ty::scalar(Type::I64), address)
    }
}
