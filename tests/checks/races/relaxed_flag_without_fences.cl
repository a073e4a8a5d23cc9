//! options -cl-std=CL2.0
//! global 2
//! local 1
//! buffer int 0*1024
//! buffer int 0*1024
kernel void k(global int *data, global atomic_int *flag) {
    if (get_global_id(0) == 0) {
        data[0] = 5;
        atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_release, memory_scope_device);
        atomic_store_explicit(flag, 1, memory_order_relaxed);
    } else {
        while (!atomic_load_explicit(flag, memory_order_relaxed)) {}
#ifdef FIXED
        atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, memory_scope_device);
#endif
        data[1] = data[0];
    }
}
