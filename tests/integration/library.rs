//! What the ICD loaders and older systems need of the shared library itself.

use std::path::Path;

fn readelf(option: &str) -> String {
    readelf_of(crate::support::library().as_ref(), option)
}

fn readelf_of(file: &Path, option: &str) -> String {
    let output = std::process::Command::new("readelf").args([option, "-W"]).arg(file).output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_loader_cannot_replace_entry_points() {
    let is_entry_point =
        |word: &&str| word.strip_prefix("cl").is_some_and(|rest| rest.starts_with(char::is_uppercase));
    assert_eq!(readelf("--relocs").split_whitespace().find(is_entry_point), None);
    assert!(readelf("--dyn-syms").contains(" clIcdGetPlatformIDsKHR"));
}

/// A newer glibc gives these a newer version, because they moved into it or were written again.
const ALSO_IN_2_28: &str = "__libc_start_main dlclose dlerror dlopen dlsym exp exp2 fstat64 fstatat64 log log2 \
    lstat64 pow pthread_attr_getguardsize pthread_attr_getstack pthread_attr_setstacksize pthread_create \
    pthread_detach pthread_getattr_np pthread_getspecific pthread_join pthread_key_create pthread_key_delete \
    pthread_setname_np pthread_setspecific pthread_sigmask stat64";

#[test]
fn all_that_is_needed_is_in_glibc_2_28() {
    for file in [crate::support::library().as_ref(), Path::new(env!("CARGO_BIN_EXE_weftcl"))] {
        let table = readelf_of(file, "--dyn-syms");
        let needed = table.lines().filter(|line| line.contains(" GLOBAL ") && line.contains(" UND "));
        let versioned =
            needed.filter_map(|line| line.split(' ').find_map(|word| word.split_once("@GLIBC_2.")));
        let minor = |version: &str| version.split('.').next().unwrap().parse::<u32>().unwrap();
        let mut symbols = Vec::from_iter(versioned);
        assert!(symbols.iter().any(|&(name, _)| name == "malloc"), "{table}");
        symbols
            .retain(|&(name, version)| minor(version) > 28 && !ALSO_IN_2_28.split(' ').any(|it| it == name));
        assert_eq!(symbols, [], "in {}", file.display());
    }
}

#[test]
fn the_library_needs_no_loader_and_stays_loaded() {
    let section = readelf("--dynamic");
    assert!(!section.contains("libOpenCL") && section.contains("NODELETE"), "{section}");
}
