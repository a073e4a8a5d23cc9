//! global 1024
//! local 16
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
#ifndef FIXED
    out[get_local_id(0)] = in[get_global_id(0)];
#else
    out[get_global_id(0)] = in[get_global_id(0)];
#endif
}
