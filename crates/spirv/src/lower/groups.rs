//! Collectives. Those of a work-group join its sub-groups' results through local memory.

use smallvec::smallvec;
use spirv::{BuiltIn, GroupOperation, Op};
use weftcl_ir as ir;
use weftcl_ir::Type::{Bool, I32, I64};
use weftcl_ir::{Arith, Edge, Service, SubGroup, Value, Values, WorkItem};

use super::Lowerer;
use super::probes::Style;
use crate::binary::{Id, Words};
use crate::error::{Result, refuse};
use crate::expand::{Emit, counted_loop};
use crate::types::{ScalarRun, Type};

/// The operation that a reduction or scan joins values with.
fn joining(op: Op) -> Option<Arith> {
    use Op::*;
    Some(match op {
        GroupIAdd | GroupNonUniformIAdd => Arith::Add,
        GroupFAdd | GroupNonUniformFAdd => Arith::FAdd,
        GroupIMulKHR | GroupNonUniformIMul => Arith::Mul,
        GroupFMulKHR | GroupNonUniformFMul => Arith::FMul,
        GroupFMin | GroupNonUniformFMin => Arith::FMin,
        GroupUMin | GroupNonUniformUMin => Arith::UMin,
        GroupSMin | GroupNonUniformSMin => Arith::SMin,
        GroupFMax | GroupNonUniformFMax => Arith::FMax,
        GroupUMax | GroupNonUniformUMax => Arith::UMax,
        GroupSMax | GroupNonUniformSMax => Arith::SMax,
        GroupBitwiseAndKHR | GroupLogicalAndKHR => Arith::And,
        GroupBitwiseOrKHR | GroupLogicalOrKHR => Arith::Or,
        GroupBitwiseXorKHR | GroupLogicalXorKHR => Arith::Xor,
        GroupNonUniformBitwiseAnd | GroupNonUniformLogicalAnd => Arith::And,
        GroupNonUniformBitwiseOr | GroupNonUniformLogicalOr => Arith::Or,
        GroupNonUniformBitwiseXor | GroupNonUniformLogicalXor => Arith::Xor,
        _ => return None,
    })
}

pub fn is_collective(op: Op) -> bool {
    let non_uniform = Op::GroupNonUniformElect as u32..=Op::GroupNonUniformShuffleDown as u32;
    matches!(op, Op::GroupAll | Op::GroupAny | Op::GroupBroadcast | Op::GroupNonUniformRotateKHR)
        || non_uniform.contains(&(op as u32))
        || joining(op).is_some()
}

