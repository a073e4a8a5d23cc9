//! global 32 32
//! local 16 16
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    local int tile[16][17];
    int x = get_local_id(0), y = get_local_id(1), at = get_global_id(1) * 32 + get_global_id(0);
    tile[y][x] = in[at];
#ifdef FIXED
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    out[at] = tile[x][y];
}
