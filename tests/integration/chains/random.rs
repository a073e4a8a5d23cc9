//! Random chains in tiny chunks must leave the same bytes and statuses as whole commands, one at a time.

use std::ptr::null;

use fastrand::Rng;
use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CommandQueue};
use opencl3::event::{CL_COMPLETE, Event, create_user_event, set_user_event_status};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, ClMem};
use opencl3::program::Program;
use opencl3::types::{CL_NON_BLOCKING, cl_mem};

use crate::support::api::Cl;
use crate::support::{in_child, seeds};

const WIDTH: usize = 512;
const WORDS: usize = 256 * WIDTH;
/// The first and last views are parts of one buffer, and overlap.
const VIEWS: usize = 5;
const SHIFT_WORDS: usize = 4096;

const SOURCE: &str = "
#define KERNEL(name) kernel void name(global uint *z, global const uint *x, global const uint *y, int d)
#define I ((int)get_global_id(0))
#define N ((int)get_global_size(0))
#define ROW ((int)get_global_id(1))
#define AT(dx, dy) x[clamp(ROW + dy, 0, (int)get_global_size(1) - 1) * N + clamp(I + dx, 0, N - 1)]
KERNEL(each) { z[I] = x[I] * 31 + y[I] + d; }
KERNEL(shifted) { z[I] += x[clamp(I + d, 0, N - 1)] * 7 + y[max(I - 1, 0)]; }
KERNEL(reversed) { z[N - 1 - I] = x[I] * 3 + y[N - 1 - I]; }
KERNEL(strided) { if (I < N / 2) z[2 * I + (d & 1)] = x[I] * 5 + y[2 * I]; }
KERNEL(indirect) { z[I] = x[y[I] % N] + 1; }
KERNEL(counted) { atomic_add(z + (x[I] & 1023), y[I]); }
KERNEL(window) { uint sum = 0; for (int k = 0; k < (d & 3); k++) sum = sum * 9 + x[min(I + k * 700, N - 1)]; z[I] ^= sum; }
KERNEL(grouped) {
    local uint part[64];
    part[get_local_id(0)] = x[I];
    barrier(CLK_LOCAL_MEM_FENCE);
    z[I] = part[63 - get_local_id(0)] * 11 + y[get_group_id(0)];
}
KERNEL(blocks) {
    int first = I - get_sub_group_local_id();
    intel_sub_group_block_write(z + first, intel_sub_group_block_read(x + N - 16 - first) + d);
}
KERNEL(stencil) { z[ROW * N + I] = AT(-1, 0) + 3 * AT(1, 0) + 5 * AT(0, -1) + 7 * AT(0, (d & 7)); }
KERNEL(periodic) { z[ROW * N + I] = x[(ROW + 255) % 256 * N + I] + 3 * x[(ROW == 255 ? 0 : ROW + 1) * N + (I + 1) % N]; }
KERNEL(transposed) { z[I * get_global_size(1) + ROW] = x[ROW * N + I] + d; }
";
const KERNELS: [&str; 12] = [
    "each",
    "shifted",
    "reversed",
    "strided",
    "indirect",
    "counted",
    "window",
    "grouped",
    "blocks",
    "stencil",
    "transposed",
    "periodic",
];

struct RandomChain<'a> {
    program: &'a Program,
    views: Vec<Buffer<u32>>,
    /// For each view, what kernels get in its place. It may be only the start, from which they reach the rest.
    arguments: Vec<cl_mem>,
    /// Transfers read and write it.
    host: Vec<u32>,
}

impl RandomChain<'_> {
    /// Enqueues a command that has no race within itself.
    fn enqueue(&mut self, random: &mut Rng, queue: &CommandQueue, waits: &[&Event]) -> Event {
        let waits: Vec<_> = waits.iter().map(|event| event.get()).collect();
        let target = random.usize(..VIEWS);
        let is_apart = |view: &usize| ![0, VIEWS - 1].contains(&view.abs_diff(target));
        let sources: Vec<usize> = (0..VIEWS).filter(is_apart).collect();
        let [mut x, y] = [(); 2].map(|()| *random.choice(&sources).unwrap());
        let start = if random.bool() { 0 } else { random.usize(..WORDS / 8) };
        let (offset, bytes) = (start * 4, (WORDS - start) * 4);
        let mut z = Buffer::<u32>::new(self.views[target].get());
        // SAFETY: all ranges are inside, arguments match, and the host's memory is left alone until the end.
        let event = unsafe {
            match random.u8(..22) {
                0 => queue.enqueue_fill_buffer(&mut z, &[random.u32(..)], offset, bytes, &waits),
                1 | 2 => queue.enqueue_copy_buffer(&self.views[x], &mut z, offset, 0, bytes, &waits),
                3 => queue.enqueue_write_buffer(&mut z, CL_NON_BLOCKING, 0, &self.host[start..], &waits),
                4 => queue.enqueue_read_buffer(&z, CL_NON_BLOCKING, offset, &mut self.host[start..], &waits),
                5 => queue.enqueue_fill_buffer(&mut z, &[random.u32(..)], offset, 4, &waits),
                6 => queue.enqueue_marker_with_wait_list(&waits),
                kind => {
                    let name = if kind < 10 { "each" } else { KERNELS[usize::from(kind) - 10] };
                    x = if name == "each" && random.bool() { target } else { x };
                    let kernel = Kernel::create(self.program, name).unwrap();
                    (0..)
                        .zip([target, x, y])
                        .for_each(|(at, view)| kernel.set_arg(at, &self.arguments[view]).unwrap());
                    kernel.set_arg(3, &random.i32(-3_000..3_000)).unwrap();
                    let is_flat = !matches!(name, "stencil" | "transposed" | "periodic");
                    let (global, local) =
                        if is_flat { ([WORDS, 1], [64, 1]) } else { ([WIDTH, WORDS / WIDTH], [16, 8]) };
                    let local = if matches!(name, "grouped" | "blocks") || random.bool() {
                        local.as_ptr()
                    } else {
                        null()
                    };
                    queue.enqueue_nd_range_kernel(kernel.get(), 2, null(), global.as_ptr(), local, &waits)
                }
            }
        };
        std::mem::forget(z);
        event.unwrap()
    }
}

