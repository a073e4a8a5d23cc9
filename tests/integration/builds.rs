//! Builds in a world that changes meanwhile: headers that are saved, files that appear, and hosts that fork.

use std::ffi::{CString, OsStr};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::sys::signal::{SIGCHLD, SIGKILL, SigHandler, kill, raise, signal};
use nix::unistd::{ForkResult, fork};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::program::Program;
use weftcl_exec::NdRange;
use weftcl_frontend::{BuildStage, Options};

use crate::support::api::Cl;
use crate::support::{in_child, tiers};

const KERNEL: &str = "\nkernel void k(global int *out) { *out = VALUE; }";

fn result_of(cl: &Cl, program: &Program) -> i32 {
    let (kernel, cell) = (Kernel::create(program, "k").unwrap(), cl.buffer(&[0]));
    // SAFETY: the kernel takes one buffer.
    unsafe { ExecuteKernel::new(&kernel).set_arg(&cell).set_global_work_size(1).enqueue_nd_range(&cl.queue) }
        .unwrap();
    cl.read(&cell, 1)[0]
}

/// What `VALUE` is after these lines.
fn value_after(cl: &Cl, lines: &str) -> i32 {
    result_of(cl, &cl.build(&format!("{lines}{KERNEL}"), "").unwrap_or_else(|log| panic!("{log}")))
}

fn save(path: &str, value: i32) {
    std::fs::write(path, format!("#define VALUE {value}\n")).unwrap();
}

/// Runs `work` in a process of its own, in an empty working directory with an empty cache. If there is a
/// script, it stands in for clang, which it finds as `$clang`.
fn in_empty_folder(script: Option<&str>, work: impl FnOnce(&Cl)) {
    const FOLDER: &str = "TEST_FOLDER";
    if let Some(folder) = std::env::var_os(FOLDER) {
        std::env::set_current_dir(folder).unwrap();
        return work(&Cl::open());
    }
    let folder = tempfile::tempdir().unwrap();
    let clang = weftcl_host::toolchain::clang().unwrap();
    let (cache, wrapper) = (folder.path().join("cache"), folder.path().join("clang"));
    let mut settings = vec![
        (FOLDER, folder.path().as_os_str()),
        ("WEFTCL_CACHE", cache.as_os_str()),
        ("TMPDIR", OsStr::new("/nowhere")),
    ];
    if let Some(script) = script {
        std::fs::write(&wrapper, format!("#!/bin/sh\nclang={:?}\n{script}\n", clang.path)).unwrap();
        std::fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o755)).unwrap();
        settings.push(("WEFTCL_CLANG", wrapper.as_os_str()));
    }
    in_child(&settings);
}

#[test]
fn a_header_saved_during_a_build_counts_for_the_next() {
    let script = r#""$clang" "$@"; echo '#define VALUE 2' > value.h"#;
    in_empty_folder(Some(script), |cl| {
        save("value.h", 1);
        assert_eq!([(); 2].map(|()| value_after(cl, "#include \"value.h\"")), [1, 2]);
    });
}

#[test]
fn the_cache_follows_headers_however_they_are_named() {
    in_empty_folder(None, |cl| {
        for value in [1, 2] {
            save("value.h", value);
            assert_eq!(value_after(cl, "#inc\\\nlude \"value.h\""), value);
        }
        let probe = "#define JOIN(a, b) a##b\n#define VALUE 0\n#if JOIN(__has_, include)(\"new.h\")\n\
            #undef VALUE\n#define VALUE 1\n#endif";
        assert_eq!(value_after(cl, probe), 0);
        save("new.h", 0);
        assert_eq!(value_after(cl, probe), 1);
    });
}

#[test]
fn given_headers_win_over_all_files() {
    in_empty_folder(None, |cl| {
        std::fs::create_dir("other").unwrap();
        for folder in [".", "other"] {
            save(&format!("{folder}/config.h"), 2);
        }
        std::fs::write(Path::new("outer.h"), "#include \"config.h\"\n").unwrap();
        let header = Program::create_from_source(&cl.context, "#define VALUE 1\n").unwrap();
        for name in ["\"config.h\"", "<config.h>", "\"./config.h\"", "\"outer.h\""] {
            let mut unit =
                Program::create_from_source(&cl.context, &format!("#include {name}{KERNEL}")).unwrap();
            let names = [CString::new("config.h").unwrap()];
            unit.compile(cl.context.devices(), "-I other -I .", &[header.get()], &[&names[0]]).unwrap();
            let binary = &unit.get_binaries().unwrap()[0];
            let program = Program::create_and_build_from_binary(&cl.context, &[binary], "").unwrap();
            assert_eq!(result_of(cl, &program), 1, "{name}");
        }
    });
}

#[test]
fn a_build_does_not_wait_for_forked_children() {
    const LIFE: Duration = Duration::from_secs(60);
    in_empty_folder(None, |cl| {
        let (start, is_done) = (Instant::now(), AtomicBool::new(false));
        let fork_workers = || {
            let mut workers = Vec::new();
            while workers.len() < 400 && !is_done.load(Ordering::Relaxed) {
                // SAFETY: the child only sleeps and ends.
                match unsafe { fork() } {
                    Ok(ForkResult::Child) => {
                        std::thread::sleep(LIFE);
                        raise(SIGKILL).unwrap();
                    }
                    Ok(ForkResult::Parent { child }) => workers.push(child),
                    Err(_) => {}
                }
                std::thread::sleep(Duration::from_micros(200));
            }
            workers
        };
        std::thread::scope(|scope| {
            let forking = scope.spawn(fork_workers);
            let values = [1, 2, 3, 4].map(|value| value_after(cl, &format!("#define VALUE {value}")));
            is_done.store(true, Ordering::Relaxed);
            for id in forking.join().unwrap() {
                kill(id, SIGKILL).unwrap();
            }
            assert_eq!(values, [1, 2, 3, 4]);
        });
        assert!(start.elapsed() < LIFE);
    });
}

#[test]
fn a_killed_clang_leaves_nothing_in_the_cache_though_the_host_ignores_children() {
    // The first run of each kind, for a source and for native code, dies before the end of its output.
    let script = r#"[ -e "./ran$1" ] && exec "$clang" "$@"
        touch "./ran$1"; "$clang" "$@" > whole; head -c -40 whole; kill -9 $$"#;
    in_empty_folder(Some(script), |_| {
        // SAFETY: no handler is installed, and this process runs only this test.
        unsafe { signal(SIGCHLD, SigHandler::SigIgn) }.unwrap();
        let (source, range) = ("kernel void k(global int *out) { *out = 7; }", [1; 3]);
        let options = Options::parse(b"", BuildStage::Build).unwrap();
        let log = weftcl_frontend::compile(source.as_bytes(), &[], &options).err().unwrap().to_string();
        assert!(log.contains("before its output was complete"), "{log}");
        let module = tiers::compile(source, "");
        let range = NdRange { dimensions: 1, offset: [0; 3], global: range, local: range };
        let settings = weftcl_device::DeviceSettings::with_native(weftcl_host::config::Native::Always);
        let is_native =
            || tiers::run(&module, settings, range, &[tiers::Input::Buffer(vec![0; 4])]).is_native;
        assert!(!is_native() && (0..1000).any(|_| is_native()));
    });
}
