//! Which bits of the device's memory have been written, from one command to the next.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use weftcl_builtins::{Region, pointer};
use weftcl_exec::KernelAllocation;
use weftcl_host::config::{settings, warn};
use weftcl_host::os::PerProcess;

static TABLE: PerProcess<Mutex<WrittenTable>> = PerProcess::new(Mutex::default);

#[derive(Default)]
struct WrittenTable {
    /// By the start of an allocation, its end and its record. One that is wholly written needs none.
    allocations: BTreeMap<u64, (u64, Option<Arc<WrittenBits>>)>,
    recorded_bytes: u64,
    has_been_full: bool,
}

pub struct WrittenBits {
    bytes: Range<u64>,
    memory: KernelAllocation,
    /// All below this address has been written.
    settled: AtomicU64,
}

/// A byte for each byte of some memory, whose ones stand for the bits that have been written. Other addresses count
/// as written.
#[derive(Clone, Copy)]
pub struct ShadowBytes {
    covered: Region,
    /// The distance from a byte to its shadow byte.
    distance: u64,
}

impl ShadowBytes {
    pub const NONE: ShadowBytes = ShadowBytes { covered: Region::EMPTY, distance: 0 };

    /// # Safety
    /// While they are used, as many bytes as `covered` has must be writable at `start`, with no reference to them.
    pub unsafe fn new(covered: Region, start: u64) -> ShadowBytes {
        ShadowBytes { covered, distance: start.wrapping_sub(covered.start()) }
    }

    #[inline(always)]
    fn at(self, address: u64, size: u64) -> Option<*mut u8> {
        self.covered.contains(address, size).then(|| pointer(address.wrapping_add(self.distance)))
    }

    /// The bits that are not written of a value of at most 8 bytes.
    #[inline(always)]
    pub fn mask(self, address: u64, size: u64) -> u64 {
        let Some(marks) = self.at(address, size) else { return 0 };
        // SAFETY: the marks of these bytes exist.
        unsafe {
            match size {
                4 => (!marks.cast::<u32>().read_unaligned()).into(),
                8 => !marks.cast::<u64>().read_unaligned(),
                _ => {
                    (0..size as usize).rev().fold(0, |mask, at| mask << 8 | u64::from(!marks.add(at).read()))
                }
            }
        }
    }

    #[inline(always)]
    pub fn is_written(self, address: u64, size: u64) -> bool {
        if size <= 8 {
            return self.mask(address, size) == 0;
        }
        (0..size.div_ceil(8)).all(|word| self.mask(address + (8 * word).min(size - 8), 8) == 0)
    }

    pub fn set_mask(self, address: u64, size: u64, mask: u64) {
        let marks = (!mask).to_le_bytes();
        // SAFETY: the marks of these bytes exist.
        self.at(address, size)
            .inspect(|at| unsafe { at.copy_from(marks.as_ptr(), marks.len().min(size as usize)) });
    }

    #[inline(always)]
    pub fn fill(self, address: u64, size: u64, is_written: bool) {
        let (Some(marks), mark) = (self.at(address, size), if is_written { u8::MAX } else { 0 }) else {
            return;
        };
        // SAFETY: the marks of these bytes exist.
        unsafe {
            match size {
                4 => marks.cast::<[u8; 4]>().write([mark; 4]),
                _ => marks.write_bytes(mark, size as usize),
            }
        }
    }

    fn copy_from(self, other: ShadowBytes, [to, from]: [u64; 2], size: u64) {
        if let Some((to, from)) = self.at(to, size).zip(other.at(from, size)) {
            // SAFETY: the marks of both stretches exist.
            unsafe { to.copy_from(from, size as usize) };
        }
    }
}

/// A region that only names addresses, and is given to no kernel.
pub fn region_of(bytes: Range<u64>) -> Region {
    // SAFETY: nothing is accessed through it.
    unsafe { Region::new(pointer(bytes.start), (bytes.end - bytes.start) as usize, false) }
}

impl WrittenBits {
    /// Returns the shadow bytes, which are valid only while the record lives.
    pub(super) fn marks(&self) -> ShadowBytes {
        // SAFETY: the record's memory has the size of its bytes, and callers hold the record.
        unsafe {
            ShadowBytes::new(region_of(self.bytes.clone()), self.memory.start().expose_provenance() as u64)
        }
    }

