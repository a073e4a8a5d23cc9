//! A set of numbers as bits. It grows by pages, so that a few members of a large range stay cheap.

use std::ops::Range;

const WORD_BITS: u64 = u64::BITS as u64;
const PAGE_WORDS: usize = 256;
const PAGE_BITS: u64 = PAGE_WORDS as u64 * WORD_BITS;

#[derive(Debug, Default)]
pub struct Bitmap(Vec<Option<Box<[u64; PAGE_WORDS]>>>);

impl Bitmap {
    #[inline(always)]
    pub fn set(&mut self, bit: u64) {
        self.set_in_word_of(bit, 1 << (bit % WORD_BITS));
    }

    pub fn set_all(&mut self, Range { mut start, end }: Range<u64>) {
        while start < end {
            let length = (WORD_BITS - start % WORD_BITS).min(end - start);
            self.set_in_word_of(start, u64::MAX >> (WORD_BITS - length) << (start % WORD_BITS));
            start += length;
        }
    }

    #[inline(always)]
    fn set_in_word_of(&mut self, bit: u64, bits: u64) {
        let (page, word) = ((bit / PAGE_BITS) as usize, (bit % PAGE_BITS / WORD_BITS) as usize);
        match self.0.get_mut(page) {
            Some(Some(page)) => page[word] |= bits,
            _ => self.add_page(page)[word] = bits,
        }
    }

    #[cold]
    fn add_page(&mut self, page: usize) -> &mut [u64; PAGE_WORDS] {
        self.0.resize(self.0.len().max(page + 1), None);
        self.0[page].insert(Box::new([0; PAGE_WORDS]))
    }

    pub fn merge(&mut self, other: Bitmap) {
        self.0.resize(self.0.len().max(other.0.len()), None);
        for (ours, theirs) in self.0.iter_mut().zip(other.0) {
            match (ours.as_mut(), theirs) {
                (Some(ours), Some(theirs)) => {
                    ours.iter_mut().zip(*theirs).for_each(|(word, bits)| *word |= bits)
                }
                (None, theirs) => *ours = theirs,
                (Some(_), None) => {}
            }
        }
    }

    /// The members in rising order. A run ends where a word does.
    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        let pages = (0..).zip(&self.0).filter_map(|(number, page)| Some((number, page.as_ref()?)));
        let words = pages.flat_map(|(number, page)| (number * PAGE_WORDS as u64..).zip(page.iter().copied()));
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
