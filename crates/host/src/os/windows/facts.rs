//! What Windows says of the CPU.

use windows_registry::LOCAL_MACHINE;
use windows_sys::Win32::System::SystemInformation::{
    GetLogicalProcessorInformation, RelationCache, SYSTEM_LOGICAL_PROCESSOR_INFORMATION,
};
use windows_sys::Win32::System::Threading::{
    GetActiveProcessorCount, GetActiveProcessorGroupCount, GetCurrentProcess, GetProcessAffinityMask,
    GetProcessGroupAffinity,
};

use crate::os::CpuFacts;

/// How many CPUs the process may use.
pub fn cpu_count() -> usize {
    // From Windows 11 on a process has all groups, unless it is bound. Its mask then shows only one.
    // SAFETY: the call has no arguments.
    if unsafe { GetActiveProcessorGroupCount() } > 1
        && let groups @ [_, _, ..] = &processor_groups()[..]
    {
        // SAFETY: the call only takes a number.
        return groups.iter().map(|&group| unsafe { GetActiveProcessorCount(group) } as usize).sum();
    }
    let mut own = 0;
    // SAFETY: both masks are writable.
    unsafe { GetProcessAffinityMask(GetCurrentProcess(), &mut own, &mut 0) };
    if own == 0 {
        std::thread::available_parallelism().map_or(1, usize::from)
    } else {
        own.count_ones() as usize
    }
}

fn processor_groups() -> Vec<u16> {
    const ROOM: u16 = 256;
    let (mut groups, mut count) = (vec![0; ROOM.into()], ROOM);
    // SAFETY: the call writes no more groups than it is given room for.
    let is_known =
        unsafe { GetProcessGroupAffinity(GetCurrentProcess(), &mut count, groups.as_mut_ptr()) } != 0;
    groups.truncate(if is_known { count.into() } else { 0 });
    groups
}

pub fn cpu_facts() -> CpuFacts {
    let key = LOCAL_MACHINE.open(r"HARDWARE\DESCRIPTION\System\CentralProcessor\0").ok();
    let text = |name| Some(key.as_ref()?.get_string(name).ok()?.trim().to_owned());
    CpuFacts {
        name: text("ProcessorNameString"),
        maker: text("VendorIdentifier"),
        megahertz: key.as_ref().and_then(|key| key.get_u32("~MHz").ok()),
        cache_bytes: largest_cache(),
    }
}

fn largest_cache() -> Option<u64> {
    let mut entries = vec![SYSTEM_LOGICAL_PROCESSOR_INFORMATION::default(); 1024];
    // SAFETY: the call writes no more than it is given room for, and an entry's kind tells its union's member.
    unsafe {
        GetLogicalProcessorInformation(entries.as_mut_ptr(), &mut (size_of_val(&entries[..]) as u32));
        let caches = entries.iter().filter(|entry| entry.Relationship == RelationCache);
        caches.map(|entry| entry.Anonymous.Cache.Size.into()).max()
    }
}
