// options: -cl-std=CL2.0
// launch: 2 1
// arguments: zeros zeros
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