/// Gives the commands' statuses, and the host's memory followed by the views.
fn run_chain(cl: &Cl, program: &Program, seed: u64, one_at_a_time: bool) -> (Vec<i32>, Vec<Vec<u32>>) {
    let mut random = Rng::with_seed(seed);
    let mut noise = |count: usize| Vec::from_iter((0..count as u32).map(|_| random.u32(..)));
    let parent = cl.buffer(&noise(WORDS + SHIFT_WORDS));
    // SAFETY: the parent outlives its parts.
    let part = |start| unsafe { parent.create_sub_buffer(0, start, WORDS) }.unwrap();
    let mut views = vec![part(0)];
    views.extend((2..VIEWS).map(|_| cl.buffer(&noise(WORDS))).chain([part(SHIFT_WORDS)]));
    let host = noise(WORDS);
    // SAFETY: as above.
    let stub = unsafe { views[1].create_sub_buffer(0, 0, 32) }.unwrap();
    let mut arguments = Vec::from_iter(views.iter().map(Buffer::get));
    if random.bool() {
        arguments[1] = stub.get();
    }
    let mut run = RandomChain { program, views, arguments, host };
    let flags = [0, 0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE];
    let queues = flags.map(|flags| CommandQueue::create_default(&cl.context, flags).unwrap());
    let (mut events, mut gates, mut queue) = (Vec::<Event>::new(), Vec::new(), 0);
    for step in 0..random.usize(4..30) {
        // Commands that change queues wait for the last one's result, and so inherit its failure.
        let before = std::mem::replace(&mut queue, if random.u8(..4) == 0 { random.usize(..3) } else { 0 });
        let gate = (step == 0 || random.u8(..12) == 0).then(|| {
            let status = if step > 3 && random.u8(..3) == 0 { -1 } else { CL_COMPLETE };
            (Event::new(create_user_event(cl.context.get()).unwrap()), status)
        });
        let earlier = events.last().filter(|_| before != queue || queue == 2);
        let waits: Vec<&Event> = earlier.into_iter().chain(gate.iter().map(|(gate, _)| gate)).collect();
        let event = run.enqueue(&mut random, &queues[queue], &waits);
        gates.extend(gate);
        if one_at_a_time {
            gates.drain(..).for_each(|(gate, status)| set_user_event_status(gate.get(), status).unwrap());
            queues[queue].finish().unwrap();
        }
        events.push(event);
    }
    gates.iter().rev().for_each(|(gate, status)| set_user_event_status(gate.get(), *status).unwrap());
    queues.iter().for_each(|queue| queue.finish().unwrap());
    let statuses = events.iter().map(|event| event.command_execution_status().unwrap().0).collect();
    (statuses, [run.host].into_iter().chain(run.views.iter().map(|view| cl.read(view, WORDS))).collect())
}

fn check(tier: &str) {
    let settings = [("WEFTCL_OVERLAP", "4096"), ("WEFTCL_THREADS", "3"), ("WEFTCL_NATIVE", tier)];
    if in_child(&settings.map(|(name, value)| (name, value.as_ref()))).is_some() {
        return;
    }
    let cl = Cl::open();
    let program = cl.build(SOURCE, "").unwrap();
    for seed in seeds(0..40) {
        let [whole, chunked] =
            [true, false].map(|one_at_a_time| run_chain(&cl, &program, seed, one_at_a_time));
        assert_eq!(whole.0, chunked.0, "seed {seed}");
        assert_eq!(whole.1.iter().zip(&chunked.1).position(|(a, b)| a != b), None, "seed {seed}");
    }
}

#[test]
fn interpreted_chains_equal_whole_commands() {
    check("off");
}

#[test]
fn native_chains_equal_whole_commands() {
    check("always");
}
