//! global 3
//! buffer short 0..10 => 0 0 2 2 4 4 6 6 8 8
kernel void k(global short *v) {
    local short staged[5];
    event_t done = async_work_group_strided_copy(staged, v, 5, 2, 0);
    wait_group_events(1, &done);
    done = async_work_group_strided_copy(v + 1, staged, 5, 2, 0);
    wait_group_events(1, &done);
}
