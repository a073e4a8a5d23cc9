//! The CPUs of the process. Linux keeps a mask for each thread, and a new thread inherits its creator's,
//! which OpenMP or MPI may have cut down to one CPU.

use std::ffi::{CStr, c_int};
use std::mem::transmute;
use std::thread;

use libc::{cpu_set_t, pid_t};
use once_cell::sync::Lazy;

use crate::os::{PerProcess, on_large_stack};

/// Those that any thread could use at the first look. A limit on the whole process, as from `taskset`, stays.
static OF_PROCESS: PerProcess<Option<cpu_set_t>> = PerProcess::new(|| {
    let tasks = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let threads = tasks.filter_map(|task| task.file_name().to_str()?.parse().ok());
    let mut all = mask_of(CALLER)?;
    let masks = threads.chain([std::process::id() as pid_t]).filter_map(mask_of);
    // SAFETY: the call only reads the set, inside its size.
    let members = |mask| (0..MOST_CPUS).filter(move |&cpu| unsafe { libc::CPU_ISSET(cpu, &mask) });
    for cpu in masks.flat_map(members).chain(openmp_places()).filter(|&cpu| cpu < MOST_CPUS) {
        // SAFETY: the call only writes the set, inside its size.
        unsafe { libc::CPU_SET(cpu, &mut all) };
    }
    Some(all)
});

const CALLER: pid_t = 0;
const MOST_CPUS: usize = libc::CPU_SETSIZE as usize;

/// Asked to bind its threads, GCC's OpenMP pins the first one before `main`, while no other shows the rest.
fn openmp_places() -> Vec<usize> {
    let mut cpus = Vec::<c_int>::new();
    // SAFETY: nothing is loaded. The functions have OpenMP's signatures, and get room for the count they gave.
    unsafe {
        let library = libc::dlopen(c"libgomp.so.1".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if library.is_null() {
            // The host must not find this message.
            libc::dlerror();
            return Vec::new();
        }
        let find = |name: &CStr| libc::dlsym(library, name.as_ptr());
        let places: Option<unsafe extern "C" fn() -> c_int> = transmute(find(c"omp_get_num_places"));
        let size: Option<unsafe extern "C" fn(c_int) -> c_int> = transmute(find(c"omp_get_place_num_procs"));
        let list: Option<unsafe extern "C" fn(c_int, *mut c_int)> =
            transmute(find(c"omp_get_place_proc_ids"));
        if let (Some(places), Some(size), Some(list)) = (places, size, list) {
            for place in 0..places() {
                let start = cpus.len();
                cpus.resize(start + size(place).max(0) as usize, 0);
                list(place, cpus[start..].as_mut_ptr());
            }
        }
        libc::dlclose(library);
    }
    cpus.into_iter().map(|cpu| cpu as usize).collect()
}

fn mask_of(thread: pid_t) -> Option<cpu_set_t> {
    // SAFETY: zero is a valid set, and the call writes no more than its size.
    unsafe {
        let mut mask = std::mem::zeroed();
        (libc::sched_getaffinity(thread, size_of::<cpu_set_t>(), &mut mask) == 0).then_some(mask)
    }
}

/// Wraps the work of a new thread, so that it may run on all CPUs of the process.
pub fn unpinned<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let cpus = OF_PROCESS.get();
    move || {
        if let Some(cpus) = cpus {
            // SAFETY: the call only reads the set. If it fails, the thread keeps what it inherited.
            unsafe { libc::sched_setaffinity(CALLER, size_of::<cpu_set_t>(), cpus) };
        }
        work()
    }
}

/// How many CPUs the process can keep busy, within its cgroup's quota.
pub fn cpu_count() -> usize {
    static COUNT: Lazy<usize> = Lazy::new(|| {
        // It answers for the thread that asks.
        let count = || thread::available_parallelism().map_or(1, usize::from);
        let masks = OF_PROCESS.get().zip(mask_of(CALLER));
        // SAFETY: it only compares the sets.
        let is_pinned = masks.is_some_and(|(all, own)| unsafe { !libc::CPU_EQUAL(&all, &own) });
        is_pinned.then(|| on_large_stack(count).ok()).flatten().unwrap_or_else(count)
    });
    *COUNT
}
