//! global 1024
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    local int tile[1024];
    int i = get_local_id(0);
    tile[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    tile[i] = in[i];
#ifdef FIXED
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    out[i] = i == 1023 ? tile[0] : 0;
}
