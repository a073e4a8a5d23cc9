//! options -cl-std=CL2.0
//! global 2
//! local 1
//! buffer int 0*1024
//! buffer int 0*1024
kernel void k(global int *total, global atomic_int *locks) {
#ifndef FIXED
    global atomic_int *lock = &locks[get_group_id(0)];
#else
    global atomic_int *lock = &locks[0];
#endif
    while (atomic_exchange(lock, 1)) {}
    *total += 1;
    atomic_store(lock, 0);
}
