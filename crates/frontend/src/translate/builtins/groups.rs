//! Work-item functions, clocks, barriers, asynchronous copies and collectives.

use spirv::Op::{self, *};
use spirv::{BuiltIn, Decoration, GroupOperation, Scope, StorageClass};

use super::BuiltinCall;
use super::atomics::{ACQUIRE, RELEASE};
use crate::library::number_type;
use crate::llvm::Type;
use crate::translate::value::ids_of;
use crate::translate::{Id, Section, Translated, Writer};

fn variable_of(name: &str) -> Option<BuiltIn> {
    Some(match name.strip_prefix("get_")? {
        "work_dim" => BuiltIn::WorkDim,
        "global_id" => BuiltIn::GlobalInvocationId,
        "global_size" => BuiltIn::GlobalSize,
        "global_offset" => BuiltIn::GlobalOffset,
        "global_linear_id" => BuiltIn::GlobalLinearId,
        "local_id" => BuiltIn::LocalInvocationId,
        "local_size" => BuiltIn::WorkgroupSize,
        "local_linear_id" => BuiltIn::LocalInvocationIndex,
        "enqueued_local_size" => BuiltIn::EnqueuedWorkgroupSize,
        "group_id" => BuiltIn::WorkgroupId,
        "num_groups" => BuiltIn::NumWorkgroups,
        "sub_group_size" => BuiltIn::SubgroupSize,
        "max_sub_group_size" => BuiltIn::SubgroupMaxSize,
        "num_sub_groups" => BuiltIn::NumSubgroups,
        "enqueued_num_sub_groups" => BuiltIn::NumEnqueuedSubgroups,
        "sub_group_id" => BuiltIn::SubgroupId,
        "sub_group_local_id" => BuiltIn::SubgroupLocalInvocationId,
        "sub_group_eq_mask" => BuiltIn::SubgroupEqMask,
        "sub_group_ge_mask" => BuiltIn::SubgroupGeMask,
        "sub_group_gt_mask" => BuiltIn::SubgroupGtMask,
        "sub_group_le_mask" => BuiltIn::SubgroupLeMask,
        "sub_group_lt_mask" => BuiltIn::SubgroupLtMask,
        _ => return None,
    })
}

/// The instructions that join floats, signed integers and unsigned ones.
fn joining(name: &str, is_uniform: bool) -> Option<[Op; 3]> {
    Some(match (name, is_uniform) {
        ("add", true) => [GroupFAdd, GroupIAdd, GroupIAdd],
        ("min", true) => [GroupFMin, GroupSMin, GroupUMin],
        ("max", true) => [GroupFMax, GroupSMax, GroupUMax],
        ("add", _) => [GroupNonUniformFAdd, GroupNonUniformIAdd, GroupNonUniformIAdd],
        ("mul", _) => [GroupNonUniformFMul, GroupNonUniformIMul, GroupNonUniformIMul],
        ("min", _) => [GroupNonUniformFMin, GroupNonUniformSMin, GroupNonUniformUMin],
        ("max", _) => [GroupNonUniformFMax, GroupNonUniformSMax, GroupNonUniformUMax],
        ("and", _) => [GroupNonUniformBitwiseAnd; 3],
        ("or", _) => [GroupNonUniformBitwiseOr; 3],
        ("xor", _) => [GroupNonUniformBitwiseXor; 3],
        ("logical_and", _) => [GroupNonUniformLogicalAnd; 3],
        ("logical_or", _) => [GroupNonUniformLogicalOr; 3],
        ("logical_xor", _) => [GroupNonUniformLogicalXor; 3],
        _ => return None,
    })
}

