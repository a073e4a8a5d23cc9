//! global 256
//! local 32
//! buffer int 0*1024
//! buffer int 0*1024
kernel void k(volatile global int *total, global int *lock) {
    for (bool is_done = false; !is_done;) {
        if (atomic_cmpxchg(lock, 0, 1) == 0) {
            *total += 1;
            mem_fence(CLK_GLOBAL_MEM_FENCE);
            atomic_xchg(lock, 0);
            is_done = true;
        }
    }
}
