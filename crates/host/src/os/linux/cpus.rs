//! The CPUs of the process. Linux keeps a mask for each thread, and a new thread inherits its creator's,
//! which OpenMP or MPI may have cut down to one CPU.

use std::ffi::{CStr, c_int, c_ulong};
use std::mem::transmute;
use std::thread;

use libc::pid_t;
use once_cell::sync::Lazy;

use crate::os::{PerProcess, on_large_stack};

/// The CPUs that any thread could use at the first query. A limit on the whole process, as from `taskset`, stays.
static OF_PROCESS: PerProcess<Option<Mask>> = PerProcess::new(|| {
    let tasks = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let threads = tasks.filter_map(|task| task.file_name().to_str()?.parse().ok());
    let mut all = mask_of(CALLER)?;
    for mask in threads.chain([std::process::id() as pid_t]).filter_map(mask_of) {
        all.iter_mut().zip(mask).for_each(|(all, word)| *all |= word);
    }
    for cpu in openmp_places() {
        if let Some(word) = all.get_mut(cpu / WORD_BITS) {
            *word |= 1 << (cpu % WORD_BITS);
        }
    }
    Some(all)
});

/// A bit for each CPU. A `cpu_set_t` has room for only 1,024.
pub type Mask = Vec<c_ulong>;

const CALLER: pid_t = 0;
pub const WORD_BITS: usize = c_ulong::BITS as usize;

/// Asked to bind its threads, GCC's OpenMP pins the first one before `main`, while no other shows the rest.
fn openmp_places() -> Vec<usize> {
    let mut cpus = Vec::<c_int>::new();
    // SAFETY: nothing is loaded. The functions have OpenMP's signatures, and get room for the count they gave.
    unsafe {
        let library = libc::dlopen(c"libgomp.so.1".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if library.is_null() {
            // Clears the error, so that the host's own `dlerror` does not return it.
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

/// The kernel refuses a mask that is smaller than its own, whose size it does not tell.
fn mask_of(thread: pid_t) -> Option<Mask> {
    for cpus in (10..=20).map(|power| 1 << power) {
        let mut mask: Mask = vec![0; cpus / WORD_BITS];
        // SAFETY: the call writes no more than the size that it is given.
        if unsafe { libc::sched_getaffinity(thread, size_of_val(&mask[..]), mask.as_mut_ptr().cast()) } == 0 {
            return Some(mask);
        }
        if std::io::Error::last_os_error().raw_os_error() != Some(libc::EINVAL) {
            break;
        }
    }
    None
}

/// The CPUs of the process, in rising order.
pub fn allowed_cpus() -> Vec<usize> {
    let mask = OF_PROCESS.get().as_deref().unwrap_or_default();
    (0..mask.len() * WORD_BITS).filter(|cpu| mask[cpu / WORD_BITS] >> (cpu % WORD_BITS) & 1 == 1).collect()
}

/// Keeps the calling thread on these CPUs.
pub fn pin(cpus: &Mask) {
    // SAFETY: the call only reads the set. If it fails, the thread keeps the CPUs that it had.
    unsafe { libc::sched_setaffinity(CALLER, size_of_val(&cpus[..]), cpus.as_ptr().cast()) };
}

/// Wraps the work of a new thread, so that it may run on all CPUs of the process.
pub fn unpinned<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let cpus = OF_PROCESS.get();
    move || {
        cpus.iter().for_each(pin);
        work()
    }
}

/// How many CPUs the process can keep busy, within its cgroup's quota.
pub fn cpu_count() -> usize {
    static COUNT: Lazy<usize> = Lazy::new(|| {
        // The standard library knows the quota. It answers for the calling thread, and ignores a mask of over 1,024
        // bits.
        let count = || thread::available_parallelism().map_or(1, usize::from);
        let Some(all) = OF_PROCESS.get() else { return count() };
        let is_pinned = mask_of(CALLER).is_some_and(|own| own != *all);
        let most = is_pinned.then(|| on_large_stack(count).ok()).flatten().unwrap_or_else(count);
        all.iter().map(|word| word.count_ones() as usize).sum::<usize>().clamp(1, most)
    });
    *COUNT
}
