//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    local int part[64];
    int i = get_local_id(0);
    part[i] = in[i];
    for (int step = 1; step < 64; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int left = i >= step ? part[i - step] : 0;
#ifdef FIXED
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
        part[i] += left;
    }
    out[i] = part[i];
}
