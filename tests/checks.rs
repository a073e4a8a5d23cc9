//! Runs each kernel `k` under `tests/checks/` with all checks on, as it is and with `FIXED` defined. The first must
//! give findings of its folder's check alone, and the second nothing.
//!
//! | Line | Meaning |
//! |---|---|
//! | `// options: -cl-std=CL3.0` | build options |
//! | `// launch: 64 16` | the global and local size, as `8x8` for more dimensions; one group of 64 by default |
//! | `// arguments: zeros local 3` | by default, `zeros counting` |
//! | `// says: TEXT` | the report has this; there may be several such lines |
//! | `// findings: 2` | one by default |
//!
//! An argument is an `int`, 1 KiB of `local` memory, or a buffer of 1024 ints that is `zeros`, `counting`, `unwritten`,
//! or zeros that are `read-only` or `write-only`. The kernels in `right/` have no mistake.

mod common;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use opencl3::kernel::Kernel;
use opencl3::memory::*;
use opencl3::types::CL_BLOCKING;

use common::{Cl, in_child};

const CHECKS: (&str, &str) = ("WEFTCL_CHECK", "order,memory,races,uninit");
const CELLS: usize = 1024;

fn fields<'a>(source: &'a str, name: &str) -> impl Iterator<Item = &'a str> {
    source.lines().filter_map(move |line| line.strip_prefix("// ")?.strip_prefix(name)?.strip_prefix(": "))
}

fn buffer(cl: &Cl, kind: &str) -> Buffer<i32> {
    let mut cells: Vec<i32> =
        (0..CELLS as i32).map(|cell| if kind == "counting" { cell } else { 0 }).collect();
    let (flags, host) = match kind {
        "unwritten" => (0, null_mut()),
        "zeros" | "counting" => (CL_MEM_COPY_HOST_PTR, cells.as_mut_ptr()),
        "read-only" => (CL_MEM_COPY_HOST_PTR | CL_MEM_READ_ONLY, cells.as_mut_ptr()),
        "write-only" => (CL_MEM_COPY_HOST_PTR | CL_MEM_WRITE_ONLY, cells.as_mut_ptr()),
        _ => panic!("{kind} is no kind of argument"),
    };
    // SAFETY: the driver only reads the cells, during the call.
    unsafe { Buffer::create(&cl.context, flags, CELLS, host.cast()) }.unwrap()
}

/// Gives whether `clFinish` succeeds.
fn launch(cl: &Cl, kernel: &Kernel, sizes: &str) -> bool {
    let sizes: Vec<Vec<usize>> =
        sizes.split(' ').map(|size| size.split('x').map(|side| side.parse().unwrap()).collect()).collect();
    let (dimensions, global, local) = (sizes[0].len() as u32, sizes[0].as_ptr(), sizes[1].as_ptr());
    // SAFETY: both sizes have these dimensions.
    unsafe { cl.queue.enqueue_nd_range_kernel(kernel.get(), dimensions, null(), global, local, &[]) }
        .unwrap();
    cl.queue.finish().is_ok()
}

fn run(cl: &Cl, source: &str, options: &str) -> bool {
    let field = |name, default| fields(source, name).next().unwrap_or(default);
    let (kernel, mut buffers) =
        (cl.kernel(source, &format!("{} {options}", field("options", ""))), Vec::new());
    for (word, index) in field("arguments", "zeros counting").split(' ').zip(0..) {
        buffers.extend((word != "local" && word.parse::<i32>().is_err()).then(|| buffer(cl, word)));
        // SAFETY: the driver checks an argument's size and kind.
        let set = unsafe {
            match word.parse::<i32>() {
                Ok(number) => kernel.set_arg(index, &number),
                _ if word == "local" => kernel.set_arg_local_buffer(index, 1024),
                _ => kernel.set_arg(index, &buffers[buffers.len() - 1].get()),
            }
        };
        set.unwrap();
    }
    launch(cl, &kernel, field("launch", "64 64"))
}

