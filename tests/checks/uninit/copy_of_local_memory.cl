//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    local int tile[64];
#ifndef FIXED
    if (get_local_id(0) > 0) tile[get_local_id(0)] = 1;
#else
    tile[get_local_id(0)] = 1;
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t copied = async_work_group_copy(out, tile, 64, 0);
    wait_group_events(1, &copied);
}
