//! Finds the shape of each value in a batch of some width.
//!
//! Native code follows the interpreter's rule that the earliest block with lanes runs next, but knows
//! at compile time at which blocks lanes may be waiting. A branch that all lanes take alike stays a real
//! branch. Where lanes may arrive at a block at different times, its parameters vary.

mod formula;

use std::collections::BTreeSet;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use weftcl_ir::analysis::{LoopId, MemoryFacts};
use weftcl_ir::{
    Arith, Block, Edge, Function, InstData, Op, RegionOp, Service, Terminator, Type, Value, WorkItem,
};

pub use self::formula::{LowBits, Pattern, Patterns, Shape};
use super::specialise::{Blueprint, Body, Given};

/// The shapes in all functions of a blueprint.
pub struct Shapes {
    pub patterns: Patterns,
    pub bodies: Vec<BodyShapes>,
    pub cells: Vec<Option<Shape>>,
    /// The worst that was found at any barrier.
    pub parting: Parting,
}

#[derive(Default)]
pub struct BodyShapes {
    values: SecondaryMap<Value, Option<Shape>>,
    /// The loops that lanes may leave on different trips.
    pub divergent: EntitySet<LoopId>,
}

/// Where a batch's other lanes may be when some of them reach a barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Parting {
    Never,
    /// They have ended.
    Ended,
    /// They have work left, but reach no barrier.
    Ending,
    /// They may stop at another barrier, or at another time.
    Apart,
}

impl BodyShapes {
    pub fn of(&self, function: &Function, value: Value) -> Shape {
        function.as_constant(value).map(Shape::of_constant).or(self.values[value]).unwrap_or(Shape::UNIFORM)
    }
}

impl Shapes {
    pub fn find(given: &Given, blueprint: &Blueprint, facts: &[MemoryFacts], width: usize) -> Shapes {
        let gives_way = blueprint.waits.contains(&Op::GiveWay) && width > 1;
        let mut shapes = Shapes {
            patterns: Patterns::new(width),
            bodies: blueprint.bodies.iter().map(|_| BodyShapes::default()).collect(),
            cells: vec![None; blueprint.cells.len()],
            parting: if gives_way { Parting::Apart } else { Parting::Never },
        };
        if width == 1 {
            return shapes;
        }
        let sweep = |shapes: &mut Shapes, index: usize| {
            Finder { given, body: &blueprint.bodies[index], facts: &facts[index], index, shapes }.sweep()
        };
        // Regions hand values to each other, so they settle together.
        let regions = blueprint.first_region()..blueprint.bodies.len();
        while regions.clone().filter(|&index| sweep(&mut shapes, index)).count() > 0 {}
        // A function's parameters take the shapes of all its callers' arguments.
        for index in regions.chain((0..blueprint.first_region()).rev()) {
            while sweep(&mut shapes, index) {}
            let caller = &blueprint.bodies[index].function;
            for inst in caller.all_insts() {
                let Op::Call(callee) = inst.op else { continue };
                for (&param, &arg) in
                    blueprint.bodies[callee.index()].function.params().iter().zip(&inst.args)
                {
                    shapes.bodies[index]
                        .of(caller, arg)
                        .merge_into(&mut shapes.bodies[callee.index()].values[param]);
                }
            }
        }
        shapes
    }
}

struct Finder<'a> {
    given: &'a Given<'a>,
    body: &'a Body<'a>,
    facts: &'a MemoryFacts<'a>,
    index: usize,
    shapes: &'a mut Shapes,
}

