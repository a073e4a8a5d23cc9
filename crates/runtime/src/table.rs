//! A context's allocations by address: buffers, SVM and unified memory alike.
//!
//! A launch copies nothing of it. A thread looks an address up when a kernel follows it, and leases what it finds.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use once_cell::sync::Lazy;
use parking_lot::RwLock;
use weftcl_builtins::Region;
use weftcl_exec::{Directory, Lease};
use weftcl_host::config::settings;

use super::observer::{Storage, bytes_at, observer};
use super::users::Users;
use super::{Backing, Memory, SharedMemory, system_memory};

#[derive(Default)]
pub struct AllocationTable {
    entries: RwLock<Entries>,
    unified_count: AtomicUsize,
    /// Spares the transfers of most programs a lookup of their host pointers.
    has_had_shared: AtomicBool,
    /// The commands that may use any allocation.
    pub(super) indirect_users: Users,
}

#[derive(Default)]
struct Entries {
    /// The driver's own memory, by its start.
    own: BTreeMap<u64, TableEntry>,
    /// Buffers in the application's memory, which may overlap.
    lent: BTreeMap<LentKey, TableEntry>,
    /// Rises with each shared allocation.
    generation: u64,
    held: BTreeMap<u64, Holders>,
}

/// The logarithm of the size, which bounds how far below an address to search, the start, and the object's address.
type LentKey = (u32, u64, usize);

struct TableEntry {
    region: Region,
    occupant: Occupant,
}

enum Occupant {
    Buffer(Weak<Memory>),
    Shared { memory: Arc<SharedMemory>, generation: u64, is_freed: bool },
}

/// The pending launches of one generation, and the starts of freed allocations that stay until they have ended.
#[derive(Default)]
struct Holders {
    count: usize,
    freed: Vec<u64>,
}

/// What keeps an allocation's bytes alive.
pub(super) enum Owner {
    Buffer(Arc<Memory>),
    Shared(Arc<SharedMemory>),
}

/// While this lives, kernels reach the shared allocations that there were when it was made, even freed ones.
pub(super) struct Generation {
    table: Arc<AllocationTable>,
    number: u64,
}

impl TableEntry {
    fn owner(&self) -> Option<(Region, Owner)> {
        let owner = match &self.occupant {
            Occupant::Buffer(buffer) => Owner::Buffer(buffer.upgrade()?),
            Occupant::Shared { memory, .. } => Owner::Shared(memory.clone()),
        };
        Some((self.region, owner))
    }

    fn is_freed(&self) -> bool {
        matches!(self.occupant, Occupant::Shared { is_freed: true, .. })
    }
}

impl Entries {
    fn own_below(&self, address: u64) -> Option<&TableEntry> {
        self.own.range(..=address).next_back().map(|(_, entry)| entry)
    }

    /// Returns the entries that hold the `size` bytes at an address. With a size of zero, it may be their end.
    fn around(&self, address: u64, size: u64) -> impl Iterator<Item = &TableEntry> {
        let class_below =
            move |bound: u32| self.lent.range(..(bound, 0, 0)).next_back().map(|(key, _)| key.0);
        let classes = std::iter::successors(class_below(u32::MAX), move |&class| class_below(class));
        let lent = classes.flat_map(move |class| {
            self.lent.range((class, address.saturating_sub(2 << class), 0)..=(class, address, usize::MAX))
        });
        let all = self.own_below(address).into_iter().chain(lent.map(|(_, entry)| entry));
        all.filter(move |entry| entry.region.contains(address, size))
    }

    /// Hands a freed allocation to the latest launches that were enqueued while it lived, or removes it if there are
    /// none.
    fn retire(&mut self, start: u64, latest: u64) -> Option<TableEntry> {
        let Occupant::Shared { generation, .. } = self.own.get(&start)?.occupant else { return None };
        match self.held.range_mut(generation..=latest).next_back() {
            Some((_, holders)) => {
                holders.freed.push(start);
                None
            }
            None => self.own.remove(&start),
        }
    }
}

fn lent_key(buffer: &Memory) -> LentKey {
    (buffer.size().ilog2(), buffer.address() as u64, std::ptr::from_ref(buffer).addr())
}

impl AllocationTable {
    /// A buffer that is part of another allocation is found through that.
    pub fn add_buffer(&self, buffer: &Arc<Memory>) {
        let entry =
            TableEntry { region: buffer.region(), occupant: Occupant::Buffer(Arc::downgrade(buffer)) };
        match buffer.backing {
            Backing::Own(_) | Backing::Separate(..) => {
                self.entries.write().own.insert(entry.region.start(), entry)
            }
            Backing::Host { shared: None, .. } => self.entries.write().lent.insert(lent_key(buffer), entry),
            _ => None,
        };
    }

    pub(super) fn remove_buffer(&self, buffer: &Memory) {
        match buffer.backing {
            Backing::Own(_) | Backing::Separate(..) => {
                self.entries.write().own.remove(&(buffer.address() as u64))
            }
            Backing::Host { shared: None, .. } => self.entries.write().lent.remove(&lent_key(buffer)),
            _ => None,
        };
    }

