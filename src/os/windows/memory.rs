//! How much memory there is, and what Windows can do with it.

use std::io;
use std::ptr::{null, null_mut, without_provenance, without_provenance_mut};

use corosensei::stack::{StackPointer, StackTebFields};
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Memory::*;
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

/// The memory that this process may use, within the limits of its job.
pub fn memory_bytes() -> u64 {
    let mut machine = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    let mut job = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    // SAFETY: each answer has the type and size that are named. Outside a job, the limits stay zero.
    unsafe {
        GlobalMemoryStatusEx(&mut machine);
        let (kind, size) = (JobObjectExtendedLimitInformation, size_of_val(&job) as u32);
        QueryInformationJobObject(null_mut(), kind, (&raw mut job).cast(), size, null_mut());
    }
    let limits = [job.ProcessMemoryLimit, job.JobMemoryLimit].into_iter().filter(|&limit| limit > 0);
    limits.fold(machine.ullTotalPhys, |least, limit| least.min(limit as u64))
}

/// Large pages need a privilege.
pub fn prefer_huge_pages(_start: usize, _length: usize) {}

/// Whether the process has any memory at an address. It need not be readable.
pub fn is_mapped(address: usize) -> bool {
    are_mapped(address, 1)
}

fn are_mapped(start: usize, length: usize) -> bool {
    let (mut region, mut next) = (MEMORY_BASIC_INFORMATION::default(), start);
    while next - start < length {
        // SAFETY: the call only looks at the page tables, and writes no more than the answer's size.
        if unsafe { VirtualQuery(without_provenance(next), &mut region, size_of_val(&region)) } == 0
            || region.State != MEM_COMMIT
        {
            return false;
        }
        next = region.BaseAddress.addr() + region.RegionSize;
    }
    true
}

/// Copies bytes that may have gone, and tells whether all were there.
///
/// # Safety
/// Whatever is at `target` may be overwritten.
pub unsafe fn copy_warily(source: *const u8, target: *mut u8, length: usize) -> bool {
    // Wine would read pages that it has merely reserved.
    let is_there = are_mapped(source.addr(), length) && are_mapped(target.addr(), length);
    // SAFETY: the system checks both sides.
    is_there
        && unsafe {
            ReadProcessMemory(GetCurrentProcess(), source.cast(), target.cast(), length, null_mut()) != 0
        }
}

/// A stack above pages that cannot be touched. The usual kind grows only for code that probes each page in turn.
pub struct Stack {
    start: StackPointer,
    length: usize,
}

const GUARD_BYTES: usize = 64 << 10;

impl Stack {
    pub fn new(size: usize) -> io::Result<Stack> {
        let length = GUARD_BYTES + size.next_multiple_of(GUARD_BYTES);
        // SAFETY: the calls only touch the new reservation.
        unsafe {
            let start = VirtualAlloc(null(), length, MEM_RESERVE, PAGE_NOACCESS);
            let stack = StackPointer::new(start.addr()).map(|start| Stack { start, length });
            let stack = stack.ok_or_else(io::Error::last_os_error)?;
            let usable =
                VirtualAlloc(start.byte_add(GUARD_BYTES), length - GUARD_BYTES, MEM_COMMIT, PAGE_READWRITE);
            if usable.is_null() { Err(io::Error::last_os_error()) } else { Ok(stack) }
        }
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        // SAFETY: the reservation is ours, and whoever runs on it borrows it.
        unsafe { VirtualFree(without_provenance_mut(self.start.get()), 0, MEM_RELEASE) };
    }
}

// SAFETY: it is aligned, and has a guard at its lower end, which `limit` includes.
unsafe impl corosensei::stack::Stack for Stack {
    fn base(&self) -> StackPointer {
        self.start.saturating_add(self.length)
    }

    fn limit(&self) -> StackPointer {
        self.start
    }

    fn teb_fields(&self) -> StackTebFields {
        StackTebFields {
            StackBase: self.base().get(),
            StackLimit: self.start.get() + GUARD_BYTES,
            DeallocationStack: self.start.get(),
            GuaranteedStackBytes: 0,
        }
    }

    fn update_teb_fields(&mut self, _limit: usize, _guaranteed: usize) {}
}
