//! Random graphs of commands, from several threads at once, against a sequential model.
//!
//! Each command hashes the results of everything that must come before it. A command that ran too early,
//! twice, or in spite of a failure leaves another value than the model's.

use std::ptr::null;

use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CommandQueue};
use opencl3::event::{CL_COMPLETE, Event, create_user_event, set_user_event_status};
use opencl3::kernel::Kernel;
use opencl3::program::Program;

use crate::support::api::Cl;

const STEPS: usize = 64;
const SOURCE: &str = "kernel void k(global uint *cells, uint own, ulong earlier) {
    if (get_global_id(0) + 1 < get_global_size(0)) return;
    uint hash = own + 1;
    for (uint i = 0; i < own; i++) if (earlier >> i & 1) hash = hash * 31 + cells[i];
    cells[own] += hash;
}";

/// Sets of steps are bit masks.
#[derive(Default)]
struct QueueModel {
    all: u64,
    holding: u64,
}

struct RandomCommand {
    event: Event,
    /// This step and all that end before it.
    history: u64,
    fails: bool,
}

fn members(set: u64) -> impl Iterator<Item = usize> {
    (0..STEPS).filter(move |index| set >> index & 1 != 0)
}

fn check_graph(cl: &Cl, program: &Program, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let flags = [0, 0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE];
    let queues = flags.map(|flags| CommandQueue::create_default(&cl.context, flags).unwrap());
    let mut models = flags.map(|_| QueueModel::default());
    let (kernel, cells) = (Kernel::create(program, "k").unwrap(), cl.buffer(&[0u32; STEPS]));
    let mut expected = [0u32; STEPS];
    let mut steps: Vec<RandomCommand> = Vec::new();
    let mut unset = 0u64;
    let set = |step: &RandomCommand| {
        set_user_event_status(step.event.get(), if step.fails { -1 } else { CL_COMPLETE }).unwrap()
    };

    for own in 0..STEPS {
        if random.u8(..8) == 0 {
            let event = Event::new(create_user_event(cl.context.get()).unwrap());
            steps.push(RandomCommand { event, history: 1 << own, fails: random.u8(..4) == 0 });
            unset |= 1 << own;
            continue;
        }
        let waits: Vec<&RandomCommand> =
            (0..random.usize(..3)).filter_map(|_| random.choice(&steps)).collect();
        let list: Vec<_> = waits.iter().map(|step| step.event.get()).collect();
        let fails = waits.iter().any(|step| step.fails);
        let (index, kind) = (random.usize(..queues.len()), random.u8(..8));
        let (queue, model) = (&queues[index], &mut models[index]);
        let implied = if kind < 2 && waits.is_empty() { model.all } else { model.holding };
        let earlier = waits.iter().fold(implied, |set, step| set | step.history);
        // SAFETY: the events are alive, and the arguments match the kernel.
        let event = unsafe {
            match kind {
                0 => queue.enqueue_marker_with_wait_list(&list),
                1 => queue.enqueue_barrier_with_wait_list(&list),
                _ => {
                    kernel
                        .set_arg(0, &cells)
                        .and(kernel.set_arg(1, &(own as u32)))
                        .and(kernel.set_arg(2, &earlier))
                        .unwrap();
                    let items = if kind == 2 { 1 << 15 } else { 1 };
                    queue.enqueue_nd_range_kernel(kernel.get(), 1, null(), &items, null(), &list)
                }
            }
        };
        if kind >= 2 && !fails {
            expected[own] = members(earlier)
                .fold(own as u32 + 1, |hash, i| hash.wrapping_mul(31).wrapping_add(expected[i]));
        }
        let history = earlier | 1 << own;
        model.all |= history;
        if kind == 1 || flags[index] == 0 {
            model.holding |= history;
        }
        steps.push(RandomCommand { event: event.unwrap(), history, fails });

        // Waiting must work with only the user events that this step depends on.
        if random.u8(..10) == 0 {
            members(unset & history).for_each(|gate| set(&steps[gate]));
            unset &= !history;
            assert_eq!(steps[own].event.wait().is_err(), fails, "seed {seed}");
        }
    }

    members(unset).for_each(|gate| set(&steps[gate]));
    queues.iter().for_each(|queue| queue.finish().unwrap());
    for (index, step) in steps.iter().enumerate() {
        assert_eq!(
            step.event.command_execution_status().unwrap().0.signum(),
            -i32::from(step.fails),
            "seed {seed}, step {index}"
        );
    }
    assert_eq!(cl.read(&cells, STEPS), expected, "seed {seed}");
}

#[test]
fn graphs_agree_with_the_model() {
    let cl = Cl::open();
    let program = cl.build(SOURCE, "").unwrap();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let (cl, program) = (&cl, &program);
            scope.spawn(move || (0..100).for_each(|round| check_graph(cl, program, thread * 1000 + round)));
        }
    });
}
