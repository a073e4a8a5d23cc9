//! What the tests share: two ways to reach the driver, and a process to do it in.

pub mod api;
#[cfg(unix)]
pub mod host;
pub mod tiers;

use std::ffi::OsStr;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

/// Cargo builds the library into the folder of the test programs.
pub fn library() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name("libweftcl.so")
}

/// Makes the loader see this driver alone, with a cache of its own. Call it before any function of the driver.
pub fn isolate() {
    static SELECTED: Once = Once::new();
    SELECTED.call_once(|| {
        let vendors = library().with_file_name("vendors");
        std::fs::create_dir_all(&vendors).unwrap();
        let file = tempfile::NamedTempFile::new_in(&vendors).unwrap();
        std::fs::write(&file, format!("{}\n", library().display())).unwrap();
        file.persist(vendors.join("weftcl.icd")).unwrap();
        // SAFETY: all tests come here before they run any C code that reads the environment.
        unsafe {
            std::env::set_var("OCL_ICD_VENDORS", vendors);
            std::env::set_var("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")));
        }
    });
}

/// Runs the current test again in a process of its own, since settings are read once.
/// Gives `None` in that process, which should then do the work, and its standard error in the parent.
pub fn in_child(environment: &[(&str, &OsStr)]) -> Option<String> {
    const MARK: &str = "WEFTCL_TEST_IS_CHILD";
    if std::env::var_os(MARK).is_some() {
        return None;
    }
    // The harness names each thread after its test.
    let test = std::thread::current().name().unwrap().to_owned();
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child
        .args([&test, "--exact", "--nocapture"])
        .env(MARK, "1")
        .envs(environment.iter().copied())
        .output()
        .unwrap();
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stdout).contains("1 passed"),
        "{errors}"
    );
    Some(errors)
}

/// The seeds of a random test. `SEEDS=100..500` chooses others than the usual few.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("SEEDS") else { return usual };
    let (first, end) = text.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}
