//! Holds back the news that a command has ended, so that the host cannot seem to wait for it by luck.
//!
//! What a callback or a status query tells the host orders all that the host enqueues afterwards. A program that only
//! logs it would pass the order check whenever the news came early. One that depends on it merely waits a little.

use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use super::operation::Operation;
use super::past::Past;
use super::state;

/// How many completions are delayed for each channel and kernel or kind of command. Later ones would show the same.
const HELD_OF_A_KIND: usize = 4;
const LONGEST_DELAY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Channel {
    Callback,
    Query,
}

#[derive(Default)]
pub struct News {
    /// The numbers of the commands whose end was held back.
    held: FxHashMap<(Channel, String), FxHashSet<u64>>,
}

impl News {
    /// A command's end is held back once at most.
    pub fn holds_back(&mut self, channel: Channel, ended: &Operation, host: &Past) -> bool {
        if ended.is_user_event() || host.has(ended) {
            return false;
        }
        let held = self.held.entry((channel, ended.label.kind())).or_default();
        held.len() < HELD_OF_A_KIND && held.insert(ended.label.number)
    }
}

/// Blocks until the host has seen the command end in another way, or has had time to go on without knowing.
pub fn delay_callback(ended: &Operation) {
    let start = Instant::now();
    while start.elapsed() < LONGEST_DELAY && !state().host.has(ended) {
        std::thread::sleep(Duration::from_millis(1));
    }
}
