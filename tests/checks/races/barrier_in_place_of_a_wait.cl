//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    local int tile[64];
    event_t copied = async_work_group_copy(tile, in, 64, 0);
#ifndef FIXED
    barrier(CLK_LOCAL_MEM_FENCE);
#else
    wait_group_events(1, &copied);
#endif
    out[get_local_id(0)] = tile[get_local_id(0)];
#ifndef FIXED
    wait_group_events(1, &copied);
#endif
}
