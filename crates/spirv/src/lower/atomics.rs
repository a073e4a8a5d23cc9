//! Atomics, fences and barriers. Every atomic is sequentially consistent, which serves all orders.

use smallvec::smallvec;
use spirv::{Op, Scope};
use weftcl_ir as ir;
use weftcl_ir::{AccessRole, Arith, Atomic, Edge, Probe, Rounding, Value, Values};

use super::Lowerer;
use super::probes::Style;
use crate::binary::{Id, Words};
use crate::error::{Result, refuse};
use crate::expand::Emit;
use crate::types::Type;

fn atomic_of(op: Op) -> Option<Atomic> {
    Some(Atomic::Update(match op {
        Op::AtomicLoad => return Some(Atomic::Load),
        Op::AtomicExchange | Op::AtomicFlagTestAndSet => return Some(Atomic::Exchange),
        Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => return Some(Atomic::CompareExchange),
        Op::AtomicIAdd | Op::AtomicIIncrement => Arith::Add,
        Op::AtomicISub | Op::AtomicIDecrement => Arith::Sub,
        Op::AtomicSMin => Arith::SMin,
        Op::AtomicUMin => Arith::UMin,
        Op::AtomicSMax => Arith::SMax,
        Op::AtomicUMax => Arith::UMax,
        Op::AtomicAnd => Arith::And,
        Op::AtomicOr => Arith::Or,
        Op::AtomicXor => Arith::Xor,
        Op::AtomicFAddEXT => Arith::FAdd,
        Op::AtomicFMinEXT => Arith::FMin,
        Op::AtomicFMaxEXT => Arith::FMax,
        _ => return None,
    }))
}

pub fn is_atomic(op: Op) -> bool {
    atomic_of(op).is_some()
}

