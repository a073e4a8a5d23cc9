//! Runs loads.

use weftcl_builtins::pointer;
use weftcl_exec::Environment;
use weftcl_host::cpu::per_isa;
use weftcl_ir::MAX_ACCESS_VALUES;

use super::access::{LaneBounds, LaneTarget};
use super::batch::Batch;
use super::code::AccessStep;
use super::lanes::LaneWord;
use super::mask::ActiveLanes;
use super::register::Affine;
use super::{MAX_LANES, STRIP};

per_isa! {
    /// The access's values must be of `T`'s size.
    pub unsafe fn load<T: LaneWord>(batch: &mut Batch, environment: &Environment, access: &AccessStep) {
        match batch.regular_address(environment, access) {
            Some((address, _)) if address.is_uniform() => {
                for (index, value) in access.values.iter().enumerate() {
                    // SAFETY: the address was checked for all the values.
                    let word = unsafe { pointer::<T>(address.base).add(index).read_unaligned() };
                    batch.registers.set_uniform(value.index, word.to_word());
                }
            }
            // SAFETY: the addresses were checked.
            Some((address, bounds)) => unsafe { load_regular::<T>(batch, access, address, bounds) },
            None => {
                gather::<T>(batch, environment, access);
                batch.finish_partial_lanes(access);
            }
        }
    }
}

/// # Safety
/// `address` must be allowed in the whole rectangle of active lanes.
#[inline(always)]
unsafe fn load_regular<T: LaneWord>(
    batch: &mut Batch,
    access: &AccessStep,
    address: Affine,
    bounds: LaneBounds,
) {
    let size = size_of::<T>() as i64;
    if access.may_borrow && batch.registers.linear_step(address) == Some(size) {
        let ends = [batch.active.first & !(STRIP - 1), batch.active.last | (STRIP - 1)];
        if ends.iter().all(|&lane| bounds.allows(lane, address.base.wrapping_add(lane as u64 * size as u64)))
        {
            // SAFETY: the active strips lie inside memory that outlives the launch.
            return unsafe { batch.registers.borrow(access.values[0], pointer(address.base)) };
        }
    }
    // Where all rows read the same values, one strip stands for the others.
    let (width, active) = (batch.tile.width, &batch.active);
    if access.may_borrow && address.steps == [size, 0] && active.reach[1] > 0 && matches!(width, 8 | 16 | 32)
    {
        let results = batch.registers.overwrite_repeating(access.values[0]).of::<T>().as_mut_ptr();
        for first in (0..STRIP).step_by(width) {
            // SAFETY: a rectangle of several rows has whole rows, which the caller checked.
            unsafe { copy_lanes(pointer::<T>(address.base), results.add(first), width) };
        }
        return;
    }
    if let ([value], true) = (&access.values[..], active.reach[1] > 0) {
        let (start, results) =
            (pointer::<T>(address.at(active.corner)), batch.registers.overwrite(*value).of::<T>());
        // SAFETY: the caller checked the addresses.
        if unsafe { read_common_rows(results, width, active, start, address.steps) } {
            return;
        }
    }
    // Each lane may cost a cache line here, so idle lanes are skipped.
    if let Some(step) = batch.registers.linear_step(address).filter(|step| step.unsigned_abs() > size as u64)
        && batch.active.count * 4 < batch.active.rectangle_size() * 3
    {
        for (index, &value) in access.values.iter().enumerate() {
            let (results, start) =
                (batch.registers.overwrite(value).of::<T>(), pointer::<T>(address.base).wrapping_add(index));
            // SAFETY: the caller checked the addresses.
            let read = |lane: usize| unsafe {
                start.wrapping_byte_offset(lane as isize * step as isize).read_unaligned()
            };
            batch.active.for_each(|lane| results[lane % MAX_LANES] = read(lane));
        }
        return;
    }
    if let [a, b, c, d] = access.values[..] {
        let results =
            [a, b, c, d].map(|value| std::ptr::from_mut(batch.registers.overwrite(value).of::<T>()));
        // SAFETY: the results are four different registers, and the caller checked the addresses.
        return batch.for_each_stretch(address, |first, length, start, step| unsafe {
            let [a, b, c, d] = results.map(|result| &mut (&mut *result)[first..first + length]);
            read_quads(a, b, c, d, pointer(start), step);
        });
    }
    for (index, &value) in access.values.iter().enumerate() {
        let result = std::ptr::from_mut(batch.registers.overwrite(value).of::<T>());
        let (start, active) =
            (pointer::<T>(address.at(batch.active.corner)).wrapping_add(index), &batch.active);
        if active.reach[1] > 0
            // SAFETY: nothing else refers to the register, and the caller checked the addresses.
            && unsafe { read_common_rows(&mut *result, width, active, start, address.steps) }
        {
            continue;
        }
        // SAFETY: nothing else refers to the register, and the caller checked the addresses.
        batch.for_each_stretch(address, |first, length, start, step| unsafe {
            read_stretch(&mut (&mut *result)[first..first + length], pointer::<T>(start).add(index), step);
        });
    }
}

