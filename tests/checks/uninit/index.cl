//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says forms an address
kernel void k(global int *out, global const int *in) {
#ifndef FIXED
    int at;
#else
    int at = 0;
#endif
    if (in[0]) at = 1;
    out[get_global_id(0)] = in[at];
}
