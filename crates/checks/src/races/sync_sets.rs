//! Tracks which work-groups could have synchronised: those that have used an atomic in common, directly or not.

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum SyncMember {
    Unit(u64),
    Address(u64),
}

/// A forest of disjoint sets.
#[derive(Default)]
pub struct SyncSets {
    parents: FxHashMap<SyncMember, SyncMember>,
    /// For a root, a bound on its tree's height, which keeps that logarithmic.
    heights: FxHashMap<SyncMember, u8>,
}

impl SyncSets {
    pub fn join(&mut self, unit: u64, address: u64) {
        let mut roots = [SyncMember::Address(address), SyncMember::Unit(unit)].map(|member| {
            let root = self.root(member);
            (root, self.heights.get(&root).copied().unwrap_or(0))
        });
        roots.sort_by_key(|&(_, height)| height);
        let [(lower, height), (higher, other_height)] = roots;
        if lower != higher {
            self.parents.insert(lower, higher);
            self.heights.insert(higher, other_height.max(height + 1));
        }
    }

    pub fn connect(&self, unit: u64, other: u64) -> bool {
        self.root(SyncMember::Unit(unit)) == self.root(SyncMember::Unit(other))
    }

    /// Estimates the memory used.
    pub fn bytes(&self) -> u64 {
        64 * (self.parents.len() + self.heights.len()) as u64
    }

    fn root(&self, mut member: SyncMember) -> SyncMember {
        while let Some(&parent) = self.parents.get(&member) {
            member = parent;
        }
        member
    }
}