/// Does the work in a process with these settings. Gives what that writes to standard error after each [`mark`].
fn observe(test: &str, settings: &[(&str, &str)], work: impl FnOnce(&Cl)) -> Option<Vec<String>> {
    let settings: Vec<_> = settings.iter().map(|&(name, value)| (name, OsStr::new(value))).collect();
    let errors = in_child(test, &settings);
    if errors.is_none() {
        work(&Cl::open());
    }
    Some(errors?.split("=====\n").skip(1).map(String::from).collect())
}

fn mark() {
    eprintln!("=====");
}

fn files_in(folder: &str) -> Vec<(PathBuf, String)> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/checks").join(folder).read_dir().unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    assert!(!paths.is_empty());
    paths.into_iter().map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn check_twins(test: &str, check: &str) {
    let files = files_in(check);
    let reports = observe(test, &[CHECKS], |cl| {
        for (path, source) in &files {
            mark();
            assert_eq!(run(cl, source, ""), check != "memory", "whether {} succeeds", path.display());
            mark();
            run(cl, source, "-DFIXED");
        }
    });
    let Some(reports) = reports else { return };
    assert_eq!(reports.len(), 2 * files.len());
    let mut wrong = String::new();
    for ((path, source), [faulty, fixed]) in files.iter().zip(reports.as_chunks().0) {
        let count = fields(source, "findings").next().map_or(1, |count| count.parse().unwrap());
        let counts = ["weftcl: ", &format!("weftcl: {check}: ")].map(|start| faulty.matches(start).count());
        if counts != [count; 2]
            || !fixed.is_empty()
            || !fields(source, "says").all(|text| faulty.contains(text))
        {
            wrong += &format!("{} gives\n{faulty}and once fixed\n{fixed}\n", path.display());
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn races_are_found() {
    check_twins("races_are_found", "races");
}

#[test]
fn unwritten_values_are_found() {
    check_twins("unwritten_values_are_found", "uninit");
}

#[test]
fn misuses_of_memory_are_found() {
    check_twins("misuses_of_memory_are_found", "memory");
}

#[test]
fn right_kernels_give_nothing() {
    let files = files_in("right");
    let work = |cl: &Cl| files.iter().for_each(|(_, source)| (mark(), _ = run(cl, source, "")).0);
    let Some(reports) = observe("right_kernels_give_nothing", &[CHECKS], work) else { return };
    let wrong = files.iter().zip(&reports).filter(|(_, report)| !report.is_empty());
    let wrong: String =
        wrong.map(|((path, _), report)| format!("{} gives\n{report}", path.display())).collect();
    assert!(wrong.is_empty() && reports.len() == files.len(), "{wrong}");
}

const RACE: &str = "kernel void k(global int *out, global int *in) { *out = get_global_id(0); }";
const STRAY: &str = "kernel void k(global int *out, global int *in) { out[get_global_id(0) + 1000] = 1; }";

fn run_each<const N: usize>(cl: &Cl, sources: [&str; N]) -> [bool; N] {
    sources.map(|source| (mark(), run(cl, source, "")).1)
}

fn counts(reports: &[String], text: &str) -> Vec<usize> {
    reports.iter().map(|report| report.matches(text).count()).collect()
}

#[test]
fn programs_are_kept_apart_and_repeats_are_not() {
    let work = |cl: &Cl| _ = run_each(cl, [RACE, RACE, &RACE.replace("(0);", "(0) + 1;")]);
    let Some(reports) = observe("programs_are_kept_apart_and_repeats_are_not", &[CHECKS], work) else {
        return;
    };
    assert_eq!(counts(&reports, "weftcl: races: "), [1, 0, 1]);
}

#[test]
fn a_warning_is_given_once_for_each_place() {
    let work = |cl: &Cl| assert_eq!(run_each(cl, [STRAY, STRAY, &format!("\n{STRAY}")]), [true; 3]);
    let Some(reports) = observe("a_warning_is_given_once_for_each_place", &[], work) else { return };
    assert_eq!(counts(&reports, "weftcl: warning: "), [1, 0, 1]);
}

#[test]
fn a_silenced_finding_neither_speaks_nor_fails() {
    let work = |cl: &Cl| assert_eq!(run_each(cl, [STRAY, RACE]), [true; 2]);
    let settings = [CHECKS, ("WEFTCL_IGNORE", "memory:k,races:other")];
    let Some(reports) = observe("a_silenced_finding_neither_speaks_nor_fails", &settings, work) else {
        return;
    };
    assert_eq!(counts(&reports, "weftcl: "), [0, 1]);
}

#[test]
fn a_check_without_room_says_so_and_the_program_goes_on() {
    const ITEMS: usize = 1 << 20;
    let work = |cl: &Cl| {
        mark();
        let kernel = cl.kernel("kernel void k(global int *out) { out[get_global_id(0)] = 7; }", "");
        // SAFETY: there is no host pointer, and the argument is a buffer.
        let cells = unsafe { Buffer::<i32>::create(&cl.context, 0, ITEMS, null_mut()) }.unwrap();
        // SAFETY: as above.
        unsafe { kernel.set_arg(0, &cells.get()) }.unwrap();
        assert!(launch(cl, &kernel, &format!("{ITEMS} 64")));
        assert!(cl.read(&cells, ITEMS).iter().all(|&cell| cell == 7));
        run_each(cl, [RACE]);
    };
    let settings = [CHECKS, ("WEFTCL_CHECK_SIZE", "1")];
    let test = "a_check_without_room_says_so_and_the_program_goes_on";
    let Some(reports) = observe(test, &settings, work) else { return };
    assert_eq!(counts(&reports, "the races check stops"), [1, 0]);
    assert_eq!(counts(&reports, "the uninit check has no room"), [1, 0]);
    assert_eq!(counts(&reports, "weftcl: races: "), [0, 1]);
}

#[test]
fn buffers_are_followed_through_commands() {
    type Step = fn(&Cl, &mut Buffer<i32>);
    const HALF: usize = 4 * CELLS / 2;
    // SAFETY: in each, the buffers and the host's memory are as large as the command says, and it is waited for.
    let writers: [Step; 6] = unsafe {
        [
            |cl, to| _ = cl.queue.enqueue_write_buffer(to, CL_BLOCKING, 0, &[1; CELLS / 2], &[]).unwrap(),
            |cl, to| _ = cl.queue.enqueue_fill_buffer(to, &[1], 0, HALF, &[]).unwrap(),
            |cl, to| _ = cl.queue.enqueue_copy_buffer(&buffer(cl, "zeros"), to, 0, 0, HALF, &[]).unwrap(),
            |cl, to| {
                *to = buffer(cl, "zeros");
                cl.queue.enqueue_copy_buffer(&buffer(cl, "unwritten"), to, 0, HALF, HALF, &[]).unwrap();
            },
            |cl, to| {
                let mut mapped = null_mut();
                cl.queue
                    .enqueue_map_buffer(to, CL_BLOCKING, CL_MAP_WRITE, 0, HALF, &mut mapped, &[])
                    .unwrap();
                mapped.cast::<u8>().write_bytes(1, HALF);
                cl.queue.enqueue_unmap_mem_object(to.get(), mapped, &[]).unwrap();
            },
            |cl, to| {
                let kernel = cl.kernel("kernel void k(global int *out) { out[get_global_id(0)] = 1; }", "");
                kernel.set_arg(0, &to.get()).unwrap();
                launch(cl, &kernel, "512 64");
            },
        ]
    };
    let work = |cl: &Cl| {
        for (number, write) in writers.iter().enumerate() {
            let source =
                format!("kernel void k(global int *in) {{ if (in[get_global_id(0)] > {number}+9) in[0]; }}");
            let (reader, mut cells) = (cl.kernel(&source, "-w"), buffer(cl, "unwritten"));
            write(cl, &mut cells);
            // SAFETY: the argument is a buffer.
            unsafe { reader.set_arg(0, &cells.get()) }.unwrap();
            for sizes in ["512 1", "513 1"] {
                mark();
                launch(cl, &reader, sizes);
            }
        }
    };
    let Some(reports) = observe("buffers_are_followed_through_commands", &[CHECKS], work) else { return };
    assert_eq!(counts(&reports, "weftcl: "), [0, 1].repeat(writers.len()), "{reports:#?}");
    assert_eq!(counts(&reports, "from offset 2048 of argument 0 in"), [0, 1].repeat(writers.len()));
}
