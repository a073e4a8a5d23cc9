//! Estimates the cycles that the vector IR takes on a target. All choices of width and code form use these estimates.
//!
//! The figures are those of a wide out-of-order core in general, and only their ratios matter.

mod blocks;

use weftcl_ir::{Arith, Atomic, InstData, Type, Value};

pub use self::blocks::loaded_values;
use super::vector::{AccessOperands, Ty, VectorCode, VectorOp, constant_lanes};
use crate::{AccessKind, Target, VectorAccess};

/// The reciprocal throughput of each kind of operation, in cycles.
const SCALAR: f32 = 0.26;
const VECTOR: f32 = 0.36;
const SHUFFLE: f32 = 0.6;
const LOAD: f32 = 0.45;
const STORE: f32 = 0.9;
const BRANCH: f32 = 0.6;
/// The cost of two scalar work-items relative to one. It exceeds two because they run out of registers sooner.
const PAIR: f32 = 2.3;

/// An operation's reciprocal throughput and its latency, in cycles.
#[derive(Clone, Copy)]
pub struct OpCost {
    pub issue: f32,
    pub latency: f32,
}

fn price(issue: f32, latency: f32) -> OpCost {
    OpCost { issue, latency }
}

pub struct Model<'a> {
    pub target: &'a Target,
    /// The cycles of a call to each function that has been estimated so far.
    calls: &'a [f32],
    /// The batch has two lanes, which will be split into scalars.
    pub splits_pairs: bool,
}

