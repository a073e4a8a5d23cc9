//! Copies and fills of boxes of bytes, in buffers, images, SVM and host memory alike.

use std::ops::Range;

use smallvec::SmallVec;
use weftcl_scheduler::{AccessWindow, Size};

use crate::sys::CL_INVALID_VALUE;
use crate::{Result, ensure};

/// A multiple of every pattern's size.
const UNIT_BYTES: usize = 16 << 10;
const BYTES_PER_NANO: u64 = 16;
const NANOS_PER_ROW: u64 = 8;

/// The first byte of a box, and the distances between its rows and slices.
#[derive(Clone, Copy)]
pub struct BoxOrigin {
    pub address: usize,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl BoxOrigin {
    /// Checks that the box lies in the `size` bytes at `base`. Origin and extent count bytes, rows and slices.
    #[inline]
    pub fn inside(
        base: usize,
        size: usize,
        origin: [usize; 3],
        [row_pitch, slice_pitch]: [usize; 2],
        extent: [usize; 3],
    ) -> Result<BoxOrigin> {
        let offset = |[x, y, z]: [usize; 3]| {
            x.saturating_add(y.saturating_mul(row_pitch)).saturating_add(z.saturating_mul(slice_pitch))
        };
        let end = offset(origin).saturating_add(offset([
            extent[0],
            extent[1].saturating_sub(1),
            extent[2].saturating_sub(1),
        ]));
        ensure!(
            end <= size,
            CL_INVALID_VALUE,
            "the region {extent:?} at {origin:?} ends at byte {end} of {size}"
        );
        Ok(BoxOrigin { address: base + offset(origin), row_pitch, slice_pitch })
    }

    fn is_dense(&self, [width, height, depth]: [usize; 3]) -> bool {
        (height == 1 || self.row_pitch == width) && (depth == 1 || self.slice_pitch == width * height)
    }

    fn row(&self, row: usize, height: usize) -> usize {
        self.address + row % height * self.row_pitch + row / height * self.slice_pitch
    }

    /// Whether two boxes of one extent have a byte in common.
    pub fn overlaps(&self, other: &BoxOrigin, extent: [usize; 3]) -> bool {
        let [width, height, depth] = extent;
        let rows = height * depth;
        let end = |place: &BoxOrigin| place.row(rows - 1, height) + width;
        if width == 0 || end(self) <= other.address || end(other) <= self.address {
            return false;
        }
        // The rows of each box rise, so they can be merged like sorted lists.
        let (mut own, mut others) = (0, 0);
        while own < rows && others < rows {
            let (a, b) = (self.row(own, height), other.row(others, height));
            if a.abs_diff(b) < width {
                return true;
            }
            *(if a < b { &mut own } else { &mut others }) += 1;
        }
        false
    }
}

#[derive(Clone)]
enum TransferSource {
    Memory(BoxOrigin),
    Pattern(SmallVec<[u8; 16]>),
}

#[derive(Clone)]
pub struct Transfer {
    source: TransferSource,
    target: BoxOrigin,
    /// Bytes, rows and slices.
    extent: [usize; 3],
}

impl Transfer {
    /// # Safety
    /// Both boxes must be valid memory whenever the transfer runs, and the target writable.
    pub unsafe fn copy(source: BoxOrigin, target: BoxOrigin, extent: [usize; 3]) -> Transfer {
        let is_dense = source.is_dense(extent) && target.is_dense(extent);
        Transfer::new(TransferSource::Memory(source), target, extent, is_dense)
    }

    /// # Safety
    /// As for [`Transfer::copy`]. The pattern's size must be a power of two that divides the width.
    pub unsafe fn fill(pattern: &[u8], target: BoxOrigin, extent: [usize; 3]) -> Transfer {
        let is_dense = target.is_dense(extent);
        Transfer::new(TransferSource::Pattern(pattern.into()), target, extent, is_dense)
    }

    fn new(source: TransferSource, target: BoxOrigin, extent: [usize; 3], is_dense: bool) -> Transfer {
        Transfer { source, target, extent: if is_dense { [extent.iter().product(), 1, 1] } else { extent } }
    }

    fn bytes(&self) -> usize {
        self.extent.iter().product()
    }

    pub(super) fn size(&self) -> Size {
        let units = self.bytes().div_ceil(UNIT_BYTES) as u64;
        let nanos =
            self.bytes() as u64 / BYTES_PER_NANO + (self.extent[1] * self.extent[2]) as u64 * NANOS_PER_ROW;
        Size { units, nanos_per_unit: nanos / units.max(1), is_bounded: true }
    }

