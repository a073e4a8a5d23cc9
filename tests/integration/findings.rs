//! What `weftcl run` makes of findings: merged reports, files, baselines and the names of tests.

use std::path::Path;
use std::process::Command;

use opencl3::kernel::create_program_kernels;
use opencl3::memory::ClMem;
use serde_json::Value;

use crate::support::api;

pub const RACE: &str = "kernel void reverse(global int *values) {
    local int tile[64];
    int i = get_local_id(0);
    tile[i] = values[i];
    values[i] = tile[63 - i];
}";
const STRAY: &str = "kernel void clear(global int *out) { out[get_global_id(0) + 1] = 0; }";

/// Launches each kernel of `k.cl` on 64 integers, `LAUNCHES` times.
#[test]
#[ignore = "the other tests run it"]
fn a_program() {
    let cl = api::Cl::open();
    let (source, buffer) = (std::fs::read_to_string("k.cl").unwrap(), cl.buffer(&Vec::from_iter(0..64)));
    let program = cl.build(&source, &std::env::var("OPTIONS").unwrap_or_default()).unwrap();
    for kernel in create_program_kernels(&program).unwrap() {
        for _ in 0..std::env::var("LAUNCHES").map_or(1, |count| count.parse().unwrap()) {
            // SAFETY: each kernel takes one buffer, and the driver checks its bounds.
            unsafe {
                kernel.set_arg(0, &buffer.get()).unwrap();
                cl.queue.enqueue_nd_range_kernel(kernel.get(), 1, &0, &64, &64, &[]).unwrap();
            }
            cl.queue.finish().unwrap();
        }
    }
    if std::env::var_os("LEAK").is_some() {
        (0..30).for_each(|size| std::mem::forget(cl.buffer(&vec![0; size + 1])));
    }
    if std::env::var_os("DIE").is_some() {
        weftcl_host::os::end_process();
    }
}

pub struct Project(tempfile::TempDir);

impl Project {
    pub fn new(source: &str) -> Project {
        let project = Project(tempfile::tempdir().unwrap());
        project.write("k.cl", source);
        project
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path().join(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path().join(name)).unwrap()
    }

    /// Runs a shell's script, in which `p` is the program with its streams closed. Gives the exit code and the reports.
    pub fn run(&self, options: &str, script: &str) -> (i32, String) {
        let script =
            format!("p() {{ \"$0\" --ignored --exact findings::a_program > /dev/null 2>&1; }}; {script}");
        let mut command = Command::new(env!("CARGO_BIN_EXE_weftcl"));
        command.args(["run", "--quiet"]).args(options.split_whitespace()).args(["--", "sh", "-c", &script]);
        command
            .arg(std::env::current_exe().unwrap())
            .current_dir(self.path())
            .env_remove("NEXTEST_TEST_NAME");
        let output = command.env("WEFTCL_CACHE", "off").output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    #[track_caller]
    pub fn expect(&self, options: &str, script: &str, code: i32, texts: &[&str]) -> String {
        let answer = self.run(options, script);
        assert!(
            answer.0 == code && texts.iter().all(|text| answer.1.contains(text)),
            "{}: {}",
            answer.0,
            answer.1
        );
        answer.1
    }
}

#[test]
fn one_cause_in_many_kernels_and_processes_is_one_report() {
    let project =
        Project::new(&format!("{RACE}\n{}", RACE.replace("reverse", "other").replace("63", "62 + 1 - 0")));
    project.expect("--check", "p", 1, &["weftcl: 2 findings"]);
    project.write("k.cl", &format!("{RACE}\n{}", RACE.replace("reverse", "other")));
    let script = "export LAUNCHES=5; NEXTEST_TEST_NAME=first p & NEXTEST_TEST_NAME=second p; wait";
    let texts = ["in test first\n  also in test second", "also in kernel reverse", "seen 20 times"];
    let text = project.expect("--check", script, 1, &texts);
    assert!(
        text.matches("races:").count() == 1 && text.ends_with("1 finding, 20 launches, 0 failed calls\n")
    );
}

#[test]
fn a_killed_program_leaves_its_findings_in_each_format() {
    let project = Project::new(RACE);
    project.expect(
        "--report out/r.json --report r.xml --report r.sarif",
        "DIE=1 LAUNCHES=3 p",
        1,
        &["seen 3 times"],
    );
    let finding = &serde_json::from_str::<Value>(&project.read("out/r.json")).unwrap()["findings"][0];
    assert_eq!((&finding["count"], &finding["kernel"]), (&3.into(), &"reverse".into()));
    assert_eq!(finding["kernel_lines"][1]["text"], "values[i] = tile[63 - i];");
    assert!(finding["host_lines"][0]["file"].as_str().unwrap().ends_with("findings.rs"));
    assert!(
        project.read("r.xml").contains("failures=\"1\"") && project.read("r.sarif").contains("races/race")
    );
}

#[test]
fn a_baseline_survives_edits_and_lets_an_accepted_launch_succeed() {
    let project = Project::new(&format!("{STRAY}\n{RACE}"));
    project.expect(
        "--write-baseline b.json",
        "LEAK=1 p",
        0,
        &["0 new findings, 3 in the baseline, 2 launches"],
    );
    let moved =
        format!("// new\n\n{}\n{}", RACE.replace("reverse", "gen_3fa9"), STRAY.replace("clear", "E_4"));
    project.write("k.cl", &moved.replace("[i];", "[i];  // moved\n"));
    let text = project.expect("--baseline b.json", "LEAK=1 p", 0, &[]);
    assert_eq!(text, "weftcl: 0 new findings, 3 in the baseline, 2 launches, 0 failed calls\n");

    project.write("k.cl", &moved.replace("63 - i", "i ^ 1"));
    project.expect("--baseline b.json", "p", 1, &["tile[i ^ 1]", "1 new finding, 1 in the baseline"]);
    project.expect("--baseline b.json --write-baseline b.json", "p", 0, &[]);
    assert_eq!(project.read("b.json").matches("fingerprint").count(), 4);
    let before = project.read("b.json");
    project.expect("--write-baseline b.json", "exit 3", 2, &["b.json is left as it was"]);
    assert_eq!(project.read("b.json"), before);
}

#[test]
fn one_accepted_barrier_does_not_hide_another() {
    let kernel =
        |test| format!("kernel void k(global int *p) {{\nif ({test}) return;\n// x\nbarrier(1);\n}}");
    let project = Project::new(&kernel("get_local_id(0) > 9"));
    project.expect("--write-baseline b.json", "p", 0, &["1 in the baseline"]);
    project.write("k.cl", &kernel("p[get_local_id(0)] > 9"));
    project.expect("--baseline b.json", "p", 1, &["1 finding,"]);
}

#[test]
fn leaks_are_merged_and_can_be_turned_off() {
    let project = Project::new("kernel void k(global int *p) {}");
    project.expect(
        "--check",
        "LEAK=1 p",
        1,
        &["leaks: never released: buffer of", "and 29 more like it\n    at ", "1 finding,"],
    );
    for options in ["--check=all,-leaks", "--check --ignore leaks"] {
        project.expect(options, "LEAK=1 p", 0, &["0 findings"]);
    }
}

#[test]
fn options_come_from_the_projects_file() {
    let project = Project::new(RACE);
    project.write("weftcl.toml", "\u{feff}check = 'races'\r\nreport = ['r.json']\r\n");
    project.expect("", "LEAK=1 p", 1, &["1 finding,"]);
    assert!(project.read("r.json").contains("reverse"));
    project.expect("--check", "LEAK=1 p", 1, &["1 finding,"]);
    project.expect("--check=order", "p", 0, &["0 findings,"]);
    assert_eq!(project.run("--no-config", "p"), (0, String::new()));
    for (text, complaint) in [
        ("chek = 'all'", "unknown field `chek`"),
        ("check = 'race'", "the checks are"),
        ("report = ['r.txt']", "must end in"),
        ("baseline = 'absent'", "cannot read the baseline"),
    ] {
        project.write("weftcl.toml", text);
        project.expect("", "touch ran", 2, &[complaint]);
    }
    assert!(!project.path().join("ran").exists());
}

const BRANCHES: &str = "kernel void k(global int *p) {
    int i = get_global_id(0);
    if (i < 10)
        p[i] = 1;
    if (p[i] < 0)
        p[i] = i > 3 ? p[i] / 2 : p[i];
}
";

