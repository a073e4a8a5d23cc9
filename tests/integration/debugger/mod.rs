//! The debugger, through its terminal. `python/tests` has PyOpenCL and a client of the protocol.
//!
//! A transcript in `tests/debugger/` is a command line and then all that it prints. `UPDATE_EXPECT=1` writes that.

mod random;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use nix::sys::signal::{SIGINT, kill};
use nix::unistd::Pid;

use crate::support::host::{FOLDER, finish, weftcl};

const PROMPT: &str = "(weftcl) ";

/// The script lives as long as the file that comes with the command.
fn scripted(folder: impl AsRef<Path>, line: &str, script: &str) -> (Command, tempfile::NamedTempFile) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();
    (weftcl(folder, &line.replacen(' ', &format!(" -x {} ", file.path().display()), 1)), file)
}

fn debug(folder: impl AsRef<Path>, line: &str, script: &str) -> (i32, String) {
    let (mut command, _script) = scripted(folder, line, script);
    finish(&mut command)
}

/// Runs the commands of a transcript, and gives the one that comes of it.
fn replayed(transcript: &str) -> String {
    let (line, rest) = transcript.split_once('\n').unwrap();
    let script = Vec::from_iter(rest.lines().filter_map(|line| line.strip_prefix(PROMPT))).join("\n");
    let (code, text) = debug(FOLDER, line.strip_prefix("$ weftcl ").unwrap(), &script);
    assert!(code == 1 || !text.contains("\nerror: "), "{text}");
    format!("{line}\n{text}")
}

#[test]
fn transcripts() {
    let paths = std::fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().path());
    let paths = Vec::from_iter(paths.filter(|path| path.extension().is_some_and(|it| it == "txt")));
    assert!(paths.len() > 8);
    for path in paths {
        let expected = std::fs::read_to_string(&path).unwrap();
        let found = replayed(&expected);
        match std::env::var_os("UPDATE_EXPECT") {
            Some(_) => std::fs::write(&path, found).unwrap(),
            None => assert!(found == expected, "{} is now\n{found}", path.display()),
        }
    }
}

#[test]
fn the_manual_has_true_output() {
    let manual = include_str!("../../../docs/debugger.md");
    let blocks = manual.split("```").filter_map(|block| block.strip_prefix("console\n"));
    let blocks = Vec::from_iter(blocks.filter(|block| block.starts_with("$ weftcl debug -- ./host")));
    assert!(!blocks.is_empty());
    for block in blocks.iter().map(|block| block.replace("./host", "host")) {
        assert_eq!(replayed(&block), block);
    }
}

#[test]
fn ctrl_c_stops_a_kernel_that_hangs() {
    // With a breakpoint the group runs under the debugger or beside it, and without one at full speed.
    for breakpoint in ["break hang:25 if left == 5", "break hang:25 if get_global_id(0) == 200", "delete"] {
        for tier in ["off", "always"] {
            let script = format!("{breakpoint}\nrun\nprint get_global_id(0)\nprint left % 2\nreverse-next\n");
            let (mut command, _script) =
                scripted(FOLDER, "debug -- host faults.cl say,hang 256 64 ints:256 int:2", &script);
            let mut child = command.env("WEFTCL_NATIVE", tier).stdout(Stdio::piped()).spawn().unwrap();
            let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
            lines.find(|line| line == "started").unwrap();
            // An interruption that comes before the launch stops that at its first line, which is right too.
            std::thread::sleep(std::time::Duration::from_millis(500));
            kill(Pid::from_raw(child.id() as i32), SIGINT).unwrap();
            let text = Vec::from_iter(lines).join("\n");
            child.wait().unwrap();
            let is_at_start = text.contains("in hang at <stdin>:22");
            let is_in_loop = text.contains("get_global_id(0) = 70")
                && text.contains("left % 2 = 1")
                && !text.contains("error");
            assert!(
                text.contains("Interrupted, work-item") && (is_in_loop || is_at_start),
                "{breakpoint}, {tier}: {text}"
            );
        }
    }
}

#[test]
fn a_breakpoint_finds_its_line_in_a_header_and_in_a_joined_source() {
    let folder = tempfile::tempdir().unwrap();
    let kernel = "#include \"twice.h\"\r\nkernel void k(global int *out) {\r\n  int a = 4;\r\n\r\n  *out = twice(a);\r\n}\r\n";
    let files = [
        ("twice.h", "int twice(int x) {\n  return 2 * x;\n}\n".into()),
        ("k.cl", format!("\u{feff}{kernel}")),
        ("joined", format!("#define A\n#define B\n{kernel}")),
    ];
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let (code, text) =
        debug(&folder, "debug -- host joined k 1 1 ints:1", "break k.cl:4\nbreak twice.h:2\nrun\nc\nbt\nc");
    assert!(text.contains("Breakpoint 1, work-item [0] in k at k.cl:5\n5\t  *out = twice(a);\n"), "{text}");
    assert!(
        text.contains("#0  twice at twice.h:2\n#1  k at k.cl:5\n") && text.contains("sum 8") && code == 0,
        "{text}"
    );
}

#[test]
fn each_process_of_a_program_stops_and_its_status_is_passed_on() {
    let folder = tempfile::tempdir().unwrap();
    let run = "\"$1\" walk.cl walk 8 8 ints:8";
    std::fs::write(
        folder.path().join("both"),
        format!("cd {FOLDER}; {run} int:1 & {run} int:1; wait; exit 7"),
    )
    .unwrap();
    let (code, text) = debug(&folder, "debug -- sh both host", "break walk\nrun\ncontinue\ncontinue");
    assert_eq!(
        (code, text.matches("Breakpoint 1, ").count(), text.matches("sum 48").count()),
        (7, 2, 2),
        "{text}"
    );
}

#[test]
fn going_back_through_a_large_launch_leaves_the_same_results() {
    let folder = tempfile::tempdir().unwrap();
    let source = "kernel void k(global uint *out) {\n  int i = get_global_id(0);\n  for (int n = 0; n < 300; n++) \
        out[i] = out[i] * 3 + out[max(i - 512, i % 512)] / 2;\n  if (i % 512 == 0) printf(\"group %d\\n\", i);\n}";
    std::fs::write(folder.path().join("k.cl"), source).unwrap();
    let line = "-- host k.cl k 65536 512 ints:65536";
    let plain = finish(weftcl(&folder, &format!("run {line}")).env("WEFTCL_THREADS", "1")).1;
    let script = "break k:4 if get_global_id(0) % 30000 == 29999\nrun\nc\nrn\nrc\nitem 5\nrc\ndelete\nc";
    let (code, text) = debug(&folder, &format!("debug {line}"), script);
    let printed =
        Vec::from_iter(text.lines().filter(|line| line.starts_with("group ") || line.starts_with("sum ")));
    assert_eq!((code, printed), (0, plain.lines().collect()));
    assert_eq!(text.matches("Breakpoint 1, work-item [29999]").count(), 2, "{text}");
}