    /// Whether all bytes have been written. Each is scanned about once, however often this is called.
    fn is_complete(&self) -> bool {
        let (marks, mut settled) = (self.marks(), self.settled.load(Relaxed));
        while settled < self.bytes.end && marks.is_written(settled, (self.bytes.end - settled).min(64)) {
            settled += 64;
        }
        self.settled.store(settled, Relaxed);
        settled >= self.bytes.end
    }
}

impl WrittenTable {
    /// The allocation that holds these bytes.
    fn around(&mut self, bytes: &Range<u64>) -> Option<Range<u64>> {
        let (&start, &(end, _)) = self.allocations.range(..=bytes.start).next_back()?;
        (bytes.end <= end && !bytes.is_empty()).then_some(start..end)
    }

    fn record(&mut self, bytes: &Range<u64>) -> Option<Arc<WrittenBits>> {
        let whole = self.around(bytes)?;
        let record = self.allocations[&whole.start].1.clone()?;
        if record.is_complete() {
            self.close(whole);
            return None;
        }
        Some(record)
    }

    /// Gives an allocation a record in which nothing is written.
    fn open(&mut self, whole: Range<u64>) -> Option<Arc<WrittenBits>> {
        let (size, limit) = (whole.end - whole.start, settings().check_bytes);
        let memory = (self.recorded_bytes + size <= limit)
            .then(|| KernelAllocation::new(size, 8, "a check").ok())
            .flatten();
        if memory.is_none() && !std::mem::replace(&mut self.has_been_full, true) {
            warn(format_args!(
                "warning: the uninit check has no room to follow {size} bytes more, so such memory counts as written; \
                WEFTCL_CHECK_SIZE allows it {} MiB",
                limit >> 20
            ));
        }
        let settled = AtomicU64::new(whole.start);
        let record = memory.map(|memory| Arc::new(WrittenBits { bytes: whole.clone(), memory, settled }));
        self.recorded_bytes += if record.is_some() { size } else { 0 };
        self.allocations.insert(whole.start, (whole.end, record.clone()));
        record
    }

    fn close(&mut self, whole: Range<u64>) {
        if let Some((_, Some(_))) = self.allocations.insert(whole.start, (whole.end, None)) {
            self.recorded_bytes -= whole.end - whole.start;
        }
    }

    fn write(&mut self, bytes: Range<u64>) {
        if self.around(&bytes) == Some(bytes.clone()) {
            self.close(bytes);
        } else if let Some(record) = self.record(&bytes) {
            record.marks().fill(bytes.start, bytes.end - bytes.start, true);
        }
    }
}

/// Starts to follow an allocation that the host cannot write without a command.
pub fn follow(bytes: Range<u64>, is_written: bool) {
    let mut table = TABLE.get().lock();
    if is_written { table.close(bytes) } else { _ = table.open(bytes) }
}

pub fn forget(bytes: Range<u64>) {
    let mut table = TABLE.get().lock();
    if table.around(&bytes) == Some(bytes.clone()) {
        table.close(bytes.clone());
        table.allocations.remove(&bytes.start);
    }
}

pub fn write(bytes: Range<u64>) {
    if settings().checks.uninit {
        TABLE.get().lock().write(bytes);
    }
}

/// The start of the first run of at least `length` bytes that were never written. It looks at whole words.
pub fn first_gap(bytes: Range<u64>, length: u64) -> Option<u64> {
    const WORD: u64 = 4;
    let record = TABLE.get().lock().record(&bytes)?;
    let mut start = bytes.start;
    for word in (bytes.start..bytes.end.saturating_sub(WORD - 1)).step_by(WORD as usize) {
        if record.marks().mask(word, WORD) != u64::from(u32::MAX) {
            start = word + WORD;
            if bytes.end - start < length {
                break;
            }
        } else if word + WORD - start >= length {
            return Some(start);
        }
    }
    None
}

pub fn copy(from: u64, to: Range<u64>) {
    let (mut table, size) = (TABLE.get().lock(), to.end - to.start);
    let source = table.record(&(from..from + size)).filter(|record| !record.marks().is_written(from, size));
    let (Some(source), Some(whole)) = (source, table.around(&to)) else { return table.write(to) };
    let target = table.record(&to).or_else(|| {
        table.open(whole.clone()).inspect(|new| new.marks().fill(whole.start, whole.end - whole.start, true))
    });
    if let Some(target) = target {
        target.marks().copy_from(source.marks(), [to.start, from], size);
        target.settled.fetch_min(to.start, Relaxed);
    }
}

pub(super) fn record_of(region: Region) -> Option<Arc<WrittenBits>> {
    (region.size() > 0)
        .then(|| TABLE.get().lock().record(&(region.start()..region.start() + region.size())))?
}
