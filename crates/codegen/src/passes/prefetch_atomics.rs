//! Prefetches the target of a later work-item's atomic, where its address depends on loaded data.
//!
//! A locked instruction waits for all earlier ones, so the CPU would fetch a histogram's bins one at a time.

use rustc_hash::FxHashMap;
use weftcl_ir::analysis::LoopNest;
use weftcl_ir::{Arith, Block, Builder, Type, Value, Values};

use super::prefetch::{counter_step, step_of};
use super::{PassContext, simplify};
use crate::layout::FrameEntry;
use crate::vector::{AccessOperands, BuildVectors, VectorBuilder, VectorFunction, VectorOp};
use crate::{AccessKind, VectorAccess};

/// The prefetch distance, in work-items.
const LEAD: i64 = 12;
/// The most instructions that are looked at for one address.
const MAX_STEPS: usize = 32;
const MAX_ADDRESSES: usize = 4;
/// A table of up to this many bytes stays in the cache, so prefetching would only take its lines from other threads.
const SMALL_TABLE: u64 = 64 << 10;

pub fn run(VectorFunction { code, batch_loops, .. }: &mut VectorFunction, context: &mut PassContext) {
    let may_miss = |op| match op {
        VectorOp::Access(VectorAccess {
            kind: AccessKind::Atomic(_), is_exclusive: false, bound, ..
        }) => bound.object().and_then(|object| context.rooms[object]).is_none_or(|room| room > SMALL_TABLE),
        _ => false,
    };
    let atomics = code.all_insts().filter(|inst| context.layout.width == 1 && may_miss(inst.op));
    let addresses: Vec<Value> =
        atomics.map(|inst| AccessOperands::of(&inst.args).base).take(MAX_ADDRESSES).collect();
    if addresses.is_empty() {
        return;
    }
    let nest = code.loop_nest();
    for &block in nest.cfg.order.iter().filter(|&&block| nest.loops.depth(block) == *batch_loops) {
        let mut b = Builder::new(code, block);
        for inst in std::mem::take(&mut b.function.blocks[block].insts) {
            b.function.blocks[block].insts.push(inst);
            if let Some(&address) = b.function.insts[inst].results.iter().find(|it| addresses.contains(it))
                && let Some(later) =
                    (Lookahead { nest: &nest, block, known: FxHashMap::default() }).of(&mut b, address)
            {
                b.emit(VectorOp::Prefetch { is_write: true }, &[later], &[]);
            }
        }
    }
    simplify::run(code);
}

struct Lookahead<'a> {
    nest: &'a LoopNest,
    block: Block,
    known: FxHashMap<Value, Option<Value>>,
}

impl Lookahead<'_> {
    /// Predicts the value for a later work-item, if it derives from a strided load. The arithmetic cannot trap.
    fn of(&mut self, b: &mut VectorBuilder, value: Value) -> Option<Value> {
        if self.known.len() >= MAX_STEPS || self.known.contains_key(&value) {
            return *self.known.get(&value)?;
        }
        self.known.insert(value, None);
        let (inst, ty) = (b.function.producer(value)?.clone(), b.type_of(value));
        let later = match inst.op {
            VectorOp::Arith(_) => {
                let args: Values = inst.args.iter().map(|&arg| self.of(b, arg).unwrap_or(arg)).collect();
                (args != inst.args).then(|| b.emit_one(inst.op, &args, ty))
            }
            VectorOp::Access(read @ VectorAccess { kind: AccessKind::Read, count: 1, scale: 0, .. }) => {
                let address = self.address_ahead(b, AccessOperands::of(&inst.args).base, read)?;
                Some(b.load(address, ty))
            }
            _ => None,
        };
        self.known.insert(value, later);
        later
    }

    /// The address that a later work-item will load. Past the object's end it is a word of the frame, so it is always
    /// readable.
    fn address_ahead(&self, b: &mut VectorBuilder, address: Value, read: VectorAccess) -> Option<Value> {
        let step = step_of(b, address, &|code, value| counter_step(code, value, self.block, self.nest), 14)?;
        let (object, step) =
            (read.bound.object()?, i16::try_from(b.function.as_constant(step)? as i64).ok()?);
        let ahead = b.plus(address, LEAD * i64::from(step));
        let (start, room) =
            (b.entry(FrameEntry::Address(object)), b.entry(FrameEntry::Room { object, is_write: false }));
        let offset = b.arith(Arith::Sub, &[ahead, start]);
        let is_inside =
            b.emit_one(VectorOp::Check { from: 0, to: read.bytes() as i64 }, &[offset, room], Type::Bool);
        let spare = b.emit_one(VectorOp::EntryAddress(FrameEntry::Host), &[], Type::I64);
        Some(b.select(is_inside, ahead, spare))
    }
}