impl<'m> Lowerer<'_, 'm> {
    pub(super) fn atomic(&mut self, op: Op, ty: &Type, words: Words<'m>) -> Result<Values> {
        let Some(atomic) = atomic_of(op) else { refuse!("this is not an atomic instruction") };
        let address = self.scalar(words.get(0)?)?;
        let element = if op == Op::AtomicFlagTestAndSet { ir::Type::I32 } else { ty.element()? };
        let operands = match (op, atomic) {
            (Op::AtomicIIncrement | Op::AtomicIDecrement | Op::AtomicFlagTestAndSet, _) => {
                smallvec![self.b.constant(element, 1)]
            }
            (_, Atomic::Load) => Values::new(),
            (_, Atomic::CompareExchange) => self.concatenate(&[words.get(5)?, words.get(4)?])?,
            _ => self.parts(words.get(3)?)?,
        };
        if let (Atomic::Update(update), true, &[operand]) = (atomic, ty.is_half, &operands[..]) {
            return Ok(smallvec![self.update_half(update, address, operand, words)?]);
        }
        let old = self.emit_atomic(atomic, address, &operands, element, words)?;
        Ok(smallvec![if op == Op::AtomicFlagTestAndSet {
            self.b.with_constant(Arith::Ne, old, 0)
        } else {
            old
        }])
    }

    /// Tries until no other update comes between.
    fn update_half(
        &mut self,
        update: Arith,
        address: Value,
        operand: Value,
        words: Words<'m>,
    ) -> Result<Value> {
        use ir::Type::I16;
        let first = self.emit_atomic(Atomic::Load, address, &[], I16, words)?;
        let (retry, done) = (self.b.function.add_block(&[I16]), self.b.function.add_block(&[]));
        self.b.jump(retry, &[first]);
        self.b.block = retry;
        let old = self.b.function.blocks[retry].params[0];
        let floats = [old, operand].map(|half| self.b.widen_half(half));
        let new = self.b.arith(update, &floats);
        let new = self.b.round_to_half(new, Rounding::NearestEven);
        let found = self.emit_atomic(Atomic::CompareExchange, address, &[old, new], I16, words)?;
        let is_done = self.b.arith(Arith::Eq, &[found, old]);
        self.b.branch(is_done, Edge::new(done, &[]), Edge::new(retry, &[found]));
        self.b.block = done;
        Ok(old)
    }

    pub(super) fn atomic_store(&mut self, op: Op, words: Words<'m>) -> Result<()> {
        let address = self.scalar(words.get(0)?)?;
        let value = match op {
            Op::AtomicStore => self.scalar(words.get(3)?)?,
            _ => self.b.constant(ir::Type::I32, 0),
        };
        self.emit_atomic(Atomic::Exchange, address, &[value], self.b.type_of(value), words).map(drop)
    }

    fn emit_atomic(
        &mut self,
        atomic: Atomic,
        address: Value,
        operands: &[Value],
        ty: ir::Type,
        words: Words<'m>,
    ) -> Result<Value> {
        let least_bytes = if matches!(atomic, Atomic::Update(_)) { 4 } else { 2 };
        if ty.bytes() < least_bytes || operands.iter().any(|&operand| self.b.type_of(operand) != ty) {
            refuse!("atomics work on one type of 32 or 64 bits, or on halves");
        }
        let carrier = if matches!(atomic, Atomic::Update(_)) { ty } else { ty.as_integer() };
        let mut args: Values = smallvec![address];
        args.extend(operands.iter().map(|&operand| self.b.reinterpret(operand, carrier)));
        if self.has_probes() {
            let ordering = self.fence_of(words.get(1)?, words.get(2)?).ordering;
            let role = if atomic == Atomic::Exchange { AccessRole::Exchange } else { AccessRole::Atomic };
            let style = Style { alignment: ty.bytes(), role: role(ordering), ..Style::PLAIN };
            self.probe_access(address, atomic != Atomic::Load, ty.bytes(), style);
        }
        let old = self.b.emit_one(ir::Op::Atomic(atomic), &args, carrier);
        Ok(self.b.reinterpret(old, ty))
    }

    pub(super) fn barrier(&mut self, op: Op, words: Words<'m>) -> Result<()> {
        let (fences, wait) = match op {
            // Programs count on `mem_fence` between groups, which it need not order, and x86 does anyway.
            Op::MemoryBarrier => {
                (self.program.options.is_weakly_ordered || self.reaches_other_groups(words.get(0)?), None)
            }
            Op::GroupWaitEvents => (false, Some(ir::Op::Barrier)),
            _ if self.is_sub_group(words.get(0)?)? => {
                (self.reaches_other_groups(words.get(1)?), Some(ir::Op::Regroup))
            }
            _ => (self.reaches_other_groups(words.get(1)?), Some(ir::Op::Barrier)),
        };
        if self.has_probes() && wait != Some(ir::Op::Regroup) {
            self.probe_barrier(op, words)?;
        }
        for op in fences.then_some(ir::Op::Fence).into_iter().chain(wait) {
            self.b.emit(op, &[], &[]);
        }
        if self.has_probes() && wait == Some(ir::Op::Regroup) {
            self.probe(Probe::SubGroupBarrier(self.fence_of(words.get(1)?, words.get(2)?)), &[]);
        }
        Ok(())
    }

    fn probe_barrier(&mut self, op: Op, words: Words<'m>) -> Result<()> {
        match op {
            Op::MemoryBarrier => self.probe(Probe::Fence(self.fence_of(words.get(0)?, words.get(1)?)), &[]),
            Op::GroupWaitEvents => {
                let count = self.integer(words.get(1)?, ir::Type::I64, false)?;
                let list = self.integer(words.get(2)?, ir::Type::I64, false)?;
                self.probe_events(count, list);
            }
            _ => self.probe(Probe::GroupBarrier(self.fence_of(words.get(1)?, words.get(2)?)), &[]),
        }
        Ok(())
    }

    /// Whether a memory scope is, or may be, wider than the work-group, which runs on one thread.
    pub(super) fn reaches_other_groups(&self, scope: Id) -> bool {
        let scope = self.scope.integer(scope).ok().and_then(|number| Scope::from_u32(number as u32));
        !matches!(scope, Some(Scope::Workgroup | Scope::Subgroup | Scope::Invocation))
    }

    /// Whether an execution scope is the sub-group rather than the work-group.
    pub(super) fn is_sub_group(&self, scope: Id) -> Result<bool> {
        match Scope::from_u32(self.scope.integer(scope)? as u32) {
            Some(Scope::Subgroup) => Ok(true),
            Some(Scope::Workgroup) => Ok(false),
            _ => refuse!("the execution scope must be the work-group or the sub-group"),
        }
    }
}
