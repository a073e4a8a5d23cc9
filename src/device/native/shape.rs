//! Finds what is known of each value's lanes before the kernel runs.
//!
//! Native code follows the interpreter's rule that the earliest block with lanes runs next, but knows
//! at compile time at which blocks lanes may be waiting. A branch that all lanes take alike stays a real
//! branch. Where lanes may arrive at a block at different times, its parameters vary.

use std::collections::BTreeSet;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::blueprint::Body;
use super::mapping::{Mapping, Units};
use crate::device::plan::SlotPlace;
use crate::ir::analysis::{Interval, LoopId};
use crate::ir::{Arith, Block, Edge, InstData, Op, RegionOp, Slot, Terminator, Type, Value, WorkItem};

/// A value's lanes are computed again from its operands wherever they are needed, so the chain is short.
const MAX_UNSURE_CHAIN: u8 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Uniform,
    /// Each lane is `stride` more than the last. After widening a value that may have wrapped, that holds
    /// only if a test at run time says so, and `unsure` counts the operations since then.
    Affine {
        stride: i64,
        unsure: u8,
    },
    Varying,
}

impl Shape {
    fn affine(ty: Type, stride: i64, unsure: u8) -> Shape {
        match (ty.sign_extend(stride as u64), unsure) {
            (0, 0) => Shape::Uniform,
            (stride, 0..=MAX_UNSURE_CHAIN) => Shape::Affine { stride, unsure },
            _ => Shape::Varying,
        }
    }

    fn parts(self) -> Option<(i64, u8)> {
        match self {
            Shape::Uniform => Some((0, 0)),
            Shape::Affine { stride, unsure } => Some((stride, unsure)),
            Shape::Varying => None,
        }
    }

    /// Widens the shape of a parameter or cell to take this one too. Returns whether it changed.
    pub fn merge_into(self, place: &mut Option<Shape>) -> bool {
        let is_sure = self.parts().is_some_and(|(_, unsure)| unsure == 0);
        let merged = if is_sure && place.is_none_or(|known| known == self) { self } else { Shape::Varying };
        place.replace(merged) != Some(merged)
    }
}

#[derive(Default)]
pub struct Shapes {
    pub values: SecondaryMap<Value, Option<Shape>>,
    /// The loops that lanes may leave on different trips.
    pub divergent: EntitySet<LoopId>,
    /// Whether some lanes may be elsewhere when others reach a barrier.
    pub splits_at_barrier: bool,
}

/// Whether extending the value keeps its lanes in order, whatever they are.
pub fn never_wraps(range: Interval, ty: Type, signed: bool, stride: i64) -> bool {
    let Interval(lowest, highest) = Interval::of_type(ty);
    // Two neighbours on either side of a wrap would be further apart than the range is long.
    let length = i128::from(range.1) - i128::from(range.0);
    let is_short = length + i128::from(stride).abs() <= i128::from(highest) - i128::from(lowest);
    is_short && (signed || range.0 >= 0)
}

pub struct Finder<'a> {
    pub body: &'a Body,
    pub slots: &'a dyn Fn(Slot) -> SlotPlace,
    pub mapping: &'a Mapping,
    /// A batch is one work-item, so everything is uniform.
    pub is_scalar: bool,
    pub cells: &'a mut Vec<Option<Shape>>,
    pub shapes: &'a mut Shapes,
}

