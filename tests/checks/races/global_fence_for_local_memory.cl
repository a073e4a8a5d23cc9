//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says add CLK_LOCAL_MEM_FENCE to the barrier at <stdin>:
kernel void k(global int *out, global const int *in) {
    local int tile[64];
    int i = get_local_id(0);
    tile[i] = in[i];
#ifndef FIXED
    barrier(CLK_GLOBAL_MEM_FENCE);
#else
    barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
#endif
    out[i] = tile[63 - i];
}
