//! Sets of lanes.

use std::ops::{BitAnd, BitOrAssign, Not};

use super::{CHUNK, MAX_CHUNKS};
use crate::ir::SUB_GROUP_SIZE;

/// A bit for each lane, in a word for each chunk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mask(pub [u32; MAX_CHUNKS]);

/// The positions of the set bits, from the lowest.
#[derive(Clone, Copy)]
pub struct Bits(pub u32);

impl Iterator for Bits {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let position = (self.0 != 0).then_some(self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(position)
    }
}

impl Mask {
    pub fn first(lanes: usize) -> Mask {
        Mask(std::array::from_fn(|chunk| {
            ((1u64 << lanes.saturating_sub(chunk * CHUNK).min(CHUNK)) - 1) as u32
        }))
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        *self == Mask::default()
    }

    /// A bit for each chunk that has a lane.
    #[inline(always)]
    pub fn chunks(&self) -> u8 {
        (0..MAX_CHUNKS).fold(0, |chunks, chunk| chunks | u8::from(self.0[chunk] != 0) << chunk)
    }

    /// All lanes of the sub-groups that have a lane here.
    pub fn whole_sub_groups(&self) -> Mask {
        let sub_groups = (0..CHUNK).step_by(SUB_GROUP_SIZE).map(|start| ((1 << SUB_GROUP_SIZE) - 1) << start);
        Mask(self.0.map(|word| sub_groups.clone().filter(|lanes| word & lanes != 0).sum()))
    }
}

impl BitAnd for Mask {
    type Output = Mask;

    #[inline(always)]
    fn bitand(self, other: Mask) -> Mask {
        Mask(std::array::from_fn(|chunk| self.0[chunk] & other.0[chunk]))
    }
}

impl BitOrAssign for Mask {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Mask) {
        self.0 = std::array::from_fn(|chunk| self.0[chunk] | other.0[chunk]);
    }
}

impl Not for Mask {
    type Output = Mask;

    #[inline(always)]
    fn not(self) -> Mask {
        Mask(self.0.map(|word| !word))
    }
}

/// The lanes that are running, with what instructions want to know of them worked out once.
#[derive(Clone, Copy, Debug, Default)]
pub struct Active {
    pub mask: Mask,
    pub chunks: u8,
    pub first: usize,
    pub last: usize,
    /// Whether every lane from `first` to `last` is active.
    pub is_dense: bool,
    /// The column and row at which a rectangle around the lanes starts.
    pub corner: [usize; 2],
    /// The distances from there to the rectangle's last column and row.
    pub reach: [usize; 2],
}

impl Active {
    /// `mask` is not empty, and the batch has rows of `width` lanes.
    #[inline]
    pub fn new(mask: Mask, width: usize) -> Active {
        let chunks = mask.chunks();
        let (low, high) = (chunks.trailing_zeros() as usize % MAX_CHUNKS, chunks.max(1).ilog2() as usize);
        let first = low * CHUNK + mask.0[low].trailing_zeros() as usize;
        let last = high * CHUNK + mask.0[high].max(1).ilog2() as usize;
        let is_dense = mask == Mask::first(last + 1) & !Mask::first(first);
        let row_of = |lane: usize| if lane < width { 0 } else { (lane as u32 / width as u32) as usize };
        let (corner, reach) = match (row_of(first), row_of(last)) {
            (top, bottom) if top == bottom => ([first - top * width, top], [last - first, 0]),
            (top, bottom) => ([0, top], [width - 1, bottom - top]),
        };
        Active { mask, chunks, first, last, is_dense, corner, reach }
    }

    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize)) {
        for chunk in Bits(self.chunks.into()) {
            for lane in Bits(self.mask.0[chunk % MAX_CHUNKS]) {
                visit(chunk * CHUNK + lane);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rectangle_holds_the_active_lanes() {
        let within_a_row = Active::new(Mask::first(40) & !Mask::first(35), 16);
        assert_eq!((within_a_row.corner, within_a_row.reach, within_a_row.is_dense), ([3, 2], [4, 0], true));
        let with_holes = Active::new(Mask([0x0100_0000, 0, 1, 0, 0, 0, 0, 0]), 16);
        assert_eq!((with_holes.corner, with_holes.reach, with_holes.is_dense), ([0, 1], [15, 3], false));
    }
}
