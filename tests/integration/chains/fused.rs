//! Random runs of element-wise launches must leave the same bytes and statuses when they are fused. Their buffers alias,
//! some are released early and some read late, and some launches fail or leave their buffers.

use std::ptr::null;

use fastrand::Rng;
use opencl3::command_queue::CommandQueue;
use opencl3::event::{CL_COMPLETE, Event, create_user_event, set_user_event_status};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_NON_BLOCKING;

use crate::support::api::Cl;
use crate::support::{in_child, seeds};

const WORDS: usize = 1 << 18;
const SHIFT_WORDS: usize = 64;
/// A run is fused once it has recurred.
const REPEATS: usize = 4;

const SOURCE: &str = "
#define KERNEL(name) kernel void name(global uint *z, global const uint *x, global const uint *y, int n, uint d)
#define I ((int)get_global_id(0))
KERNEL(each) { z[I] = x[I] * 31 + y[I] + d; }
KERNEL(guarded) { if (I >= n) return; z[I] = (x[I] ^ d) - y[I]; }
KERNEL(added) { if (I < n) z[I] += x[I] * 3; }
KERNEL(sometimes) { if (x[I] & 1) z[I] = y[I] + get_local_id(0); }
KERNEL(floats) { ((global float *)z)[I] = sqrt((float)x[I]) * (y[I] & 255); }
KERNEL(halves) { global ushort *to = (global ushort *)z; to[2 * I + (d & 1)] = x[I]; }
KERNEL(neighbours) { z[I] = x[min(I + 1, n - 1)] * 5 + y[max(I - 3, 0)]; }
KERNEL(overrun) { z[I] = y[I] + x[I + 1]; }
KERNEL(strided) { for (long i = get_group_id(0) * get_local_size(0) + get_local_id(0); i < n; i += get_global_size(0)) z[i] = x[i] + 7 * y[i]; }
KERNEL(strided_by_item) { for (uint i = I; i < n; i += get_global_size(0)) z[i] = x[i] - y[i] + I; }
KERNEL(strided_sum) { uint sum = 0; for (int i = I; i < n; i += get_global_size(0)) z[i] = sum += x[i]; }
";
const KERNELS: [&str; 11] = [
    "each",
    "guarded",
    "added",
    "sometimes",
    "floats",
    "halves",
    "neighbours",
    "overrun",
    "strided",
    "strided_by_item",
    "strided_sum",
];

/// Returns the statuses, and the bytes of what was read or is still there.
fn run(cl: &Cl, program: &Program, seed: u64, one_at_a_time: bool) -> (Vec<i32>, Vec<Vec<u32>>) {
    let mut random = Rng::with_seed(seed);
    let mut noise = |count: usize| {
        let factor = random.u32(..) | 1;
        Vec::from_iter((0..count as u32).map(|index| index.wrapping_mul(factor) >> 3))
    };
    // The first two overlap, and the others may be released.
    let parent = cl.buffer(&noise(WORDS + SHIFT_WORDS));
    // SAFETY: the parent outlives its parts.
    let mut buffers = Vec::from(
        [0, SHIFT_WORDS].map(|start| unsafe { parent.create_sub_buffer(0, start, WORDS) }.unwrap()),
    );
    buffers.extend((0..5).map(|_| cl.buffer(&noise(WORDS))));
    let queue = CommandQueue::create_default(&cl.context, 0).unwrap();
    let (mut events, mut gates, mut reads) = (Vec::<Event>::new(), Vec::new(), Vec::new());
    for step in 0..random.usize(2..10) {
        let gate = (step == 0 || random.u8(..16) == 0).then(|| {
            let status = if step > 0 && random.bool() { -1 } else { CL_COMPLETE };
            (Event::new(create_user_event(cl.context.get()).unwrap()), status)
        });
        let earlier = events.last().filter(|_| random.bool());
        let waits =
            Vec::from_iter(earlier.into_iter().chain(gate.iter().map(|(gate, _)| gate)).map(Event::get));
        let event = if random.u8(..10) == 0 {
            reads.push(vec![0; WORDS]);
            let (source, target) = (random.choice(&buffers).unwrap(), reads.last_mut().unwrap());
            // SAFETY: the vector's memory is left alone until the end.
            unsafe { queue.enqueue_read_buffer(source, CL_NON_BLOCKING, 0, target, &waits) }.unwrap()
        } else {
            launch(&mut random, program, &queue, &buffers, &waits)
        };
        gates.extend(gate);
        events.push(event);
        if buffers.len() > 4 && random.u8(..3) == 0 {
            buffers.remove(random.usize(2..buffers.len()));
        }
        if one_at_a_time {
            gates.drain(..).for_each(|(gate, status)| set_user_event_status(gate.get(), status).unwrap());
            queue.finish().unwrap();
        }
    }
    gates.iter().rev().for_each(|(gate, status)| set_user_event_status(gate.get(), *status).unwrap());
    queue.finish().unwrap();
    let statuses = events.iter().map(|event| event.command_execution_status().unwrap().0).collect();
    (statuses, reads.into_iter().chain(buffers.iter().map(|buffer| cl.read(buffer, WORDS))).collect())
}

