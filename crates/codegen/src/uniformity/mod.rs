//! Finds the uniformity of each value in a batch of some width.
//!
//! Native code follows the interpreter's rule that the earliest block with lanes runs next, but knows
//! at compile time at which blocks lanes may be waiting. A branch that all lanes take alike stays a real
//! branch. Where lanes may arrive at a block at different times, its parameters vary.

mod formula;

use std::collections::BTreeSet;
use weftcl_ir::passes::Wait;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use weftcl_ir::analysis::{LoopId, MemoryFacts};
use weftcl_ir::{
    Arith, Block, Edge, Function, InstData, Op, PhaseOp, Service, Terminator, Type, Value, WorkItem,
};

pub use self::formula::{LowBits, Pattern, Patterns, Uniformity};
use super::specialise::{Body, PhasedKernel, Specialisation};

/// The uniformity of every value in all functions of a [`PhasedKernel`].
pub struct UniformityAnalysis {
    pub patterns: Patterns,
    pub bodies: Vec<BodyUniformity>,
    pub cells: Vec<Option<Uniformity>>,
    /// The worst divergence at any barrier.
    pub divergence: Divergence,
}

#[derive(Default)]
pub struct BodyUniformity {
    values: SecondaryMap<Value, Option<Uniformity>>,
    /// The loops that lanes may leave on different iterations.
    pub divergent: EntitySet<LoopId>,
}

/// Where a batch's other lanes may be when some of them reach a barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Divergence {
    Never,
    /// They have ended.
    Ended,
    /// They have work left, but reach no barrier.
    Ending,
    /// They may stop at another barrier, or at another time.
    Apart,
}

impl BodyUniformity {
    pub fn of(&self, function: &Function, value: Value) -> Uniformity {
        function
            .as_constant(value)
            .map(Uniformity::of_constant)
            .or(self.values[value])
            .unwrap_or(Uniformity::UNIFORM)
    }
}

impl UniformityAnalysis {
    pub fn find(
        given: &Specialisation,
        phased: &PhasedKernel,
        facts: &[MemoryFacts],
        width: usize,
    ) -> UniformityAnalysis {
        let yields = phased.waits.contains(&Wait::Yield) && width > 1;
        let mut uniformities = UniformityAnalysis {
            patterns: Patterns::new(width),
            bodies: phased.bodies.iter().map(|_| BodyUniformity::default()).collect(),
            cells: vec![None; phased.cells.len()],
            divergence: if yields { Divergence::Apart } else { Divergence::Never },
        };
        if width == 1 {
            return uniformities;
        }
        let sweep = |uniformities: &mut UniformityAnalysis, index: usize| {
            UniformitySolver { given, body: &phased.bodies[index], facts: &facts[index], index, uniformities }
                .sweep()
        };
        // Phases pass values to each other, so they are iterated to a fixed point together.
        let phases = phased.first_phase()..phased.bodies.len();
        while phases.clone().filter(|&index| sweep(&mut uniformities, index)).count() > 0 {}
        // A function's parameters take the uniformities of all its callers' arguments.
        for index in phases.chain((0..phased.first_phase()).rev()) {
            while sweep(&mut uniformities, index) {}
            let caller = &phased.bodies[index].function;
            for inst in caller.all_insts() {
                let Op::Call(callee) = inst.op else { continue };
                for (&param, &arg) in phased.bodies[callee.index()].function.params().iter().zip(&inst.args) {
                    uniformities.bodies[index]
                        .of(caller, arg)
                        .merge_into(&mut uniformities.bodies[callee.index()].values[param]);
                }
            }
        }
        uniformities
    }
}

struct UniformitySolver<'a> {
    given: &'a Specialisation<'a>,
    body: &'a Body<'a>,
    facts: &'a MemoryFacts<'a>,
    index: usize,
    uniformities: &'a mut UniformityAnalysis,
}

