//! Runs sub-group operations, in the exact order of steps that [`SubGroup`] specifies.

use std::array::from_fn;

use weftcl_ir::{Arith, Formula, FormulaUser, Lane, SubGroup, Type};

use super::STRIP;
use super::batch::Batch;
use super::code::ServiceStep;
use super::lanes::{LaneView, Lanes};
use super::mask::SetBits;

/// `N` lanes of a batch, which are whole strips and whole sub-groups.
#[derive(Clone, Copy)]
struct LaneSpan<const N: usize> {
    first_strip: usize,
    active: u64,
    /// The sub-group size.
    size: usize,
}

impl Batch {
    pub(super) fn exchange(&mut self, operation: SubGroup, step: &ServiceStep, size: usize) {
        const PAIR: usize = 2 * STRIP;
        let run = match (step.operand_types[0].bytes(), size > STRIP) {
            (1, false) => Batch::exchange_in::<u8, STRIP>,
            (2, false) => Batch::exchange_in::<u16, STRIP>,
            (4, false) => Batch::exchange_in::<u32, STRIP>,
            (_, false) => Batch::exchange_in::<u64, STRIP>,
            (1, true) => Batch::exchange_in::<u8, PAIR>,
            (2, true) => Batch::exchange_in::<u16, PAIR>,
            (4, true) => Batch::exchange_in::<u32, PAIR>,
            (_, true) => Batch::exchange_in::<u64, PAIR>,
        };
        run(self, operation, step, size);
    }

    /// `T` has the size of the first operand, and only carries its bits.
    fn exchange_in<T: Lane, const N: usize>(&mut self, operation: SubGroup, step: &ServiceStep, size: usize) {
        let (ty, mask) = (step.operand_types[0], self.active.mask);
        let [operand, sources] =
            [0, step.operands.len() - 1].map(|at| self.registers.view(step.operands[at]));
        let joining = match operation {
            SubGroup::Reduce { op, .. } | SubGroup::Scan { op, .. } => {
                Some((Join::new(op, ty), SubGroup::identity(op, ty)))
            }
            SubGroup::Ballot | SubGroup::Shuffle => None,
        };
        let (padding, results) =
            (T::from_word(joining.map_or(0, |it| it.1)), self.registers.overwrite(step.results[0]));
        for first_strip in (self.active.first / N..=self.active.last / N).map(|span| span * N / STRIP) {
            let lanes_of = |part: usize| u64::from(mask.strip(first_strip + part)) << (part * STRIP);
            let span = LaneSpan::<N> { first_strip, active: (0..N / STRIP).map(lanes_of).sum(), size };
            // SAFETY: the view is of lanes of `T`'s size.
            let values = unsafe { span.read(operand, padding) };
            match (operation, joining) {
                (SubGroup::Reduce { cluster, .. }, Some((join, _))) => {
                    span.write(results, reduce(values, cluster.into(), join))
                }
                (SubGroup::Scan { exclusive, .. }, Some((join, _))) => {
                    let below = |lane| if lane == span.first_of(lane) { padding } else { values[lane - 1] };
                    let start = if exclusive { from_fn(below) } else { values };
                    span.write(results, span.scan(start, join));
                }
                (SubGroup::Shuffle, _) => {
                    // SAFETY: the second operand is an `I32`.
                    let sources = unsafe { span.read(sources, 0u32) };
                    span.write(
                        results,
                        from_fn(|lane| values[span.first_of(lane) + (sources[lane] as usize & (size - 1))]),
                    );
                }
                _ => {
                    let votes =
                        (0..N).fold(0, |votes, lane| votes | u64::from(values[lane].to_word() != 0) << lane);
                    let own = from_fn(|lane| votes >> span.first_of(lane) & SubGroup::full_ballot(size));
                    match step.result_types[0] {
                        Type::I64 => span.write(results, own),
                        _ => span.write(results, own.map(u32::from_word)),
                    }
                }
            }
        }
    }
}

impl<const N: usize> LaneSpan<N> {
    /// The first lane of a lane's sub-group.
    fn first_of(self, lane: usize) -> usize {
        lane & !(self.size - 1)
    }

