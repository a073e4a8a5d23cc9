//! options -cl-std=CL2.0
//! global 128
//! local 32
//! buffer int 0*1024
//! buffer int 0*1024
kernel void k(global int *total, global atomic_int *lock) {
    for (bool is_done = false; !is_done;) {
        if (atomic_exchange_explicit(lock, 1, memory_order_acquire) == 0) {
#ifdef FIXED
            *total += 1;
#endif
            atomic_store_explicit(lock, 0, memory_order_release);
#ifndef FIXED
            *total += 1;
#endif
            is_done = true;
        }
    }
}