impl UniformitySolver<'_> {
    /// Visits every block once. Returns whether anything changed, so that another sweep is needed.
    fn sweep(&mut self) -> bool {
        let Body { function, schedule, .. } = self.body;
        let (end, divergences) = (schedule.order.len(), self.divergences());
        let mut waiting: Vec<BTreeSet<usize>> = vec![BTreeSet::new(); end + 1];
        let mut changed = false;
        for (position, &block) in schedule.order.iter().enumerate() {
            let mut later = std::mem::take(&mut waiting[position]);
            let divergent = schedule
                .loops
                .headed_by(block)
                .filter(|&id| self.uniformities.bodies[self.index].divergent.contains(id));
            later.extend(divergent.and_then(|id| schedule.exit(id)).map(|exit| schedule.position(exit)));
            for inst in function.insts_of(block) {
                if matches!(inst.op, Op::Phase(PhaseOp::Suspend(_)) | Op::Barrier) {
                    let worst = later
                        .iter()
                        .map(|&other| divergences[other])
                        .fold(self.uniformities.divergence, Divergence::max);
                    changed |= std::mem::replace(&mut self.uniformities.divergence, worst) != worst;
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

    /// For each position in the schedule, the divergence at a barrier if other lanes are waiting at that position.
    fn divergences(&self) -> Vec<Divergence> {
        let Body { function, schedule, .. } = self.body;
        let mut divergences = vec![Divergence::Ended; schedule.order.len() + 1];
        for (position, &block) in schedule.order.iter().enumerate().rev() {
            let suspends =
                function.insts_of(block).any(|inst| matches!(inst.op, Op::Phase(PhaseOp::Suspend(_))));
            let own = match function.blocks[block].insts.is_empty() && schedule.loops.depth(block) == 0 {
                _ if suspends => Divergence::Apart,
                true => Divergence::Ended,
                false => Divergence::Ending,
            };
            let exits = schedule.loops.around(block).filter_map(|id| schedule.exit(id));
            divergences[position] = function
                .successors(block)
                .chain(exits)
                .map(|next| divergences[schedule.position(next)])
                .fold(own, Divergence::max);
        }
        divergences
    }

    fn note_latch(&mut self, latch: Block, waiting: &BTreeSet<usize>) -> bool {
        let schedule = &self.body.schedule;
        let has_left =
            |&id: &LoopId| schedule.exit(id).is_some_and(|exit| waiting.contains(&schedule.position(exit)));
        schedule
            .loops
            .innermost(latch)
            .filter(has_left)
            .is_some_and(|id| self.uniformities.bodies[self.index].divergent.insert(id))
    }

    fn pass_along(&mut self, edge: &Edge, blends: bool) -> bool {
        let mut changed = false;
        for (&param, &arg) in self.body.function.blocks[edge.target].params.iter().zip(&edge.args) {
            let uniformity = if blends { Uniformity::Varying } else { self.of(arg) };
            changed |= uniformity.merge_into(&mut self.uniformities.bodies[self.index].values[param]);
        }
        changed
    }

    fn of(&self, value: Value) -> Uniformity {
        self.uniformities.bodies[self.index].of(&self.body.function, value)
    }

    /// Returns whether a cell's uniformity changed.
    fn inst(&mut self, inst: &InstData, block: Block) -> bool {
        let is_uniform = inst.args.iter().all(|&arg| self.of(arg).is_uniform());
        let ramp = |patterns: &mut Patterns, step: u64| patterns.of(Type::I64, |lane| lane as u64 * step);
        let uniformity = match inst.op {
            Op::Phase(PhaseOp::Keep(cell)) => {
                let uniformity = if self.uniformities.divergence == Divergence::Apart {
                    Uniformity::Varying
                } else {
                    self.of(inst.args[0])
                };
                return uniformity.merge_into(&mut self.uniformities.cells[cell as usize]);
            }
            Op::Phase(PhaseOp::Restore(cell)) => {
                self.uniformities.cells[cell as usize].unwrap_or(Uniformity::UNIFORM)
            }
            Op::Arith(op) => self.arith(op, inst, block),
            Op::WorkItem(WorkItem::Position(0)) => {
                let width = self.uniformities.patterns.width as u64;
                let is_only_batch = self.given.group_extent().is_some_and(|extent| extent[0] <= width);
                let zeros = if is_only_batch { 64 } else { self.given.row_alignment().min(width).ilog2() };
                Uniformity::Affine(ramp(&mut self.uniformities.patterns, 1), LowBits::new(zeros, 0))
            }
            Op::SlotAddress(_) => Uniformity::Affine(
                ramp(&mut self.uniformities.patterns, self.given.plan.private_memory.frame_stride()),
                LowBits::UNKNOWN,
            ),
            Op::Math(_) | Op::Load { .. } | Op::WorkItem(_) | Op::GlobalAddress(_) | Op::Pixels(_)
                if is_uniform =>
            {
                Uniformity::UNIFORM
            }
            Op::Service(Service::ImageQuery(_)) if is_uniform => Uniformity::UNIFORM,
            _ => Uniformity::Varying,
        };
        inst.results
            .iter()
            .for_each(|&result| self.uniformities.bodies[self.index].values[result] = Some(uniformity));
        false
    }

    fn arith(&mut self, op: Arith, inst: &InstData, block: Block) -> Uniformity {
        let function = &self.body.function;
        let operands: smallvec::SmallVec<[_; 3]> =
            inst.args.iter().map(|&arg| (self.of(arg), function.type_of(arg))).collect();
        let uniformity = match (op, operands[0].0) {
            (Arith::Select, condition) if !condition.is_uniform() => Uniformity::Varying,
            _ => self.uniformities.patterns.apply(op, &operands, function.type_of(inst.results[0])),
        };
        match (op, uniformity, operands[0]) {
            (Arith::SExtend, Uniformity::Varying, (source @ Uniformity::Affine(pattern, _), ty))
                if self.uniformities.patterns.survives_extension(
                    pattern,
                    ty,
                    true,
                    self.facts.ranges.at(inst.args[0], block),
                ) =>
            {
                source
            }
            _ => uniformity,
        }
    }
}