/// Any other collective, and the operation that comes before its arguments.
fn instruction_of(name: &str) -> Option<(Op, Option<GroupOperation>)> {
    let op = match name {
        "ballot_bit_count" => return Some((GroupNonUniformBallotBitCount, Some(GroupOperation::Reduce))),
        "ballot_inclusive_scan" => {
            return Some((GroupNonUniformBallotBitCount, Some(GroupOperation::InclusiveScan)));
        }
        "ballot_exclusive_scan" => {
            return Some((GroupNonUniformBallotBitCount, Some(GroupOperation::ExclusiveScan)));
        }
        "all" => GroupAll,
        "any" => GroupAny,
        "broadcast" => GroupBroadcast,
        "elect" => GroupNonUniformElect,
        "non_uniform_all" => GroupNonUniformAll,
        "non_uniform_any" => GroupNonUniformAny,
        "non_uniform_all_equal" => GroupNonUniformAllEqual,
        "non_uniform_broadcast" => GroupNonUniformBroadcast,
        "broadcast_first" => GroupNonUniformBroadcastFirst,
        "ballot" => GroupNonUniformBallot,
        "inverse_ballot" => GroupNonUniformInverseBallot,
        "ballot_bit_extract" => GroupNonUniformBallotBitExtract,
        "ballot_find_lsb" => GroupNonUniformBallotFindLSB,
        "ballot_find_msb" => GroupNonUniformBallotFindMSB,
        "shuffle" => GroupNonUniformShuffle,
        "shuffle_xor" => GroupNonUniformShuffleXor,
        "shuffle_up" => GroupNonUniformShuffleUp,
        "shuffle_down" => GroupNonUniformShuffleDown,
        "rotate" | "clustered_rotate" => GroupNonUniformRotateKHR,
        _ => return None,
    };
    Some((op, None))
}

