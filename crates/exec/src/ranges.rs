//! Sets of numbers that mostly come in long runs: the bytes that a command touched, the commands before it.
//!
//! A set is built once, from up to millions of ranges that are nearly sorted. A vector does that in one pass, where
//! `rangemap` would search its tree for each range.

use std::ops::Range;

/// Sorted, and no range is empty or touches the next.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RangeSet(Vec<Range<u64>>);

impl RangeSet {
    pub fn iter(&self) -> impl Iterator<Item = Range<u64>> {
        self.0.iter().cloned()
    }

    pub fn count(&self) -> u64 {
        self.iter().map(|range| range.end - range.start).sum()
    }

    /// From the lowest member to the highest.
    pub fn hull(&self) -> Option<Range<u64>> {
        Some(self.0.first()?.start..self.0.last()?.end)
    }

    /// The parts that lie inside `window`.
    pub fn within(&self, window: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let rest = self.0[self.0.partition_point(|range| range.end <= window.start)..].iter();
        rest.take_while(move |range| range.start < window.end)
            .map(move |range| range.start.max(window.start)..range.end.min(window.end))
    }

    pub fn covers(&self, range: Range<u64>) -> bool {
        self.within(range.clone()).next() == Some(range)
    }

    pub fn contains(&self, number: u64) -> bool {
        self.covers(number..number + 1)
    }

    pub fn intersection(&self, other: &RangeSet) -> RangeSet {
        let (fewer, more) = if self.0.len() < other.0.len() { (self, other) } else { (other, self) };
        RangeSet(fewer.iter().flat_map(|range| more.within(range)).collect())
    }
}

impl FromIterator<Range<u64>> for RangeSet {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> RangeSet {
        let (mut list, mut is_tidy) = (Vec::<Range<u64>>::new(), true);
        ranges.into_iter().filter(|range| !range.is_empty()).for_each(|range| match list.last_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            last => {
                is_tidy &= last.is_none_or(|last| last.end < range.start);
                list.push(range);
            }
        });
        if is_tidy {
            return RangeSet(list);
        }
        list.sort_by_key(|range| range.start);
        list.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        RangeSet(list)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_merge_and_intersect() {
        let set = RangeSet::from_iter([8..12, 0..2, 2..4, 9..10, 6..6]);
        assert_eq!(set.0, [0..4, 8..12]);
        assert!(set.covers(1..4) && !set.covers(3..9) && !set.contains(4));
        assert_eq!(set.intersection(&RangeSet::from_iter([3..9, 11..20])).0, [3..4, 8..9, 11..12]);
    }
}