/// Enqueues a launch that has no race within itself.
fn launch(
    random: &mut Rng,
    program: &Program,
    queue: &CommandQueue,
    buffers: &[Buffer<u32>],
    waits: &[opencl3::types::cl_event],
) -> Event {
    let (name, target) = (random.choice(KERNELS).unwrap(), random.usize(..buffers.len()));
    let reads_others = matches!(name, "neighbours" | "overrun");
    let is_safe = |&source: &usize| source + target != 1 && (source != target || !reads_others);
    let sources = Vec::from_iter((0..buffers.len()).filter(is_safe));
    let kernel = Kernel::create(program, name).unwrap();
    let count = if random.u8(..8) == 0 { WORDS - 5 } else { WORDS };
    let global = match name {
        "guarded" | "added" => WORDS + 128,
        _ if name.starts_with("strided") => 2048,
        _ => WORDS,
    };
    // SAFETY: the arguments match.
    unsafe {
        for (at, buffer) in
            (0..).zip([target, *random.choice(&sources).unwrap(), *random.choice(&sources).unwrap()])
        {
            kernel.set_arg(at, &buffers[buffer].get()).unwrap();
        }
        kernel.set_arg(3, &(count as i32)).unwrap();
        kernel.set_arg(4, &random.u32(..2)).unwrap();
        queue.enqueue_nd_range_kernel(kernel.get(), 1, null(), &global, &64, waits).unwrap()
    }
}

fn check(tier: &str, usual: std::ops::Range<u64>) {
    let settings =
        [("WEFTCL_TRIALS", "off"), ("WEFTCL_THREADS", "3"), ("WEFTCL_NATIVE", tier), ("WEFTCL_LOG", "perf")];
    if let Some(log) = in_child(&settings.map(|(name, value)| (name, value.as_ref()))) {
        let fused = Vec::from_iter(log.lines().filter(|line| line.contains("is fused")));
        assert!(fused.iter().filter(|line| line.contains('+')).count() >= 5, "{log}");
        assert!(fused.iter().any(|line| line.contains("strided+") || line.contains("+strided ")), "{log}");
        return assert!(fused.iter().any(|line| !line.contains("leaves 0 of")), "{log}");
    }
    let cl = Cl::open();
    let program = cl.build(SOURCE, "").unwrap();
    for seed in seeds(usual) {
        let whole = run(&cl, &program, seed, true);
        for fused in (0..REPEATS).map(|_| run(&cl, &program, seed, false)) {
            assert_eq!(whole.0, fused.0, "seed {seed}");
            assert_eq!(whole.1.iter().zip(&fused.1).position(|(a, b)| a != b), None, "seed {seed}");
        }
    }
}

#[test]
fn interpreted_runs_equal_their_launches() {
    check("off", 0..60);
}

#[test]
fn native_runs_equal_their_launches() {
    check("always", 100..130);
}
