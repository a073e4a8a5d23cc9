//! The `weftcl` command, and the traces that it draws.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

use nix::sys::signal::{SIGKILL, SIGTERM, kill};
use nix::unistd::Pid;
use opencl3::event::{create_user_event, set_user_event_status};
use serde_json::Value;

use crate::support::api;

/// The exit code, and all that it printed.
fn weftcl(folder: &Path, arguments: &[&str]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_weftcl"));
    let output = command.current_dir(folder).args(arguments).env("WEFTCL_CACHE", "off").output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn each_action_answers_or_says_what_is_wrong() {
    let folder = tempfile::tempdir().unwrap();
    let source = "kernel void k(global float *p, int n) { p[get_global_id(0)] *= n; }";
    std::fs::write(folder.path().join("k.cl"), source).unwrap();
    std::fs::write(folder.path().join("bad.cl"), "kernel void k() { nonsense; }").unwrap();
    let cases: &[(&[&str], i32, &str)] = &[
        (&["doctor"], 0, "one ran in the interpreter"),
        (&["dump", "spirv", "k.cl"], 0, "OpEntryPoint Kernel"),
        (
            &[
                "dump",
                "spirv",
                concat!(env!("CARGO_MANIFEST_DIR"), "/tests/language/pointer_in_initialiser.cl"),
            ],
            0,
            "third",
        ),
        (&["dump", "ir", "k.cl"], 0, "Store"),
        (&["dump", "native", "k.cl"], 0, "fmul"),
        (&["dump", "ir", "k.cl", "--kernel", "other"], 2, "are [\"k\"]"),
        (&["dump", "ir", "bad.cl"], 2, "nonsense"),
        (&["dump", "native", "k.cl", "--local", "0"], 2, "a work-group has"),
        (&["profiles"], 0, "NVIDIA H200"),
        (&["profiles", "apple"], 0, "\"CL_DEVICE_LOCAL_MEM_SIZE\": 32768"),
        (&["profiles", "k.cl"], 2, "damaged"),
        (&["run", "--as", "nowhere", "--", "true"], 2, "no built-in profile"),
        (
            &[
                "run",
                "--as",
                "amd",
                "--devices",
                "2",
                "--",
                "sh",
                "-c",
                "echo $WEFTCL_PROFILE $WEFTCL_DEVICES",
            ],
            0,
            "amd 2",
        ),
        (&["timeline", "k.cl"], 2, "k.cl is not a trace"),
        (&["run", "--", "sh", "-c", "cat $OCL_ICD_VENDORS/*.icd; exit 7"], 7, "libweftcl.so"),
        (&["run", "--", "sh", "-c", "echo $SYCL_DEVICE_ALLOWLIST"], 0, "BackendName:opencl"),
        (&["run", "--gpu", "--", "sh", "-c", "echo type $WEFTCL_DEVICE_TYPE"], 0, "type gpu"),
        (&["run", "--check", "--", "true"], 0, "weftcl: 0 findings, but no kernel ran, 0 failed calls\n"),
        (&["run", "--check", "--strict", "--", "true"], 1, "no kernel ran"),
        (&["run", "--stats", "--", "true"], 0, "no command ended"),
        (&["run", "--ignore", "leaks:k", "--", "true"], 2, "then a colon"),
        (&["run", "--", "./absent"], 2, "cannot run ./absent"),
        (&["run", "--check=spelling", "--", "true"], 2, "the checks are"),
    ];
    for &(arguments, code, text) in cases {
        let answer = weftcl(folder.path(), arguments);
        assert!(answer.0 == code && answer.1.contains(text), "{arguments:?} gave {answer:?}");
    }
}

#[test]
fn the_users_file_gets_the_findings_too() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("findings");
    std::fs::write(&file, "stall: of an earlier run\n").unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_weftcl"));
    command.args(["run", "--check", "--"]).arg(std::env::current_exe().unwrap());
    command.args(["--ignored", "a_program_that_stalls"]).env("WEFTCL_STALL_SECONDS", "0.2");
    let output = command.env("WEFTCL_FINDINGS", &file).env("WEFTCL_CACHE", "off").output().unwrap();
    let (log, lines) = (String::from_utf8(output.stderr).unwrap(), std::fs::read_to_string(file).unwrap());
    let ["stall: of an earlier run", new] = lines.lines().collect::<Vec<_>>()[..] else { panic!("{lines}") };
    assert!(log.contains(new) && log.contains("weftcl: 1 finding,"), "{log}");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn native_code_is_tuned_for_this_cpu() {
    use std::os::unix::fs::PermissionsExt;

    let (folder, clang) = (tempfile::tempdir().unwrap(), &weftcl_host::toolchain::clang().unwrap().path);
    let (spy, inputs) = (folder.path().join(clang.file_name().unwrap()), folder.path().join("inputs"));
    std::fs::write(&spy, format!("#!/bin/sh\ntee -a {inputs:?} | {clang:?} \"$@\"\n")).unwrap();
    std::fs::set_permissions(&spy, PermissionsExt::from_mode(0o700)).unwrap();
    let mut doctor = Command::new(env!("CARGO_BIN_EXE_weftcl"));
    let output = doctor.arg("doctor").env("WEFTCL_CLANG", spy).env("WEFTCL_CACHE", "off").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let text = std::fs::read_to_string(inputs).unwrap();
    let heads = Vec::from_iter(text.lines().filter(|line| line.starts_with("define ")));
    assert!(!heads.is_empty() && heads.iter().all(|head| head.ends_with(" #0 {")), "{heads:?}");
    assert!(text.contains("\nattributes #0 = { \"tune-cpu\"=\""));
}

#[test]
fn a_signal_stops_the_program_too() {
    for (signal, code) in [(SIGTERM, Some(128 + SIGTERM as i32)), (SIGKILL, None)] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_weftcl"));
        command.args(["run", "--", "sh", "-c", "echo; read line; echo survived"]);
        let scratch = tempfile::tempdir().unwrap();
        command.env("TMPDIR", scratch.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (input, mut output) = (child.stdin.take(), child.stdout.take().unwrap());
        output.read_exact(&mut [0]).unwrap();
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), code);
        drop(input);
        assert_eq!(std::io::read_to_string(output).unwrap(), "");
        assert!(code.is_none() || scratch.path().read_dir().unwrap().next().is_none());
    }
}

