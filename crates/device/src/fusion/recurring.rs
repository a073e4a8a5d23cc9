//! Remembers what was made for recent keys. Nothing is made for a key until it has recurred, and has cost some time.

use std::collections::VecDeque;

use parking_lot::Mutex;

const REMEMBERED: usize = 64;

/// The latest key comes first.
pub struct Recurring<K, V>(VecDeque<Entry<K, V>>);

struct Entry<K, V> {
    key: K,
    nanos: u64,
    /// The inner option is empty if nothing can be made.
    made: Option<Option<V>>,
}

impl<K, V> Default for Recurring<K, V> {
    fn default() -> Self {
        Recurring(VecDeque::new())
    }
}

impl<K: Clone + PartialEq, V: Clone> Recurring<K, V> {
    /// Adds `nanos` to the key's time, and gives what `make` makes once that is `least` or more.
    pub fn get(
        this: &Mutex<Self>,
        key: &K,
        nanos: u64,
        least: u64,
        make: impl FnOnce() -> Option<V>,
    ) -> Option<Option<V>> {
        // After a fork the lock may never come free.
        let entries = &mut this.try_lock()?.0;
        let known =
            entries.iter().position(|entry| entry.key == *key).and_then(|place| entries.remove(place));
        let has_recurred = known.is_some();
        let mut entry = known.unwrap_or_else(|| Entry { key: key.clone(), nanos: 0, made: None });
        entry.nanos = entry.nanos.saturating_add(nanos);
        if entry.made.is_none() && has_recurred && entry.nanos >= least {
            entry.made = Some(make());
        }
        let made = entry.made.clone();
        entries.truncate(REMEMBERED - 1);
        entries.push_front(entry);
        made
    }
}
