//! How much of the calling thread's own stack is free.
//!
//! The driver never switches stacks, because a host's garbage collector may stop a thread at any time and scan
//! from there to the base of its stack.

use std::cell::Cell;

use super::system::{commit_stack, stack_bounds};

thread_local! {
    /// The lowest address and the end, or zeros until they are known. It has no destructor, so exit handlers find it.
    static BOUNDS: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// Whether the thread's stack has `bytes` to spare. A coroutine's stack is of unknown size, and so has none.
#[inline]
pub fn has_stack_room(bytes: usize) -> bool {
    if BOUNDS.get() == (0, 0) {
        BOUNDS.set(stack_bounds().map_or((0, 0), |bounds| (bounds.start, bounds.end)));
    }
    let ((lowest, end), here) = (BOUNDS.get(), stack_pointer());
    here < end && here.saturating_sub(lowest) > bytes
}

/// The same, and readies those bytes for code that touches them in any order.
#[inline]
pub fn reserve_stack(bytes: usize) -> bool {
    has_stack_room(bytes).then(|| commit_stack(stack_pointer() - bytes..stack_pointer())).is_some()
}

#[inline(always)]
fn stack_pointer() -> usize {
    let local = 0u8;
    std::ptr::from_ref(std::hint::black_box(&local)).addr()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_knows_the_size_of_its_stack() {
        let ask = || [256 << 10, 2 << 20].map(reserve_stack);
        let thread = std::thread::Builder::new().stack_size(512 << 10).spawn(ask);
        assert_eq!(thread.unwrap().join().unwrap(), [true, false]);
    }
}
