//! How much memory there is, and what Linux can do with it.

use std::fs::read_to_string;
use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::path::Path;

use crate::os::unix::{copy_if_mapped, page_size, physical_memory};

/// The memory that this process may use.
pub fn memory_bytes() -> u64 {
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    physical_memory().min(group_limit(Path::new("/sys/fs/cgroup"), &groups).unwrap_or(u64::MAX))
}

/// The least limit of the process's control groups and of those above them. A container may see only the upper
/// part of a group's path, and then has its own limit there.
fn group_limit(root: &Path, groups: &str) -> Option<u64> {
    let of_group = |line: &str| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let (top, file) = match controllers {
            "" => (root.to_owned(), "memory.max"),
            _ if controllers.split(',').any(|it| it == "memory") => {
                (root.join("memory"), "memory.limit_in_bytes")
            }
            _ => return None,
        };
        let limit =
            |group: &Path| read_to_string(top.join(group).join(file)).ok()?.trim().parse::<u64>().ok();
        Path::new(path.trim_start_matches('/')).ancestors().filter_map(limit).min()
    };
    groups.lines().filter_map(of_group).min()
}

/// The usable addresses of the calling thread's stack. For the main thread, the C library has to open a file.
#[cold]
pub fn stack_bounds() -> Option<Range<usize>> {
    let (mut attributes, mut lowest, mut size) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the first call fills in the attributes if it succeeds, and only then are they read and destroyed.
    unsafe {
        (libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0).then_some(())?;
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    Some(lowest.addr()..lowest.addr() + size)
}

/// It covers the whole pages around the bytes.
pub fn prefer_huge_pages(start: usize, length: usize) {
    let skew = start % page_size();
    // SAFETY: advice changes no contents.
    unsafe {
        libc::madvise(std::ptr::without_provenance_mut(start - skew), skew + length, libc::MADV_HUGEPAGE)
    };
}

/// Copies bytes that may have gone, and tells whether all were there.
///
/// # Safety
/// Whatever is at `target` may be overwritten.
pub unsafe fn copy_guarded(source: *const u8, target: *mut u8, length: usize) -> bool {
    /// Linux moves less than 2 GiB in one call.
    const PIECE: usize = 1 << 30;
    (0..length).step_by(PIECE).all(|done| {
        let (source, target, iov_len) =
            (source.wrapping_add(done), target.wrapping_add(done), PIECE.min(length - done));
        let [from, to] =
            [source.cast_mut(), target].map(|start| libc::iovec { iov_base: start.cast(), iov_len });
        // SAFETY: the kernel checks both sides. Emulators and sandboxes may lack the call.
        unsafe {
            match libc::process_vm_readv(super::thread_id() as libc::pid_t, &to, 1, &from, 1, 0) {
                -1 if io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT) => {
                    copy_if_mapped(source, target, iov_len)
                }
                copied => copied == iov_len as isize,
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_limit_on_the_way_to_the_root_counts() {
        let root = tempfile::tempdir().unwrap();
        let files = [
            ("jobs/memory.max", "700\n"),
            ("jobs/one/memory.max", "max\n"),
            ("jobs/two/memory.max", "300\n"),
            ("memory/memory.limit_in_bytes", "500\n"),
        ];
        for (path, text) in files.map(|(path, text)| (root.path().join(path), text)) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let groups =
            ["0::/jobs/one\n", "0::/jobs/two\n", "5:cpu:/jobs\n4:memory:/hidden/part\n0::/\n", "0::/\n"];
        assert_eq!(groups.map(|it| group_limit(root.path(), it)), [Some(700), Some(300), Some(500), None]);
    }
}
