//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says from offset 240 of variable tile
kernel void k(global int *out, global const int *in) {
    local int tile[64];
    int i = get_local_id(0);
#ifndef FIXED
    if (i < 60) tile[i] = in[i];
#else
    tile[i] = i < 60 ? in[i] : 0;
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = tile[i];
}