impl<'a> Model<'a> {
    pub fn new(target: &'a Target, width: usize, calls: &'a [f32]) -> Model<'a> {
        Model { target, calls, splits_pairs: width == 2 }
    }

    fn is_split(&self, ty: Ty) -> bool {
        self.splits_pairs && ty.lanes == 2
    }

    /// The vector registers that a value takes.
    pub fn registers(&self, ty: Ty) -> f32 {
        match ty {
            _ if self.is_split(ty) => 2.0 * self.registers(ty.element.into()),
            Ty { element, lanes: 1 } => f32::from(u8::from(element.is_float())),
            Ty { element: Type::Bool, .. } if self.target.has_masks => 0.0,
            Ty { element: Type::Bool, lanes } => self.registers(Ty::new(Type::I32, lanes)),
            _ => ty.bytes().div_ceil(self.target.vector_bytes) as f32,
        }
    }

    /// Counts one for each register of a result.
    pub fn machine_instructions(&self, code: &VectorCode) -> f32 {
        let registers = |&value: &Value| self.registers(code.type_of(value));
        code.all_insts().map(|inst| inst.results.iter().map(registers).sum::<f32>().max(1.0)).sum()
    }

    pub fn shuffles(&self, ty: Ty) -> f32 {
        SHUFFLE * self.registers(ty).max(1.0)
    }

    /// The cost of interleaving `count` values into a pack, or of the reverse.
    pub fn transposition(&self, ty: Ty, count: usize) -> f32 {
        self.shuffles(ty) * count as f32 * if ty.lanes == 1 { 1.2 } else { count.ilog2().max(1) as f32 }
    }

    /// `from` is the type of the last operand.
    pub fn arith(&self, op: Arith, from: Ty, to: Ty, by_constant: bool) -> OpCost {
        use Arith::*;
        if self.is_split(to) {
            let one = self.arith(op, from.element.into(), to.element.into(), by_constant);
            return price(PAIR * one.issue, one.latency);
        }
        let (registers, lanes) = (self.registers(from).max(self.registers(to)).max(1.0), to.lanes as f32);
        let is_long = from.element.bytes() == 8 || to.element.bytes() == 8;
        // CPUs with mask registers also have single instructions for operations that take several on AVX2.
        let lacking = |steps: f32, latency: f32| {
            if self.target.has_masks { (1.0, latency.min(4.0)) } else { (steps, latency) }
        };
        let (steps, latency) = match op {
            FDiv | Sqrt => return price(registers * if is_long { 6.0 } else { 4.0 }, 13.0),
            FAdd | FSub | FMul | Fma | Floor | Ceil | RoundToZero | RoundToEven | FloatToFloat => {
                return price(registers * 0.45, 3.5);
            }
            FMin | FMax => (3.0, 4.0),
            FloatToS | FloatToU | SToFloat | UToFloat
                if is_long
                    && !self.target.has_masks
                    && !(from.element == Type::I32 || to.element == Type::I32) =>
            {
                return price(3.0 * lanes, 10.0);
            }
            FloatToS | FloatToU => (7.0, 9.0),
            SToFloat | UToFloat => (1.5, 4.0),
            FloatBits | FloatFromBits if to.lanes > 1 => (0.0, 0.0),
            UDiv | SDiv | URem | SRem if to.lanes == 1 => {
                return if by_constant { price(1.3, 6.0) } else { price(7.0, 14.0) };
            }
            Mul | UMulHigh | SMulHigh if to.lanes == 1 => return price(0.7, 3.0),
            Truncate if to.lanes == 1 => (0.0, 0.0),
            _ if to.lanes == 1 && !from.element.is_float() => return price(SCALAR, 1.0),
            UMulHigh | SMulHigh if is_long => (14.0, 12.0),
            UDiv | SDiv | URem | SRem if is_long => {
                return price(lanes * if by_constant { 2.5 } else { 9.0 }, 16.0);
            }
            UDiv | SDiv | URem | SRem if !by_constant => (36.0, 26.0),
            UDiv | SDiv | URem | SRem | UMulHigh | SMulHigh => (7.0, 8.0),
            Mul if is_long => lacking(7.0, 7.0),
            Mul => (1.5, 4.0),
            RotateLeft | ULt | ULe => lacking(2.6, 2.0),
            SShr | SMin | SMax | UMin | UMax if is_long => lacking(3.0, 4.0),
            LeadingZeros | TrailingZeros | CountOnes | ReverseBits => (10.0, 10.0),
            SExtend | UExtend | Truncate => (2.0, 3.0),
            _ => (1.0, 1.0),
        };
        price(VECTOR * steps * registers, latency)
    }

    pub fn access(&self, code: &VectorCode, access: &VectorAccess, args: &[Value]) -> OpCost {
        let AccessOperands { guard, is_dense, mask, offsets, index, steps, .. } = AccessOperands::of(args);
        let (lanes, bytes, count) = (code.type_of(mask).lanes, access.bytes(), access.count as f32);
        let is_partial = code.as_constant(mask).is_none();
        let check = if code.as_constant(guard).is_none() { BRANCH } else { 0.0 };
        let each = if access.kind == AccessKind::Read { LOAD } else { STORE };
        let [offsets, steps] = [offsets, steps].map(|it| constant_lanes(code, it).unwrap_or_default());
        let pattern: Vec<i64> = offsets
            .iter()
            .zip(steps)
            .map(|(offset, step)| offset.wrapping_add(step.wrapping_mul(access.scale)))
            .collect();
        let is_scattered = code.type_of(index).lanes > 1;
        let is_shared = !is_scattered && pattern.iter().all(|&offset| offset == 0);
        let pieces = bytes.div_ceil(if access.is_packed { self.target.vector_bytes } else { 16 }) as f32;
        match access.kind {
            AccessKind::Atomic(_) if access.is_exclusive => return price(check + 2.0 * lanes as f32, 8.0),
            // Lanes often swap at the same address. Only one of them succeeds, and the others try again.
            AccessKind::Atomic(Atomic::CompareExchange) if lanes > 1 => {
                return price(check + 12.0 * (lanes + lanes * lanes / 2) as f32, 30.0);
            }
            AccessKind::Atomic(_) if is_shared => return price(check + 20.0 + 1.5 * lanes as f32, 30.0),
            AccessKind::Atomic(_) => {
                return price(check + 12.0 * lanes as f32 + if lanes > 1 { 10.0 } else { 0.0 }, 30.0);
            }
            _ if is_shared => {
                return price(check + each * if access.is_packed { pieces } else { count }, 5.0);
            }
            _ if self.is_split(code.type_of(mask)) && !access.is_packed => {
                let masking = if is_partial && access.kind == AccessKind::Write { 2.0 } else { 0.0 };
                return price(check + PAIR * each * count + masking, 5.0);
            }
            _ => {}
        }
        let part = Ty::new(access.element, lanes);
        let turning =
            if access.is_packed || access.count == 1 { 0.0 } else { self.transposition(part, access.count) };
        let dense = each * self.registers(Ty::new(access.element, lanes * access.count)) + turning * 1.3;
        let gaps = pattern.windows(2).map(|pair| pair[1].abs_diff(pair[0]));
        let runs = 1 + gaps
            .clone()
            .filter(|&gap| gap > bytes * if access.count == 1 && each == LOAD { 2 } else { 1 })
            .count();
        // Each lane that is far from the others needs a line of the cache, often in the same set.
        let crowding = match gaps.clone().filter(|&gap| gap >= 256).count() {
            _ if is_scattered => 1.0 + lanes as f32 / 100.0,
            // Idle lanes fetch lines that nothing needs.
            _ if is_partial && gaps.clone().all(|gap| gap >= 64) => 1.7,
            far => (far as f32 / 8.0).max(1.0).sqrt(),
        };
        let one_by_one = |runs: usize| {
            runs as f32 * (pieces * (each + 0.35) + if is_scattered { LOAD } else { 0.0 }) * crowding
                + turning
        };
        let issue = match (is_scattered, code.as_constant(is_dense)) {
            (true, None) => 0.8 * dense + 0.2 * one_by_one(lanes) + 2.0 * BRANCH,
            (true, Some(_)) => one_by_one(lanes),
            (false, _) if runs == 1 => dense,
            (false, _) => one_by_one(runs).max(dense),
        };
        let masking = if is_partial && access.kind == AccessKind::Write { 0.4 * issue + 2.0 } else { 0.0 };
        price(check + issue + masking, if is_scattered { 14.0 + issue / 2.0 } else { 7.0 + turning / 4.0 })
    }

    pub fn inst(&self, code: &VectorCode, inst: &InstData<VectorOp>) -> OpCost {
        use VectorOp::*;
        let [first, result] = [&inst.args, &inst.results]
            .map(|values| values.first().map_or(Type::I64.into(), |&it| code.type_of(it)));
        let widest = self.registers(first).max(self.registers(result)).max(1.0);
        match inst.op {
            Arith(op) => {
                let last = inst.args[inst.args.len() - 1];
                self.arith(op, code.type_of(last), result, code.as_constant(last).is_some())
            }
            Access(access) => self.access(code, &access, &inst.args),
            FromHalf | ToHalf => price(widest, 5.0),
            Splat | Build if self.is_split(result) => price(0.0, 0.0),
            Extract | Shuffle | Bits | Any | All if self.is_split(first) => price(SCALAR, 1.0),
            Splat => price(VECTOR, 3.0),
            Build if constant_lanes(code, inst.results[0]).is_some() => price(0.0, 0.0),
            Build => price(SHUFFLE * inst.args.len() as f32, 5.0),
            Extract | Shuffle => price(SHUFFLE * widest, 3.0),
            Interleave => price(self.transposition(first, inst.args.len()), 4.0),
            Deinterleave => price(self.transposition(result, inst.results.len()), 4.0),
            Bits | Any | All => price(VECTOR * (widest + 1.0), 4.0),
            Check { .. } => price(2.0 * SCALAR, 1.0),
            Load => price(LOAD * widest, 5.0),
            Store => price(STORE * self.registers(code.type_of(inst.args[1])).max(1.0), 0.0),
            Driver(_) | Routine => price(60.0, 0.0),
            Fence { is_shared: true } => price(30.0, 0.0),
            Call(callee) => price(
                self.calls.get(callee as usize).unwrap_or(&0.0) + 10.0 + inst.args.len() as f32 * widest,
                0.0,
            ),
            _ => price(0.0, 0.0),
        }
    }
}
