//! Finds how far apart the accesses of neighbouring work-items are, along each dimension of the range.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::Schedule;
use crate::{Arith, Function, Op, Value, WorkItem};

/// What an integer gains from one work-item to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stride {
    Constant(i64),
    /// A multiple of something that all work-items share, such as the length of a row.
    Symbolic,
    Irregular,
}

impl Stride {
    const ZERO: Stride = Stride::Constant(0);

    fn join(self, other: Stride) -> Stride {
        match (self, other) {
            (Stride::ZERO, only) | (only, Stride::ZERO) => only,
            _ if self == other => self,
            (Stride::Irregular, _) | (_, Stride::Irregular) => Stride::Irregular,
            _ => Stride::Symbolic,
        }
    }
}

#[derive(Clone, Default)]
struct Callers {
    /// How often the function is called, relative to the kernel.
    weight: u64,
    strides: Vec<Stride>,
}

/// The heaviest that a block counts, which stands for four loops around it.
const MAX_WEIGHT: u64 = 1 << 12;

/// Estimates the relative number of cache lines that a row of work-items along `dimension` touches. Also returns the
/// percentage of accesses that are scattered. A call names a function by its place in the list, and the kernel is last.
pub fn cost_along(functions: &[(&Function, &Schedule)], dimension: u8) -> (u64, u8) {
    let mut callers = vec![Callers::default(); functions.len()];
    let mut totals = [0; 3];
    for (index, &(function, schedule)) in functions.iter().enumerate().rev() {
        let own = std::mem::take(&mut callers[index]);
        let counts = cost_in(function, schedule, dimension, &own, &mut callers);
        totals = [0, 1, 2].map(|at| totals[at] + counts[at]);
    }
    let [cost, accesses, scattered] = totals;
    (cost, (100 * scattered / accesses.max(1)) as u8)
}

/// Returns the weighted lines, accesses and scattered accesses of one function, and notes what it passes to others.
fn cost_in(
    function: &Function,
    schedule: &Schedule,
    dimension: u8,
    own: &Callers,
    callers: &mut [Callers],
) -> [u64; 3] {
    let mut strides = SecondaryMap::<Value, Stride>::with_default(Stride::ZERO);
    function.params().iter().zip(&own.strides).for_each(|(&param, &stride)| strides[param] = stride);
    let (mut cost, mut accesses, mut scattered) = (0, 0, 0);
    for &block in &schedule.order {
        let weight = (own.weight.max(1) << (3 * schedule.loops.depth(block).min(4))).min(MAX_WEIGHT);
        for inst in function.insts_of(block) {
            if let Op::Call(callee) = inst.op {
                let callee = &mut callers[callee.index()];
                callee.weight += weight;
                callee.strides.resize(inst.args.len(), Stride::ZERO);
                callee
                    .strides
                    .iter_mut()
                    .zip(&inst.args)
                    .for_each(|(known, &arg)| *known = known.join(strides[arg]));
            }
            let stride = match inst.op {
                Op::WorkItem(WorkItem::GlobalId(d) | WorkItem::LocalId(d)) => {
                    Stride::Constant((d == dimension).into())
                }
                Op::Arith(op) => of_arith(function, op, &inst.args, &strides),
                _ if inst.args.iter().all(|&arg| strides[arg] == Stride::ZERO) => Stride::ZERO,
                _ => Stride::Irregular,
            };
            inst.results.iter().for_each(|&result| strides[result] = stride);
            if inst.op.accesses_memory() {
                let values = inst.args[1..].iter().chain(&inst.results);
                let bytes: u64 = values.map(|&value| function.type_of(value).bytes()).sum();
                let lines = match strides[inst.args[0]] {
                    Stride::ZERO if !inst.op.writes_memory() => 0,
                    Stride::Constant(stride) if stride != 0 && stride.unsigned_abs() <= bytes => 1,
                    Stride::Constant(-64..=64) => 3,
                    _ => 8,
                };
                (cost, accesses) = (cost + weight * lines, accesses + weight);
                scattered += if lines == 8 && strides[inst.args[0]] != Stride::ZERO { weight } else { 0 };
            }
        }
        // Back edges are ignored, since most loops add the same step in all work-items.
        let edges = function.blocks[block].terminator.edges().iter();
        for edge in edges.filter(|edge| schedule.position(edge.target) > schedule.position(block)) {
            for (&param, &arg) in function.blocks[edge.target].params.iter().zip(&edge.args) {
                strides[param] = strides[param].join(strides[arg]);
            }
        }
    }
    [cost, accesses, scattered]
}

fn of_arith(function: &Function, op: Arith, args: &[Value], strides: &SecondaryMap<Value, Stride>) -> Stride {
    use Arith::*;
    use Stride::*;
    let last = args[args.len() - 1];
    let (a, b) = (strides[args[args.len().saturating_sub(2)]], strides[last]);
    let constant = function.as_constant(last).map(|bits| function.type_of(last).sign_extend(bits));
    match (op, a, b, constant) {
        (Add | Offset, Constant(a), Constant(b), _) => Constant(a.wrapping_add(b)),
        (Sub, Constant(a), Constant(b), _) => Constant(a.wrapping_sub(b)),
        (Mul, Constant(a), _, Some(factor)) => Constant(a.wrapping_mul(factor)),
        (Shl, Constant(a), _, Some(count)) => Constant(a.wrapping_shl(count as u32)),
        (Mul | Shl, Constant(step), Stride::ZERO, _) | (Mul, Stride::ZERO, Constant(step), _)
            if step != 0 =>
        {
            Symbolic
        }
        // Clamps and wraps keep most neighbours side by side.
        (Add | Offset | Sub | Mul | Shl | SMin | SMax | UMin | UMax | Select | And | URem | SRem, ..) => {
            a.join(b)
        }
        (SExtend | UExtend | Truncate, ..) => b,
        _ if args.iter().all(|&arg| strides[arg] == Stride::ZERO) => Stride::ZERO,
        _ => Irregular,
    }
}

/// For each dimension, whether a loop loads something that neighbours along it share, and others do not.
pub fn shares_loads_along(function: &Function, schedule: &Schedule) -> [bool; 3] {
    // For each value, a bit for each dimension whose ids it depends on.
    let (mut ids, mut shared) = (SecondaryMap::<Value, u8>::new(), 0);
    for &block in &schedule.order {
        for inst in function.insts_of(block) {
            let own = match inst.op {
                Op::WorkItem(WorkItem::GlobalId(d) | WorkItem::LocalId(d) | WorkItem::GroupId(d)) => 1 << d,
                _ => inst.args.iter().fold(0, |all, &arg| all | ids[arg]),
            };
            inst.results.iter().for_each(|&result| ids[result] = own);
            if own != 0 && matches!(inst.op, Op::Load { .. }) && schedule.loops.depth(block) > 0 {
                shared |= !own;
            }
        }
        for edge in function.blocks[block].terminator.edges() {
            function.blocks[edge.target]
                .params
                .iter()
                .zip(&edge.args)
                .for_each(|(&to, &from)| ids[to] |= ids[from]);
        }
    }
    [0, 1, 2].map(|d| shared >> d & 1 == 1)
}
