//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says add CLK_GLOBAL_MEM_FENCE to the barrier
kernel void k(global int *out, global const int *in) {
    int i = get_local_id(0);
    out[i] = in[i];
#ifndef FIXED
    barrier(CLK_LOCAL_MEM_FENCE);
#else
    barrier(CLK_GLOBAL_MEM_FENCE);
#endif
    out[64 + i] = out[63 - i];
}
