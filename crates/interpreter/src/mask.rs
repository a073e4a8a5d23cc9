//! Represents sets of lanes.

use std::ops::{BitAnd, BitOrAssign, Not};

use weftcl_ir::SubGroup;

use super::{MAX_LANES, STRIP};

const WORDS: usize = MAX_LANES / 64;

/// A bit for each lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mask([u64; WORDS]);

/// The positions of the set bits, from the lowest.
#[derive(Clone, Copy)]
pub struct SetBits(pub u32);

impl Iterator for SetBits {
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
        Mask::from_strips(|strip| ((1u64 << lanes.saturating_sub(strip * STRIP).min(STRIP)) - 1) as u32)
    }

    #[inline(always)]
    pub fn from_strips(lanes_of: impl Fn(usize) -> u32) -> Mask {
        let mut mask = Mask::default();
        for word in 0..WORDS {
            mask.0[word] = u64::from(lanes_of(2 * word)) | u64::from(lanes_of(2 * word + 1)) << STRIP;
        }
        mask
    }

    /// The lanes of one strip.
    #[inline(always)]
    pub fn strip(&self, strip: usize) -> u32 {
        (self.0[strip / 2 % WORDS] >> (strip % 2 * STRIP)) as u32
    }

    #[inline(always)]
    pub fn contains(&self, lane: usize) -> bool {
        self.0[lane / 64 % WORDS] >> (lane % 64) & 1 != 0
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    /// A bit for each strip that has a lane.
    #[inline(always)]
    pub fn strips(&self) -> u32 {
        (0..2 * WORDS).fold(0, |strips, strip| strips | u32::from(self.strip(strip) != 0) << strip)
    }

    /// All lanes of the sub-groups that have a lane here.
    pub fn whole_sub_groups(&self, size: usize) -> Mask {
        let sub_groups = (0..64).step_by(size).map(|start| SubGroup::full_ballot(size) << start);
        Mask(self.0.map(|word| sub_groups.clone().filter(|lanes| word & lanes != 0).sum()))
    }

    #[inline(always)]
    fn combine(mut self, other: Mask, op: impl Fn(u64, u64) -> u64) -> Mask {
        (0..WORDS).for_each(|word| self.0[word] = op(self.0[word], other.0[word]));
        self
    }
}

impl BitAnd for Mask {
    type Output = Mask;

    #[inline(always)]
    fn bitand(self, other: Mask) -> Mask {
        self.combine(other, |a, b| a & b)
    }
}

impl BitOrAssign for Mask {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Mask) {
        *self = self.combine(other, |a, b| a | b);
    }
}

impl Not for Mask {
    type Output = Mask;

    #[inline(always)]
    fn not(self) -> Mask {
        self.combine(self, |word, _| !word)
    }
}

/// The active lanes, with precomputed facts about them that steps need.
#[derive(Clone, Copy, Debug, Default)]
pub struct ActiveLanes {
    pub mask: Mask,
    pub strips: u32,
    pub count: usize,
    pub first: usize,
    pub last: usize,
    /// The column and row at which a rectangle around the lanes starts.
    pub corner: [usize; 2],
    /// The distances from there to the rectangle's last column and row.
    pub reach: [usize; 2],
}

impl ActiveLanes {
    /// `mask` is not empty, and the batch has rows of `width` lanes.
    #[inline(always)]
    pub fn new(mask: Mask, width: usize) -> ActiveLanes {
        ActiveLanes::among(mask, mask.strips(), width)
    }

    /// The same, given the mask's strips.
    #[inline(always)]
    pub fn among(mask: Mask, strips: u32, width: usize) -> ActiveLanes {
        let (low, high) = (strips.trailing_zeros() as usize, (strips | 1).ilog2() as usize);
        let first = low * STRIP + mask.strip(low).trailing_zeros() as usize;
        let last = high * STRIP + (mask.strip(high) | 1).ilog2() as usize;
        let mut count = 0;
        for word in low / 2..high / 2 + 1 {
            count += mask.0[word % WORDS].count_ones() as usize;
        }
        let row_of = |lane: usize| if lane < width { 0 } else { (lane as u32 / width as u32) as usize };
        let (corner, reach) = match (row_of(first), row_of(last)) {
            (top, bottom) if top == bottom => ([first - top * width, top], [last - first, 0]),
            (top, bottom) => ([0, top], [width - 1, bottom - top]),
        };
        ActiveLanes { mask, strips, count, first, last, corner, reach }
    }

    /// Parts the lanes into those that `truth` gives for each word of 64, and the others. Each comes with its strips.
    #[inline(always)]
    pub fn part(&self, truth: impl Fn(usize) -> u64) -> [(Mask, u32); 2] {
        let mut parts = [(Mask::default(), 0); 2];
        for word in self.first / 64..self.last / 64 + 1 {
            let (active, truth) = (self.mask.0[word % WORDS], truth(word));
            for ((mask, strips), lanes) in parts.iter_mut().zip([active & truth, active & !truth]) {
                mask.0[word % WORDS] = lanes;
                *strips |= (u32::from(lanes as u32 != 0) | u32::from(lanes >> STRIP != 0) << 1) << (2 * word);
            }
        }
        parts
    }

    pub fn rectangle_size(&self) -> usize {
        (self.reach[0] + 1) * (self.reach[1] + 1)
    }

    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize)) {
        for word in self.first / 64..=self.last / 64 {
            let mut lanes = self.mask.0[word % WORDS];
            while lanes != 0 {
                visit(word * 64 + lanes.trailing_zeros() as usize);
                lanes &= lanes - 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rectangle_holds_the_active_lanes() {
        let within_a_row = ActiveLanes::new(Mask::first(40) & !Mask::first(35), 16);
        assert_eq!((within_a_row.corner, within_a_row.reach, within_a_row.count), ([3, 2], [4, 0], 5));
        let with_holes =
            ActiveLanes::new(Mask::from_strips(|strip| [1 << 24, 0, 1].get(strip).copied().unwrap_or(0)), 16);
        assert_eq!((with_holes.corner, with_holes.reach, with_holes.count), ([0, 1], [15, 3], 2));
    }
}
