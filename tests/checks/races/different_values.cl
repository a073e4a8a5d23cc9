//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says give each its own place
kernel void k(global int *out, global const int *in) {
#ifndef FIXED
    *out = in[get_global_id(0)];
#else
    *out = in[7];
#endif
}
