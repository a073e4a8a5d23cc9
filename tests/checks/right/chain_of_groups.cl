//! options -cl-std=CL2.0
//! global 1024
//! local 64
//! buffer unwritten int 0*1024
//! buffer int 0*1024
kernel void k(global int *sums, global atomic_int *flags) {
    int group = get_group_id(0), i = get_global_id(0);
    if (group > 0 && get_local_id(0) == 0)
        while (!atomic_load_explicit(&flags[group - 1], memory_order_acquire, memory_scope_device)) {}
    barrier(CLK_GLOBAL_MEM_FENCE);
    sums[i] = group > 0 ? sums[i - 64] + sums[63 - i % 64] : 1;
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) atomic_store_explicit(&flags[group], 1, memory_order_release, memory_scope_device);
}
