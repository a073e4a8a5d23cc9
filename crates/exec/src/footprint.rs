//! Records the bytes that a launch really touched, for the order check. Each thread marks its own bitmaps.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use weftcl_builtins::PixelAccess;

use parking_lot::Mutex;
use weftcl_builtins::{ByteRecorder, Region};

use super::bitmap::{Bitmap, BitmapWriter};
use super::{Argument, Directory};
use crate::Invocation;
use crate::ranges::RangeSet;

/// A range is marked at the coarsest of these granularities that fits it, so that little memory is touched.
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

/// Covers a launch's arguments, and the allocations that it comes to. The default covers nothing.
#[derive(Debug, Default)]
pub struct Footprint {
    areas: Vec<Range<u64>>,
    directory: Option<Arc<dyn Directory>>,
    idle: Mutex<Vec<ThreadFootprint>>,
}

#[derive(Debug, Default)]
pub struct ThreadFootprint {
    /// Maps the end and start of an area to its marks, in the order of [`Use::ALL`].
    areas: BTreeMap<(u64, u64), [TouchedBytes; 4]>,
    directory: Option<Arc<dyn Directory>>,
}

/// Bitmaps at three granularities, indexed by the offset in an area.
#[derive(Debug, Default)]
struct TouchedBytes {
    bytes: Bitmap,
    words: Bitmap,
    blocks: Bitmap,
}

impl Footprint {
    pub fn of(launch: &Invocation) -> Footprint {
        let arguments = launch.arguments.iter().filter_map(Argument::region);
        // A pointer may lead from a sub-buffer into the rest of its parent.
        let whole = |part: Region| Some(launch.directory?.lease(part.start())?.region);
        let regions = arguments.flat_map(|region| [Some(region), whole(region)]).flatten();
        let mut areas: Vec<_> =
            regions.map(|region| region.start()..region.start() + region.size()).collect();
        areas.sort_by_key(|bytes| (bytes.start, std::cmp::Reverse(bytes.end)));
        // Sub-buffers overlap. Objects that only lie side by side stay apart.
        areas.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
            overlaps
        });
        Footprint { areas, directory: launch.directory.cloned(), idle: Mutex::default() }
    }

    pub fn lend(&self) -> ThreadFootprint {
        let blank = || ThreadFootprint {
            areas: self.areas.iter().map(|area| ((area.end, area.start), Default::default())).collect(),
            directory: self.directory.clone(),
        };
        self.idle.lock().pop().unwrap_or_else(blank)
    }

    pub fn take_back(&self, touched: ThreadFootprint) {
        self.idle.lock().push(touched);
    }

    /// Takes the addresses that were marked, for each object and each use that it had.
    pub fn touched(&self) -> Vec<(Use, RangeSet)> {
        let per_thread = std::mem::take(&mut *self.idle.lock());
        let all = per_thread.into_iter().reduce(ThreadFootprint::merged).unwrap_or_default();
        let uses = all.areas.iter().flat_map(|(&(_, start), marks)| {
            Use::ALL.into_iter().zip(marks).map(move |(how, marks)| (how, marks.addresses(start)))
        });
        uses.filter(|(_, addresses)| addresses.hull().is_some()).collect()
    }
}

impl ThreadFootprint {
    /// Returns a marker for the object that holds an address. Private and local memory have none.
    pub fn marker(&mut self, how: Use, address: u64) -> Option<Marker<'_>> {
        let (end, start) = self.area_at(address)?;
        let TouchedBytes { bytes, words, blocks } = &mut self.areas.entry((end, start)).or_default()
            [usize::from(how.is_write) + 2 * usize::from(how.is_atomic)];
        Some(Marker { start, bytes, words: words.below((end - start) / WORD), blocks })
    }

    fn area_at(&self, address: u64) -> Option<(u64, u64)> {
        let next = self.areas.range((address.checked_add(1)?, 0)..).next().map(|(&area, _)| area);
        next.filter(|&(_, start)| start <= address).or_else(|| {
            let region = self.directory.as_ref()?.lease(address)?.region;
            Some((region.start() + region.size(), region.start()))
        })
    }

    fn merged(mut self, other: ThreadFootprint) -> ThreadFootprint {
        for (area, theirs) in other.areas {
            for (ours, theirs) in self.areas.entry(area).or_default().iter_mut().zip(theirs) {
                ours.bytes.merge(theirs.bytes);
                ours.words.merge(theirs.words);
                ours.blocks.merge(theirs.blocks);
            }
        }
        self
    }
}

impl ByteRecorder for ThreadFootprint {
    #[inline]
    fn marker_at(&mut self, address: u64, is_write: bool) -> Option<impl FnMut(PixelAccess)> {
        let mut marker = self.marker(Use { is_write, is_atomic: false }, address)?;
        Some(move |pixel: PixelAccess| marker.mark(pixel.address, pixel.size))
    }
}

impl TouchedBytes {
    fn addresses(&self, start: u64) -> RangeSet {
        let units = [(&self.bytes, 1), (&self.words, WORD), (&self.blocks, BLOCK)];
        let runs = units.into_iter().flat_map(|(bitmap, unit)| {
            bitmap.runs().map(move |run| start + run.start * unit..start + run.end * unit)
        });
        runs.collect()
    }
}

/// Notes accesses of one kind to one area.
pub struct Marker<'a> {
    start: u64,
    bytes: &'a mut Bitmap,
    words: BitmapWriter<'a>,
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
    fn marks_on_several_per_thread_come_back_as_ranges() {
        let footprint = Footprint { areas: vec![100..200, 1000..200_000], ..Footprint::default() };
        let marks = [1000..1004, 1004..1008, 1060..1070, 1100..140_001, 140_000..150_000, 199_999..200_000];
        let mut per_thread = [footprint.lend(), footprint.lend()];
        assert!(per_thread[0].marker(Use::WRITE, 200).is_none());
        for (index, range) in marks.iter().enumerate() {
            per_thread[index % 2]
                .marker(Use::WRITE, range.start)
                .unwrap()
                .mark(range.start, range.end - range.start);
        }
        per_thread.into_iter().for_each(|touched| footprint.take_back(touched));
        assert_eq!(footprint.touched(), [(Use::WRITE, RangeSet::from_iter(marks))]);
    }
}
