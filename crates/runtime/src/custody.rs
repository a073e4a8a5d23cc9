//! Keeps the host from bytes that it can address but has no right to: coarse SVM, device allocations, and memory objects
//! outside a map.
//!
//! When the host regains control and no command is pending, those bytes are *sealed*: saved, and on a stand-in replaced by a
//! pattern. They are compared and put back before the next command uses them. No signal handler is needed.

use std::ops::Range;
use std::sync::{Arc, Weak};

use once_cell::sync::Lazy;
use parking_lot::Mutex;
use weftcl_host::config::settings;
use weftcl_host::os;

use super::observer::Hazard;
use super::{Context, portability, scheduler};

/// What the host sees of bytes that are not its own. As a float it is a NaN, and as an integer or an address far off.
pub const UNDEFINED_BYTES: [u8; 4] = 0xFFB5_A5A5u32.to_le_bytes();
/// Only this much at each end of an object is sealed, which bounds the cost of a wait.
const SEALED_END: usize = 256 << 10;

/// The bytes of one object that the host can address.
pub struct Custody {
    /// The object's address, by which reports name it.
    object: usize,
    bytes: Range<usize>,
    /// The device uses these very bytes, and the host must not see them.
    conceals: bool,
    state: Mutex<Seal>,
    /// Keeps the bytes allocated, unless they are the application's.
    owner: Weak<dyn Send + Sync>,
}

#[derive(Default)]
struct Seal {
    /// The open maps that give the host a right.
    maps: Vec<Range<usize>>,
    saved: Vec<(usize, Vec<u8>)>,
    is_in_use: bool,
}

impl Custody {
    /// # Safety
    /// If it `conceals`, the bytes must be writable while the owner lives.
    pub(super) unsafe fn new(
        object: usize,
        bytes: Range<usize>,
        conceals: bool,
        owner: Weak<dyn Send + Sync>,
    ) -> Arc<Custody> {
        Arc::new(Custody { object, bytes, conceals, state: Mutex::default(), owner })
    }

    pub fn note_map(&self, bytes: Range<usize>) {
        self.state.lock().maps.push(bytes);
    }

    pub fn note_unmap(&self, address: usize) {
        let maps = &mut self.state.lock().maps;
        maps.iter().rposition(|map| map.start == address).map(|place| maps.remove(place));
    }

    fn seal(&self) {
        let (mut seal, Range { start, end }) = (self.state.lock(), self.bytes.clone());
        let Some(_owner) = self.owner.upgrade() else { return };
        let middle = end.min(start + SEALED_END);
        let mut left_out = seal.maps.clone();
        left_out.extend([middle..middle.max(end.saturating_sub(SEALED_END)), end..end]);
        left_out.sort_by_key(|range| range.start);
        let mut next = start;
        for range in left_out {
            if let Some(bytes) =
                (next < range.start).then(|| read(next, range.start.min(end) - next)).flatten()
            {
                if self.conceals {
                    // SAFETY: the owner is held, and no command is pending.
                    unsafe { write(next, &pattern(next, bytes.len())) };
                }
                seal.saved.push((next, bytes));
            }
            next = next.max(range.end).min(end);
        }
        seal.is_in_use = false;
    }

    /// Gives whether it was idle.
    fn unseal(&self, context: &Arc<Context>) -> bool {
        let mut seal = self.state.lock();
        let (saved, owner) = (std::mem::take(&mut seal.saved), self.owner.upgrade());
        for (address, bytes) in saved.into_iter().filter(|_| owner.is_some()) {
            if settings().checks.portability
                && let Some(now) = read(address, bytes.len())
            {
                let shown = if self.conceals { &pattern(address, bytes.len()) } else { &bytes };
                if let Some(place) =
                    (now != *shown).then(|| now.iter().zip(shown).position(|(a, b)| a != b)).flatten()
                {
                    let offset = (address + place - self.bytes.start) as u64;
                    portability::report(
                        &Arc::downgrade(context),
                        Hazard::HostWrite { object: self.object as u64, offset },
                    );
                }
            }
            if self.conceals {
                // SAFETY: the owner is held, and no command has been given the bytes since they were sealed.
                unsafe { write(address, &bytes) };
            }
        }
        !std::mem::replace(&mut seal.is_in_use, true)
    }
}

fn pattern(address: usize, length: usize) -> Vec<u8> {
    let mut word = UNDEFINED_BYTES;
    word.rotate_left(address % 4);
    let mut bytes = word.repeat(length.div_ceil(4));
    bytes.truncate(length);
    bytes
}

/// Gives nothing if the application has unmapped its memory.
fn read(address: usize, length: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length];
    // SAFETY: the target is our own.
    unsafe { os::copy_guarded(std::ptr::with_exposed_provenance(address), bytes.as_mut_ptr(), length) }
        .then_some(bytes)
}

/// # Safety
/// There must be so many writable bytes at the address.
unsafe fn write(address: usize, bytes: &[u8]) {
    // SAFETY: as the caller promises.
    unsafe { std::ptr::with_exposed_provenance_mut::<u8>(address).copy_from(bytes.as_ptr(), bytes.len()) };
}

/// A context's objects that are in custody.
#[derive(Default)]
pub struct Custodian(Mutex<Wards>);

#[derive(Default)]
struct Wards {
    in_use: Vec<Weak<Custody>>,
    sealed: rustc_hash::FxHashMap<usize, Weak<Custody>>,
    /// The calls that are handing a command to the scheduler.
    enqueuing: usize,
}

impl Wards {
    fn unseal(&mut self, context: &Arc<Context>, custody: &Arc<Custody>) {
        if custody.unseal(context) {
            self.sealed.remove(&custody.object);
            self.in_use.push(Arc::downgrade(custody));
        }
    }
}

/// Nothing is sealed while this lives.
pub struct Enqueuing<'a>(&'a Custodian);

impl Custodian {
    /// Whether anything can be in custody.
    #[inline]
    pub fn is_needed() -> bool {
        static IS_NEEDED: Lazy<bool> =
            Lazy::new(|| weftcl_profile::profile().is_stand_in() || settings().checks.portability);
        *IS_NEEDED
    }

    /// Unseals what a command names, and everything if it may use others too.
    pub fn admit(
        context: &Arc<Context>,
        (mut used, may_use_any): (Vec<Arc<Custody>>, bool),
    ) -> Enqueuing<'_> {
        let mut wards = context.custodian.0.lock();
        wards.enqueuing += 1;
        if may_use_any {
            used.extend(wards.sealed.drain().filter_map(|(_, custody)| custody.upgrade()));
        }
        used.iter().for_each(|custody| wards.unseal(context, custody));
        Enqueuing(&context.custodian)
    }

    /// The host has waited for commands.
    pub fn seal_if_idle(&self) {
        let wards = &mut *self.0.lock();
        if wards.enqueuing == 0 && !wards.in_use.is_empty() && scheduler().edit(|graph| graph.is_empty()) {
            for custody in wards.in_use.drain(..).filter_map(|it| it.upgrade()) {
                custody.seal();
                wards.sealed.insert(custody.object, Arc::downgrade(&custody));
            }
        }
    }
}

impl Drop for Enqueuing<'_> {
    fn drop(&mut self) {
        self.0.0.lock().enqueuing -= 1;
    }
}
