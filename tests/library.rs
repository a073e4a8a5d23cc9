//! What the ICD loaders need of the shared library itself.

mod common;

fn readelf(option: &str) -> String {
    let output =
        std::process::Command::new("readelf").args([option, "-W"]).arg(common::library()).output().unwrap();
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

#[test]
fn the_library_needs_no_loader_and_stays_loaded() {
    let section = readelf("--dynamic");
    assert!(!section.contains("libOpenCL") && section.contains("NODELETE"), "{section}");
}
