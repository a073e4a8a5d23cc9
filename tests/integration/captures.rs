//! Captures and their replays, the profile by line, and what perf is told.

use tempfile::TempDir;
use weftcl_capture::Capture;

use crate::support::host::{FOLDER, finish, weftcl};

const SAME: &str = "the results are the same bytes as in the capture";

fn with_files(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

fn expect(folder: &TempDir, line: &str, code: i32, part: &str) -> String {
    let (status, text) = finish(&mut weftcl(folder, line));
    assert!(status == code && text.contains(part), "{line} gives {status}: {text}");
    text
}

fn read(folder: &TempDir) -> Capture {
    Capture::decode(&std::fs::read(folder.path().join("k.weftcap")).unwrap()).unwrap()
}

fn write(folder: &TempDir, capture: &Capture) {
    capture.write(&mut std::fs::File::create(folder.path().join("k.weftcap")).unwrap()).unwrap();
}

#[test]
fn each_kind_of_argument_replays_to_the_same_bytes() {
    let cases = [
        (
            "global int *a, global int *b, int n, local int *t",
            "t[0] = n; b[i] += a[i] * t[0];",
            "ints:256 part:16 int:3 local:8",
        ),
        (
            "global float *a, read_only image2d_t from, write_only image2d_t to, sampler_t s",
            "write_imagef(to, (int2)(i % 4, i / 4), a[i]++ + read_imagef(from, s, (float2)(0.06f * i, 0.5f)));",
            "floats:16 image:5,3 image:4,4 sampler",
        ),
        ("global int *a, global int *b", "a[i] = b[i - 1]++;", "ints:16 svm:16"),
        ("global int *a, global ulong *table", "a[i] = ((global int *)*table)[i]++;", "ints:16 table:16"),
    ];
    for (parameters, body, arguments) in cases {
        let folder = with_files(&[(
            "k.cl",
            &format!("kernel void k({parameters}) {{ int i = get_global_id(0); {body} }}"),
        )]);
        let program = format!("-- host k.cl k,k,k 16 4 {arguments}");
        let plain = expect(&folder, &format!("run {program}"), 0, "sum ");
        assert!(
            expect(&folder, &format!("run --capture k:2 {program}"), 0, "saved launch 2 of kernel k")
                .contains(&plain)
        );
        let mut capture = read(&folder);
        assert!(capture.memories.iter().any(|memory| !memory.after.is_empty()));
        assert_eq!(capture.holds_addresses, arguments.contains("table"));
        expect(&folder, "replay k.weftcap", 0, SAME);
        expect(&folder, "replay k.weftcap --check=memory --time 2", 0, "2 runs: the median takes");
        capture.memories.iter_mut().for_each(|memory| memory.after.clear());
        write(&folder, &capture);
        expect(&folder, "replay k.weftcap", 1, "elements differ");
    }
}

#[test]
fn a_capture_needs_none_of_the_programs_files() {
    let kernel = "#include \"deep/a.h\"\n#if 0\n#include \"deep/a.h\"\n#endif\n/*\n#include \"deep/a.h\"\n*/\n\
        kernel void k(global real *p) {\n    p[get_global_id(0)] = SCALE * third(get_global_id(0));\n    p[40] = 1;\n}\n";
    let headers = [
        (
            "include/deep/a.h",
            "#pragma once\n#include \"b.h\"\n#include \"a.h\"\nreal third(real x) { return x / 3; }",
        ),
        ("include/deep/b.h", "typedef float real;"),
    ];
    let folder = with_files(&[("k.cl", kernel), headers[0], headers[1]]);
    let mut command = weftcl(&folder, "run --capture k -- host k.cl k 8 8 floats:8");
    assert_eq!(finish(command.env("OPTIONS", "-I include -D SCALE=2 -cl-mad-enable")).0, 0);
    std::fs::remove_dir_all(folder.path().join("include")).unwrap();
    expect(&folder, "replay k.weftcap --source", 0, "// Build options: -cl-mad-enable\n#define SCALE 2");
    expect(
        &folder,
        "replay k.weftcap --check",
        1,
        "kernel k (<stdin>:10): work-item [0] writes 4 bytes at offset 160",
    );
    expect(&folder, "replay k.weftcap --as nvidia", 1, "elements differ, by up to 1 ULP");
    std::fs::write(folder.path().join("script"), "break third if x == 5\nrun\nbacktrace").unwrap();
    expect(&folder, "replay k.weftcap -x script", 0, "a.h:4\n#1  k at <stdin>:9");

    let mut capture = read(&folder);
    capture.memories[0].after[12..16].copy_from_slice(&2.0f32.next_up().next_up().to_le_bytes());
    write(&folder, &capture);
    let report = "argument 0 p: 1 of 8 elements differ, by up to 2 ULP\n  element 3 is 2.0, and was 2.0000005 (2 ULP)\n";
    crate::support::isolate();
    expect(&folder, "replay k.weftcap --platform weft", 1, report);
    expect(&folder, "replay k.weftcap --platform nowhere", 2, "there are [\"WeftCL");
    capture.sources[0].options = "-Xclang -load".into();
    write(&folder, &capture);
    expect(&folder, "replay k.weftcap --check", 2, "options that are not standard");
}

#[test]
fn what_cannot_be_captured_or_replayed_is_said() {
    let folder = with_files(&[("k.cl", "kernel void k(global int *p) { *p = 1; }")]);
    expect(
        &folder,
        "run --capture k:2 -- host k.cl k 1 1 ints:1",
        0,
        "no launch 2 of a kernel k was captured",
    );
    expect(
        &folder,
        "run --capture k --capture-file no/k -- host k.cl k 1 1 ints:1",
        0,
        "cannot save the capture",
    );
    expect(&folder, "run --capture k:0 -- true", 2, "a number from 1 on");
    expect(&folder, "replay k.cl", 2, "it is not a capture");
    let whole = include_bytes!("../fixtures/format-1.weftcap");
    let later = [&whole[..8], &[2], &whole[9..]].concat();
    for (bytes, code, part) in
        [(&whole[..], 0, SAME), (&whole[..999], 2, "damaged or cut short"), (&later, 2, "it has format 2")]
    {
        std::fs::write(folder.path().join("old"), bytes).unwrap();
        expect(&folder, "replay old", code, part);
    }
}

#[test]
fn the_profile_shows_each_lines_lanes_and_gathers() {
    let source = "kernel void k(global int *out, global int *in) {\n  int i = get_global_id(0);\n  int x = in[i * 7 % 256];\n  \
        if (i % 4 == 0)\n    x += in[i];\n  out[i] = x;\n}";
    let folder = with_files(&[("k.cl", source)]);
    let text =
        expect(&folder, "run --lines -- host k.cl k,k 256 64 ints:256 ints:256", 0, "kernel k: 100% of");
    let row = |code: &str| {
        Vec::from_iter(
            text.lines().find(|line| line.ends_with(code)).unwrap().split_whitespace().skip(1).take(3),
        )
    };
    assert_eq!(
        [row("% 256];"), row("in[i];"), row("= x;")],
        [["100%", "100%", "3"], ["25%", "0%", "5"], ["100%", "0%", "6"]]
    );
    let shares = text.lines().filter_map(|line| line.trim_start().split_once("% ")?.0.parse::<u32>().ok());
    assert!((95..=105).contains(&shares.sum::<u32>()), "{text}");
}

#[test]
fn a_jitdump_names_the_kernel_and_its_lines() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = weftcl(FOLDER, "run -- host walk.cl walk 32 8 ints:32 int:100");
    assert_eq!(
        finish(command.env("WEFTCL_JITDUMP", folder.path()).env("WEFTCL_NATIVE", "always")),
        (0, "sum 3360\n".into())
    );
    let file = |ending: &str| {
        let mut paths = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
        paths.find(|path| path.extension().unwrap() == ending).unwrap()
    };
    let (dump, source) = (std::fs::read(file("dump")).unwrap(), file("cl"));
    assert!(std::fs::read_to_string(&source).unwrap().starts_with("int square(int x) {\n    int result"));
    let word = |at: usize| u32::from_ne_bytes(dump[at..at + 4].try_into().unwrap()) as usize;
    let (load, entry) = (40 + word(44), 16 + source.as_os_str().len() + 1);
    assert_eq!((word(0), word(40), word(load), load + word(load + 4)), (0x4A69_5444, 2, 0, dump.len()));
    assert!(dump[load + 56..].starts_with(b"kernel walk\0"));
    let lines = Vec::from_iter((0..word(64)).map(|index| word(72 + index * entry + 8)));
    assert!(
        [7, 19].iter().all(|line| lines.contains(line)) && lines.iter().all(|&line| line <= 20),
        "{lines:?}"
    );
}
