//! Finds the later commands that may use a command's bytes and do not wait for it. The shuffle runs those first.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use weftcl_runtime::{Action, Command};

use super::operation::Operation;

/// How many of the commands before it a new one is compared with.
const WINDOW: usize = 256;
const MOST_RIVALS: usize = 8;

/// Ranges of memory, and whether each may be written.
type Claims = Vec<(Range<u64>, bool)>;

#[derive(Default)]
pub struct Rivals {
    recent: VecDeque<(Arc<Operation>, Claims)>,
    /// The rivals of each unfinished command, by its number.
    later: FxHashMap<u64, Vec<Arc<Operation>>>,
}

impl Rivals {
    pub fn submitted(&mut self, operation: &Arc<Operation>, command: &Command) {
        let claims: Claims = match command.action() {
            Action::Declared(declared) => declared
                .1
                .touches
                .iter()
                .filter_map(|touch| Some((touch.bytes.hull()?, touch.how.is_write)))
                .collect(),
            // What a kernel does with its arguments shows only when it runs.
            Action::Launch(_) => {
                operation.label.arguments.iter().map(|(bytes, _)| (bytes.clone(), true)).collect()
            }
            _ => return,
        };
        let clashes = |(bytes, is_write): &(Range<u64>, bool)| {
            claims
                .iter()
                .any(|(own, writes)| (*is_write || *writes) && own.start < bytes.end && bytes.start < own.end)
        };
        let past = operation.past();
        for (earlier, _) in
            self.recent.iter().filter(|(earlier, theirs)| !past.has(earlier) && theirs.iter().any(clashes))
        {
            let rivals = self.later.entry(earlier.label.number).or_default();
            rivals.extend((rivals.len() < MOST_RIVALS).then(|| operation.clone()));
        }
        self.recent.push_back((operation.clone(), claims));
        self.recent.drain(..self.recent.len().saturating_sub(WINDOW));
    }

    pub fn ended(&mut self, number: u64) {
        self.later.remove(&number);
        if let Ok(place) = self.recent.binary_search_by_key(&number, |(operation, _)| operation.label.number)
        {
            self.recent.remove(place);
        }
    }

    pub fn of(&self, number: u64) -> impl Iterator<Item = &Arc<Operation>> {
        self.later.get(&number).into_iter().flatten().filter(|rival| !rival.has_ended())
    }
}
