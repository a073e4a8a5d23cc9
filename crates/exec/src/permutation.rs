//! A seeded order of work-groups or lanes, for `WEFTCL_SHUFFLE`.

/// Maps `0..count` onto itself without a table, as `(step * n + start) % count`. The first never comes first, since most
/// mistakes count on that.
#[derive(Clone, Copy, Debug)]
pub struct Permutation {
    count: u64,
    start: u64,
    step: u64,
}

impl Permutation {
    pub fn new(seed: u64, count: u64) -> Permutation {
        if count < 2 {
            return Permutation { count: 1, start: 0, step: 1 };
        }
        let mut random = fastrand::Rng::with_seed(seed);
        let is_coprime = |&step: &u64| {
            std::iter::successors(Some((count, step)), |&(a, b)| Some((b, a.checked_rem(b)?))).last()
                == Some((1, 0))
        };
        let step = (random.u64(1..count)..count).find(is_coprime).unwrap_or(1);
        Permutation { count, start: random.u64(1..count), step }
    }

    pub fn at(self, place: u64) -> u64 {
        ((u128::from(self.step) * u128::from(place) + u128::from(self.start)) % u128::from(self.count)) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::Permutation;

    #[test]
    fn each_number_comes_once_and_zero_is_not_first() {
        for (seed, count) in (0..20).flat_map(|seed| (1..70).map(move |count| (seed, count))) {
            let order = Permutation::new(seed, count);
            let mut all: Vec<u64> = (0..count).map(|place| order.at(place)).collect();
            assert!(count == 1 || all[0] != 0);
            all.sort_unstable();
            assert!(all.into_iter().eq(0..count));
        }
    }
}
