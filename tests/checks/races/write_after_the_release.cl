//! options -cl-std=CL2.0
//! global 2
//! local 1
//! buffer int 0*1024
//! buffer int 0*1024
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
