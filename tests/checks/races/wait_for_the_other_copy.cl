//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    local int one[64], other[64];
    event_t copies[2] = {async_work_group_copy(one, in, 64, 0), async_work_group_copy(other, in, 64, 0)};
#ifndef FIXED
    wait_group_events(1, copies);
#else
    wait_group_events(2, copies);
#endif
    out[get_local_id(0)] = other[get_local_id(0)];
#ifndef FIXED
    wait_group_events(1, copies + 1);
#endif
}
