//! Memory that nothing uses, kept because it will probably be needed again. One cap covers all of it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use once_cell::sync::Lazy;
use parking_lot::Mutex;
use weftcl_host::os;
use weftcl_host::os::PerProcess;

static CAP: Lazy<u64> = Lazy::new(|| ((256 + 32 * os::cpu_count() as u64) << 20).min(os::memory_bytes() / 8));

/// Holds one idle value, which the reserve evicts when newer ones need the room. Taking it out and putting it back
/// touches nothing that other threads use, unless its size has changed.
#[repr(align(128))]
pub struct Spare<T>(Mutex<(Option<T>, Option<Reservation>)>);

impl<T: Send + 'static> Spare<T> {
    pub fn empty() -> Arc<Spare<T>> {
        Arc::new(Spare(Mutex::new((None, None))))
    }

    #[inline]
    pub fn take(&self) -> Option<T> {
        // After a fork the lock may never come free.
        self.0.try_lock()?.0.take()
    }

    pub fn is_evicted(&self) -> bool {
        self.0.try_lock().is_some_and(|contents| contents.1.is_none())
    }

    /// Stores a value, or returns it if there already is one. A value larger than half the reserve is dropped.
    #[inline]
    pub fn keep(self: &Arc<Self>, thing: T, bytes: u64) -> Result<(), T> {
        let Some(mut contents) = self.0.try_lock().filter(|contents| contents.0.is_none()) else {
            return Err(thing);
        };
        if bytes > *CAP / 2 {
            return Ok(());
        }
        contents.0 = Some(thing);
        if contents.1.as_ref().is_none_or(|lease| lease.bytes != bytes) {
            contents.1 = Some(Reservation::new(bytes, Arc::downgrade(self) as Weak<dyn Evictable>));
            drop(contents);
            shrink_to(*CAP);
        }
        Ok(())
    }
}

trait Evictable: Send + Sync {
    fn evict(&self);
}

impl<T: Send> Evictable for Spare<T> {
    fn evict(&self) {
        let contents = std::mem::take(&mut *self.0.lock());
        drop(contents);
    }
}

#[derive(Default)]
struct Ledger {
    /// The oldest first.
    leases: BTreeMap<u64, (u64, Weak<dyn Evictable>)>,
    bytes: u64,
}

static LEDGER: PerProcess<Mutex<Ledger>> = PerProcess::new(Mutex::default);

struct Reservation {
    number: u64,
    bytes: u64,
}

impl Reservation {
    fn new(bytes: u64, tenant: Weak<dyn Evictable>) -> Reservation {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (number, mut ledger) = (COUNT.fetch_add(1, Relaxed), LEDGER.get().lock());
        ledger.leases.insert(number, (bytes, tenant));
        ledger.bytes += bytes;
        Reservation { number, bytes }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut ledger = LEDGER.get().lock();
        ledger.bytes -= ledger.leases.remove(&self.number).map_or(0, |(bytes, _)| bytes);
    }
}

/// Frees the whole reserve. Call it when memory has run out.
pub fn empty_reserve() {
    shrink_to(0);
}

/// Drops the oldest things until at most `bytes` are left.
fn shrink_to(bytes: u64) {
    let oldest = || {
        let mut ledger = LEDGER.get().lock();
        let (_, (freed, tenant)) = (ledger.bytes > bytes).then(|| ledger.leases.pop_first())??;
        ledger.bytes -= freed;
        Some(tenant)
    };
    std::iter::from_fn(oldest).filter_map(|tenant| tenant.upgrade()).for_each(|tenant| tenant.evict());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_things_make_room() {
        let spares = [(); 4].map(|()| Spare::empty());
        spares.iter().zip(0..).for_each(|(spare, number)| spare.keep(number, *CAP / 5 * 2).unwrap());
        assert_eq!(spares.each_ref().map(|spare| spare.take()), [None, None, Some(2), Some(3)]);
        spares[0].keep(4, *CAP).unwrap();
        assert_eq!(spares[0].take(), None);
    }
}
