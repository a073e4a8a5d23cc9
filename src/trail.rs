//! Where a command's chunks read or write: a window of bytes that moves by the same step from each to the next.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trail {
    /// The window of chunk zero.
    first: Range<i64>,
    step: i64,
    /// No chunk touches anything outside this.
    within: Range<i64>,
    pub is_write: bool,
}

impl Trail {
    /// No object is this large, and sums of a few such numbers cannot overflow.
    pub const FAR: i64 = 1 << 48;

    /// Every chunk may touch all of `bytes`.
    pub fn still(bytes: Range<i64>, is_write: bool) -> Trail {
        Trail { first: bytes.clone(), step: 0, within: bytes, is_write }
    }

    /// The narrowest trail with a typical step that holds each chunk's bytes. There is at least one chunk.
    pub fn through(chunks: &[Range<i64>], is_write: bool) -> Trail {
        // The outermost chunks are often cut short, by a clamp or by the end of the range.
        let inner = if chunks.len() >= 4 { &chunks[1..chunks.len() - 1] } else { chunks };
        let (distance, steps) = (inner[inner.len() - 1].start - inner[0].start, inner.len() as i64 - 1);
        let step = (distance + distance.signum() * steps / 2) / steps.max(1);
        let moved_back = (0..).zip(chunks).map(|(chunk, bytes)| shifted(bytes, -step * chunk));
        let (first, within) = (moved_back.reduce(hull), chunks.iter().cloned().reduce(hull));
        Trail { first: first.unwrap_or_default(), step, within: within.unwrap_or_default(), is_write }
    }

    /// The same from `origin` on, and cut off outside `bounds`.
    pub fn placed(&self, origin: i64, bounds: &Range<i64>) -> Trail {
        let within = common(&shifted(&self.within, origin), bounds);
        Trail { first: shifted(&self.first, origin), within, ..*self }
    }

    /// One trail for both, if they run side by side.
    pub fn joined(&self, other: &Trail) -> Option<Trail> {
        let first = hull(self.first.clone(), other.first.clone());
        let is_close = length(&first) <= length(&self.first) + length(&other.first) + self.step.abs();
        let within = hull(self.within.clone(), other.within.clone());
        (self.step == other.step && self.is_write == other.is_write && is_close).then_some(Trail {
            first,
            within,
            ..*self
        })
    }

    pub fn all_bytes(&self) -> Range<i64> {
        self.within.clone()
    }

    pub fn bytes_of(&self, chunk: u64) -> Range<i64> {
        common(&shifted(&self.first, self.step * chunk as i64), &self.within)
    }

    /// Whether the order of the two commands can matter.
    pub fn clashes_with(&self, other: &Trail) -> bool {
        (self.is_write || other.is_write) && !common(&self.within, &other.within).is_empty()
    }

    /// Those of `count` chunks that may touch some of `bytes`.
    pub fn chunks_touching(&self, bytes: &Range<i64>, count: u64) -> Range<u64> {
        let bytes = common(bytes, &self.within);
        if bytes.is_empty() {
            return 0..0;
        }
        // The window must have moved by more than the first of these, and by less than the second.
        let (least, most) = (bytes.start - self.first.end, bytes.end - self.first.start);
        let (least, most) = if self.step < 0 { (-most, -least) } else { (least, most) };
        let cut = |chunk: i64| chunk.clamp(0, count as i64) as u64;
        match self.step.abs() {
            0 => 0..count,
            step => cut(least.div_euclid(step) + 1)..cut((most - 1).div_euclid(step) + 1),
        }
    }
}

fn length(bytes: &Range<i64>) -> i64 {
    bytes.end - bytes.start
}

fn shifted(bytes: &Range<i64>, distance: i64) -> Range<i64> {
    bytes.start + distance..bytes.end + distance
}

fn common(a: &Range<i64>, b: &Range<i64>) -> Range<i64> {
    a.start.max(b.start)..a.end.min(b.end)
}

pub fn hull(a: Range<i64>, b: Range<i64>) -> Range<i64> {
    a.start.min(b.start)..a.end.max(b.end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trail_holds_its_chunks_and_finds_exactly_those_that_touch_a_range() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5_000 {
            let (step, count) = (random.i64(-9..10), random.u64(1..12));
            let chunks = Vec::from_iter((0..count as i64).map(|chunk| {
                let start = step * chunk + random.i64(-3..4);
                start..start + random.i64(1..9)
            }));
            let trail = Trail::through(&chunks, false);
            for (chunk, bytes) in (0..).zip(&chunks) {
                assert_eq!(common(bytes, &trail.bytes_of(chunk)), *bytes, "{chunks:?}");
            }
            let start = random.i64(-60..60);
            let bytes = start..start + random.i64(0..20);
            let touching = (0..count).filter(|&chunk| !common(&trail.bytes_of(chunk), &bytes).is_empty());
            assert!(touching.eq(trail.chunks_touching(&bytes, count)), "{trail:?} {bytes:?}");
        }
    }

    #[test]
    fn a_clamp_at_the_ends_does_not_bend_the_step() {
        let chunks =
            Vec::from_iter((0..8).map(|chunk| (chunk * 100 - 10).max(0)..(chunk * 100 + 110).min(800)));
        assert_eq!(Trail::through(&chunks, false).chunks_touching(&(300..400), 8), 2..5);
    }
}
