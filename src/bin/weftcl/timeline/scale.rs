//! Maps time to a picture's width. Long stretches in which nothing runs get only a narrow band.

use std::ops::Range;

/// A pause is cut if it is longer than this part of the time that is left.
const LONGEST_PAUSE: f64 = 0.25;
const MOST_CUTS: usize = 6;
/// The part of the width that a cut keeps.
const BAND: f64 = 0.02;

pub struct Scale {
    pub whole: Range<f64>,
    /// In their order.
    pub cuts: Vec<Range<f64>>,
    /// The time outside them.
    pub shown: f64,
}

impl Scale {
    /// There is at least one stretch in which something runs.
    pub fn new(mut busy: Vec<Range<f64>>) -> Scale {
        busy.sort_by(|a, b| a.start.total_cmp(&b.start));
        let (start, mut pauses) = (busy[0].start, Vec::new());
        let end = busy.iter().fold(start + 0.001, |end, next| {
            pauses.extend((next.start > end).then_some(end..next.start));
            end.max(next.end)
        });
        pauses.sort_by(|a, b| (b.end - b.start).total_cmp(&(a.end - a.start)));
        let mut scale = Scale { whole: start..end, cuts: Vec::new(), shown: end - start };
        for pause in pauses.into_iter().take(MOST_CUTS) {
            if pause.end - pause.start > LONGEST_PAUSE * scale.shown {
                scale.shown -= pause.end - pause.start;
                scale.cuts.push(pause);
            }
        }
        scale.cuts.sort_by(|a, b| a.start.total_cmp(&b.start));
        scale
    }

    /// From 0 to 1.
    pub fn place(&self, time: f64) -> f64 {
        let passed = |stretch: &Range<f64>| time.clamp(stretch.start, stretch.end) - stretch.start;
        let hidden: f64 = self.cuts.iter().map(passed).sum();
        let bands: f64 = self.cuts.iter().map(|cut| passed(cut) / (cut.end - cut.start)).sum();
        (passed(&self.whole) - hidden) / self.shown * (1.0 - BAND * self.cuts.len() as f64) + BAND * bands
    }

    /// The stretches between the cuts.
    pub fn parts(&self) -> impl Iterator<Item = Range<f64>> {
        let starts = [self.whole.start].into_iter().chain(self.cuts.iter().map(|cut| cut.end));
        starts
            .zip(self.cuts.iter().map(|cut| cut.start).chain([self.whole.end]))
            .map(|(start, end)| start..end)
    }
}
