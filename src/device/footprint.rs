//! The bytes that a watched launch really touched. Each thread marks them on a sheet of its own.

use std::ops::Range;

use parking_lot::Mutex;

use super::bitmap::{Bitmap, Bits};
use super::{Argument, Launch, Region};
use crate::ranges::Ranges;

/// A stretch is marked in the coarsest of these units that fits it, so that little memory is touched.
const WORD: u64 = 4;
const BLOCK: u64 = 256;

/// How bytes were used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    pub is_write: bool,
    pub is_atomic: bool,
}

impl Use {
    pub const READ: Use = Use { is_write: false, is_atomic: false };
    pub const WRITE: Use = Use { is_write: true, is_atomic: false };
    const ALL: [Use; 4] =
        [Use::READ, Use::WRITE, Use { is_atomic: true, ..Use::READ }, Use { is_atomic: true, ..Use::WRITE }];
}

/// Covers a launch's buffers, images and SVM. The default covers nothing.
#[derive(Debug, Default)]
pub struct Footprint {
    areas: Vec<Range<u64>>,
    idle: Mutex<Vec<Sheet>>,
}

/// For each area of a footprint, the marks in the order of [`Use::ALL`].
#[derive(Debug, Default)]
pub(super) struct Sheet(Vec<(Range<u64>, [Marks; 4])>);

/// By offset in an area.
#[derive(Debug, Default)]
struct Marks {
    bytes: Bitmap,
    words: Bitmap,
    blocks: Bitmap,
}

impl Footprint {
    pub fn of(launch: &Launch) -> Footprint {
        let arguments = launch.arguments().iter().filter_map(Footprint::region_of);
        let regions = arguments.chain(launch.shared_memory().iter().copied());
        let mut areas: Vec<_> =
            regions.map(|region| region.start()..region.start() + region.size()).collect();
        areas.sort_by_key(|bytes| (bytes.start, std::cmp::Reverse(bytes.end)));
        // Sub-buffers overlap. Objects that only lie side by side stay apart.
        areas.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
            overlaps
        });
        Footprint { areas, idle: Mutex::default() }
    }

    /// The shared memory that an argument gives a kernel.
    pub fn region_of(argument: &Argument) -> Option<Region> {
        match argument {
            Argument::Pointer { region, .. } => Some(*region),
            Argument::Image(image) => Some(image.pixels),
            _ => None,
        }
    }

    pub(super) fn lend(&self) -> Sheet {
        let blank = || Sheet(self.areas.iter().map(|area| (area.clone(), Default::default())).collect());
        self.idle.lock().pop().unwrap_or_else(blank)
    }

    pub(super) fn take_back(&self, sheet: Sheet) {
        self.idle.lock().push(sheet);
    }

    /// Takes the addresses that were marked, for each object and each use that it had.
    pub fn touched(&self) -> Vec<(Use, Ranges)> {
        let sheets = std::mem::take(&mut *self.idle.lock());
        let all = sheets.into_iter().reduce(Sheet::merged).unwrap_or_default();
        let uses = all.0.iter().flat_map(|(area, marks)| {
            Use::ALL.into_iter().zip(marks).map(|(how, marks)| (how, marks.addresses(area.start)))
        });
        uses.filter(|(_, addresses)| addresses.hull().is_some()).collect()
    }
}

impl Sheet {
    /// For the object that holds an address. Private and local memory have none.
    pub fn marker(&mut self, how: Use, address: u64) -> Option<Marker<'_>> {
        let index = self.0.partition_point(|(area, _)| area.end <= address);
        let (area, marks) = self.0.get_mut(index).filter(|(area, _)| area.start <= address)?;
        let Marks { bytes, words, blocks } =
            &mut marks[usize::from(how.is_write) + 2 * usize::from(how.is_atomic)];
        Some(Marker { start: area.start, bytes, words: words.below((area.end - area.start) / WORD), blocks })
    }

    fn merged(mut self, other: Sheet) -> Sheet {
        let (ours, theirs) = (self.0.iter_mut(), other.0.into_iter());
        for (ours, theirs) in ours.flat_map(|(_, marks)| marks).zip(theirs.flat_map(|(_, marks)| marks)) {
            ours.bytes.merge(theirs.bytes);
            ours.words.merge(theirs.words);
            ours.blocks.merge(theirs.blocks);
        }
        self
    }
}

impl Marks {
    fn addresses(&self, start: u64) -> Ranges {
        let units = [(&self.bytes, 1), (&self.words, WORD), (&self.blocks, BLOCK)];
        let runs = units.into_iter().flat_map(|(bitmap, unit)| {
            bitmap.runs().map(move |run| start + run.start * unit..start + run.end * unit)
        });
        runs.collect()
    }
}

/// Notes accesses of one kind to one area.
pub(super) struct Marker<'a> {
    start: u64,
    bytes: &'a mut Bitmap,
    words: Bits<'a>,
    blocks: &'a mut Bitmap,
}

impl Marker<'_> {
    /// Marks `length` bytes at `address + lane * step` for each lane of the mask.
    #[inline(always)]
    pub fn mark_lanes(&mut self, address: u64, step: i64, lanes: u32, length: u64) {
        let offset = address.wrapping_sub(self.start) as i64;
        if length == WORD && ((offset | step) as u64).is_multiple_of(WORD) {
            return self.words.set_lanes((offset / WORD as i64) as u64, step / WORD as i64, lanes);
        }
        for lane in (0..32).filter(|lane| lanes >> lane & 1 != 0) {
            self.mark(address.wrapping_add_signed(step.wrapping_mul(lane)), length);
        }
    }
    #[inline(always)]
    pub fn mark(&mut self, address: u64, length: u64) {
        let (start, end) = (address - self.start, address - self.start + length);
        if length == WORD && start.is_multiple_of(WORD) {
            return self.words.set(start / WORD);
        }
        let blocks = start.div_ceil(BLOCK)..end / BLOCK;
        let edges = if blocks.is_empty() {
            [start..end, 0..0]
        } else {
            [start..blocks.start * BLOCK, blocks.end * BLOCK..end]
        };
        self.blocks.below(blocks.end).set_all(blocks);
        for edge in edges {
            match (edge.start | edge.end).is_multiple_of(WORD) {
                true => self.words.set_all(edge.start / WORD..edge.end / WORD),
                false => self.bytes.below(end).set_all(edge),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_on_several_sheets_come_back_as_ranges() {
        let footprint = Footprint { areas: vec![100..200, 1000..200_000], idle: Mutex::default() };
        let marks = [1000..1004, 1004..1008, 1060..1070, 1100..140_001, 140_000..150_000, 199_999..200_000];
        let mut sheets = [footprint.lend(), footprint.lend()];
        assert!(sheets[0].marker(Use::WRITE, 200).is_none());
        for (index, range) in marks.iter().enumerate() {
            sheets[index % 2]
                .marker(Use::WRITE, range.start)
                .unwrap()
                .mark(range.start, range.end - range.start);
        }
        sheets.into_iter().for_each(|sheet| footprint.take_back(sheet));
        assert_eq!(footprint.touched(), [(Use::WRITE, Ranges::from_iter(marks))]);
    }
}