    /// Adds a shared allocation, and returns its address.
    pub fn add_shared(&self, memory: SharedMemory) -> usize {
        let (address, region) = (memory.address(), memory.region());
        observer().inspect(|it| {
            it.allocated(memory.storage(), bytes_at(address, memory.size()), memory.contents())
        });
        self.has_had_shared.store(true, Relaxed);
        self.unified_count.fetch_add(memory.unified.is_some().into(), Relaxed);
        let entries = &mut *self.entries.write();
        entries.generation += 1;
        let occupant =
            Occupant::Shared { memory: Arc::new(memory), generation: entries.generation, is_freed: false };
        entries.own.insert(region.start(), TableEntry { region, occupant });
        address
    }

    /// Frees the allocation of this kind that starts at `address`. Returns false if there is none.
    pub fn free(&self, address: usize, kind: Storage) -> bool {
        let mut entries = self.entries.write();
        let memory = match entries.own.get_mut(&(address as u64)).map(|entry| &mut entry.occupant) {
            Some(Occupant::Shared { memory, is_freed, .. }) if !*is_freed && memory.storage() == kind => {
                *is_freed = true;
                memory.clone()
            }
            _ => return false,
        };
        entries.retire(address as u64, u64::MAX);
        drop(entries);
        self.unified_count.fetch_sub(memory.unified.is_some().into(), Relaxed);
        observer().inspect(|observer| observer.freed(bytes_at(address, memory.size())));
        true
    }

    /// Waits for the enqueued commands that may use the unified allocation that starts at an address.
    pub fn wait_for_users(&self, address: usize, call: &'static str) {
        let memory = self.shared_at(address).filter(|memory| memory.address() == address);
        if let Some(unified) = memory.as_ref().and_then(|memory| memory.unified.as_ref()) {
            Users::wait_for_all([&unified.users, &self.indirect_users], call);
        }
    }

    pub(super) fn has_unified_memory(&self) -> bool {
        self.unified_count.load(Relaxed) > 0
    }

    /// The shared allocation that holds the byte at an address.
    #[inline]
    pub fn shared_at(&self, address: usize) -> Option<Arc<SharedMemory>> {
        self.has_had_shared.load(Relaxed).then_some(())?;
        self.shared_around(address).filter(|memory| memory.left_from(address) > 0)
    }

    /// The same, or the one that ends just before it.
    pub fn shared_around(&self, address: usize) -> Option<Arc<SharedMemory>> {
        let entries = self.entries.read();
        let entry = entries.own_below(address as u64).filter(|it| it.region.contains(address as u64, 0))?;
        match &entry.occupant {
            Occupant::Shared { memory, is_freed: false, .. } => Some(memory.clone()),
            _ => None,
        }
    }

    /// What a pointer that the application passes leads to. It may be the end of an allocation.
    pub(super) fn target_of(&self, address: u64) -> Option<(Region, Owner)> {
        let entries = self.entries.read();
        let mut all = [1, 0].into_iter().flat_map(|size| entries.around(address, size));
        all.find_map(|entry| if entry.is_freed() { None } else { entry.owner() })
    }

    /// Keeps the current shared allocations alive, except under the memory check, which must report use after free.
    pub(super) fn hold_generation(self: &Arc<Self>) -> Option<Generation> {
        (!settings().checks.memory).then(|| {
            let Entries { generation, held, .. } = &mut *self.entries.write();
            held.entry(*generation).or_default().count += 1;
            Generation { table: self.clone(), number: *generation }
        })
    }
}

impl Drop for Generation {
    fn drop(&mut self) {
        let mut entries = self.table.entries.write();
        let holders = entries.held.get_mut(&self.number).expect("it was counted when it was made");
        holders.count -= 1;
        if holders.count == 0 {
            let freed = entries.held.remove(&self.number).unwrap_or_default().freed;
            let gone: Vec<_> =
                freed.into_iter().filter_map(|start| entries.retire(start, self.number)).collect();
            // Unmapping is slow, so it comes after the lock.
            drop((entries, gone));
        }
    }
}

impl Directory for AllocationTable {
    fn lease(&self, address: u64) -> Option<Lease> {
        let Some((region, owner)) = self.entries.read().around(address, 1).find_map(TableEntry::owner) else {
            static NOBODY: Lazy<Arc<()>> = Lazy::new(Arc::default);
            return system_memory::mapping_at(address).map(|region| Lease { region, owner: NOBODY.clone() });
        };
        Some(match owner {
            Owner::Buffer(owner) => Lease { region, owner },
            Owner::Shared(owner) => Lease { region, owner },
        })
    }

    fn below(&self, address: u64) -> Option<Region> {
        self.entries.read().own_below(address).map(|entry| entry.region)
    }
}

impl fmt::Debug for AllocationTable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("AllocationTable").finish_non_exhaustive()
    }
}