    pub(super) fn units_in(bytes: u64) -> u64 {
        bytes.div_ceil(UNIT_BYTES as u64)
    }

    pub(super) fn windows(&self, units_per_chunk: u64) -> Vec<AccessWindow> {
        let ([width, height, _], length) = (self.extent, units_per_chunk as usize * UNIT_BYTES);
        let window = |place: &BoxOrigin, is_write| {
            let at = |done: usize| (place.row(done / width, height) + done % width) as i64;
            let bytes_of = |start: usize| at(start)..at(self.bytes().min(start + length) - 1) + 1;
            AccessWindow::covering((0..self.bytes()).step_by(length).map(bytes_of), is_write)
        };
        let source = if let TransferSource::Memory(source) = &self.source { Some(source) } else { None };
        let places = source.map(|source| (source, false)).into_iter().chain([(&self.target, true)]);
        places.filter(|_| self.bytes() > 0).map(|(place, is_write)| window(place, is_write)).collect()
    }

    pub fn run_all(&self) {
        self.run(0..self.size().units);
    }

    pub(super) fn run(&self, units: Range<u64>) {
        // SAFETY: the pieces are readable and writable.
        self.run_with(units, |source, target, length| unsafe { copy(source, target, length) });
    }

    /// Runs the transfer without crashing if the host has freed its memory. Returns whether all of it was accessible.
    pub(super) fn run_guarded(&self, units: Range<u64>) -> bool {
        let mut was_there = true;
        self.run_with(units, |source, target, length| {
            // SAFETY: the application has given the target for this.
            was_there &= unsafe { weftcl_host::os::copy_guarded(source, target, length) }
        });
        was_there
    }

    /// `copy` gets pieces of the two boxes.
    #[inline(always)]
    fn run_with(&self, units: Range<u64>, mut copy: impl FnMut(*const u8, *mut u8, usize)) {
        let [width, height, _] = self.extent;
        let mut done = units.start as usize * UNIT_BYTES;
        let end = self.bytes().min(units.end as usize * UNIT_BYTES);
        while done < end {
            let (row, column) = (done / width, done % width);
            let length = (width - column).min(end - done);
            let at = |place: &BoxOrigin| {
                std::ptr::with_exposed_provenance_mut::<u8>(place.row(row, height) + column)
            };
            match &self.source {
                TransferSource::Memory(source) => copy(at(source), at(&self.target), length),
                // SAFETY: the constructor's caller vouches for the box, and this piece of a row lies inside it.
                TransferSource::Pattern(pattern) => unsafe { repeat(pattern, at(&self.target), length) },
            }
            done += length;
        }
    }
}

/// # Safety
/// `length` bytes must be readable at `source` and writable at `target`.
unsafe fn copy(source: *const u8, target: *mut u8, length: usize) {
    // Above 2 KiB, glibc uses a string instruction that on AMD's CPUs is slow unless both ends are aligned
    // alike. Memory from `malloc` seldom is.
    const PIECE: usize = 2048;
    let distance = source.addr().abs_diff(target.addr());
    let step = if !distance.is_multiple_of(32) && distance >= length { PIECE } else { length.max(1) };
    for start in (0..length).step_by(step) {
        // SAFETY: as the caller promises.
        unsafe { source.add(start).copy_to(target.add(start), step.min(length - start)) };
    }
}

/// # Safety
/// `length` bytes at `target` must be writable, and be a whole number of patterns.
unsafe fn repeat(pattern: &[u8], target: *mut u8, length: usize) {
    // SAFETY: every write ends at or before `length`.
    unsafe {
        if pattern.iter().all(|&byte| byte == pattern[0]) {
            return target.write_bytes(pattern[0], length);
        }
        target.copy_from(pattern.as_ptr(), pattern.len());
        let mut filled = pattern.len();
        while filled < length {
            let piece = filled.min(length - filled).min(8 << 10);
            target.add(filled).copy_from_nonoverlapping(target, piece);
            filled += piece;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_rows_do_not_overlap() {
        let place = |address| BoxOrigin { address, row_pitch: 10, slice_pitch: 100 };
        assert!(!place(0).overlaps(&place(5), [5, 4, 2]));
        assert!(place(0).overlaps(&place(14), [5, 4, 2]));
        assert!(!place(0).overlaps(&place(40), [10, 4, 2]));
        assert!(place(0).overlaps(&place(70), [10, 4, 2]));
    }
}
