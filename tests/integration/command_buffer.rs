//! opencl3's `CommandBuffer`, through the forwarding library that it needs under every loader.

use std::path::Path;
use std::process::Command;
use std::ptr::{null, null_mut};

use opencl3::command_buffer::CommandBuffer;

use crate::support::api::Cl;
use crate::support::in_child;

#[test]
fn a_recording_replays() {
    let forwarder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libforwarder.so");
    if std::env::var_os("OPENCL_DYLIB_PATH").is_none() {
        let arguments = "-shared -fPIC -Wall -Wextra -Werror -Iinclude tests/fixtures/forwarder.c -Wl,--no-as-needed -lOpenCL -o";
        assert!(Command::new("cc").args(arguments.split(' ')).arg(&forwarder).status().unwrap().success());
    }
    if in_child(&[("OPENCL_DYLIB_PATH", forwarder.as_os_str())]).is_some() {
        return;
    }

    let cl = Cl::open();
    let kernel = cl.kernel("kernel void k(global int *v) { v[get_global_id(0)] *= 2; }", "");
    let (values, mut copy) = (cl.buffer(&[1, 2, 3]), cl.buffer(&[0; 3]));
    let recording = CommandBuffer::create(&[cl.queue.get()], &[0]).unwrap();
    // SAFETY: the argument matches the kernel, and the sizes the buffers.
    unsafe {
        kernel.set_arg(0, &values).unwrap();
        let doubled =
            recording.nd_range_kernel(null_mut(), null(), kernel.get(), 1, null(), &3, null(), &[]).unwrap();
        recording.copy_buffer(null_mut(), null(), &values, &mut copy, 0, 0, 12, &[doubled]).unwrap();
        recording.finalize().unwrap();
        for _ in 0..3 {
            recording.enqueue(&mut [], &[]).unwrap();
        }
    }
    assert_eq!(recording.num_queues().unwrap(), 1);
    assert_eq!(cl.read(&copy, 3), [8, 16, 24]);
}
