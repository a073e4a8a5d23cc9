//! options -cl-std=CL3.0
//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    local int tile[64];
    int i = get_local_id(0);
    tile[i] = in[i];
#ifdef FIXED
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
#endif
    out[i] = tile[i ^ 1];
}
