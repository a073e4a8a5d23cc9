//! Weighs the time that a kernel's chains cost against the time that they save.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

/// A chunk that runs ahead is taken to save this fraction of its time.
const SAVING_DIVISOR: u64 = 4;
/// A kernel stops leading chains when it owes this much. Running whole then pays off a small share of its time.
const MOST_DEBT_NANOS: i64 = 4_000_000;
const REPAYMENT_DIVISOR: u64 = 100;
/// Old gains excuse no more than this.
const MOST_CREDIT_NANOS: i64 = 20_000_000;

/// The balance, in nanoseconds.
#[derive(Default)]
pub struct ChainAccount(AtomicI64);

impl ChainAccount {
    pub fn note(&self, cost_nanos: u64, nanos_ahead: u64) {
        self.add((nanos_ahead / SAVING_DIVISOR) as i64 - cost_nanos as i64);
    }

    /// Whether a launch of this length may take part in a chain.
    pub fn admits(&self, launch_nanos: u64) -> bool {
        let is_in_debt = self.0.load(Relaxed) < -MOST_DEBT_NANOS;
        if is_in_debt {
            self.add((launch_nanos / REPAYMENT_DIVISOR) as i64);
        }
        !is_in_debt
    }

    /// Two threads may lose an update, which only delays a decision.
    fn add(&self, nanos: i64) {
        self.0.store(self.0.load(Relaxed).saturating_add(nanos).min(MOST_CREDIT_NANOS), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::ChainAccount;

    #[test]
    fn chains_that_gain_nothing_are_tried_only_now_and_then() {
        let chained_launches = |nanos_ahead| {
            let account = ChainAccount::default();
            (0..1000)
                .filter(|_| account.admits(1_000_000))
                .map(|_| account.note(100_000, nanos_ahead))
                .count()
        };
        assert_eq!(chained_launches(1_000_000), 1000);
        assert!((50..150).contains(&chained_launches(0)));
    }
}
