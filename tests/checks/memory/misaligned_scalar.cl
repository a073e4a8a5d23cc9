//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
#ifndef FIXED
    out[get_global_id(0)] = *(global const int *)((global const char *)in + in[2]);
#else
    out[get_global_id(0)] = *(global const int *)((global const char *)in + in[4]);
#endif
}
