//! Which commands overlap, as the trace and the log tell.

use std::ptr::null;

use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::event::{CL_COMPLETE, Event, create_user_event, set_user_event_status};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_USE_HOST_PTR, ClMem};
use serde_json::Value;

use crate::support::api::Cl;
use crate::support::in_child;

const SIDE: usize = 128;
const WORDS: usize = SIDE * SIDE * SIDE;

const SOURCE: &str = "
#define KERNEL(name) kernel void name(global int *z, global const int *x, int side)
#define I ((int)get_global_linear_id())
#define ID(d, step) clamp((int)get_global_id(d) + step, 0, side - 1)
#define AT(a, b, c) x[(ID(2, c) * side + ID(1, b)) * side + ID(0, a)]
KERNEL(first) { z[I] = I; }
KERNEL(each) { z[I] = x[I] + 1; }
KERNEL(cube) { z[I] = AT(1, 0, 0) + AT(0, -1, 0) + AT(0, 0, -1) + AT(0, 0, 1); }
KERNEL(looped) { int sum = 0; for (int k = 0; k < side / 64; k++) sum += AT(0, k, 0); z[I] = sum; }
KERNEL(wraps) { z[I] = x[(I + side * side * side - side) % (side * side * side)] + x[(I + side) & (side * side * side - 1)]; }
KERNEL(profiled) { z[I] = x[I] + 1; }
KERNEL(watched) { z[I] = x[I] + 1; }
KERNEL(gathers) { z[I] = x[x[I] & 0xfffff]; }
KERNEL(counts) { z[I] = atomic_inc(z + I) + x[I]; }
KERNEL(prints) { z[I] = x[I]; if (side < 0) printf(\"never\"); }
KERNEL(may_fail) { int table[8192]; table[x[I] & 8191] = 1; z[I] = table[x[I] & 8191 | (side < 0)]; }
";
const OVERLAPPING: [&str; 4] = ["each", "cube", "looped", "wraps"];
const WHOLE: [(&str, &str); 6] = [
    ("profiled", "its queue is profiled"),
    ("watched", "the host may be watching"),
    ("gathers", "may clash with much of an earlier command"),
    ("counts", "atomic or volatile"),
    ("prints", "it prints"),
    ("may_fail", "lack of private memory"),
];

/// Runs each kernel after `first`, a few times so that its cost is known.
fn run_pairs() {
    let cl = Cl::open();
    let program = cl.build(SOURCE, "-cl-std=CL3.0").unwrap();
    let mut host = vec![0i32; WORDS];
    let (middle, own) = (cl.buffer(&host), cl.buffer(&host));
    // SAFETY: the vector outlives the buffer.
    let lent =
        unsafe { Buffer::<i32>::create(&cl.context, CL_MEM_USE_HOST_PTR, WORDS, host.as_mut_ptr().cast()) }
            .unwrap();
    let profiled = CommandQueue::create_default(&cl.context, CL_QUEUE_PROFILING_ENABLE).unwrap();
    for name in OVERLAPPING.into_iter().chain(WHOLE.map(|(name, _)| name)).flat_map(|name| [name; 2]) {
        let gate = Event::new(create_user_event(cl.context.get()).unwrap());
        let queue = if name == "profiled" { &profiled } else { &cl.queue };
        for (name, target) in [("first", &middle), (name, if name == "watched" { &lent } else { &own })] {
            let kernel = Kernel::create(&program, name).unwrap();
            let size = if name == "may_fail" { [SIDE, 8, 1] } else { [SIDE; 3] };
            // SAFETY: the arguments match, and the range is the buffers' size at most.
            unsafe {
                (0..)
                    .zip([target, &middle])
                    .for_each(|(at, buffer)| kernel.set_arg(at, &buffer.get()).unwrap());
                kernel.set_arg(2, &(SIDE as i32)).unwrap();
                queue
                    .enqueue_nd_range_kernel(kernel.get(), 3, null(), size.as_ptr(), null(), &[gate.get()])
                    .unwrap();
            }
        }
        set_user_event_status(gate.get(), CL_COMPLETE).unwrap();
        queue.finish().unwrap();
    }
}

/// In the parent, gives the kernels that overlapped with a predecessor, and the log.
fn observe(overlap: &str) -> Option<(Vec<String>, String)> {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let settings = [
        ("WEFTCL_TRACE", trace.path().as_os_str()),
        ("WEFTCL_LOG", "perf".as_ref()),
        ("WEFTCL_THREADS", "2".as_ref()),
        ("WEFTCL_OVERLAP", overlap.as_ref()),
    ];
    let Some(log) = in_child(&settings) else {
        run_pairs();
        return None;
    };
    let events: Vec<Value> = serde_json::from_slice(&std::fs::read(trace.path()).unwrap()).unwrap();
    let overlapped = events.iter().filter(|event| event["args"]["overlapped"] == true);
    let mut names: Vec<String> = overlapped.map(|event| event["name"].as_str().unwrap().into()).collect();
    names.dedup();
    Some((names, log))
}

#[test]
fn the_trace_shows_what_overlapped_and_the_log_says_why_the_rest_did_not() {
    // An explicit chunk size keeps measured times from deciding what overlaps.
    let Some((overlapped, log)) = observe("16384") else { return };
    assert_eq!(overlapped, OVERLAPPING, "{log}");
    for (name, reason) in WHOLE {
        // On a profiled queue the first kernel is whole already.
        let name = if name == "profiled" { "first" } else { name };
        let lines = log.lines().filter(|line| line.contains(&format!("kernel {name} runs whole")));
        assert_eq!(lines.filter(|line| line.contains(reason)).count(), 1, "{name}: {log}");
    }
}

#[test]
fn nothing_overlaps_when_it_is_turned_off() {
    let Some((overlapped, _)) = observe("off") else {
        return;
    };
    assert_eq!(overlapped, [""; 0]);
}