impl Writer<'_> {
    pub(super) fn work_item_query(&self, call: BuiltinCall<'_>) -> Option<Translated> {
        let (name, element) = (variable_of(call.name)?, call.result);
        let ty = if call.arguments.is_empty() { element } else { element.times(3) };
        let variable = self.once(Variable, &[name as u32], || {
            let class = StorageClass::Input as u32;
            let id = self.put_result(
                Section::Declarations,
                Variable,
                self.declare(TypePointer, &[class, self.ty(ty)]),
                &[class],
            );
            self.decorate(id, Decoration::BuiltIn, &[name as u32]);
            id
        });
        let all = self.emit(Load, ty, &[variable]);
        let &[dimension] = call.arguments else { return Some(all) };
        if let Some(known @ 0..3) = dimension.known {
            return Some(self.extract(all, element, known as u32));
        }
        let beyond =
            self.constant(element, (call.name.ends_with("_size") || call.name.ends_with("groups")).into());
        let inside = self.emit(VectorExtractDynamic, element, &[all.id, dimension.id]);
        Some(self.select(self.test(ULessThan, &[dimension, self.int(3)]), inside, beyond))
    }

    /// The scope that an argument names. Without one it is `default`, and the widest if it is not constant.
    pub(super) fn scope(&self, argument: Option<&Translated>, default: Scope) -> Id {
        let scopes =
            [Scope::Invocation, Scope::Workgroup, Scope::Device, Scope::CrossDevice, Scope::Subgroup];
        let named = |it: &Translated| it.known.and_then(|number| scopes.get(number as usize).copied());
        self.int(argument.map_or(Some(default), named).unwrap_or(Scope::CrossDevice) as u32).id
    }

    pub(super) fn synchronization(&self, call: BuiltinCall<'_>) -> Option<Translated> {
        let group = self.scope(None, Scope::Workgroup);
        Some(match (call.name, call.arguments) {
            ("barrier" | "work_group_barrier" | "sub_group_barrier", arguments) => {
                let members = if call.name.starts_with("sub") { Scope::Subgroup } else { Scope::Workgroup };
                self.perform(
                    ControlBarrier,
                    &[
                        self.scope(None, members),
                        self.scope(arguments.get(1), members),
                        self.semantics(arguments.first(), None),
                    ],
                )
            }
            ("wait_group_events", [count, events]) => {
                self.perform(GroupWaitEvents, &[group, count.id, events.id])
            }
            ("prefetch", _) => self.zero(Type::VOID),
            ("get_fence", [pointer]) => {
                // SPIR-V's bits for local and global memory are OpenCL C's, eight places up.
                self.op(
                    ShiftRightLogical,
                    &[self.emit(GenericPtrMemSemantics, Type::INT, &[pointer.id]), self.int(8)],
                )
            }
            (_, &[to, from, count, ref stride @ .., event]) => {
                let element = number_type(call.types[0].trim_end_matches('*'))?;
                let [to, from] = [to, from].map(|pointer| self.place_at(pointer, element).id);
                let stride = stride.first().copied().unwrap_or_else(|| self.long(1));
                self.emit(GroupAsyncCopy, call.result, &[group, to, from, count.id, stride.id, event.id])
            }
            (_, fence) => {
                let order = match call.name {
                    "read_mem_fence" => Some(ACQUIRE),
                    "write_mem_fence" => Some(RELEASE),
                    _ => fence.get(1).and_then(|order| order.known),
                };
                let semantics = self.semantics(fence.first(), order);
                self.perform(MemoryBarrier, &[self.scope(fence.get(2), Scope::Workgroup), semantics])
            }
        })
    }

    pub(super) fn clock(&self, call: BuiltinCall<'_>) -> Translated {
        let scopes = [("sub_group", Scope::Subgroup), ("work_group", Scope::Workgroup)];
        let scope =
            scopes.into_iter().find(|(end, _)| call.name.ends_with(end)).map_or(Scope::Device, |it| it.1);
        self.emit(ReadClockKHR, call.result, &[self.scope(None, scope)])
    }

    pub(super) fn collective(&self, call: BuiltinCall<'_>) -> Option<Translated> {
        let (members, name) = call.name.split_once("_group_")?;
        let scope =
            self.scope(None, if members.ends_with("sub") { Scope::Subgroup } else { Scope::Workgroup });
        let (op, operation) = instruction_of(name).or_else(|| reduction_of(name, call))?;
        let is_logical = name.contains("logical")
            || matches!(op, GroupAll | GroupAny | GroupNonUniformAll | GroupNonUniformAny);
        let mut arguments = call.arguments.to_vec();
        match &mut arguments[..] {
            [first, ..] if is_logical || op == GroupNonUniformBallot => *first = self.is_nonzero(*first),
            [value, place @ ..] if op == GroupBroadcast && place.len() > 1 => {
                arguments = vec![*value, self.construct(Type::LONG.times(place.len() as u32), place)];
            }
            _ => {}
        }
        let operands: Vec<_> =
            [scope].into_iter().chain(operation.map(|it| it as u32)).chain(ids_of(&arguments)).collect();
        let gives_bool = is_logical
            || matches!(
                op,
                GroupNonUniformElect
                    | GroupNonUniformAllEqual
                    | GroupNonUniformInverseBallot
                    | GroupNonUniformBallotBitExtract
            );
        let result = self.emit(op, if gives_bool { Type::BOOL } else { call.result }, &operands);
        Some(if gives_bool { self.flag(result, call.result, 1) } else { result })
    }
}

fn reduction_of(name: &str, call: BuiltinCall<'_>) -> Option<(Op, Option<GroupOperation>)> {
    let kinds = [
        ("clustered_reduce_", GroupOperation::ClusteredReduce),
        ("reduce_", GroupOperation::Reduce),
        ("scan_inclusive_", GroupOperation::InclusiveScan),
        ("scan_exclusive_", GroupOperation::ExclusiveScan),
    ];
    let ((before, join), kind) =
        kinds.into_iter().find_map(|(word, kind)| Some((name.split_once(word)?, kind)))?;
    let [float, signed, unsigned] =
        joining(join, before.is_empty() && kind != GroupOperation::ClusteredReduce)?;
    let op = if call.result.is_float() {
        float
    } else if call.is_signed(0) {
        signed
    } else {
        unsigned
    };
    Some((op, Some(kind)))
}