impl Finder<'_> {
    /// Visits every block once. Returns whether anything was learnt that calls for another visit.
    pub fn sweep(&mut self) -> bool {
        let Body { function, schedule, .. } = self.body;
        let end = schedule.order.len();
        let mut waiting: Vec<BTreeSet<usize>> = vec![BTreeSet::new(); end + 1];
        let mut changed = false;
        for (position, &block) in schedule.order.iter().enumerate() {
            let mut later = std::mem::take(&mut waiting[position]);
            let exit = schedule
                .loops
                .headed_by(block)
                .filter(|&id| self.shapes.divergent.contains(id))
                .and_then(|id| schedule.exit(id));
            later.extend(exit.map(|exit| schedule.position(exit)));
            for inst in function.insts_of(block) {
                changed |= self.inst(inst);
                self.shapes.splits_at_barrier |=
                    matches!(inst.op, Op::Region(RegionOp::Suspend(_))) && !later.is_empty();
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
            let is_divergent = matches!(terminator, Terminator::Branch(condition, _) if self.of(*condition) != Shape::Uniform);
            match terminator {
                Terminator::Return(_) => go_on(&[end]),
                Terminator::Jump(_) if targets[0] <= position => changed |= self.note_latch(block, &later),
                _ if is_divergent => go_on(&targets),
                _ => targets.iter().for_each(|&target| go_on(&[target])),
            }
            let has_twin_edges = is_divergent && targets[0] == targets[1];
            for (edge, target) in terminator.edges().iter().zip(&targets) {
                changed |= self.pass_along(edge, has_twin_edges || later.contains(target));
            }
        }
        changed
    }

    fn note_latch(&mut self, latch: Block, waiting: &BTreeSet<usize>) -> bool {
        let schedule = &self.body.schedule;
        let has_left =
            |&id: &LoopId| schedule.exit(id).is_some_and(|exit| waiting.contains(&schedule.position(exit)));
        schedule.loops.innermost(latch).filter(has_left).is_some_and(|id| self.shapes.divergent.insert(id))
    }

    fn pass_along(&mut self, edge: &Edge, blends: bool) -> bool {
        let mut changed = false;
        for (&param, &arg) in self.body.function.blocks[edge.target].params.iter().zip(&edge.args) {
            let shape = if blends { Shape::Varying } else { self.of(arg) };
            changed |= shape.merge_into(&mut self.shapes.values[param]);
        }
        changed
    }

    fn of(&self, value: Value) -> Shape {
        self.shapes.of(value)
    }

    /// Returns whether a cell's shape changed.
    fn inst(&mut self, inst: &InstData) -> bool {
        let is_uniform = inst.args.iter().all(|&arg| self.of(arg) == Shape::Uniform);
        let shape = match inst.op {
            Op::Region(RegionOp::Keep(cell)) => {
                return self.of(inst.args[0]).merge_into(&mut self.cells[cell as usize]);
            }
            _ if self.is_scalar => Shape::Uniform,
            Op::Arith(_) | Op::Math(_) | Op::Load { .. } | Op::GlobalAddress(_) if is_uniform => {
                Shape::Uniform
            }
            Op::Arith(op) => self.affine(op, inst).unwrap_or(Shape::Varying),
            Op::WorkItem(query) => work_item_shape(query, self.mapping),
            Op::SlotAddress(slot) => Shape::affine(Type::I64, (self.slots)(slot).stride as i64, 0),
            Op::Region(RegionOp::Restore(cell)) => self.cells[cell as usize].unwrap_or(Shape::Uniform),
            _ => Shape::Varying,
        };
        inst.results.iter().for_each(|&result| self.shapes.values[result] = Some(shape));
        false
    }

    fn affine(&self, op: Arith, inst: &InstData) -> Option<Shape> {
        use Arith::*;
        let function = &self.body.function;
        let (first, last) = (inst.args[0], inst.args[inst.args.len() - 1]);
        let ((a, a_unsure), (b, b_unsure)) = (self.of(first).parts()?, self.of(last).parts()?);
        let ty = function.type_of(last);
        let mut unsure = Some(a_unsure.max(b_unsure)).filter(|&count| count > 0).map_or(0, |count| count + 1);
        let stride = match op {
            Add | Offset => a.wrapping_add(b),
            Sub => a.wrapping_sub(b),
            Mul => a.wrapping_mul(function.as_constant(last)? as i64),
            Shl => a << (function.as_constant(last)? % u64::from(ty.bits())),
            Truncate => a,
            SExtend | UExtend if ty == Type::I32 && a.unsigned_abs() < 1 << 24 => {
                unsure = unsure.max(u8::from(!never_wraps(
                    self.body.ranges.of(function, first),
                    ty,
                    op == SExtend,
                    a,
                )));
                a
            }
            Select if unsure == 0 && self.of(inst.args[1]) == self.of(last) => b,
            _ => return None,
        };
        Some(Shape::affine(function.type_of(inst.results[0]), stride, unsure))
    }
}

impl Shapes {
    /// Constants have no entry.
    pub fn of(&self, value: Value) -> Shape {
        self.values[value].unwrap_or(Shape::Uniform)
    }
}

pub fn work_item_shape(query: WorkItem, mapping: &Mapping) -> Shape {
    match (query, mapping.units) {
        (WorkItem::GlobalId(d) | WorkItem::LocalId(d), Units::Linear(size)) if size[d as usize] > 1 => {
            Shape::Varying
        }
        (WorkItem::GlobalId(0) | WorkItem::LocalId(0), Units::Any { .. } | Units::Rows(_)) => {
            Shape::Affine { stride: 1, unsure: 0 }
        }
        _ => Shape::Uniform,
    }
}
