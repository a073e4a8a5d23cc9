//! options -cl-std=CL2.0
//! global 2
//! local 1
//! buffer int 0*1024
//! buffer int 0*1024
kernel void k(global int *data, global atomic_int *flag) {
    if (get_global_id(0) == 0) {
        data[0] = 5;
#ifndef FIXED
        atomic_store_explicit(flag, 1, memory_order_release, memory_scope_work_group);
#else
        atomic_store_explicit(flag, 1, memory_order_release, memory_scope_device);
#endif
    } else {
#ifndef FIXED
        while (!atomic_load_explicit(flag, memory_order_acquire, memory_scope_work_group)) {}
#else
        while (!atomic_load_explicit(flag, memory_order_acquire, memory_scope_device)) {}
#endif
        data[1] = data[0];
    }
}
