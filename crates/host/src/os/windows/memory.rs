//! How much memory there is, and what Windows can do with it.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::{null_mut, without_provenance};

use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Memory::*;
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, GetCurrentThreadStackLimits};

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
pub unsafe fn copy_guarded(source: *const u8, target: *mut u8, length: usize) -> bool {
    // Wine would read pages that it has merely reserved.
    let is_there = are_mapped(source.addr(), length) && are_mapped(target.addr(), length);
    // SAFETY: the system checks both sides.
    is_there
        && unsafe {
            ReadProcessMemory(GetCurrentProcess(), source.cast(), target.cast(), length, null_mut()) != 0
        }
}

/// The usable addresses of the calling thread's stack.
pub fn stack_bounds() -> Option<Range<usize>> {
    /// Windows keeps the last pages of a stack for reporting its overflow.
    const GUARD_BYTES: usize = 32 << 10;
    let (mut lowest, mut end) = (0, 0);
    // SAFETY: the call writes the two numbers.
    unsafe { GetCurrentThreadStackLimits(&mut lowest, &mut end) };
    Some(lowest + GUARD_BYTES..end)
}

/// A stack grows only when its next page is touched, so this touches each in turn.
pub fn commit_stack(bytes: Range<usize>) {
    for address in bytes.rev().step_by(4096) {
        // SAFETY: the address is inside the thread's stack, at most a page below what has been touched.
        unsafe { std::ptr::with_exposed_provenance::<MaybeUninit<u8>>(address).read_volatile() };
    }
}
