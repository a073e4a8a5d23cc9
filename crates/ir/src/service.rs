//! Lists the services: built-in functions that depend on the launch, or the other lanes of a sub-group.

use serde::{Deserialize, Serialize};
use weftcl_macros::FromText;

use super::{AddressSpace, Arith, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText, Serialize, Deserialize)]
pub enum Service {
    SubGroup(SubGroup),
    /// `(format: I64, T...) -> I32`: a vector argument is its elements, and a half is its bits.
    Printf,
    /// `(address) -> Bool`: whether a generic pointer points into the address space.
    PointsInto(AddressSpace),
    /// `(image: I64, sampler: I32, x, y, z) -> (T, T, T, T)`: the coordinates and `T` are each `I32` or
    /// `F32`. An array's layer is `z`, and unused coordinates are zero.
    ReadImage,
    /// `(image: I64, x: I32, y: I32, z: I32, T, T, T, T)`
    WriteImage,
    /// `(image: I64) -> I32`
    ImageQuery(ImageQuery),
    /// `(image: I64, x: I32, y: I32) -> T`: what is stored from byte `x` of a row on. The edge pixels repeat outside.
    ReadImageBytes,
    /// `(image: I64, x: I32, y: I32, T)`: the bytes outside are dropped.
    WriteImageBytes,
    /// `() -> I64`: the nanoseconds that profiling counts.
    Clock,
    Pipe(PipeOp),
    Queue(QueueOp),
    /// Makes the launch fail. The work-item goes on.
    Abort(AbortCause),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText, Serialize, Deserialize)]
pub enum AbortCause {
    /// `(condition: I64, file: I64, line: I32)`: the first two are strings.
    Assertion,
    /// `()`: a private array of run-time length found no room.
    ArrayTooLong,
}

/// The first operand is the address of a pipe, which [`pipe_layout`] describes. A *reservation* is an `I64` with its
/// number of packets in the high half and the place of the first in the low half. One that has failed is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText, Serialize, Deserialize)]
pub enum PipeOp {
    /// `(pipe, packets: I32) -> I64`
    Reserve { is_write: bool },
    /// `(pipe, reservation)`
    Commit { is_write: bool },
    /// `(pipe) -> I32`: the packets that it holds.
    Count,
}

/// The offsets in a pipe's memory. Writers and readers each have a cache line for their counters.
pub mod pipe_layout {
    /// An `I32`: the most packets that it holds.
    pub const CAPACITY: u64 = 0;
    pub const WRITERS: u64 = 64;
    pub const READERS: u64 = 192;
    pub const PACKETS: u64 = 256;
}

/// Queues and events are `I64` handles. A *range* is an `I32` for its dimensions, then three `I64` each for the offset,
/// the global size and the local size. A *wait list* is an `I32` count and an address. A *kernel* is an `I32` index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText, Serialize, Deserialize)]
pub enum QueueOp {
    /// `() -> I64`
    DefaultQueue,
    /// `(queue, wait list, wants_event: Bool) -> (status: I32, event)`
    EnqueueMarker,
    /// The same, with these operands after the marker's: `(kernel, range, block: I64, size: I32, local_size: I64...)`.
    EnqueueKernel,
    /// `(kernel, range) -> I32`: the work-items in a group of that range, or the most if it has no dimensions.
    GroupSize,
    /// `() -> I64`
    CreateUserEvent,
    /// `(event)`
    RetainEvent,
    ReleaseEvent,
    /// `(event) -> Bool`
    IsValidEvent,
    /// `(event, status: I32)`
    SetUserEventStatus,
    /// `(event, address)`
    CaptureProfiling,
}

impl QueueOp {
    /// The operands of a range.
    pub const RANGE: usize = 10;