    /// For each strip with an active lane: its number in the batch, its first lane here, and its active lanes.
    fn strips(self) -> impl Iterator<Item = (usize, usize, u32)> {
        let strip =
            move |part| (self.first_strip + part, part * STRIP, (self.active >> (part * STRIP)) as u32);
        (0..N / STRIP).map(strip).filter(|&(_, _, lanes)| lanes != 0)
    }

    /// # Safety
    /// The view must be of lanes of `T`'s size.
    unsafe fn read<T: Lane>(self, view: LaneView, inactive: T) -> [T; N] {
        let mut values = [inactive; N];
        for (strip, first, lanes) in self.strips() {
            // SAFETY: as the caller promises, and the strip is active.
            let value = unsafe { view.strip_reader::<T>(strip) };
            match lanes {
                u32::MAX => (0..STRIP).for_each(|lane| values[first + lane] = value(lane)),
                _ => SetBits(lanes).for_each(|lane| values[first + lane] = value(lane)),
            }
        }
        values
    }

    fn write<T: Lane>(self, results: &mut Lanes, values: [T; N]) {
        self.strips()
            .for_each(|(strip, first, _)| results.strip(strip).copy_from_slice(&values[first..][..STRIP]));
    }

    fn scan<T: Lane>(self, mut values: [T; N], join: Join) -> [T; N] {
        for distance in (0..self.size.ilog2()).map(|step| 1 << step) {
            let mut joined = values;
            joined.copy_within(..N - distance, distance);
            join.apply(&mut joined, &values);
            for changed in (0..N).step_by(self.size).map(|first| first + distance..first + self.size) {
                values[changed.clone()].copy_from_slice(&joined[changed]);
            }
        }
        values
    }
}

fn reduce<T: Lane, const N: usize>(mut values: [T; N], cluster: usize, join: Join) -> [T; N] {
    /// With a constant distance, the lanes move by shuffles.
    fn step<T: Lane, const N: usize, const DISTANCE: usize>(values: &mut [T; N], join: Join) {
        let right = from_fn(|lane| values[(lane | DISTANCE) % N]);
        *values = from_fn(|lane| values[lane & !DISTANCE]);
        join.apply(values, &right);
    }
    let steps = [
        step::<T, N, 1>,
        step::<T, N, 2>,
        step::<T, N, 4>,
        step::<T, N, 8>,
        step::<T, N, 16>,
        step::<T, N, 32>,
    ];
    steps.iter().take(cluster.max(1).ilog2() as usize).for_each(|step| step(&mut values, join));
    values
}

/// An operation on whole strips. Its types are erased, so that only this loop is compiled for each.
#[derive(Clone, Copy)]
struct Join {
    routine: unsafe fn(*mut u8, *const u8),
    sizes: [usize; 3],
}

impl Join {
    fn new(op: Arith, ty: Type) -> Join {
        op.formula(ty, ty, Joiner).expect("the verifier has accepted the operation")
    }

    fn apply<T: Lane, const N: usize>(self, left: &mut [T; N], right: &[T; N]) {
        assert_eq!(self.sizes, [size_of::<T>(); 3]);
        for (left, right) in left.chunks_exact_mut(STRIP).zip(right.chunks_exact(STRIP)) {
            // SAFETY: the routine's lanes have the size of `T`, and any bits are a lane.
            unsafe { (self.routine)(left.as_mut_ptr().cast(), right.as_ptr().cast()) }
        }
    }
}

struct Joiner;

impl FormulaUser for Joiner {
    type Made = Join;

    fn make<F: Formula>(self) -> Join {
        unsafe fn routine<F: Formula>(left: *mut u8, right: *const u8) {
            // Only binary operations can combine lanes, so the others need not be compiled.
            if const { size_of::<F::B>() != 0 && size_of::<F::C>() == 0 } {
                // SAFETY: `Join::apply` passes arrays of these sizes.
                unsafe {
                    let (a, b) = (left.cast::<[F::A; STRIP]>().read(), right.cast::<[F::B; STRIP]>().read());
                    left.cast::<[F::Output; STRIP]>()
                        .write(from_fn(|lane| F::apply(a[lane], b[lane], F::C::default())));
                }
            }
        }
        Join { routine: routine::<F>, sizes: [size_of::<F::A>(), size_of::<F::B>(), size_of::<F::Output>()] }
    }
}
