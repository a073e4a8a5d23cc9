//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    int i = get_global_id(0);
#ifndef FIXED
    out[i] = ((uint2)100 % (uint2)(1, in[i])).y;
#else
    out[i] = ((uint2)100 % (uint2)(1, in[i] + 1)).y;
#endif
}