    fn accepts(self, operands: &[Type], results: &[Type]) -> bool {
        use QueueOp::*;
        use Type::{Bool, I32, I64};
        let are_words = |types: &[Type]| types.iter().all(|&ty| ty == I64);
        let is_range =
            |types: &[Type]| types.len() == Self::RANGE && types[0] == I32 && are_words(&types[1..]);
        match (self, operands, results) {
            (EnqueueKernel, [I64, I32, I64, Bool, I32, rest @ ..], [I32, I64]) => {
                matches!(rest.split_at_checked(Self::RANGE),
                    Some((range, [I64, I32, locals @ ..])) if is_range(range) && are_words(locals))
            }
            (GroupSize, [I32, range @ ..], [I32]) => is_range(range),
            (EnqueueMarker, [I64, I32, I64, Bool], [I32, I64])
            | (DefaultQueue | CreateUserEvent, [], [I64])
            | (RetainEvent | ReleaseEvent, [I64], [])
            | (IsValidEvent, [I64], [Bool])
            | (SetUserEventStatus, [I64, I32], [])
            | (CaptureProfiling, [I64, I64], []) => true,
            _ => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText, Serialize, Deserialize)]
pub enum ImageQuery {
    /// The width, height or depth. An array's layers count as its depth.
    Extent(u8),
    /// A `cl_channel_order`.
    ChannelOrder,
    /// A `cl_channel_type`.
    ChannelType,
    /// The bytes from one row to the next, and from slice to slice, modulo 2^32.
    RowPitch,
    SlicePitch,
}

/// An operation among the active lanes of a sub-group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromText, Serialize, Deserialize)]
pub enum SubGroup {
    /// `(Bool) -> T`: a bit for each active lane that passed true. `T` is [`SubGroup::ballot_type`].
    Ballot,
    /// `(T, lane: I32) -> T`: the value of a lane, modulo the size. An inactive lane gives zero.
    Shuffle,
    /// `(T) -> T`: over each `cluster` lanes, a power of two. Inactive lanes hold the identity, and
    /// step `d` = 1, 2, 4... gives lane `i` the value `op(v[i & !d], v[i | d])`.
    Reduce { op: Arith, cluster: u8 },
    /// `(T) -> T`: inactive lanes hold the identity, and step `d` = 1, 2, 4... gives lane `i >= d` the
    /// value `op(v[i - d], v[i])`. An exclusive scan first moves the values up by one lane.
    Scan { op: Arith, exclusive: bool },
}

impl SubGroup {
    /// The integer that has a bit for each of so many lanes.
    pub fn ballot_type(lanes: usize) -> Type {
        if lanes > 32 { Type::I64 } else { Type::I32 }
    }

    /// The ballot in which all of `lanes` lanes vote true.
    pub fn full_ballot(lanes: usize) -> u64 {
        u64::MAX >> (64 - lanes)
    }

    /// The bits that an inactive lane holds in a reduction or scan with `op`.
    pub fn identity(op: Arith, ty: Type) -> u64 {
        let float = |value: f32| match ty {
            Type::F32 => value.to_bits().into(),
            _ => f64::from(value).to_bits(),
        };
        match op {
            Arith::Mul => 1,
            Arith::And | Arith::UMin => ty.all_ones(),
            Arith::SMin => ty.all_ones() >> 1,
            Arith::SMax => 1 << (ty.bits() - 1),
            Arith::FMul => float(1.0),
            Arith::FMin => float(f32::INFINITY),
            Arith::FMax => float(f32::NEG_INFINITY),
            _ => 0,
        }
    }

    fn accepts(self, operands: &[Type], result: Type) -> bool {
        match self {
            SubGroup::Ballot => operands == [Type::Bool] && matches!(result, Type::I32 | Type::I64),
            SubGroup::Shuffle => operands == [result, Type::I32],
            SubGroup::Reduce { op, .. } | SubGroup::Scan { op, .. } => {
                operands == [result] && op.accepts(&[result, result], result)
            }
        }
    }
}

impl Service {
    /// Whether the function exists with these types.
    pub fn accepts(self, operands: &[Type], results: &[Type]) -> bool {
        use Type::{Bool, F32, I32, I64};
        let are_words = |types: &[Type], count| {
            types.len() == count && [I32, F32].iter().any(|word| types.iter().all(|ty| ty == word))
        };
        match (self, operands, results) {
            (Service::SubGroup(operation), _, &[result]) => operation.accepts(operands, result),
            (Service::Printf, [I64, ..], [I32]) | (Service::PointsInto(_), [I64], [Bool]) => true,
            (Service::ReadImage, [I64, I32, place @ ..], color) => are_words(place, 3) && are_words(color, 4),
            (Service::WriteImage, [I64, I32, I32, I32, color @ ..], []) => are_words(color, 4),
            (Service::ImageQuery(query), [I64], [I32]) => !matches!(query, ImageQuery::Extent(3..)),
            (Service::ReadImageBytes, [I64, I32, I32], [data])
            | (Service::WriteImageBytes, [I64, I32, I32, data], []) => *data != Bool,
            (Service::Queue(operation), ..) => operation.accepts(operands, results),
            (Service::Clock, [], [I64])
            | (Service::Pipe(PipeOp::Reserve { .. }), [I64, I32], [I64])
            | (Service::Pipe(PipeOp::Commit { .. }), [I64, I64], [])
            | (Service::Pipe(PipeOp::Count), [I64], [I32])
            | (Service::Abort(AbortCause::Assertion), [I64, I64, I32], [])
            | (Service::Abort(AbortCause::ArrayTooLong), [], []) => true,
            _ => false,
        }
    }
}
