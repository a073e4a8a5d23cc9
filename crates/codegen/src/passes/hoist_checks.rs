//! Hoists bounds checks out of a counted loop, by checking its first and last iterations before it starts.
//!
//! If all pass, a copy of the loop runs without those checks. Otherwise the original loop runs.

use rustc_hash::FxHashMap;
use weftcl_ir::Arith::*;
use weftcl_ir::analysis::{CounterTest, Interval, LoopCounters, LoopId, LoopNest, Recurrence};
use weftcl_ir::{Arith, Block, Builder, Terminator, Type, Value};

use super::PassContext;
use super::versions::{Versions, flags_in};
use crate::vector::{BuildVectors, VectorBuilder, VectorCode, VectorFunction, VectorOp};

/// A loop is copied only if it has at most this many instructions per hoisted check.
const SIZE_PER_CHECK: usize = 24;
/// How many operations an offset is followed through.
const DEPTH: u32 = 12;

/// A loop that is left only at its header, when `counter < bound` fails.
struct Counted {
    counters: LoopCounters,
    test: CounterTest,
    exit: Block,
}

/// The value `first + iteration * slope`, which wraps as its type does.
#[derive(Clone, Copy)]
struct AffineValue {
    first: Value,
    slope: Value,
}

pub fn run(VectorFunction { code, .. }: &mut VectorFunction, context: &mut PassContext) {
    let (nest, homes) = (code.loop_nest(), code.homes());
    let loops = &nest.loops;
    let mut versions = Versions::new(code, |a, b| loops.innermost(a) == loops.innermost(b));
    let mut innermost: Vec<LoopId> = loops.all.keys().filter(|&id| loops.is_innermost(id)).collect();
    innermost.sort_by_key(|&id| std::cmp::Reverse(loops.all[id].depth));
    for id in innermost {
        let (blocks, preheader) = (&loops.all[id].blocks, nest.preheader(id));
        let is_inside = |value: Value| homes[value].is_some_and(|home| loops.contains(id, home));
        let size: usize = blocks.iter().map(|&block| code.blocks[block].insts.len()).sum();
        let Some(counted) = Counted::find(code, &nest, id, is_inside).filter(|_| size <= context.budget)
        else {
            continue;
        };
        let candidates: Vec<Value> =
            blocks[1..].iter().filter(|&&it| !code.is_rare(it)).flat_map(|&it| flags_in(code, it)).collect();
        if candidates.iter().any(|&flag| code.uses_in(blocks[0]).any(|used| used == flag)) {
            continue;
        }
        let (mut affine, mut test) = AffineBuilder::new(Builder::new(code, preheader), &counted, &is_inside);
        let mut flags = Vec::new();
        for flag in candidates {
            if let Some(always) = affine.always(flag, DEPTH) {
                test = affine.b.and(test, always);
                flags.push(flag);
            }
        }
        if flags.len() * SIZE_PER_CHECK >= size.max(1) {
            context.budget -= size;
            let args: Vec<Value> = counted.counters.recurrences.iter().map(|it| it.start).collect();
            versions.add(&mut affine.b, blocks, &args, (test, &flags), counted.exit);
        }
    }
    versions.finish(code);
}

impl Counted {
    fn find(
        code: &VectorCode,
        nest: &LoopNest,
        id: LoopId,
        is_inside: impl Fn(Value) -> bool,
    ) -> Option<Counted> {
        let (loops, data) = (&nest.loops, &nest.loops.all[id]);
        let counters = LoopCounters::new(code, nest, id);
        let (test, exit) = counters.header_test(code, nest)?;
        let stays = |&block: &Block| code.successors(block).all(|next| loops.contains(id, next));
        let is_simple = !is_inside(test.bound)
            && (1..1 << 20).contains(&test.step)
            && code.type_of(test.bound).element.bits() >= 32
            && matches!(code.blocks[nest.preheader(id)].terminator, Terminator::Jump(_))
            && nest.cfg.predecessors(exit).len() == 1
            && data.blocks[1..].iter().all(stays);
        is_simple.then_some(Counted { counters, test, exit })
    }
}

/// Emits code in a loop's preheader that describes the loop's values as affine functions of the iteration.
struct AffineBuilder<'a> {
    b: VectorBuilder<'a>,
    counted: &'a Counted,
    is_inside: &'a dyn Fn(Value) -> bool,
    /// The number of the last iteration, as an `I64`.
    last: Value,
    /// The affine form of each value seen so far, with the condition under which it is exact.
    known: FxHashMap<Value, Option<(AffineValue, Value)>>,
}