#[test]
fn coverage_is_merged_over_processes_and_builds_and_names_the_file() {
    let project = Project::new(&format!("\u{feff}{}", BRANCHES.replace('\n', "\r\n")));
    let script = "p & OPTIONS=-DOTHER LAUNCHES=2 DIE=1 p; wait; true";
    for options in ["--coverage out/k.info", "--coverage out/k.info --check"] {
        project.expect(options, script, 0, &["and took 3 of 6 branches"]);
        let text = project.read("out/k.info");
        let ways = "BRDA:3,0,0,30\nBRDA:3,0,1,162\nBRDA:5,0,0,0\nBRDA:5,0,1,192\nBRDA:6,0,0,-\n";
        let lines = "DA:2,192\nDA:3,192\nDA:4,30\nDA:5,192\nDA:6,0\n";
        assert!(text.contains(&format!("/k.cl\n{ways}")) && text.contains(lines), "{text}");
        assert!(!project.path().join("out/k.sources").exists());
    }
}

#[test]
fn coverage_saves_what_was_only_a_string() {
    let project = Project::new("");
    project.write("part.cl", BRANCHES);
    project.write("twice.h", "int twice(int x) {\n    return 2 * x;\n}\n");
    project.write(
        "head.txt",
        "#include \"twice.h\"\nkernel void own(global int *p) {\n    p[0] = twice(1);\n}\n",
    );
    project.expect("--coverage k.info", "cat head.txt part.cl > k.cl; OPTIONS=-I. p; rm k.cl", 0, &[]);
    let text = project.read("k.info");
    let record =
        |name: &str| text.split("SF:").find(|it| it.lines().next().unwrap().contains(name)).expect(&text);
    assert!(record("/part.cl").contains("DA:4,10\n") && record("/twice.h").contains("DA:2,64\n"), "{text}");
    let saved = record("/k.sources/");
    assert!(saved.contains("DA:3,64\n") && !saved.contains("BRDA"), "{text}");
    assert_eq!(project.read(saved.lines().next().unwrap()).lines().nth(2), Some("    p[0] = twice(1);"));
}

#[test]
fn the_checks_add_no_branches_to_coverage() {
    let body = "for (int i = 0; i < 9; i++) {\nint x = p[i];\nif (x == 3) break;\nif (x > 99) return;\n}";
    let project = Project::new(&format!("kernel void k(global int *p) {{\n{body}\n}}"));
    for checks in ["", "--check"] {
        project.expect(&format!("--coverage k.info {checks}"), "p", 0, &["took 4 of 6 branches"]);
    }
}
