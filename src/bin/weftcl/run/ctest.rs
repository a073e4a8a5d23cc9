//! Names the tests of CTest, which tells a test nothing. A process is known by its command line.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use weftcl_report::journal::Entry;

/// The options that choose a build, each with a value. Others might make CTest do more than list its tests.
const CHOOSING: [&str; 4] = ["--test-dir", "--preset", "-C", "--build-config"];

#[derive(Default, Deserialize)]
pub struct TestList {
    tests: Vec<ListedTest>,
}

#[derive(Deserialize)]
struct ListedTest {
    name: String,
    #[serde(default)]
    command: Vec<String>,
}

impl TestList {
    /// Empty unless the program is CTest, or runs in its folder as `make test` does. Ask before the run, since asking
    /// overwrites CTest's last log.
    pub fn of(program: &[OsString]) -> TestList {
        let is_named = |names: &[&str]| {
            Path::new(&program[0]).file_stem().is_some_and(|it| names.iter().any(|name| it == *name))
        };
        let mut command = Command::new(if is_named(&["ctest"]) {
            &program[0]
        } else {
            "ctest".as_ref() as &std::ffi::OsStr
        });
        if is_named(&["ctest"]) {
            for (at, word) in program.iter().enumerate() {
                match word.to_string_lossy().split_once('=') {
                    Some((option, _)) if CHOOSING.contains(&option) => command.arg(word),
                    _ if CHOOSING.iter().any(|option| word == option) => {
                        command.args(program[at..].iter().take(2))
                    }
                    _ => continue,
                };
            }
        } else if !is_named(&["make", "ninja", "cmake"]) || !Path::new("CTestTestfile.cmake").exists() {
            return TestList::default();
        }
        let output = command.arg("--show-only=json-v1").output();
        output.ok().and_then(|output| serde_json::from_slice(&output.stdout).ok()).unwrap_or_default()
    }

    /// Names the entry's test, unless its process knew better. Tests with one command line cannot be told apart.
    pub fn name(&self, entry: &mut Entry) {
        let names = |words: &Vec<String>| {
            // A script's process has the interpreter in front.
            let tests =
                self.tests.iter().filter(|test| !test.command.is_empty() && words.ends_with(&test.command));
            Some(Vec::from_iter(tests.map(|test| test.name.replace(char::is_control, " "))).join(" or "))
        };
        // A test may start what is also another test's command, so the outermost process decides.
        let listed = || entry.commands.iter().rev().filter_map(names).find(|names| !names.is_empty());
        entry.finding.test = entry.finding.test.take().or_else(listed);
    }
}
