//! Operations among the lanes of a sub-group, in the exact order that [`SubGroup`] lays down.

use super::{Call, LANES, each, mask_where};
use crate::ir::{Arith, Formula, FormulaUser, Lane, SUB_GROUP_SIZE, SubGroup};

pub fn run(operation: SubGroup, call: Call<'_>) {
    match call.0.operand_types[0].bytes() {
        1 => run_on::<u8>(operation, call),
        2 => run_on::<u16>(operation, call),
        4 => run_on::<u32>(operation, call),
        _ => run_on::<u64>(operation, call),
    }
}

/// `T` only carries the operand's bits.
fn run_on<T: Lane>(operation: SubGroup, call: Call<'_>) {
    let (ty, active) = (call.0.operand_types[0], call.0.active);
    let active_or = |other: T| {
        let values = call.operand::<T>(0);
        if active == u32::MAX {
            values
        } else {
            each(|lane| if active & 1 << lane != 0 { values[lane] } else { other })
        }
    };
    let prepare = |op: Arith| {
        let identity = T::from_word(SubGroup::identity(op, ty));
        let join = op.formula(ty, ty, Joiner).expect("the verifier has accepted the operation");
        (active_or(identity), identity, join)
    };
    match operation {
        SubGroup::Ballot => {
            let votes = mask_where(&call.operand::<T>(0), |vote| vote.to_word() != 0) & active;
            call.set_result::<u32>(0, each(|lane| (votes >> first_of(lane)) & ((1 << SUB_GROUP_SIZE) - 1)));
        }
        SubGroup::Shuffle => {
            let (values, sources) = (active_or(T::default()), call.operand::<u32>(1));
            call.set_result(0, each(|lane| values[first_of(lane) + sources[lane] as usize % SUB_GROUP_SIZE]));
        }
        SubGroup::Reduce { op, cluster } => {
            let (mut values, _, join) = prepare(op);
            for step in [reduce::<T, 1>, reduce::<T, 2>, reduce::<T, 4>, reduce::<T, 8>]
                .iter()
                .take(cluster.max(1).ilog2() as usize)
            {
                step(&mut values, join);
            }
            call.set_result(0, values);
        }
        SubGroup::Scan { op, exclusive } => {
            let (mut values, identity, join) = prepare(op);
            if exclusive {
                values = each(|lane| if lane == first_of(lane) { identity } else { values[lane - 1] });
            }
            for step in [scan::<T, 1>, scan::<T, 2>, scan::<T, 4>, scan::<T, 8>] {
                step(&mut values, join);
            }
            call.set_result(0, values);
        }
    }
}

const _: () = assert!(SUB_GROUP_SIZE == 16, "reductions and scans take four steps");

/// The first lane of a lane's sub-group.
fn first_of(lane: usize) -> usize {
    lane - lane % SUB_GROUP_SIZE
}

fn reduce<T: Lane, const DISTANCE: usize>(values: &mut [T; LANES], join: Join) {
    let right = each(|lane| values[lane | DISTANCE]);
    *values = each(|lane| values[lane & !DISTANCE]);
    join.apply(values, &right);
}

fn scan<T: Lane, const DISTANCE: usize>(values: &mut [T; LANES], join: Join) {
    let mut joined = each(|lane| values[lane.saturating_sub(DISTANCE)]);
    join.apply(&mut joined, values);
    for first in (0..LANES).step_by(SUB_GROUP_SIZE) {
        let changed = first + DISTANCE..first + SUB_GROUP_SIZE;
        values[changed.clone()].copy_from_slice(&joined[changed]);
    }
}

/// An operation on whole arrays. Its types are erased, so that only this loop is compiled for each.
#[derive(Clone, Copy)]
struct Join {
    routine: unsafe fn(*mut u8, *const u8),
    sizes: [usize; 3],
}

impl Join {
    fn apply<T: Lane>(self, left: &mut [T; LANES], right: &[T; LANES]) {
        assert_eq!(self.sizes, [size_of::<T>(); 3]);
        // SAFETY: the routine's lanes have the size of `T`, and any bits are a lane.
        unsafe { (self.routine)(left.as_mut_ptr().cast(), right.as_ptr().cast()) }
    }
}

struct Joiner;

impl FormulaUser for Joiner {
    type Made = Join;

    fn make<F: Formula>(self) -> Join {
        unsafe fn routine<F: Formula>(left: *mut u8, right: *const u8) {
            // Only operations of two operands can be joins, and the others need not be compiled.
            if const { size_of::<F::B>() != 0 && size_of::<F::C>() == 0 } {
                // SAFETY: `Join::apply` passes arrays of these sizes.
                unsafe {
                    let (a, b) = (left.cast::<[F::A; LANES]>().read(), right.cast::<[F::B; LANES]>().read());
                    left.cast::<[F::Output; LANES]>()
                        .write(each(|lane| F::apply(a[lane], b[lane], F::C::default())));
                }
            }
        }
        Join { routine: routine::<F>, sizes: [size_of::<F::A>(), size_of::<F::B>(), size_of::<F::Output>()] }
    }
}
