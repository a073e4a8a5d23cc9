//! options -cl-std=CL2.0
//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says variable total
global int total;
kernel void k(global int *out, global const int *in) {
#ifndef FIXED
    total += in[get_global_id(0)];
#else
    atomic_add(&total, in[get_global_id(0)]);
#endif
}
