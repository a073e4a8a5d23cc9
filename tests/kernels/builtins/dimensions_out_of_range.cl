//! buffer int 3 0*5 => 3 1 1 1 0 0
kernel void k(global int *v) {
    v[1] = get_global_size(v[0]);
    v[2] = get_local_size(7);
    v[3] = get_num_groups(v[0]);
    v[4] = get_global_id(v[0]);
    v[5] = get_group_id(7);
}
