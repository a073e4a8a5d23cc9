//! Copies the memory of a launch, and puts it back.

use std::sync::Arc;

use parking_lot::Mutex;
use weftcl_builtins::{Region, pointer};
use weftcl_exec::{Directory, Lease};

/// The bytes of some regions. Where they overlap, the earlier one counts.
#[derive(Debug, Default)]
pub struct Snapshot(pub(crate) Vec<(Region, Vec<u8>)>);

/// The memory of one launch, as it was before the launch began.
#[derive(Debug)]
pub struct LaunchMemory {
    directory: Option<Arc<dyn Directory>>,
    known: Mutex<KnownMemory>,
}

#[derive(Debug, Default)]
struct KnownMemory {
    initial: Snapshot,
    /// They keep the allocations alive that were found through the directory.
    owners: Vec<Arc<dyn std::any::Any + Send + Sync>>,
    /// There was no room for a copy.
    has_gap: bool,
}

/// Gives nothing if there is no room.
///
/// # Safety
/// The region's bytes must be allocated.
pub unsafe fn copy_of(region: Region) -> Option<Vec<u8>> {
    let (mut bytes, size) = (Vec::new(), region.size() as usize);
    bytes.try_reserve_exact(size).ok()?;
    if size > 0 {
        // SAFETY: the caller vouches for the region, and the vector has room for as many bytes.
        unsafe {
            std::ptr::copy_nonoverlapping(pointer(region.start()), bytes.as_mut_ptr(), size);
            bytes.set_len(size);
        }
    }
    Some(bytes)
}

impl KnownMemory {
    /// # Safety
    /// As for [`copy_of`].
    unsafe fn add(&mut self, region: Region) -> bool {
        let covers = |known: &Region| {
            known.contains(region.start(), region.size()) && (known.is_writable() || !region.is_writable())
        };
        let is_new = region.size() > 0 && !self.initial.0.iter().any(|(known, _)| covers(known));
        if is_new {
            // SAFETY: the caller vouches for the region.
            match unsafe { copy_of(region) } {
                Some(bytes) => self.initial.0.push((region, bytes)),
                None => self.has_gap = true,
            }
        }
        is_new
    }
}

impl LaunchMemory {
    /// Copies the regions now. A launch that is given the result as its directory adds each allocation that it
    /// finds in `directory`, before it can write to that.
    ///
    /// # Safety
    /// The regions must stay allocated for as long as the result is used.
    pub unsafe fn new(
        regions: impl IntoIterator<Item = Region>,
        directory: Option<Arc<dyn Directory>>,
    ) -> LaunchMemory {
        let mut known = KnownMemory::default();
        // SAFETY: the caller vouches for the regions.
        regions.into_iter().for_each(|region| _ = unsafe { known.add(region) });
        LaunchMemory { directory, known: Mutex::new(known) }
    }

    pub fn is_whole(&self) -> bool {
        !self.known.lock().has_gap
    }

    /// The present bytes, if there is room for them.
    pub fn snapshot(&self) -> Option<Snapshot> {
        // SAFETY: the maker of this vouched for its regions, and the others have their owners.
        let copy = |&(region, _): &(Region, Vec<u8>)| Some((region, unsafe { copy_of(region) }?));
        self.known.lock().initial.0.iter().map(copy).collect::<Option<_>>().map(Snapshot)
    }

    /// Gives up the first bytes.
    pub(crate) fn take_initial(&self) -> Snapshot {
        std::mem::take(&mut self.known.lock().initial)
    }

    /// Goes back to the start, or to one of its own snapshots. Bytes that are as they were are not written.
    pub fn restore(&self, later: Option<&Snapshot>) {
        const BLOCK: usize = 4096;
        let known = self.known.lock();
        for (index, (region, initial)) in known.initial.0.iter().enumerate().rev() {
            let copy = later.and_then(|later| later.0.get(index)).filter(|(own, _)| own == region);
            let bytes = copy.map_or(initial, |(_, bytes)| bytes);
            for (block, offset) in
                bytes.chunks(BLOCK).zip((0..).step_by(BLOCK)).filter(|_| region.is_writable())
            {
                // SAFETY: the block lies in the region, which is allocated and writable, and its launch is not running.
                let present =
                    unsafe { std::slice::from_raw_parts_mut(pointer(region.start() + offset), block.len()) };
                if present != block {
                    present.copy_from_slice(block);
                }
            }
        }
    }
}

impl Directory for LaunchMemory {
    fn lease(&self, address: u64) -> Option<Lease> {
        let (lease, mut known) = (self.directory.as_ref()?.lease(address)?, self.known.lock());
        // SAFETY: the lease keeps its region allocated.
        if unsafe { known.add(lease.region) } {
            known.owners.push(lease.owner.clone());
        }
        Some(lease)
    }

    fn below(&self, address: u64) -> Option<Region> {
        self.directory.as_ref()?.below(address)
    }
}
