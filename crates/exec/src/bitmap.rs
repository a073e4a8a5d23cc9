//! A set of numbers as bits. It grows by pages, so that a few members of a large range stay cheap.

use std::ops::Range;

const WORD_BITS: u64 = u64::BITS as u64;
const PAGE_WORDS: usize = 256;
const PAGE_BITS: u64 = PAGE_WORDS as u64 * WORD_BITS;

/// Little-endian words.
type Page = [[u8; 8]; PAGE_WORDS];

#[derive(Debug, Default)]
pub struct Bitmap(Vec<Option<Box<Page>>>);

/// Sets bits below a bound that is fixed beforehand.
pub struct BitmapWriter<'a>(&'a mut [Option<Box<Page>>]);

impl BitmapWriter<'_> {
    /// Stores hold up the loads behind them, so it changes one byte, and only if it must.
    #[inline(always)]
    pub fn set(&mut self, bit: u64) {
        let byte = &mut self.page_of(bit).as_flattened_mut()[(bit % PAGE_BITS / 8) as usize];
        if *byte & 1 << (bit % 8) == 0 {
            *byte |= 1 << (bit % 8);
        }
    }

    /// Adds `first + lane * step` for each lane of the mask. It stays out of line, so that its loop needs no stack.
    #[inline(never)]
    pub fn set_lanes(&mut self, first: u64, step: i64, mut lanes: u32) {
        let bit_of = |lanes: u32| first.wrapping_add_signed(step.wrapping_mul(lanes.trailing_zeros().into()));
        while lanes != 0 {
            let number = bit_of(lanes) / PAGE_BITS;
            let page = self.page_of(bit_of(lanes)).as_flattened_mut();
            while lanes != 0 && bit_of(lanes) / PAGE_BITS == number {
                page[(bit_of(lanes) % PAGE_BITS / 8) as usize] |= 1 << (bit_of(lanes) % 8);
                lanes &= lanes - 1;
            }
        }
    }

    #[inline(always)]
    pub fn set_all(&mut self, Range { mut start, end }: Range<u64>) {
        while start < end {
            let length = (WORD_BITS - start % WORD_BITS).min(end - start);
            let bits = u64::MAX >> (WORD_BITS - length) << (start % WORD_BITS);
            let word = &mut self.page_of(start)[(start % PAGE_BITS / WORD_BITS) as usize];
            *word = (u64::from_le_bytes(*word) | bits).to_le_bytes();
            start += length;
        }
    }

    #[inline(always)]
    fn page_of(&mut self, bit: u64) -> &mut Page {
        #[cold]
        fn blank() -> Box<Page> {
            Box::new([[0; 8]; PAGE_WORDS])
        }
        self.0[(bit / PAGE_BITS) as usize].get_or_insert_with(blank)
    }
}

impl Bitmap {
    pub fn below(&mut self, bound: u64) -> BitmapWriter<'_> {
        let pages = bound.div_ceil(PAGE_BITS) as usize;
        if self.0.len() < pages {
            self.0.resize(pages, None);
        }
        BitmapWriter(&mut self.0)
    }

    pub fn merge(&mut self, other: Bitmap) {
        self.0.resize(self.0.len().max(other.0.len()), None);
        for (ours, theirs) in self.0.iter_mut().zip(other.0) {
            match (ours.as_mut(), theirs) {
                (Some(ours), Some(theirs)) => ours
                    .as_flattened_mut()
                    .iter_mut()
                    .zip(theirs.as_flattened())
                    .for_each(|(byte, bits)| *byte |= bits),
                (None, theirs) => *ours = theirs,
                (Some(_), None) => {}
            }
        }
    }

    /// The members in rising order. A run ends where a word does.
    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        let pages = (0..).zip(&self.0).filter_map(|(number, page)| Some((number, page.as_ref()?)));
        let words = pages.flat_map(|(number, page)| {
            (number * PAGE_WORDS as u64..).zip(page.iter().copied().map(u64::from_le_bytes))
        });
        words.flat_map(|(number, mut bits)| {
            std::iter::from_fn(move || {
                let first = (bits != 0).then(|| bits.trailing_zeros())?;
                let end = first + (bits >> first).trailing_ones();
                bits &= u64::MAX.checked_shl(end).unwrap_or(0);
                Some(number * WORD_BITS + u64::from(first)..number * WORD_BITS + u64::from(end))
            })
        })
    }
}
