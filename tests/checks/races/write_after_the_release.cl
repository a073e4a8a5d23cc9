// options: -cl-std=CL2.0
// launch: 2 1
// arguments: zeros zeros
kernel void k(global int *data, global atomic_int *flag) {
    if (get_global_id(0) == 0) {
#ifdef FIXED
        data[0] = 5;
#endif
        atomic_store(flag, 1);
#ifndef FIXED
        data[0] = 5;
#endif
    } else {
        while (!atomic_load(flag)) {}
        data[1] = data[0];
    }
}
