//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says a work-group ends before an asynchronous copy
kernel void k(global int *out, global const int *in) {
    local int tile[64];
    tile[get_local_id(0)] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t copied = async_work_group_copy(out, tile, 64, 0);
#ifdef FIXED
    wait_group_events(1, &copied);
#endif
}
