//! The bytes that a watched launch really touched. Each thread marks them on a sheet of its own.

use std::ops::Range;

use parking_lot::Mutex;

use super::bitmap::Bitmap;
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
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn marker(&mut self, how: Use) -> Marker<'_> {
        Marker { sheet: self, how: usize::from(how.is_write) + 2 * usize::from(how.is_atomic), area: 0 }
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
    fn mark(&mut self, start: u64, end: u64) {
        let blocks = start.div_ceil(BLOCK)..end / BLOCK;
        let edges = if blocks.is_empty() {
            [start..end, 0..0]
        } else {
            [start..blocks.start * BLOCK, blocks.end * BLOCK..end]
        };
        self.blocks.set_all(blocks);
        for edge in edges {
            match (edge.start | edge.end).is_multiple_of(WORD) {
                true => self.words.set_all(edge.start / WORD..edge.end / WORD),
                false => self.bytes.set_all(edge),
            }
        }
    }

    fn addresses(&self, start: u64) -> Ranges {
        let units = [(&self.bytes, 1), (&self.words, WORD), (&self.blocks, BLOCK)];
        let runs = units.into_iter().flat_map(|(bitmap, unit)| {
            bitmap.runs().map(move |run| start + run.start * unit..start + run.end * unit)
        });
        runs.collect()
    }
}

/// Notes accesses of one kind, and remembers the area of the last.
pub(super) struct Marker<'a> {
    sheet: &'a mut Sheet,
    how: usize,
    area: usize,
}

impl Marker<'_> {
    /// The area that holds an address, and its marks. Private and local memory have none.
    fn find(&mut self, address: u64) -> Option<(Range<u64>, &mut Marks)> {
        let areas = &mut self.sheet.0;
        if !areas.get(self.area).is_some_and(|(area, _)| area.contains(&address)) {
            self.area = areas.partition_point(|(area, _)| area.end <= address);
        }
        let (area, marks) = areas.get_mut(self.area).filter(|(area, _)| area.contains(&address))?;
        Some((area.clone(), &mut marks[self.how]))
    }

    /// The bytes lie in one object.
    pub fn mark(&mut self, address: u64, length: u64) {
        if let Some((area, marks)) = self.find(address) {
            marks.mark(address - area.start, address - area.start + length);
        }
    }

    /// The same for many addresses. It is quick for whole words of one area, which most gathers read.
    #[inline(always)]
    pub fn mark_each(&mut self, addresses: &[u64], length: u64) {
        if let Some((area, marks)) = addresses.first().and_then(|&first| self.find(first)) {
            let offsets = || addresses.iter().map(|address| address.wrapping_sub(area.start));
            let is_word = |offset: u64| (offset < area.end - area.start) & offset.is_multiple_of(WORD);
            if length == WORD && offsets().fold(true, |all, offset| all & is_word(offset)) {
                return offsets().for_each(|offset| marks.words.set(offset / WORD));
            }
        }
        addresses.iter().for_each(|&address| self.mark(address, length));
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
        for (index, range) in marks.iter().chain([&(8..16)]).enumerate() {
            sheets[index % 2].marker(Use::WRITE).mark(range.start, range.end - range.start);
        }
        sheets[0].marker(Use::WRITE).mark_each(&[1004, 1000], 4);
        sheets[1].marker(Use::WRITE).mark_each(&[1000, 8, 1061], 4);
        sheets.into_iter().for_each(|sheet| footprint.take_back(sheet));
        assert_eq!(footprint.touched(), [(Use::WRITE, Ranges::from_iter(marks))]);
    }
}
