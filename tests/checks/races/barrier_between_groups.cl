//! global 128
//! local 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says different work-groups
kernel void k(global int *out, global const int *in) {
    int i = get_global_id(0);
    out[i] = in[i];
    barrier(CLK_GLOBAL_MEM_FENCE);
#ifndef FIXED
    out[128 + i] = out[i ^ 64];
#else
    out[128 + i] = out[i ^ 32];
#endif
}
