//! The runner of all `.cl` tests. `syntax` gives their format.
//!
//! `KERNELS=text` picks the files whose path holds the text, and `FORMS=30` tries more forms of native code.

pub mod api;
mod device;
mod syntax;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

pub use self::syntax::Case;
use crate::support::api::{in_each_tier, mark, observe};

pub const ALL_CHECKS: (&str, &str) = ("WEFTCL_CHECK", "order,memory,races,uninit");

/// The cases under a folder of `tests/`, in the order of their paths.
pub fn under(folder: &str) -> Vec<(PathBuf, Case)> {
    fn files_under(folder: &Path) -> Vec<PathBuf> {
        let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
        entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
    }
    let mut files = files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(folder));
    assert!(!files.is_empty());
    let filter = std::env::var("KERNELS").unwrap_or_default();
    files.retain(|file| file.to_string_lossy().contains(&filter));
    files.sort();
    files
        .into_iter()
        .map(|file| (file.clone(), Case::parse(&std::fs::read_to_string(file).unwrap())))
        .collect()
}

/// Goes on after a failure, and names all files that failed.
fn check_each(cases: &[(PathBuf, Case)], mut check: impl FnMut(usize, &Case)) {
    let failed = cases.iter().enumerate().filter(|(number, (path, case))| {
        catch_unwind(AssertUnwindSafe(|| check(*number, case)))
            .inspect_err(|_| eprintln!("in {}", path.display()))
            .is_err()
    });
    let failed = Vec::from_iter(failed.map(|(_, (path, _))| path));
    assert!(failed.is_empty(), "failed: {failed:#?}");
}

/// Each runs unoptimised, interpreted, and as native code in several forms.
#[test]
fn kernels() {
    let forms = std::env::var("FORMS").map_or(1, |count| count.parse().unwrap());
    check_each(&under("kernels"), |first, case| {
        (first..first + forms).for_each(|pick| device::check(case, pick))
    });
}

/// Each is built as an application would, and runs in both tiers and under the checks.
#[test]
fn language() {
    in_each_tier(|cl| check_each(&under("language"), |_, case| api::check(cl, case)));
}

#[test]
fn checks() {
    check_twins(under("checks"), ALL_CHECKS);
}

#[test]
fn portability() {
    check_twins(under("portability"), ("WEFTCL_CHECK", "memory,races,uninit,portability"));
}

#[test]
fn numbers() {
    check_twins(under("numbers"), ("WEFTCL_CHECK", "memory,uninit,numbers"));
}

/// Each gives one finding, of the check that its folder is named after, and none once `FIXED` is defined.
/// Those in `right/` only look faulty.
fn check_twins(cases: Vec<(PathBuf, Case)>, checks: (&str, &str)) {
    let check_of = |number: usize| cases[number].0.parent().unwrap().file_name().unwrap().to_str().unwrap();
    let reports = observe(&[checks], |cl| {
        check_each(&cases, |number, case| {
            mark();
            assert_eq!(api::run(cl, case, "").is_some(), check_of(number) != "memory", "whether it succeeds");
            mark();
            if check_of(number) != "right" {
                api::run(cl, case, "-DFIXED");
            }
        })
    });
    let Some(reports) = reports else { return };
    assert_eq!(reports.len(), 2 * cases.len());
    check_each(&cases, |number, case| {
        let ([faulty, fixed], check) = (&reports.as_chunks().0[number], check_of(number));
        let counts = ["weftcl: ", &format!("weftcl: {check}: ")].map(|start| faulty.matches(start).count());
        assert!(if check == "right" { faulty.is_empty() } else { counts == [1; 2] }, "{faulty}");
        assert!(case.says.iter().all(|text| faulty.contains(text)), "{faulty}");
        assert_eq!(fixed, "", "once it is fixed");
    });
}
