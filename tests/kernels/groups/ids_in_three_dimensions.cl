// Uneven groups and an offset. Each work-item adds one to its own cell if all its ids agree.
//! global 37 5 7
//! local 6 2 3
//! offset 100 20 3
//! options -cl-std=CL2.0
//! buffer int 0*1295 => 1 ...
kernel void k(global int *cells) {
    bool agree = get_work_dim() == 3;
    for (uint d = 0; d < 4; d++) {
        size_t start = get_group_id(d) * get_enqueued_local_size(d);
        agree &= get_global_id(d) == get_global_offset(d) + start + get_local_id(d);
        agree &= get_local_size(d) == min(get_enqueued_local_size(d), get_global_size(d) - start);
        agree &= get_local_id(d) < get_local_size(d) && get_group_id(d) < get_num_groups(d);
    }
    cells[get_global_linear_id()] += agree;
}
