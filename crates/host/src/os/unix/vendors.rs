//! How ICD loaders find drivers: by the files in a vendors folder.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

const SYSTEM_FOLDER: &str = "/etc/OpenCL/vendors";
const OWN_FILE: &str = "weftcl.icd";

/// Where the driver may be, seen from the command's folder.
pub fn library_folders() -> Vec<String> {
    let multiarch = format!("../lib/{}-linux-gnu", std::env::consts::ARCH);
    ["deps", ".", "../lib", "../lib64", &multiarch].map(String::from).into()
}

pub fn loader() -> io::Result<PathBuf> {
    // SAFETY: the names are C strings, and loading the ICD loader calls no driver.
    let function = unsafe {
        let loader = libc::dlopen(c"libOpenCL.so.1".as_ptr(), libc::RTLD_LAZY);
        (!loader.is_null()).then(|| libc::dlsym(loader, c"clGetPlatformIDs".as_ptr()))
    };
    let loader = function.and_then(|function| crate::os::module_at(function.addr()));
    let advice = "libOpenCL.so.1; install an ICD loader, such as Debian's ocl-icd-libopencl1";
    loader.map(|module| module.path).ok_or_else(|| io::Error::other(advice))
}

/// Where the loader looks, and the libraries that are named there.
pub fn registered() -> (String, Vec<String>) {
    let place = PathBuf::from(std::env::var_os("OCL_ICD_VENDORS").unwrap_or(SYSTEM_FOLDER.into()));
    let listed = place.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let files = listed.chain([place.clone()]).filter(|path| path.extension().is_some_and(|it| it == "icd"));
    let libraries = files.filter_map(|file| Some(std::fs::read_to_string(file).ok()?.trim().to_owned()));
    (place.display().to_string(), libraries.collect())
}

/// Shows the driver to all programs, in place of any other copy of it.
pub fn register(library: &Path) -> io::Result<()> {
    std::fs::create_dir_all(SYSTEM_FOLDER)?;
    write_entry(Path::new(SYSTEM_FOLDER), library)
}

pub fn unregister() -> io::Result<()> {
    std::fs::remove_file(Path::new(SYSTEM_FOLDER).join(OWN_FILE))
}

/// Shows the driver to one program, and hides all others. The folder is empty, and outlives the program.
pub fn choose(program: &mut Command, library: &Path, folder: &Path) -> io::Result<()> {
    program.env("OCL_ICD_VENDORS", folder).env_remove("OCL_ICD_FILENAMES");
    write_entry(folder, library)
}

fn write_entry(folder: &Path, library: &Path) -> io::Result<()> {
    std::fs::write(folder.join(OWN_FILE), [library.as_os_str().as_encoded_bytes(), b"\n"].concat())
}
