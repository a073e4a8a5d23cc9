//! The memory of released buffers.

use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};

use crate::support::api::Cl;
use crate::support::in_child;

const WORDS: usize = 1 << 20;

#[test]
fn a_released_buffer_comes_back_to_its_own_context_alone() {
    // Other tests' memory could take its place in the reserve.
    if in_child(&[]).is_some() {
        return;
    }
    let (own, other) = (Cl::open(), Cl::open());
    let sevens_in_new_buffer = |cl: &Cl| {
        // SAFETY: no memory of the host is given.
        let buffer =
            unsafe { Buffer::<u32>::create(&cl.context, CL_MEM_READ_WRITE, WORDS, std::ptr::null_mut()) };
        cl.read(&buffer.unwrap(), WORDS).into_iter().filter(|&word| word == 7).count()
    };
    drop(own.buffer(&vec![7u32; WORDS]));
    assert_eq!(sevens_in_new_buffer(&other), 0);
    assert!(sevens_in_new_buffer(&own) > WORDS / 2);
}
