//! global 64
//! buffer unwritten int 0*1024
//! buffer int 0..1024
//! says from offset 0 of argument 0 out
kernel void k(global int *out, global const int *in) {
    int i = get_global_id(0);
#ifndef FIXED
    out[i] += in[i];
#else
    out[i] = in[i];
#endif
}
