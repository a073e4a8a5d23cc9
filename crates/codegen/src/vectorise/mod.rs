//! Translates a [`PhasedKernel`] into the vector IR for batches of one width.
//!
//! A uniform or affine value is held as its first lane, and a varying one as a vector. At width one, and in a serial
//! loop, which the lanes run one by one, every value is a scalar.

mod access;
mod address;
mod batches;
mod calls;
mod clamped;
mod flow;
mod frequency;
mod inst;
mod serial;
mod sub_group;

use cranelift_entity::{EntityRef, SecondaryMap};
use weftcl_ir::analysis::{LoopId, MemoryFacts};
use weftcl_ir::{Arith, Block, Builder, Type, Value};
use weftcl_plan::{MAX_GROUP_SIZE, Packer};

pub use self::frequency::frequencies;
use super::specialise::{Body, PhasedKernel, Specialisation};
use super::uniformity::{BodyUniformity, Divergence, Uniformity, UniformityAnalysis};
use super::vector::{Ty, VectorBuilder, VectorCode, VectorFunction, VectorModule, Weight};
use crate::layout::CodeLayout;
use crate::vector::BuildVectors;

/// For each loop of a body, the most active lanes for which it runs serially. Zero means never.
pub type SerialLoops = SecondaryMap<LoopId, usize>;

/// A kernel's phases, with their analyses at one width.
#[derive(Clone, Copy)]
pub struct VectoriserInput<'a> {
    pub given: &'a Specialisation<'a>,
    pub phased: &'a PhasedKernel<'a>,
    pub facts: &'a [MemoryFacts<'a>],
    pub uniformities: &'a UniformityAnalysis,
}

/// Writes one function.
struct Vectoriser<'a, 'f> {
    input: VectoriserInput<'a>,
    body: &'a Body<'a>,
    facts: &'a MemoryFacts<'a>,
    uniformities: &'a BodyUniformity,
    serial_loops: &'a SerialLoops,
    cell_offsets: &'a [u64],
    layout: &'f mut CodeLayout,
    cached_bounds: &'f mut u32,
    b: VectorBuilder<'f>,
    values: SecondaryMap<Value, Option<Value>>,
    homes: SecondaryMap<Value, Option<Block>>,
    /// The block that is being translated, and its active lanes, of which there is at least one.
    block: Block,
    mask: Value,
    /// The serial loop that is being emitted, and the number of its current lane.
    serial: Option<(LoopId, Value)>,
    batch: batches::BatchPosition,
    frequencies: SecondaryMap<Block, f32>,
    weights: SecondaryMap<Block, Weight>,
    /// The number of emitted blocks that have their weights.
    weighed: usize,
}

pub fn vectorise(input: VectoriserInput, serial_loops: &[SerialLoops]) -> VectorModule {
    let VectoriserInput { given, phased, facts, uniformities } = input;
    let (width, private) = (uniformities.patterns.width, &given.plan.private_memory);
    let mut memory = Packer::default();
    memory.place(private.bytes_per_item() * width as u64, private.align());
    let cell_offsets = phased.cells.iter().zip(&uniformities.cells).map(|(&(ty, _), &uniformity)| {
        let bytes =
            ty.bytes().max(4) * if uniformity == Some(Uniformity::Varying) { width as u64 } else { 1 };
        memory.place(bytes, bytes.min(64))
    });
    let cell_offsets: Vec<u64> = cell_offsets.collect();
    let batches =
        given.group_extent().map(|[across, down, deep]| across.div_ceil(width as u64) * down * deep);
    let mut layout = CodeLayout {
        item_order: given.item_order,
        width,
        tile: given.row_spacing(given.rows).filter(|tile| tile.rows > 1),
        combined: if given.form.combines_atomics { given.combinable() } else { Vec::new() },
        waits: phased.waits.clone(),
        batches: batches.map_or(MAX_GROUP_SIZE, |batches| batches as usize),
        batch_bytes: memory.size.next_multiple_of(memory.align),
        table: Vec::new(),
        indices: Default::default(),
        sites: Vec::new(),
    };
    let (mut cached_bounds, no_loops) = (0, SerialLoops::new());
    let functions = phased.bodies.iter().enumerate().map(|(index, body)| {
        let phase = index.checked_sub(phased.first_phase());
        let name = phase.map_or_else(|| format!("function{index}"), super::print::phase_name);
        let mut code = VectorCode::new(name, &[], &[]);
        let (entry, everyone) = (code.entry(), code.constant(Ty::new(Type::Bool, width), 1));
        let mut vectoriser = Vectoriser {
            input,
            body,
            facts: &facts[index],
            uniformities: &uniformities.bodies[index],
            serial_loops: serial_loops.get(index).unwrap_or(&no_loops),
            cell_offsets: &cell_offsets,
            layout: &mut layout,
            cached_bounds: &mut cached_bounds,
            b: Builder::new(&mut code, entry),
            values: SecondaryMap::new(),
            homes: body.function.homes(),
            block: body.function.entry(),
            mask: everyone,
            serial: None,
            batch: batches::BatchPosition::default(),
            frequencies: frequencies(body, &facts[index], &uniformities.bodies[index], width),
            weights: SecondaryMap::new(),
            weighed: 0,
        };
        let batch_loops = match phase {
            Some(phase) => vectoriser.phase(phase),
            None => vectoriser.called_function(),
        };
        VectorFunction { weights: vectoriser.weights, code, batch_loops }
    });
    let functions = functions.collect();
    let tile_row =
        given.local.filter(|local| local[1] > 1 && given.group_extent().is_some()).map(|local| local[0]);
    VectorModule { functions, tile_row, layout }
}