impl<'a> AffineBuilder<'a> {
    /// Also returns a flag that holds if the computed number of the last iteration is exact and below 2^30.
    fn new(
        mut b: VectorBuilder<'a>,
        counted: &'a Counted,
        is_inside: &'a dyn Fn(Value) -> bool,
    ) -> (AffineBuilder<'a>, Value) {
        let CounterTest { counter, step, comparison: test, bound } = counted.test;
        let (ty, start) = (b.element_of(counter.value), counter.start);
        let highest = if test == SLt { Interval::of_type(ty).1 as u64 } else { ty.all_ones() };
        let (has_iterations, has_room) =
            (b.arith(test, &[start, bound]), b.with_constant(test, bound, highest - step));
        let span = b.arith(Sub, &[bound, start]);
        let span = b.plus(span, -1);
        let last = b.with_constant(UDiv, span, step);
        let last = b.resize(last, Type::I64, false);
        let is_short = b.with_constant(ULt, last, 1 << 30);
        let is_right = [has_room, is_short].into_iter().fold(has_iterations, |all, part| b.and(all, part));
        (AffineBuilder { b, counted, is_inside, last, known: FxHashMap::default() }, is_right)
    }

    /// Emits a loop-invariant flag that holds only if `flag` holds on every iteration.
    fn always(&mut self, flag: Value, depth: u32) -> Option<Value> {
        if !(self.is_inside)(flag) {
            return Some(flag);
        }
        let inst = self.b.function.producer(flag).filter(|_| depth > 0)?.clone();
        let parts = match inst.op {
            VectorOp::Arith(And) => {
                vec![self.always(inst.args[0], depth - 1)?, self.always(inst.args[1], depth - 1)?]
            }
            VectorOp::Check { from, to } if !(self.is_inside)(inst.args[1]) => {
                let (line, is_right) = self.line(inst.args[0], DEPTH)?;
                // With a small slope the offset cannot wrap all the way round between the two ends.
                let (end, is_gentle) = (self.end_of(line), self.fits(line.slope, SExtend));
                vec![
                    is_right,
                    is_gentle,
                    self.b.check(line.first, inst.args[1], from, to),
                    self.b.check(end, inst.args[1], from, to),
                ]
            }
            _ => return None,
        };
        parts.into_iter().reduce(|all, part| self.b.and(all, part))
    }

    fn end_of(&mut self, line: AffineValue) -> Value {
        let gained = self.b.arith(Mul, &[line.slope, self.last]);
        self.b.arith(Add, &[line.first, gained])
    }

    /// Whether an `I64` is the extension of an `I32`.
    fn fits(&mut self, wide: Value, extension: Arith) -> Value {
        let narrow = self.b.resize(wide, Type::I32, false);
        let again = self.b.convert(extension, narrow, Type::I64);
        self.b.arith(Eq, &[again, wide])
    }

    fn line(&mut self, value: Value, depth: u32) -> Option<(AffineValue, Value)> {
        if !(self.is_inside)(value) {
            return Some((
                AffineValue { first: value, slope: self.b.constant(self.b.type_of(value), 0) },
                self.b.flag(true),
            ));
        }
        if !self.known.contains_key(&value) {
            let line = depth.checked_sub(1).and_then(|depth| self.derive(value, depth));
            self.known.insert(value, line);
        }
        self.known[&value]
    }

    fn derive(&mut self, value: Value, depth: u32) -> Option<(AffineValue, Value)> {
        if let Some(Recurrence { start: first, increment, .. }) = self.counted.counters.get(value) {
            let slope = increment.filter(|&increment| !(self.is_inside)(increment))?;
            return Some((AffineValue { first, slope }, self.b.flag(true)));
        }
        let (op, args) = self.b.function.as_arith(value).map(|(op, args)| (op, args.to_vec()))?;
        let (left, right, ty) = (args[0], args[args.len() - 1], self.b.element_of(value));
        let ((a, a_is_right), (b, b_is_right)) = (self.line(left, depth)?, self.line(right, depth)?);
        let mut is_right = self.b.and(a_is_right, b_is_right);
        let mut both = |op, parts: [[Value; 2]; 2]| parts.map(|operands| self.b.arith(op, &operands));
        let [first, slope] = match op {
            Add | Offset | Sub => both(op, [[a.first, b.first], [a.slope, b.slope]]),
            Mul | Shl if !(self.is_inside)(right) => both(op, [[a.first, right], [a.slope, right]]),
            Mul if !(self.is_inside)(left) => both(op, [[left, b.first], [left, b.slope]]),
            Truncate => [a.first, a.slope].map(|part| self.b.convert(op, part, ty)),
            SExtend | UExtend if self.b.element_of(left) == Type::I32 => {
                let line = AffineValue {
                    first: self.b.convert(op, a.first, ty),
                    slope: self.b.convert(SExtend, a.slope, ty),
                };
                let end = self.end_of(line);
                let never_wraps = self.fits(end, op);
                is_right = self.b.and(is_right, never_wraps);
                [line.first, line.slope]
            }
            _ => return None,
        };
        Some((AffineValue { first, slope }, is_right))
    }
}
