//! How the checks report, and what they follow across commands. `cases` runs the kernels under `tests/checks/`.

use std::ptr::{null, null_mut};

use opencl3::kernel::Kernel;
use opencl3::memory::*;
use opencl3::types::CL_BLOCKING;

use crate::cases::{ALL_CHECKS, Case, api};
use crate::support::api::{Cl, mark, observe};

const CELLS: usize = 1024;

fn unwritten(cl: &Cl, cells: usize) -> Buffer<i32> {
    // SAFETY: there is no host pointer.
    unsafe { Buffer::create(&cl.context, 0, cells, null_mut()) }.unwrap()
}

/// Gives whether `clFinish` succeeds.
fn launch(cl: &Cl, kernel: &Kernel, global: usize, local: usize) -> bool {
    // SAFETY: the range has one dimension.
    unsafe { cl.queue.enqueue_nd_range_kernel(kernel.get(), 1, null(), &global, &local, &[]) }.unwrap();
    cl.queue.finish().is_ok()
}

const RACE: &str = "kernel void k(global int *out, global int *in) { *out = get_global_id(0); }";
const STRAY: &str = "kernel void k(global int *out, global int *in) { out[get_global_id(0) + 1000] = 1; }";

fn run_each<const N: usize>(cl: &Cl, sources: [&str; N]) -> [bool; N] {
    let case = |source| {
        Case::parse(&format!("{source}\n//! global 64\n//! buffer int 0*1024\n//! buffer int 0..1024"))
    };
    sources.map(|source| (mark(), api::run(cl, &case(source), "").is_some()).1)
}

fn counts(reports: &[String], text: &str) -> Vec<usize> {
    reports.iter().map(|report| report.matches(text).count()).collect()
}

#[test]
fn programs_are_kept_apart_and_repeats_are_not() {
    let work = |cl: &Cl| _ = run_each(cl, [RACE, RACE, &RACE.replace("(0);", "(0) + 1;")]);
    let Some(reports) = observe(&[ALL_CHECKS], work) else {
        return;
    };
    assert_eq!(counts(&reports, "weftcl: races: "), [1, 0, 1]);
}

#[test]
fn a_warning_is_given_once_for_each_place() {
    let work = |cl: &Cl| assert_eq!(run_each(cl, [STRAY, STRAY, &format!("\n{STRAY}")]), [true; 3]);
    let Some(reports) = observe(&[], work) else { return };
    assert_eq!(counts(&reports, "weftcl: warning: "), [1, 0, 1]);
}

#[test]
fn a_silenced_finding_neither_speaks_nor_fails() {
    let work = |cl: &Cl| assert_eq!(run_each(cl, [STRAY, RACE]), [true; 2]);
    let settings = [ALL_CHECKS, ("WEFTCL_IGNORE", "memory:k,races:other")];
    let Some(reports) = observe(&settings, work) else {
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
        let cells = unwritten(cl, ITEMS);
        // SAFETY: the argument is a buffer.
        unsafe { kernel.set_arg(0, &cells.get()) }.unwrap();
        assert!(launch(cl, &kernel, ITEMS, 64));
        assert!(cl.read(&cells, ITEMS).iter().all(|&cell| cell == 7));
        run_each(cl, [RACE]);
    };
    let settings = [ALL_CHECKS, ("WEFTCL_CHECK_SIZE", "1")];
    let Some(reports) = observe(&settings, work) else { return };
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
            |cl, to| _ = cl.queue.enqueue_copy_buffer(&cl.buffer(&[0; CELLS]), to, 0, 0, HALF, &[]).unwrap(),
            |cl, to| {
                *to = cl.buffer(&[0; CELLS]);
                cl.queue.enqueue_copy_buffer(&unwritten(cl, CELLS), to, 0, HALF, HALF, &[]).unwrap();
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
                launch(cl, &kernel, 512, 64);
            },
        ]
    };
    let work = |cl: &Cl| {
        for (number, write) in writers.iter().enumerate() {
            let source =
                format!("kernel void k(global int *in) {{ if (in[get_global_id(0)] > {number}+9) in[0]; }}");
            let (reader, mut cells) = (cl.kernel(&source, "-w"), unwritten(cl, CELLS));
            write(cl, &mut cells);
            // SAFETY: the argument is a buffer.
            unsafe { reader.set_arg(0, &cells.get()) }.unwrap();
            for items in [512, 513] {
                mark();
                launch(cl, &reader, items, 1);
            }
        }
    };
    let Some(reports) = observe(&[ALL_CHECKS], work) else { return };
    assert_eq!(counts(&reports, "weftcl: "), [0, 1].repeat(writers.len()), "{reports:#?}");
    assert_eq!(counts(&reports, "from offset 2048 of argument 0 in"), [0, 1].repeat(writers.len()));
}
