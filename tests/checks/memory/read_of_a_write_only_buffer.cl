//! global 64
//! buffer write-only int 0*1024
//! buffer int 0..1024
//! says (4096 bytes, write-only)
kernel void k(global int *out, global const int *in) {
    int i = get_global_id(0);
#ifndef FIXED
    out[i] += in[i];
#else
    out[i] = in[i];
#endif
}
