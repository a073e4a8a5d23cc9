//! global 1024
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    local int tiles[2][256];
    int sum = 0;
    event_t next = async_work_group_copy(tiles[0], in, 128, 0);
    next = async_work_group_copy(tiles[0] + 128, in, 128, next);
    for (int trip = 0; trip < 4; trip++) {
        wait_group_events(1, &next);
        if (trip < 3) next = async_work_group_copy(tiles[~trip & 1], in + 256 * trip, 256, 0);
        sum += tiles[trip & 1][255 - get_local_id(0) % 256];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = sum;
}
