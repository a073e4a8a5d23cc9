//! global 64
//! buffer int 0*1024
//! buffer read-only int 0*1024
kernel void k(global int *out, global int *in) {
#ifndef FIXED
    in[get_global_id(0)] = 1;
#else
    out[get_global_id(0)] = in[0];
#endif
}
