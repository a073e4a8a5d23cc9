//! The device at its edges: a change of tier within a launch, very large code, and its limits.

use std::sync::Arc;

use weftcl_builtins::Region;
use weftcl_device::{DeviceSettings, Executable, Launch, Outcome};
use weftcl_exec::{Argument, NdRange};
use weftcl_host::config::Native;
use weftcl_ir::VerifiedModule;

use crate::support::tiers;
use crate::support::tiers::Input;

fn line(items: usize, local: usize) -> NdRange {
    NdRange { dimensions: 1, offset: [0; 3], global: [items, 1, 1], local: [local, 1, 1] }
}

fn launch(
    module: VerifiedModule,
    native: Native,
    cells: &mut [u32],
    range: NdRange,
) -> Result<Launch, String> {
    let executable = Executable::with_settings(module, DeviceSettings::with_native(native)).unwrap();
    // SAFETY: each test keeps its cells, and leaves them alone, while it runs the launch.
    let region = unsafe { Region::new(cells.as_mut_ptr().cast(), size_of_val(cells), true) };
    let arguments = Arc::from([Argument::pointer_to(region)]);
    Launch::new(executable.kernels()[0].clone(), arguments, None, range).map_err(|error| error.0)
}

#[test]
fn native_code_takes_over_within_a_launch() {
    let source = "kernel void k(global uint *cells) {
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < 99; i++) cells[get_local_id(0)] += 1; }";
    let mut cells = [0; 64];
    let launch = launch(tiers::compile(source, ""), Native::Auto, &mut cells, line(64 << 40, 64)).unwrap();
    let (mut groups, mut native_turns) = (0, 0);
    while native_turns < 3 {
        native_turns += usize::from(launch.is_native());
        launch.run(groups..groups + 1, &Outcome::default()).unwrap();
        groups += 1;
    }
    assert_eq!(cells, [(groups * 99) as u32; 64]);
}

/// Thousands of branches and loops in one function, optimised and run on a stack of 128 KiB.
#[test]
fn a_huge_function_needs_little_stack() {
    let step = "if (x & 1) x = x * 3 + 1; else for (uint i = 0; i < (x & 6); i++) x += cells[64];\n";
    let source = format!(
        "kernel void k(global uint *cells) {{ uint x = get_global_id(0); {} cells[get_global_id(0)] = x; }}",
        step.repeat(3000)
    );
    let module = tiers::compile(&source, "");
    let run = move || {
        let mut cells = [2u32; 65];
        let launch = launch(module, Native::Off, &mut cells, line(64, 64)).unwrap();
        launch.run(0..launch.unit_count(), &Outcome::default()).unwrap();
        cells
    };
    let cells = std::thread::Builder::new().stack_size(128 << 10).spawn(run).unwrap().join().unwrap();
    for (mut x, cell) in (0u32..64).zip(cells) {
        for _ in 0..3000 {
            if x & 1 == 1 {
                x = x.wrapping_mul(3).wrapping_add(1);
                continue;
            }
            let mut trips = 0;
            while trips < x & 6 {
                (x, trips) = (x.wrapping_add(2), trips + 1);
            }
        }
        assert_eq!(cell, x);
    }
}

#[test]
fn too_much_private_or_local_memory_is_refused_by_name() {
    for (space, limit) in [("private", "private memory"), ("local", "local memory")] {
        let source = format!(
            "kernel void k(global uint *cells) {{ {space} uint big[1 << 28]; big[cells[0]] = 1; cells[0] = big[cells[1]]; }}"
        );
        let error = launch(tiers::compile(&source, ""), Native::Off, &mut [0; 2], line(1, 1)).err().unwrap();
        assert!(error.contains("kernel k") && error.contains(limit), "{error}");
    }
}

#[test]
fn barriers_that_would_be_inlined_without_bound_are_refused() {
    let level =
        |n: usize| format!("void f{n}(global uint *c) {{ {} }}\n", format!("f{}(c);", n - 1).repeat(64));
    let levels: String = (1..6).map(level).collect();
    let source = format!(
        "void f0(global uint *c) {{ ++*c; barrier(CLK_GLOBAL_MEM_FENCE); }} {levels} kernel void k(global uint *c) {{ f5(c); }}"
    );
    let error = launch(tiers::compile(&source, ""), Native::Off, &mut [0], line(1, 1)).err().unwrap();
    assert!(error.contains("reach a barrier"), "{error}");
}

/// The specification leaves the results open, but the kernel must end.
#[test]
fn a_group_that_splits_between_barriers_still_ends() {
    let source = "kernel void k(global uchar *done) {
        for (uint i = 0; i < get_local_id(0) / 40; i++) barrier(CLK_LOCAL_MEM_FENCE);
        if (get_local_id(0) < 512) barrier(CLK_LOCAL_MEM_FENCE);
        done[0] = 1; }";
    let module = tiers::compile(source, "");
    for (tier, settings) in tiers::all(0) {
        let run = tiers::run(&module, settings, line(1000, 1000), &[Input::Buffer(vec![0])]);
        assert_eq!(run.outputs, [Input::Buffer(vec![1])], "{tier}");
    }
}

#[test]
fn only_a_kernel_that_may_wait_takes_its_units_in_order() {
    let is_ordered = |body: &str| {
        let module = tiers::compile(&format!("kernel void k(volatile global uint *cells) {{ {body} }}"), "");
        launch(module, Native::Off, &mut [0; 4], line(4096, 64)).unwrap().is_ordered()
    };
    assert!(!is_ordered("for (int i = 0; i < get_local_id(0); i++) atomic_inc(cells + i % 4);"));
    assert!(is_ordered("while (atomic_or(cells, 0) < get_group_id(0)) {}"));
}

#[test]
fn code_grows_with_the_number_of_loops_that_yield() {
    let size = |loops: usize| {
        let probe = "for (slot = ++key; atomic_cmpxchg(cells + slot % 4, 0, key); slot++) {}";
        let source = format!(
            "kernel void k(global uint *cells) {{ uint slot, key = get_global_id(0); {} }}",
            probe.repeat(loops)
        );
        let stages = launch(tiers::compile(&source, ""), Native::Off, &mut [0; 4], line(64, 64))
            .unwrap()
            .dump_native()
            .unwrap();
        stages.iter().find(|stage| stage.step == "phases").unwrap().text.lines().count()
    };
    assert!(size(32) < 5 * size(8));
}
