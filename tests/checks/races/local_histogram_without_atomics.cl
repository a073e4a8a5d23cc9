//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    local int counts[64];
    int i = get_local_id(0);
    counts[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
#ifndef FIXED
    counts[in[i] % 7]++;
#else
    atomic_inc(&counts[in[i] % 7]);
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = counts[i];
}
