//! Pipes. Services keep the counters, and the packets move by plain accesses, which the checks see.

use smallvec::smallvec;
use spirv::{GroupOperation, Op};
use weftcl_ir as ir;
use weftcl_ir::Type::{I32, I64};
use weftcl_ir::{Arith, Edge, PipeOp, Service, Value, Values, pipe_layout};

use super::Lowerer;
use crate::binary::{Id, Words};
use crate::error::Result;
use crate::expand::Emit;
use crate::types::Type;

pub fn is_pipe_operation(op: Op) -> bool {
    (Op::ReadPipe..=Op::GroupReserveWritePipePackets).contains(&op)
}

fn writes(op: Op) -> bool {
    use Op::*;
    matches!(op, WritePipe | ReservedWritePipe | CommitWritePipe | GroupCommitWritePipe)
        || matches!(op, ReserveWritePipePackets | GroupReserveWritePipePackets)
}

impl<'m> Lowerer<'_, 'm> {
    pub(super) fn pipe_operation(&mut self, op: Op, ty: &Type, words: Words<'m>) -> Result<Values> {
        let is_write = writes(op);
        if matches!(op, Op::GroupReserveReadPipePackets | Op::GroupReserveWritePipePackets) {
            return Ok(smallvec![self.reserve_for_group(is_write, words)?]);
        }
        let pipe = self.scalar(words.get(0)?)?;
        let result = match op {
            Op::IsValidReserveId => return Ok(smallvec![self.is_valid_reservation(pipe)]),
            Op::GetNumPipePackets => {
                self.b.emit_one(ir::Op::Service(Service::Pipe(PipeOp::Count)), &[pipe], I32)
            }
            Op::GetMaxPipePackets => self.capacity(pipe),
            Op::ReadPipe | Op::WritePipe => {
                let one = self.b.constant(I32, 1);
                let reservation = self.reserve(is_write, pipe, one);
                let is_valid = self.b.with_constant(Arith::Ne, reservation, 0);
                let place = self.b.resize(reservation, I32, false);
                let status = self.move_packet(is_write, pipe, &[(is_valid, place)], words.skip(1))?;
                self.commit(is_write, pipe, reservation);
                status
            }
            Op::ReservedReadPipe | Op::ReservedWritePipe => {
                let (reservation, index) =
                    (self.scalar(words.get(1)?)?, self.integer(words.get(2)?, I32, false)?);
                let (is_valid, capacity, b) =
                    (self.is_valid_reservation(reservation), self.capacity(pipe), &mut self.b);
                let halves = [reservation, b.with_constant(Arith::UShr, reservation, 32)];
                let [first, count] = halves.map(|half| b.resize(half, I32, false));
                let (is_inside, before_end) =
                    (b.arith(Arith::ULt, &[index, count]), b.arith(Arith::Sub, &[capacity, first]));
                let places =
                    [b.arith(Arith::Add, &[first, index]), b.arith(Arith::Sub, &[index, before_end])];
                let is_before_end = b.arith(Arith::ULt, &[index, before_end]);
                let is_valid = b.arith(Arith::And, &[is_valid, is_inside]);
                // Two branches keep each address affine, where a select would make the copy a gather or scatter.
                let ways =
                    [(b.arith(Arith::And, &[is_valid, is_before_end]), places[0]), (is_valid, places[1])];
                self.move_packet(is_write, pipe, &ways, words.skip(3))?
            }
            _ => {
                let count = self.integer(words.get(1)?, I32, false)?;
                self.reserve(is_write, pipe, count)
            }
        };
        Ok(smallvec![self.b.resize(result, ty.element()?, true)])
    }

    pub(super) fn commit_packets(&mut self, op: Op, words: Words<'m>) -> Result<()> {
        let is_by_group = matches!(op, Op::GroupCommitReadPipe | Op::GroupCommitWritePipe);
        let [pipe, reservation] = words.skip(is_by_group.into()).first()?;
        let (pipe, reservation) = (self.scalar(pipe)?, self.scalar(reservation)?);
        let mut commits = self.is_valid_reservation(reservation);
        if is_by_group {
            let (in_sub_group, is_leader) = self.leader(words.get(0)?)?;
            self.b.emit(if in_sub_group { ir::Op::Regroup } else { ir::Op::Barrier }, &[], &[]);
            commits = self.b.arith(Arith::And, &[commits, is_leader]);
        }
        self.only_if(commits, |this| this.commit(writes(op), pipe, reservation));
        Ok(())
    }

    /// Whether a scope is the sub-group, and whether this work-item is its first.
    fn leader(&mut self, scope: Id) -> Result<(bool, Value)> {
        let in_sub_group = self.is_sub_group(scope)?;
        let place = if in_sub_group { self.lane() } else { self.linear_local_id() };
        Ok((in_sub_group, self.b.with_constant(Arith::Eq, place, 0)))
    }

    fn reserve_for_group(&mut self, is_write: bool, words: Words<'m>) -> Result<Value> {
        let [scope, pipe, count] = words.first()?;
        let (in_sub_group, is_leader) = self.leader(scope)?;
        let (pipe, count) = (self.scalar(pipe)?, self.integer(count, I32, false)?);
        if !in_sub_group {
            return Ok(self.share_in_group(is_leader, I64, |this| this.reserve(is_write, pipe, count)));
        }
        let none = self.b.constant(I32, 0);
        let count = self.b.select(is_leader, count, none);
        let own = self.reserve(is_write, pipe, count);
        Ok(self.across_lanes(Arith::Or, GroupOperation::Reduce, self.lanes(), own))
    }

    fn reserve(&mut self, is_write: bool, pipe: Value, count: Value) -> Value {
        self.b.emit_one(ir::Op::Service(Service::Pipe(PipeOp::Reserve { is_write })), &[pipe, count], I64)
    }

    fn commit(&mut self, is_write: bool, pipe: Value, reservation: Value) {
        self.b.emit(ir::Op::Service(Service::Pipe(PipeOp::Commit { is_write })), &[pipe, reservation], &[]);
    }

    /// Clang's own header makes `CLK_NULL_RESERVE_ID` all ones.
    fn is_valid_reservation(&mut self, reservation: Value) -> Value {
        let next = self.b.with_constant(Arith::Add, reservation, 1);
        let one = self.b.like(next, 1);
        self.b.arith(Arith::ULt, &[one, next])
    }

    fn capacity(&mut self, pipe: Value) -> Value {
        let address = self.b.offset_by(pipe, pipe_layout::CAPACITY);
        self.b.load(address, I32)
    }

    /// Uses the first place whose condition holds, and gives the status. `words` are the work-item's pointer, and the
    /// packet's size and alignment.
    fn move_packet(
        &mut self,
        is_write: bool,
        pipe: Value,
        places: &[(Value, Value)],
        words: Words<'m>,
    ) -> Result<Value> {
        let [pointer, size, alignment] = words.first()?;
        let (own, size) = (self.scalar(pointer)?, self.integer(size, I32, false)?);
        let [moved, failed] = [0, u32::MAX.into()].map(|status| self.b.constant(I32, status));
        let (alignment, join) =
            (self.scope.integer(alignment).unwrap_or(1), self.b.function.add_block(&[I32]));
        for &(condition, place) in places {
            let [body, otherwise] = [(); 2].map(|()| self.b.function.add_block(&[]));
            self.b.branch(condition, Edge::new(body, &[]), Edge::new(otherwise, &[]));
            self.b.block = body;
            let factors = [place, size].map(|factor| self.b.resize(factor, I64, false));
            let (packets, offset) =
                (self.b.offset_by(pipe, pipe_layout::PACKETS), self.b.arith(Arith::Mul, &factors));
            let packet = self.b.arith(Arith::Offset, &[packets, offset]);
            let ends = if is_write { [packet, own] } else { [own, packet] };
            self.copy_sized(ends, &[pointer], size, alignment, false)?;
            self.b.jump(join, &[moved]);
            self.b.block = otherwise;
        }
        self.b.jump(join, &[failed]);
        self.b.block = join;
        Ok(self.b.function.blocks[join].params[0])
    }
}
