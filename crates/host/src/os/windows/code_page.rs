//! Paths for the Khronos loader, which reads and opens them through calls that know only the system's code page.

use std::ffi::OsString;
use std::io;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Globalization::{CP_ACP, MultiByteToWideChar, WideCharToMultiByte};
use windows_sys::Win32::Storage::FileSystem::GetShortPathNameW;

/// A path of the file that the code page can spell. The file's own name stays.
pub fn narrow_path(file: &Path) -> io::Result<PathBuf> {
    let short = || Some(short_path(file.parent()?)?.join(file.file_name()?));
    let found = if fits(file) { Some(file.to_owned()) } else { short().filter(|path| fits(path)) };
    found.ok_or_else(|| {
        io::Error::other(format!(
            "the OpenCL loader cannot open {}: the path has letters that the system's code page lacks, and no \
             short form; move WeftCL to a folder with a plain name",
            file.display()
        ))
    })
}

fn terminated(path: &Path) -> Vec<u16> {
    path.as_os_str().encode_wide().chain([0]).collect()
}

/// A letter that the code page lacks comes back as another.
fn fits(path: &Path) -> bool {
    let wide = terminated(path);
    let (mut narrow, mut back) = (vec![0; 4 * wide.len()], vec![0; wide.len()]);
    let (room, length) = (narrow.len() as i32, wide.len() as i32);
    // SAFETY: each call reads and writes no more than the lengths that it is given.
    unsafe {
        let bytes = WideCharToMultiByte(
            CP_ACP,
            0,
            wide.as_ptr(),
            length,
            narrow.as_mut_ptr(),
            room,
            null(),
            null_mut(),
        );
        MultiByteToWideChar(CP_ACP, 0, narrow.as_ptr(), bytes, back.as_mut_ptr(), length);
    }
    back == wide
}

/// On a volume that keeps no short names, that is the path itself.
fn short_path(path: &Path) -> Option<PathBuf> {
    let (long, mut short) = (terminated(path), vec![0; 1 << 15]);
    // SAFETY: the name ends in a zero, and the call writes no more than it is given room for.
    let length = unsafe { GetShortPathNameW(long.as_ptr(), short.as_mut_ptr(), short.len() as u32) };
    short.get(..length as usize).filter(|it| !it.is_empty()).map(|it| OsString::from_wide(it).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_in_several_scripts_leads_to_its_file_or_is_refused() {
        let root = tempfile::tempdir().unwrap();
        let file = root.path().join("ткань-織-ผ้า").join("weftcl.dll");
        std::fs::create_dir(file.parent().unwrap()).unwrap();
        std::fs::write(&file, "driver").unwrap();
        match narrow_path(&file) {
            Ok(path) => {
                assert!(fits(&path) && path.ends_with("weftcl.dll"));
                assert_eq!(std::fs::read(path).unwrap(), b"driver");
            }
            Err(problem) => assert!(!fits(&file) && problem.to_string().contains("code page")),
        }
    }
}
