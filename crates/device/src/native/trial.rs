//! Decides from noisy times which of two forms is faster.
//!
//! Chunks differ in their work, and a thread may lose its CPU at any moment. So each time is only compared with the other
//! side's latest, and the median of those ratios decides.

/// A challenger must take less than this share of the champion's time. A smaller gain may be noise.
pub const WINNING_RATIO: f64 = 0.95;
/// The usual trial has at least so many pairs, and so much time in them.
const PAIRS: usize = 31;
const NANOS: u64 = 10_000_000;
/// A trial ends after this many pairs if they are lopsided, or if it has taken long.
const FEWEST_PAIRS: usize = 7;
const LOPSIDED: f64 = 1.5;
const MOST_NANOS: u64 = 1_000_000_000;
/// A challenger that is this many times slower on two long chunks is dropped at once, since each holds up a launch.
pub const HOPELESS: f64 = 5.0;

#[derive(Clone, Copy, Default)]
pub struct Timing {
    pub nanos: u64,
    pub items: u64,
}

impl Timing {
    pub fn picos_per_item(self) -> u64 {
        (self.nanos.saturating_mul(1000) / self.items.max(1)).max(1)
    }

    fn over(self, other: Timing) -> f64 {
        self.picos_per_item() as f64 / other.picos_per_item() as f64
    }
}

#[derive(Default)]
pub struct Trial {
    /// The unpaired time of the champion, and of the challenger.
    latest: [Option<Timing>; 2],
    /// The challenger's time over the champion's, and the weight of that pair.
    pairs: Vec<(f64, u64)>,
    nanos: u64,
    /// In a strict trial, the sums of all the champion's times and of all the challenger's.
    totals: Option<[Timing; 2]>,
}

impl Trial {
    /// A trial that the challenger must also win in total time. The median misleads if a few chunks do all the work.
    pub fn strict() -> Trial {
        Trial { totals: Some(Default::default()), ..Trial::default() }
    }

    /// Returns the ratio of the challenger's time to the champion's, once that is clear.
    pub fn add(&mut self, is_challenger: bool, timing: Timing) -> Option<f64> {
        if let Some(totals) = &mut self.totals {
            let total = &mut totals[usize::from(is_challenger)];
            *total = Timing { nanos: total.nanos + timing.nanos, items: total.items + timing.items };
        }
        let median = self.add_to_pairs(is_challenger, timing)?;
        let Some([champion, challenger]) = self.totals else { return Some(median) };
        let ratio = median.max(challenger.over(champion));
        (ratio >= 1.0 || champion.nanos >= NANOS).then_some(ratio)
    }

    fn add_to_pairs(&mut self, is_challenger: bool, timing: Timing) -> Option<f64> {
        self.latest[usize::from(is_challenger)] = Some(timing);
        let [champion, challenger] = [self.latest[0]?, self.latest[1]?];
        self.latest = [None; 2];
        // Long chunks matter most. Their work-items are the weight, since a time may include a pause.
        self.pairs.push((challenger.over(champion), champion.items.min(challenger.items).max(1)));
        self.nanos += champion.nanos + challenger.nanos;
        let all = |test: fn(f64) -> bool| self.pairs.iter().all(|&(ratio, _)| test(ratio));
        let is_clear = self.pairs.len() >= PAIRS && self.nanos >= NANOS
            || self.pairs.len() >= 2 && self.nanos >= 2 * NANOS && all(|it| it > HOPELESS)
            || self.pairs.len() >= FEWEST_PAIRS
                && (self.nanos >= MOST_NANOS || all(|it| it > LOPSIDED) || all(|it| it < 1.0 / LOPSIDED));
        is_clear.then(|| self.median())
    }

    fn median(&mut self) -> f64 {
        self.pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut rest = self.pairs.iter().map(|&(_, weight)| weight).sum::<u64>() / 2;
        let middle = self
            .pairs
            .iter()
            .find(|&&(_, weight)| rest.checked_sub(weight).map(|left| rest = left).is_none());
        middle.map_or(1.0, |&(ratio, _)| ratio)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict on a challenger that truly takes `ratio` of the time, and the chunks that it took.
    fn verdict(seed: u64, ratio: f64) -> (f64, u64) {
        let (mut random, mut trial) = (fastrand::Rng::with_seed(seed), Trial::default());
        let mut chunk = |number: u64| {
            // The work grows from chunk to chunk, and one chunk in ten is interrupted.
            let (is_challenger, pause) = (random.bool(), if random.u8(..10) == 0 { 3_000_000 } else { 0 });
            let nanos = (100_000 + 500 * number) as f64 * if is_challenger { ratio } else { 1.0 };
            let nanos = (nanos * (0.9 + random.f64() / 5.0)) as u64 + pause;
            Some((trial.add(is_challenger, Timing { nanos, items: 4096 })?, number))
        };
        (0..).find_map(&mut chunk).unwrap()
    }

    #[test]
    fn noise_does_not_hide_the_faster_form() {
        for seed in 0..200 {
            assert!(verdict(seed, 0.8).0 < WINNING_RATIO && verdict(seed, 1.1).0 > WINNING_RATIO, "{seed}");
        }
    }

    #[test]
    fn a_hopeless_form_is_soon_dropped() {
        assert!((0..200).map(|seed| verdict(seed, 50.0).1).sum::<u64>() / 200 < 30);
    }

    #[test]
    fn a_hopeless_form_gets_only_two_long_chunks() {
        let mut trial = Trial::default();
        let verdicts = [(); 2].map(|()| {
            trial.add(false, Timing { nanos: 1_000_000, items: 64 });
            trial.add(true, Timing { nanos: 30_000_000, items: 64 })
        });
        assert_eq!(verdicts, [None, Some(30.0)]);
    }

    #[test]
    fn a_strict_trial_is_not_won_on_chunks_that_return_at_once() {
        let verdict = |mut trial: Trial, long_nanos: u64| {
            (0..).find_map(|turn| {
                let [champion, challenger] =
                    if turn % 20 == 19 { [500_000, long_nanos] } else { [2_000, 1_000] };
                trial.add(false, Timing { nanos: champion, items: 64 });
                trial.add(true, Timing { nanos: challenger, items: 64 })
            })
        };
        assert_eq!(verdict(Trial::default(), 10_000_000), Some(0.5));
        assert!(verdict(Trial::strict(), 10_000_000) > Some(10.0));
        assert_eq!(verdict(Trial::strict(), 250_000), Some(0.5));
    }
}