impl<'m> Lowerer<'_, 'm> {
    pub(super) fn collective(&mut self, op: Op, ty: &Type, words: Words<'m>) -> Result<Values> {
        let (in_sub_group, words) = (self.is_sub_group(words.get(0)?)?, words.skip(1));
        if let Some(join) = joining(op) {
            return self.reduce_or_scan(join, in_sub_group, ty, words);
        }
        match op {
            _ if in_sub_group => self.sub_group_collective(op, ty, words),
            Op::GroupAll | Op::GroupAny => {
                let join = if op == Op::GroupAll { Arith::And } else { Arith::Or };
                let vote = self.scalar(words.get(0)?)?;
                Ok(smallvec![self.across_group(join, GroupOperation::Reduce, vote)])
            }
            Op::GroupBroadcast => self.broadcast_in_group(words),
            _ => refuse!("the execution scope must be the sub-group"),
        }
    }

    pub(super) fn sub_group(&mut self, operation: SubGroup, args: &[Value]) -> Value {
        let ty = if operation == SubGroup::Ballot { self.ballot_type() } else { self.b.type_of(args[0]) };
        self.b.emit_one(ir::Op::Service(Service::SubGroup(operation)), args, ty)
    }

    fn first_active_lane(&mut self) -> Value {
        let always = self.b.constant(Bool, 1);
        let active = self.sub_group(SubGroup::Ballot, &[always]);
        let first = self.b.arith(Arith::TrailingZeros, &[active]);
        self.b.resize(first, I32, false)
    }

    fn holds_for_all(&mut self, vote: Value) -> Value {
        let against = self.b.not(vote);
        let dissent = self.sub_group(SubGroup::Ballot, &[against]);
        self.b.with_constant(Arith::Eq, dissent, 0)
    }

    fn sub_group_collective(&mut self, op: Op, ty: &Type, words: Words<'m>) -> Result<Values> {
        use Op::*;
        let result = match op {
            GroupNonUniformElect => {
                let (first, lane) = (self.first_active_lane(), self.lane());
                self.b.arith(Arith::Eq, &[first, lane])
            }
            GroupAll | GroupNonUniformAll => {
                let vote = self.scalar(words.get(0)?)?;
                self.holds_for_all(vote)
            }
            GroupAny | GroupNonUniformAny | GroupNonUniformBallot => {
                let vote = self.scalar(words.get(0)?)?;
                let votes = self.sub_group(SubGroup::Ballot, &[vote]);
                if op == GroupNonUniformBallot {
                    return Ok(self.ballot_vector(votes));
                }
                self.b.with_constant(Arith::Ne, votes, 0)
            }
            GroupNonUniformAllEqual => {
                let (first, mut same) = (self.first_active_lane(), self.b.constant(Bool, 1));
                for part in self.widened(words.get(0)?)? {
                    let compare = if self.b.type_of(part).is_float() { Arith::FEq } else { Arith::Eq };
                    let other = self.sub_group(SubGroup::Shuffle, &[part, first]);
                    let equal = self.b.arith(compare, &[part, other]);
                    same = self.b.arith(Arith::And, &[same, equal]);
                }
                self.holds_for_all(same)
            }
            GroupNonUniformInverseBallot
            | GroupNonUniformBallotBitExtract
            | GroupNonUniformBallotBitCount
            | GroupNonUniformBallotFindLSB
            | GroupNonUniformBallotFindMSB => self.read_ballot(op, ty, words)?,
            _ => {
                let (parts, source) = (self.parts(words.get(0)?)?, self.source_lane(op, words.skip(1))?);
                // A shift leaves the lanes at one end undefined, and programs mask those out.
                if matches!(op, GroupNonUniformShuffle | GroupNonUniformShuffleXor) {
                    self.probe_shuffle(source);
                }
                return Ok(parts
                    .iter()
                    .map(|&part| self.sub_group(SubGroup::Shuffle, &[part, source]))
                    .collect());
            }
        };
        Ok(smallvec![result])
    }

    /// The lane that a broadcast, shuffle or rotation reads.
    fn source_lane(&mut self, op: Op, words: Words<'m>) -> Result<Value> {
        if op == Op::GroupNonUniformBroadcastFirst {
            return Ok(self.first_active_lane());
        }
        let given = self.integer(words.get(0)?, I32, false)?;
        let step = match op {
            Op::GroupNonUniformShuffleXor => Arith::Xor,
            Op::GroupNonUniformShuffleUp => Arith::Sub,
            Op::GroupNonUniformShuffleDown | Op::GroupNonUniformRotateKHR => Arith::Add,
            _ => return Ok(given),
        };
        let lane = self.lane();
        let moved = self.b.arith(step, &[lane, given]);
        let Some(&cluster) = words.0.get(1) else { return Ok(moved) };
        let cluster = self.cluster_size(cluster)?;
        let inside = self.b.constant(I32, cluster - 1);
        Ok(self.b.merge_bits(lane, moved, inside))
    }

    fn cluster_size(&self, id: Id) -> Result<u64> {
        match self.scope.integer(id)? {
            size if size.is_power_of_two() => Ok(size.min(self.lanes())),
            size => refuse!("the cluster size {size} is not a power of two"),
        }
    }

    fn ballot_bits(&mut self, id: Id) -> Result<Value> {
        let [low, high, _, _] = self.parts(id)?[..] else { refuse!("a ballot has four components") };
        if self.ballot_type() == I32 {
            return Ok(low);
        }
        let [low, high] = [low, high].map(|half| self.b.resize(half, I64, false));
        let high = self.b.with_constant(Arith::Shl, high, 32);
        Ok(self.b.arith(Arith::Or, &[low, high]))
    }

    fn read_ballot(&mut self, op: Op, ty: &Type, words: Words<'m>) -> Result<Value> {
        let counts = op == Op::GroupNonUniformBallotBitCount;
        let (bits, word) = (self.ballot_bits(words.get(counts.into())?)?, self.ballot_type());
        let lanes = match GroupOperation::from_u32(words.get(0)?).filter(|_| counts) {
            Some(GroupOperation::InclusiveScan) => self.lane_mask(BuiltIn::SubgroupLeMask),
            Some(GroupOperation::ExclusiveScan) => self.lane_mask(BuiltIn::SubgroupLtMask),
            _ => self.b.constant(word, SubGroup::full_ballot(self.program.sub_group_size)),
        };
        let present = self.b.arith(Arith::And, &[bits, lanes]);
        let number = match op {
            Op::GroupNonUniformBallotBitCount => self.b.arith(Arith::CountOnes, &[present]),
            Op::GroupNonUniformBallotFindLSB => self.b.arith(Arith::TrailingZeros, &[present]),
            Op::GroupNonUniformBallotFindMSB => {
                let zeros = self.b.arith(Arith::LeadingZeros, &[present]);
                self.b.with_constant(Arith::Xor, zeros, u64::from(word.bits()) - 1)
            }
            _ => {
                let lane = words.0.get(1).map(|&index| self.integer(index, I32, false));
                let lane = lane.unwrap_or_else(|| Ok(self.lane()))?;
                let lane = self.b.resize(lane, word, false);
                let shifted = self.b.arith(Arith::UShr, &[bits, lane]);
                let bit = self.b.with_constant(Arith::And, shifted, 1);
                return Ok(self.b.with_constant(Arith::Ne, bit, 0));
            }
        };
        Ok(self.b.resize(number, ty.element()?, false))
    }

    fn reduce_or_scan(
        &mut self,
        op: Arith,
        in_sub_group: bool,
        ty: &Type,
        words: Words<'m>,
    ) -> Result<Values> {
        use GroupOperation::*;
        let (kind, cluster) = match GroupOperation::from_u32(words.get(0)?) {
            Some(kind @ (Reduce | InclusiveScan | ExclusiveScan)) => (kind, self.lanes()),
            Some(ClusteredReduce) if in_sub_group => (Reduce, self.cluster_size(words.get(2)?)?),
            _ => refuse!("the group operation is not supported"),
        };
        let mut parts = self.widened(words.get(1)?)?;
        for part in &mut parts {
            *part = match in_sub_group {
                true => self.across_lanes(op, kind, cluster, *part),
                false => self.across_group(op, kind, *part),
            };
        }
        Ok(self.narrowed(ty, parts))
    }

    pub(super) fn across_lanes(
        &mut self,
        op: Arith,
        kind: GroupOperation,
        cluster: u64,
        value: Value,
    ) -> Value {
        let operation = match kind {
            GroupOperation::Reduce => SubGroup::Reduce { op, cluster: cluster as u8 },
            _ => SubGroup::Scan { op, exclusive: kind == GroupOperation::ExclusiveScan },
        };
        self.sub_group(operation, &[value])
    }

    fn scratch(&mut self) -> Value {
        self.b.emit_one(ir::Op::GlobalAddress(self.program.variables.collective_scratch()), &[], I64)
    }

    pub(super) fn across_group(&mut self, op: Arith, kind: GroupOperation, value: Value) -> Value {
        if self.b.type_of(value) == Bool {
            let number = self.b.resize(value, I32, false);
            let joined = self.across_group(op, kind, number);
            return self.b.with_constant(Arith::Ne, joined, 0);
        }
        let (ty, scratch, own) = (self.b.type_of(value), self.scratch(), self.sub_group_id());
        let total = self.across_lanes(op, GroupOperation::Reduce, self.lanes(), value);
        let place = self.b.element_address(scratch, own, 8);
        self.b.store(place, total);
        self.b.emit(ir::Op::Barrier, &[], &[]);
        let reduces = kind == GroupOperation::Reduce;
        let count = if reduces { self.sub_group_count(WorkItem::LocalSize) } else { own };
        let [zero, one] = [0, 1].map(|bits| self.b.constant(I64, bits));
        let identity = self.b.constant(ty, SubGroup::identity(op, ty));
        let joined = counted_loop(&mut self.b, [zero, count, one], &[identity], |b, index, so_far| {
            let place = b.element_address(scratch, index, 8);
            let next = b.load(place, ty);
            smallvec![b.arith(op, &[so_far[0], next])]
        })[0];
        self.b.emit(ir::Op::Barrier, &[], &[]);
        if reduces {
            return joined;
        }
        let scanned = self.across_lanes(op, kind, self.lanes(), value);
        self.b.arith(op, &[joined, scanned])
    }

    fn broadcast_in_group(&mut self, words: Words<'m>) -> Result<Values> {
        let (mut parts, given) = (self.parts(words.get(0)?)?, self.parts(words.get(1)?)?);
        let zero = self.b.constant(I64, 0);
        let place = [0, 1, 2].map(|d| given.get(d).map_or(zero, |&id| self.b.resize(id, I64, false)));
        let (source, own) = (self.linearize(place, WorkItem::LocalSize), self.linear_local_id());
        let is_source = self.b.arith(Arith::Eq, &[source, own]);
        for part in &mut parts {
            let (ty, value) = (self.b.type_of(*part), *part);
            *part = self.share_in_group(is_source, ty, |_| value);
        }
        Ok(parts)
    }

    /// Gives the whole group a value that only one of its work-items computes.
    pub(super) fn share_in_group(
        &mut self,
        is_source: Value,
        element: ir::Type,
        compute: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let (runs, scratch) = ([ScalarRun { offset: 0, element, count: 1 }], self.scratch());
        self.only_if(is_source, |this| {
            let value = compute(this);
            this.store_runs(scratch, &runs, &[value], Style::INTERNAL);
        });
        self.b.emit(ir::Op::Barrier, &[], &[]);
        let shared = self.load_runs(scratch, &runs, Style::INTERNAL)[0];
        self.b.emit(ir::Op::Barrier, &[], &[]);
        shared
    }

    pub(super) fn only_if(&mut self, condition: Value, emit: impl FnOnce(&mut Self)) {
        let [body, join] = [(); 2].map(|()| self.b.function.add_block(&[]));
        self.b.branch(condition, Edge::new(body, &[]), Edge::new(join, &[]));
        self.b.block = body;
        emit(self);
        self.b.jump(join, &[]);
        self.b.block = join;
    }
}