impl Finder<'_> {
    /// Visits every block once. Returns whether anything was learnt that calls for another visit.
    fn sweep(&mut self) -> bool {
        let Body { function, schedule, .. } = self.body;
        let (end, partings) = (schedule.order.len(), self.partings());
        let mut waiting: Vec<BTreeSet<usize>> = vec![BTreeSet::new(); end + 1];
        let mut changed = false;
        for (position, &block) in schedule.order.iter().enumerate() {
            let mut later = std::mem::take(&mut waiting[position]);
            let divergent = schedule
                .loops
                .headed_by(block)
                .filter(|&id| self.shapes.bodies[self.index].divergent.contains(id));
            later.extend(divergent.and_then(|id| schedule.exit(id)).map(|exit| schedule.position(exit)));
            for inst in function.insts_of(block) {
                if matches!(inst.op, Op::Region(RegionOp::Suspend(_)) | Op::Barrier) {
                    let worst =
                        later.iter().map(|&other| partings[other]).fold(self.shapes.parting, Parting::max);
                    changed |= std::mem::replace(&mut self.shapes.parting, worst) != worst;
                }
                changed |= self.inst(inst, block);
            }
            let mut go_on = |targets: &[usize]| {
                let mut all: BTreeSet<usize> = later.iter().chain(targets).copied().collect();
                all.pop_first().inspect(|&next| waiting[next].extend(&all));
            };
            // A block that turns out to have no lanes is skipped.
            go_on(&[]);
            let terminator = &function.blocks[block].terminator;
            let targets: Vec<usize> =
                function.successors(block).map(|target| schedule.position(target)).collect();
            let is_divergent =
                matches!(terminator, Terminator::Branch(condition, _) if !self.of(*condition).is_uniform());
            match terminator {
                Terminator::Return(_) => go_on(&[end]),
                Terminator::Jump(_) if targets[0] <= position => changed |= self.note_latch(block, &later),
                _ if is_divergent => go_on(&targets),
                _ => targets.iter().for_each(|&target| go_on(&[target])),
            }
            let has_twin_edges = is_divergent && targets[0] == targets[1];
            for (edge, &target) in terminator.edges().iter().zip(&targets) {
                changed |= self.pass_along(edge, has_twin_edges || later.contains(&target));
            }
        }
        changed
    }

    /// For each position, what it means for a barrier that lanes wait there.
    fn partings(&self) -> Vec<Parting> {
        let Body { function, schedule, .. } = self.body;
        let mut partings = vec![Parting::Ended; schedule.order.len() + 1];
        for (position, &block) in schedule.order.iter().enumerate().rev() {
            let suspends =
                function.insts_of(block).any(|inst| matches!(inst.op, Op::Region(RegionOp::Suspend(_))));
            let own = match function.blocks[block].insts.is_empty() && schedule.loops.depth(block) == 0 {
                _ if suspends => Parting::Apart,
                true => Parting::Ended,
                false => Parting::Ending,
            };
            let exits = schedule.loops.around(block).filter_map(|id| schedule.exit(id));
            partings[position] = function
                .successors(block)
                .chain(exits)
                .map(|next| partings[schedule.position(next)])
                .fold(own, Parting::max);
        }
        partings
    }

    fn note_latch(&mut self, latch: Block, waiting: &BTreeSet<usize>) -> bool {
        let schedule = &self.body.schedule;
        let has_left =
            |&id: &LoopId| schedule.exit(id).is_some_and(|exit| waiting.contains(&schedule.position(exit)));
        schedule
            .loops
            .innermost(latch)
            .filter(has_left)
            .is_some_and(|id| self.shapes.bodies[self.index].divergent.insert(id))
    }

    fn pass_along(&mut self, edge: &Edge, blends: bool) -> bool {
        let mut changed = false;
        for (&param, &arg) in self.body.function.blocks[edge.target].params.iter().zip(&edge.args) {
            let shape = if blends { Shape::Varying } else { self.of(arg) };
            changed |= shape.merge_into(&mut self.shapes.bodies[self.index].values[param]);
        }
        changed
    }

    fn of(&self, value: Value) -> Shape {
        self.shapes.bodies[self.index].of(&self.body.function, value)
    }

    /// Returns whether a cell's shape changed.
    fn inst(&mut self, inst: &InstData, block: Block) -> bool {
        let is_uniform = inst.args.iter().all(|&arg| self.of(arg).is_uniform());
        let ramp = |patterns: &mut Patterns, step: u64| patterns.of(Type::I64, |lane| lane as u64 * step);
        let shape = match inst.op {
            Op::Region(RegionOp::Keep(cell)) => {
                let shape = if self.shapes.parting == Parting::Apart {
                    Shape::Varying
                } else {
                    self.of(inst.args[0])
                };
                return shape.merge_into(&mut self.shapes.cells[cell as usize]);
            }
            Op::Region(RegionOp::Restore(cell)) => self.shapes.cells[cell as usize].unwrap_or(Shape::UNIFORM),
            Op::Arith(op) => self.arith(op, inst, block),
            Op::WorkItem(WorkItem::Position(0)) => {
                let width = self.shapes.patterns.width as u64;
                let is_only_batch = self.given.group_extent().is_some_and(|extent| extent[0] <= width);
                let zeros = if is_only_batch { 64 } else { self.given.row_alignment().min(width).ilog2() };
                Shape::Formula(ramp(&mut self.shapes.patterns, 1), LowBits::new(zeros, 0))
            }
            Op::SlotAddress(_) => Shape::Formula(
                ramp(&mut self.shapes.patterns, self.given.plan.private_memory.frame_stride()),
                LowBits::UNKNOWN,
            ),
            Op::Math(_) | Op::Load { .. } | Op::WorkItem(_) | Op::GlobalAddress(_) | Op::Pixels(_)
                if is_uniform =>
            {
                Shape::UNIFORM
            }
            Op::Service(Service::ImageQuery(_)) if is_uniform => Shape::UNIFORM,
            _ => Shape::Varying,
        };
        inst.results.iter().for_each(|&result| self.shapes.bodies[self.index].values[result] = Some(shape));
        false
    }

    fn arith(&mut self, op: Arith, inst: &InstData, block: Block) -> Shape {
        let function = &self.body.function;
        let operands: smallvec::SmallVec<[_; 3]> =
            inst.args.iter().map(|&arg| (self.of(arg), function.type_of(arg))).collect();
        let shape = match (op, operands[0].0) {
            (Arith::Select, condition) if !condition.is_uniform() => Shape::Varying,
            _ => self.shapes.patterns.apply(op, &operands, function.type_of(inst.results[0])),
        };
        match (op, shape, operands[0]) {
            (Arith::SExtend, Shape::Varying, (source @ Shape::Formula(pattern, _), ty))
                if self.shapes.patterns.survives_extension(
                    pattern,
                    ty,
                    true,
                    self.facts.ranges.at(inst.args[0], block),
                ) =>
            {
                source
            }
            _ => shape,
        }
    }
}