/// # Safety
/// As for [`read_rows`].
#[inline(always)]
unsafe fn read_common_rows<T: LaneWord>(
    results: &mut [T],
    width: usize,
    active: &ActiveLanes,
    start: *const T,
    steps: [i64; 2],
) -> bool {
    // SAFETY: as the caller promises.
    unsafe {
        match width {
            8 => read_rows::<T, 8>(results, active, start, steps),
            16 => read_rows::<T, 16>(results, active, start, steps),
            32 => read_rows::<T, 32>(results, active, start, steps),
            _ => false,
        }
    }
}

/// The common widths of two-dimensional groups get loops whose rows are a few vector moves. Returns
/// whether the steps were of a kind that this helps.
///
/// # Safety
/// The rectangle of active lanes, whose first lane is at `start`, must be readable and have whole rows.
#[inline(always)]
unsafe fn read_rows<T: LaneWord, const WIDTH: usize>(
    results: &mut [T],
    active: &ActiveLanes,
    start: *const T,
    [across, down]: [i64; 2],
) -> bool {
    let rows =
        results.as_chunks_mut::<WIDTH>().0[active.corner[1]..][..=active.reach[1]].iter_mut().enumerate();
    let start_of = |row: usize| start.wrapping_byte_offset(row as isize * down as isize);
    // SAFETY: as the caller promises.
    unsafe {
        // `for_each` would not be inlined, and so would lack the wide instructions.
        if across == 0 {
            for (row, lanes) in rows {
                *lanes = [start_of(row).read_unaligned(); WIDTH];
            }
        } else if across == size_of::<T>() as i64 {
            for (row, lanes) in rows {
                *lanes = start_of(row).cast::<[T; WIDTH]>().read_unaligned();
            }
        }
    }
    across == 0 || across == size_of::<T>() as i64
}

/// # Safety
/// There must be a readable `T` at `start` and after each `step` bytes, for all the results.
#[inline(always)]
unsafe fn read_stretch<T: LaneWord>(results: &mut [T], start: *const T, step: i64) {
    // SAFETY: as the caller promises.
    unsafe {
        if step == 0 {
            results.fill(start.read_unaligned());
        } else if step == size_of::<T>() as i64 {
            copy_lanes(start, results.as_mut_ptr(), results.len());
        } else {
            for (lane, result) in results.iter_mut().enumerate() {
                *result = start.byte_offset(lane as isize * step as isize).read_unaligned();
            }
        }
    }
}

/// # Safety
/// Both ranges must be valid and apart. They need no alignment.
#[inline(always)]
pub unsafe fn copy_lanes<T: LaneWord>(from: *const T, to: *mut T, count: usize) {
    // SAFETY: as the caller promises.
    let copy = |count: usize| unsafe {
        to.cast::<u8>().copy_from_nonoverlapping(from.cast(), count * size_of::<T>())
    };
    // A constant length is a few vector moves.
    match count {
        8 => copy(8),
        16 => copy(16),
        32 => copy(32),
        _ => copy(count),
    }
}

/// # Safety
/// There must be four readable `T`s at `start` and after each `step` bytes, for all the results.
#[inline(always)]
unsafe fn read_quads<T: LaneWord>(
    a: &mut [T],
    b: &mut [T],
    c: &mut [T],
    d: &mut [T],
    start: *const [T; 4],
    step: i64,
) {
    let mut read = |step: isize| {
        for (lane, (((a, b), c), d)) in a.iter_mut().zip(&mut *b).zip(&mut *c).zip(&mut *d).enumerate() {
            // SAFETY: as the caller promises.
            [*a, *b, *c, *d] = unsafe { start.byte_offset(lane as isize * step).read_unaligned() };
        }
    };
    // With a constant step the compiler turns this into shuffles.
    if step == size_of::<[T; 4]>() as i64 { read(size_of::<[T; 4]>() as isize) } else { read(step as isize) }
}

#[inline(always)]
fn gather<T: LaneWord>(batch: &mut Batch, environment: &Environment, access: &AccessStep) {
    let mut results = [std::ptr::null_mut::<T>(); MAX_ACCESS_VALUES];
    for (result, &value) in results.iter_mut().zip(&access.values) {
        *result = batch.registers.overwrite(value).of::<T>().as_mut_ptr();
    }
    let read = |results: &[*mut T], lane: usize, address: Option<u64>| {
        for (index, result) in results.iter().enumerate() {
            // SAFETY: the address was checked for all the values, and the lane is inside the register.
            unsafe {
                let word =
                    address.map_or(T::default(), |address| pointer::<T>(address).add(index).read_unaligned());
                result.add(lane % MAX_LANES).write(word);
            }
        }
    };
    match results[..access.values.len()] {
        [result] => batch.visit_targets(
            environment,
            access,
            #[inline(always)]
            |target| match target {
                // SAFETY: the strip's addresses were checked, and it is inside the register.
                LaneTarget::Strip { strip, address } => unsafe {
                    copy_lanes(pointer(address), result.add(strip * STRIP), STRIP)
                },
                LaneTarget::Lane { lane, address } => read(&[result], lane, address),
            },
        ),
        [a, b] => batch.visit_addresses(environment, access, |lane, address| read(&[a, b], lane, address)),
        ref results => {
            batch.visit_addresses(environment, access, |lane, address| read(results, lane, address))
        }
    }
}
