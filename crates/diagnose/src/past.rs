//! Happens-before sets of operations, and a numbering of operations that keeps such sets compact.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use weftcl_exec::RangeSet;

use super::operation::Operation;

/// A key is a strand's number, followed by this many bits for the position in that strand.
const PLACE_BITS: u32 = 36;
/// Strands below this number are queues. The others are chains of events.
const FIRST_CHAIN: u64 = 1 << 27;
const MOST_CHAINS: u64 = 64;

#[derive(Clone, Default)]
pub struct Past {
    /// It has all operations up to this number. The host had seen them all end before the next was made.
    floor: u64,
    /// The keys of later ones.
    keys: Arc<RangeSet>,
}

impl Past {
    pub fn up_to(floor: u64) -> Past {
        Past { floor, ..Past::default() }
    }

    pub fn union(parts: impl Iterator<Item = Past>) -> Past {
        let mut parts: Vec<_> = parts.collect();
        let floor = parts.iter().map(|part| part.floor).max().unwrap_or(0);
        parts.retain(|part| part.floor == floor);
        parts.dedup_by(|a, b| Arc::ptr_eq(&a.keys, &b.keys));
        Past { floor, keys: Arc::new(parts.iter().flat_map(|part| part.keys.iter()).collect()) }
    }

    /// Returns the set of the operation with this key and all those up to this set's floor.
    pub fn only(&self, key: u64) -> Past {
        Past { floor: self.floor, keys: Arc::new(std::iter::once(key..key + 1).collect()) }
    }

    pub fn floor(&self) -> Past {
        Past::up_to(self.floor)
    }

    pub fn has(&self, operation: &Operation) -> bool {
        operation.label.number <= self.floor || self.keys.contains(operation.key)
    }

    pub fn count(&self) -> u64 {
        self.floor + self.keys.count()
    }
}

/// Gives consecutive keys to a *strand*, a sequence of operations that follow each other, so that a past needs one
/// range for each strand. The numbering restarts with each floor.
#[derive(Default)]
pub struct Strands {
    /// Queue zero stands for user events.
    queue_lengths: FxHashMap<u64, u64>,
    /// The chains of events in out-of-order queues: the key of each one's last operation, by that one's number.
    tails: FxHashMap<u64, u64>,
}

impl Strands {
    pub fn next_in_queue(&mut self, queue: u64) -> u64 {
        let length = self.queue_lengths.entry(queue).or_default();
        *length += 1;
        queue << PLACE_BITS | *length
    }

    pub fn next_in_chain(&mut self, number: u64, predecessors: &[Arc<Operation>]) -> Option<u64> {
        let tail = predecessors.iter().rev().find_map(|earlier| self.tails.remove(&earlier.label.number));
        let chains = self.tails.len() as u64;
        let start = (!predecessors.is_empty() && chains < MOST_CHAINS)
            .then_some((FIRST_CHAIN + chains) << PLACE_BITS);
        let key = tail.or(start)? + 1;
        self.tails.insert(number, key);
        Some(key)
    }
}