#[test]
fn a_long_pause_is_cut_from_the_picture_and_narrow_bars_have_names() {
    let folder = tempfile::tempdir().unwrap();
    let command = |number: u64, start: u64, length: u64| {
        let details = serde_json::json!({"command": number, "queued": 0});
        serde_json::json!({"ph": "X", "cat": "kernel", "name": "k", "pid": 1, "tid": number, "ts": start, "dur": length, "args": details})
    };
    let trace = Value::from_iter([command(1, 0, 1), command(2, 9000, 1000)]);
    std::fs::write(folder.path().join("trace.json"), trace.to_string()).unwrap();
    let picture = weftcl(folder.path(), &["timeline", "trace.json"]).1;
    for text in [">9.0 ms idle</text>", ">#1 k</text>", "width='755.8'"] {
        assert!(picture.contains(text), "no {text} in {picture}");
    }
}

#[test]
#[ignore = "the next test runs it"]
fn a_program_with_slow_kernels() {
    let cl = api::Cl::open();
    let (source, buffer) = ("
        kernel void gather(global int *p) { int i = get_global_id(0); p[i] = p[1024 + i * i % 1024]; }
        kernel void lonely(global int *p) { int i = get_global_id(0); if (i % 32 == 0) while (p[i] < 99) p[i]++; }
        kernel void plain(global int *p) { p[get_global_id(0)] += 1; }", cl.buffer(&[0; 2048]));
    for kernel in opencl3::kernel::create_program_kernels(&cl.build(source, "").unwrap()).unwrap() {
        // SAFETY: each kernel takes one buffer, and stays inside it.
        unsafe {
            kernel.set_arg(0, &opencl3::memory::ClMem::get(&buffer)).unwrap();
            cl.queue.enqueue_nd_range_kernel(kernel.get(), 1, &0, &1024, &64, &[]).unwrap();
        }
    }
    cl.queue.finish().unwrap();
}

#[test]
fn the_table_says_why_a_kernel_is_slow() {
    let (folder, program) = (tempfile::tempdir().unwrap(), std::env::current_exe().unwrap());
    let run = [
        "run",
        "--stats",
        "--",
        "env",
        "WEFTCL_NATIVE=off",
        program.to_str().unwrap(),
        "--ignored",
        "a_program_with_slow_kernels",
    ];
    let text = weftcl(folder.path(), &run).1;
    let reasons = |kernel: &str| -> Vec<&str> {
        let below = text.lines().skip_while(|line| !line.starts_with(&format!("kernel {kernel} "))).skip(1);
        below.map_while(|line| Some(line.strip_prefix("    ")?.split_once(':')?.0)).collect()
    };
    assert_eq!(reasons("gather"), ["not compiled", "gathers"], "{text}");
    assert_eq!(reasons("lonely"), ["not compiled", "few active lanes"], "{text}");
    assert_eq!(reasons("plain"), ["not compiled"], "{text}");
    assert!(text.contains("at a_program_with_slow_kernels (command.rs:"), "{text}");
}

#[test]
fn any_name_gives_a_valid_picture() {
    let folder = tempfile::tempdir().unwrap();
    let details = serde_json::json!({"command": 1, "queued": 0});
    let trace = serde_json::json!([{
        "ph": "X", "cat": "kernel", "name": "<a\u{1}b\u{fffe}c\u{ffff}&é", "pid": 1, "tid": 1, "ts": 1, "dur": 9, "args": details,
    }]);
    std::fs::write(folder.path().join("trace.json"), trace.to_string()).unwrap();
    let (code, picture) = weftcl(folder.path(), &["timeline", "trace.json"]);
    assert!(code == 0 && picture.matches("&lt;a b c &amp;é").count() == 2, "{picture}");
}

#[test]
#[ignore = "the next test runs it"]
fn a_program_whose_second_launch_is_refused() {
    let cl = api::Cl::open();
    let kernel = cl.kernel("kernel void k() {}", "");
    // SAFETY: the kernel takes no arguments.
    let launch = |local| unsafe { cl.queue.enqueue_nd_range_kernel(kernel.get(), 1, &0, &4, &local, &[]) };
    assert!(launch(2).is_ok() && launch(3).is_err() && cl.queue.finish().is_ok());
}

#[test]
fn a_checked_run_counts_launches_and_failed_calls() {
    let (folder, program) = (tempfile::tempdir().unwrap(), std::env::current_exe().unwrap());
    let program = ["--", program.to_str().unwrap(), "--ignored", "a_program_whose_second_launch_is_refused"];
    for (options, expected) in [(&["run", "--check"][..], 0), (&["run", "--check", "--strict"], 1)] {
        let (code, text) = weftcl(folder.path(), &[options, &program].concat());
        let (kind, line) =
            ("1 call of clEnqueueNDRangeKernel failed with -54: ", "0 findings, 1 launch, 1 failed call\n");
        assert!(code == expected && text.contains(kind) && text.contains(line), "{text}");
    }
}

/// Runs three kernels in a row behind a user event, then waits for an event that nobody sets.
#[test]
#[ignore = "it hangs, and the next test runs it"]
fn a_program_that_stalls() {
    let cl = api::Cl::open();
    let (kernel, buffer) = (cl.kernel("kernel void k(global int *p) { *p += 1; }", ""), cl.buffer(&[0]));
    let [gate, never] = [(); 2].map(|()| create_user_event(cl.context.get()).unwrap());
    for after in [gate, gate, gate, never] {
        // SAFETY: the kernel takes one buffer, and touches its one element.
        unsafe {
            kernel.set_arg(0, &opencl3::memory::ClMem::get(&buffer)).unwrap();
            cl.queue.enqueue_nd_range_kernel(kernel.get(), 1, &0, &1, &1, &[after]).unwrap();
        }
    }
    set_user_event_status(gate, 0).unwrap();
    assert_eq!(cl.read(&buffer, 1), [4]);
}

#[test]
fn a_stalled_program_is_killed_and_leaves_a_whole_trace() {
    let (folder, program) = (tempfile::tempdir().unwrap(), std::env::current_exe().unwrap());
    let run =
        ["run", "--check", "--trace", "--", "env", "WEFTCL_STALL_SECONDS=0.2", program.to_str().unwrap()];
    let (code, text) = weftcl(folder.path(), &[&run[..], &["--ignored", "a_program_that_stalls"]].concat());
    assert!(code == 1 && text.contains("user event #2, which has not been set"), "{text}");

    let events: Vec<Value> =
        serde_json::from_slice(&std::fs::read(folder.path().join("trace.json")).unwrap()).unwrap();
    check_format(&events);
    let count = |phase: &str, category: &str| {
        events.iter().filter(|it| it["ph"] == phase && it["cat"] == category).count()
    };
    assert_eq!(
        [count("X", "kernel"), count("X", "work"), count("b", "queued"), count("X", "build")],
        [3, 3, 4, 1]
    );
    assert_eq!(count("s", "dependency"), 5);
    // The second user event, the last kernel, and the read.
    assert_eq!(count("b", "stuck"), 3);

    let (code, picture) = weftcl(folder.path(), &["timeline", "trace.json"]);
    assert!(code == 0 && picture.starts_with("<svg") && picture.ends_with("</svg>\n"), "{picture}");
    // The user event, the three kernels, and the legend.
    assert_eq!(picture.matches("stroke='#cf222e'><title>").count(), 5);
}

/// Tracks have names, their spans nest, and each arrow leads forwards from one span into another.
fn check_format(events: &[Value]) {
    let number =
        |event: &Value, field: &str| event[field].as_f64().unwrap_or_else(|| panic!("no {field} in {event}"));
    let track = |event: &Value| [number(event, "pid"), number(event, "tid")];
    let spans = |like: &Value| -> Vec<[f64; 2]> {
        let beside = events.iter().filter(|event| event["ph"] == "X" && track(event) == track(like));
        beside.map(|span| [number(span, "ts"), number(span, "ts") + number(span, "dur")]).collect()
    };
    let mut open = BTreeMap::new();
    for event in events.iter().filter(|event| event["ph"] != "M") {
        assert!(event["name"].is_string() && event["cat"].is_string(), "{event}");
        assert!(
            events.iter().any(|name| name["name"] == "thread_name" && track(name) == track(event)),
            "{event}"
        );
        let (phase, time, pair) =
            (event["ph"].as_str().unwrap(), number(event, "ts"), format!("{}{}", event["cat"], event["id"]));
        match phase {
            "X" => {
                let end = time + number(event, "dur");
                assert!(
                    !spans(event).iter().any(|&[from, to]| from < time && time < to && to < end),
                    "{event}"
                );
            }
            "s" | "b" => assert_eq!(open.insert(pair, time), None),
            "f" | "e" => assert!(open.remove(&pair).unwrap() <= time, "{event}"),
            _ => panic!("{event}"),
        }
        assert!(
            !["s", "f"].contains(&phase) || spans(event).iter().any(|&[from, to]| from <= time && time <= to)
        );
    }
    assert!(open.is_empty());
}
