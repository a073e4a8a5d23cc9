//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    local int tile[64];
    int i = get_local_id(0), sum = 0;
    for (int base = 0; base < 256; base += 64) {
        tile[i] = in[base + i];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < 64; j++) sum += tile[j];
#ifdef FIXED
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    }
    out[i] = sum;
}
