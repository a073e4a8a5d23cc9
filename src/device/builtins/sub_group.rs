//! Operations among the lanes of a sub-group, in the exact order that [`SubGroup`] lays down.

use std::array::from_fn;

use super::{Call, LANES, mask_where};
use crate::ir::{Arith, Formula, FormulaUser, Lane, SUB_GROUP_SIZE, SubGroup};

pub fn run(operation: SubGroup, call: Call<'_>) {
    let ty = call.0.operand_types[0];
    match operation {
        SubGroup::Ballot => {
            let votes = mask_where(&call.operand::<u8>(0), |vote| vote != 0) & call.0.active;
            let ballot = |lane| (votes >> first_of(lane)) & ((1 << SUB_GROUP_SIZE) - 1);
            call.set_result::<u32>(0, from_fn(ballot));
        }
        SubGroup::Shuffle => match ty.bytes() {
            1 => shuffle::<u8>(call),
            2 => shuffle::<u16>(call),
            4 => shuffle::<u32>(call),
            _ => shuffle::<u64>(call),
        },
        SubGroup::Reduce { op, .. } | SubGroup::Scan { op, .. } => {
            if let Some(join) = op.formula(ty, ty, Joiner) {
                joined(operation, op, join, call);
            }
        }
    }
}

/// The first lane of a lane's sub-group.
fn first_of(lane: usize) -> usize {
    lane - lane % SUB_GROUP_SIZE
}

fn is_active(call: Call<'_>, lane: usize) -> bool {
    call.0.active >> lane & 1 != 0
}

fn shuffle<T: Lane>(call: Call<'_>) {
    let (values, sources) = (call.operand::<T>(0), call.operand::<u32>(1));
    let read = |lane| {
        let source = first_of(lane) + sources[lane] as usize % SUB_GROUP_SIZE;
        if is_active(call, source) { values[source] } else { T::default() }
    };
    call.set_result::<T>(0, from_fn(read));
}

/// Sets each of the left words to its join with the right one.
type Join = fn(&mut [u64], &[u64]);

struct Joiner;

impl FormulaUser for Joiner {
    type Made = Join;

    fn make<F: Formula>(self) -> Join {
        |left, right| left.iter_mut().zip(right).for_each(|(a, &b)| *a = F::apply_to_words(*a, b, 0))
    }
}

fn joined(operation: SubGroup, op: Arith, join: Join, call: Call<'_>) {
    let ty = call.0.operand_types[0];
    let (words, identity) = (call.words(0), SubGroup::identity(op, ty));
    let mut values: [u64; LANES] = from_fn(|lane| if is_active(call, lane) { words[lane] } else { identity });
    if let SubGroup::Reduce { cluster, .. } = operation {
        let steps = usize::from(cluster).clamp(1, SUB_GROUP_SIZE).ilog2();
        for step in 1..=steps {
            let [mut even, odd] =
                [0, 1].map(|side| from_fn::<_, { LANES / 2 }, _>(|at| values[2 * at + side]));
            join(&mut even[..LANES >> step], &odd);
            values[..LANES / 2].copy_from_slice(&even);
        }
        values = from_fn(|lane| values[lane >> steps]);
    } else {
        for group in values.as_chunks_mut::<SUB_GROUP_SIZE>().0 {
            if matches!(operation, SubGroup::Scan { exclusive: true, .. }) {
                group.rotate_right(1);
                group[0] = identity;
            }
            for distance in (0..SUB_GROUP_SIZE.ilog2()).map(|step| 1 << step) {
                let mut earlier = *group;
                join(&mut earlier, &group[distance..]);
                group[distance..].copy_from_slice(&earlier[..SUB_GROUP_SIZE - distance]);
            }
        }
    }
    match ty.bytes() {
        1 => call.set_result(0, values.map(u8::from_word)),
        2 => call.set_result(0, values.map(u16::from_word)),
        4 => call.set_result(0, values.map(u32::from_word)),
        _ => call.set_result(0, values),
    }
}
