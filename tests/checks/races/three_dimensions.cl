//! global 4 4 4
//! buffer int 0*1024
//! buffer int 0..1024
//! says work-item [0, 0, 1] writes
kernel void k(global int *out, global const int *in) {
    local int tile[4][4][4];
    int x = get_local_id(0), y = get_local_id(1), z = get_local_id(2);
    tile[z][y][x] = x;
#ifdef FIXED
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    out[z * 16 + y * 4 + x] = tile[(z + 1) % 4][y][x];
}
