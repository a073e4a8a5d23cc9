//! How the Khronos loader finds drivers: by the values of a key in the registry.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use windows_registry::LOCAL_MACHINE;
use windows_sys::Win32::System::LibraryLoader::LoadLibraryW;

use super::code_page::narrow_path;

const KEY: &str = r"SOFTWARE\Khronos\OpenCL\Vendors";

/// Where the driver may be, seen from the command's folder.
pub fn library_folders() -> Vec<String> {
    ["deps", "."].map(String::from).into()
}

pub fn loader() -> io::Result<PathBuf> {
    // SAFETY: the name ends in a zero, and loading the ICD loader calls no driver.
    let loader = unsafe { LoadLibraryW(windows_sys::w!("OpenCL.dll")) };
    let loader = (!loader.is_null()).then(|| crate::os::module_at(loader.addr())).flatten();
    let advice = "OpenCL.dll; put the Khronos loader beside your program or on PATH";
    loader.map(|module| module.path).ok_or_else(|| io::Error::other(advice))
}

/// Where the loader looks, and the libraries that are named there.
pub fn registered() -> (String, Vec<String>) {
    let key = LOCAL_MACHINE.open(KEY).ok();
    let values = key.iter().flat_map(|key| key.values().into_iter().flatten());
    (format!(r"HKLM\{KEY}"), values.map(|(library, _)| library).collect())
}

/// Shows the driver to all programs, in place of any other copy of it.
pub fn register(library: &Path) -> io::Result<()> {
    let library = narrow_path(library)?;
    unregister()?;
    Ok(LOCAL_MACHINE.create(KEY)?.set_u32(library.to_string_lossy(), 0)?)
}

pub fn unregister() -> io::Result<()> {
    let key = LOCAL_MACHINE.create(KEY)?;
    let is_own = |library: &String| {
        Path::new(library).file_name().is_some_and(|it| it.eq_ignore_ascii_case("weftcl.dll"))
    };
    Ok(registered().1.into_iter().filter(is_own).try_for_each(|library| key.remove_value(library))?)
}

/// Shows the driver to one program, as its first platform. The loader cannot be made to hide the others.
pub fn choose(program: &mut Command, library: &Path, _folder: &Path) -> io::Result<()> {
    program.env("OCL_ICD_FILENAMES", narrow_path(library)?);
    Ok(())
}
