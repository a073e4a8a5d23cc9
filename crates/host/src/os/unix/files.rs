//! Files and their names, owners and dates.

use std::ffi::OsStr;
use std::fs::{DirBuilder, File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// A host that has closed a standard stream may still write to its number, or count on getting it back.
pub fn above_standard_streams(file: File) -> io::Result<File> {
    // A duplicate is never numbered below 3.
    if file.as_raw_fd() < 3 { file.try_clone() } else { Ok(file) }
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    super::without_signals(|| file.write_all_at(bytes, offset))
}

/// For a name that the application or a compiler gives.
pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

pub fn user_cache_folder() -> Option<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))
}

pub fn private_folders() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.recursive(true).mode(0o700);
    builder
}

pub fn open_folder(folder: &Path) -> io::Result<File> {
    File::open(folder)
}

/// Whether no other user may change it.
pub fn is_private(file: &File) -> bool {
    // SAFETY: the call has no preconditions.
    let user = unsafe { libc::geteuid() };
    file.metadata().is_ok_and(|file| file.uid() == user && file.mode() & 0o022 == 0)
}

pub fn is_program(file: &Metadata) -> bool {
    file.is_file() && file.mode() & 0o111 != 0
}

/// Unlike the time of modification, no program can set this one back.
pub fn last_change(file: &Metadata) -> SystemTime {
    // Some file systems round down to two seconds.
    let rounding = if file.ctime_nsec() == 0 { 2 } else { 0 };
    SystemTime::UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64 + rounding, file.ctime_nsec() as u32)
}
