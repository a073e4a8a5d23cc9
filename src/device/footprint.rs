//! The bytes that a watched launch really touched, as bitmaps that its threads share.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Argument, Launch, Region};
use crate::ranges::Ranges;

const WORD_BYTES: u64 = u64::BITS as u64;
/// Bitmaps grow by pages, so that a small launch on a large buffer stays cheap.
const PAGE_WORDS: usize = 1024;
const PAGE_BYTES: u64 = PAGE_WORDS as u64 * WORD_BYTES;

type Page = OnceLock<Box<[AtomicU64; PAGE_WORDS]>>;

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
pub struct Footprint(Vec<Area>);

#[derive(Debug)]
struct Area {
    bytes: Range<u64>,
    /// In the order of [`Use::ALL`].
    bitmaps: [OnceLock<Box<[Page]>>; 4],
}

impl Footprint {
    pub fn of(launch: &Launch) -> Footprint {
        let arguments = launch.arguments().iter().filter_map(Footprint::region_of);
        let regions = arguments.chain(launch.shared_memory().iter().copied());
        let mut all: Vec<_> = regions.map(|region| region.start()..region.start() + region.size()).collect();
        all.sort_by_key(|bytes| (bytes.start, std::cmp::Reverse(bytes.end)));
        // Sub-buffers overlap. Objects that only lie side by side stay apart.
        all.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
            overlaps
        });
        Footprint(all.into_iter().map(|bytes| Area { bytes, bitmaps: Default::default() }).collect())
    }

    /// The shared memory that an argument gives a kernel.
    pub fn region_of(argument: &Argument) -> Option<Region> {
        match argument {
            Argument::Pointer { region, .. } => Some(*region),
            Argument::Image(image) => Some(image.pixels),
            _ => None,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn marker(&self, how: Use) -> Marker<'_> {
        let bitmap = usize::from(how.is_write) + 2 * usize::from(how.is_atomic);
        Marker { footprint: self, bitmap, start: 0, size: 0, pages: &[] }
    }

    /// The addresses, for each object and each use that it had.
    pub fn touched(&self) -> impl Iterator<Item = (Use, Ranges)> {
        self.0.iter().flat_map(|area| {
            let bitmaps = Use::ALL.into_iter().zip(&area.bitmaps);
            bitmaps.filter_map(|(how, pages)| Some((how, runs(area.bytes.start, pages.get()?))))
        })
    }
}

fn runs(start: u64, pages: &[Page]) -> Ranges {
    let pages = (start..).step_by(PAGE_BYTES as usize).zip(pages);
    let pages = pages.filter_map(|(start, page)| Some((start, page.get()?)));
    let mut runs: Vec<Range<u64>> = Vec::new();
    for (start, page) in pages {
        for (index, word) in page.iter().enumerate() {
            let (start, mut bits) = (start + index as u64 * WORD_BYTES, word.load(Relaxed));
            while bits != 0 {
                let first = bits.trailing_zeros();
                let end = first + (bits >> first).trailing_ones();
                bits &= u64::MAX.checked_shl(end).unwrap_or(0);
                let run = start + u64::from(first)..start + u64::from(end);
                match runs.last_mut() {
                    Some(last) if last.end == run.start => last.end = run.end,
                    _ => runs.push(run),
                }
            }
        }
    }
    runs.into_iter().collect()
}

/// Notes accesses of one kind, and remembers the area of the last.
pub(super) struct Marker<'a> {
    footprint: &'a Footprint,
    bitmap: usize,
    start: u64,
    size: u64,
    pages: &'a [Page],
}

impl Marker<'_> {
    /// The bytes lie in one object. Those of private and local memory are ignored.
    #[inline(always)]
    pub fn mark(&mut self, address: u64, length: u64) {
        if address.wrapping_sub(self.start) >= self.size && !self.seek(address) {
            return;
        }
        let offset = address - self.start;
        if offset % WORD_BYTES + length <= WORD_BYTES {
            self.set(offset, length);
        } else {
            self.set_many(offset, (offset + length).min(self.size));
        }
    }

    fn seek(&mut self, address: u64) -> bool {
        let areas = &self.footprint.0;
        let area = areas.get(areas.partition_point(|area| area.bytes.end <= address));
        let Some(area) = area.filter(|area| area.bytes.start <= address) else { return false };
        (self.start, self.size) = (area.bytes.start, area.bytes.end - area.bytes.start);
        let pages = || (0..self.size.div_ceil(PAGE_BYTES)).map(|_| Page::new()).collect();
        self.pages = area.bitmaps[self.bitmap].get_or_init(pages);
        true
    }

    #[inline(always)]
    fn words_from(&self, offset: u64) -> &[AtomicU64] {
        let blank = || Box::new([const { AtomicU64::new(0) }; PAGE_WORDS]);
        &self.pages[(offset / PAGE_BYTES) as usize].get_or_init(blank)
            [(offset % PAGE_BYTES / WORD_BYTES) as usize..]
    }

    /// Sets bits of one word. Most are set already, and looking leaves the cache line shared.
    #[inline(always)]
    fn set(&self, offset: u64, length: u64) {
        let (word, bits) =
            (&self.words_from(offset)[0], u64::MAX >> (WORD_BYTES - length) << (offset % WORD_BYTES));
        if word.load(Relaxed) & bits != bits {
            word.fetch_or(bits, Relaxed);
        }
    }

    fn set_many(&self, mut offset: u64, end: u64) {
        while offset < end {
            let length = (WORD_BYTES - offset % WORD_BYTES).min(end - offset);
            if length < WORD_BYTES {
                self.set(offset, length);
                offset += length;
                continue;
            }
            for word in self.words_from(offset).iter().take(((end - offset) / WORD_BYTES) as usize) {
                if word.load(Relaxed) != u64::MAX {
                    word.store(u64::MAX, Relaxed);
                }
                offset += WORD_BYTES;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_come_back_as_ranges() {
        let area = Area { bytes: 1000..200_000, bitmaps: Default::default() };
        let (footprint, marks) =
            (Footprint(vec![area]), [1000..1004, 1060..1070, 1100..140_001, 199_999..200_000]);
        let mut marker = footprint.marker(Use::WRITE);
        marks.iter().chain([&(8..16)]).for_each(|range| marker.mark(range.start, range.end - range.start));
        assert_eq!(footprint.touched().collect::<Vec<_>>(), [(Use::WRITE, Ranges::from_iter(marks))]);
    }
}