impl Vectoriser<'_, '_> {
    /// The number of lanes in the code being emitted: one inside a serial loop, and otherwise the batch width.
    fn lanes(&self) -> usize {
        if self.serial.is_some() { 1 } else { self.layout.width }
    }

    fn is_kernel(&self) -> bool {
        std::ptr::eq(self.body.routine, self.input.given.plan.entry())
    }

    fn are_apart(&self) -> bool {
        self.input.uniformities.divergence == Divergence::Apart
    }

    fn uniformity(&self, value: Value) -> Uniformity {
        if self.serial.is_some() {
            Uniformity::UNIFORM
        } else {
            self.uniformities.of(&self.body.function, value)
        }
    }

    fn held_type(&self, ty: Type, uniformity: Uniformity) -> Ty {
        Ty::new(ty, if uniformity == Uniformity::Varying { self.lanes() } else { 1 })
    }

    /// The translation of a value: a vector if it is varying, and otherwise its first lane.
    fn held(&mut self, value: Value) -> Value {
        let function = &self.body.function;
        if let Some(bits) = function.as_constant(value) {
            return self.b.constant(function.type_of(value), bits);
        }
        let held = self.values[value].expect("the schedule puts definitions before uses");
        let is_outside = |&(id, _): &(LoopId, Value)| {
            !self.homes[value].is_some_and(|home| self.body.schedule.loops.contains(id, home))
        };
        match self.serial.filter(is_outside) {
            Some((_, lane)) => self.lane_of(held, self.uniformities.of(function, value), lane),
            None => held,
        }
    }

    fn pattern_of(&mut self, uniformity: Uniformity, ty: Type) -> Option<Value> {
        let pattern = uniformity.pattern().filter(|_| !uniformity.is_uniform())?;
        Some(self.b.numbers(ty, self.input.uniformities.patterns.lanes(pattern)))
    }

    fn lane_of(&mut self, held: Value, uniformity: Uniformity, lane: Value) -> Value {
        let Some(pattern) = self.pattern_of(uniformity, self.b.element_of(held)) else {
            return self.b.extract(held, lane);
        };
        let step = self.b.extract(pattern, lane);
        self.b.arith(Arith::Add, &[held, step])
    }

    fn vector(&mut self, value: Value) -> Value {
        let (held, uniformity, lanes) = (self.held(value), self.uniformity(value), self.lanes());
        if uniformity == Uniformity::Varying {
            return held;
        }
        let all = self.b.splat(held, lanes);
        let pattern = self.pattern_of(uniformity, self.b.element_of(held));
        pattern.map_or(all, |pattern| self.b.arith(Arith::Add, &[all, pattern]))
    }

    /// The value as a parameter or cell of this uniformity holds it.
    fn held_as(&mut self, value: Value, uniformity: Uniformity) -> Value {
        if uniformity == Uniformity::Varying { self.vector(value) } else { self.held(value) }
    }

    /// Gives a weight to the blocks that were made since the last call.
    fn weigh(&mut self, frequency: f32, source: Option<Block>) {
        let made = std::mem::replace(&mut self.weighed, self.b.function.blocks.len())..self.weighed;
        made.for_each(|index| self.weights[Block::new(index)] = Weight { frequency, source });
    }
}
