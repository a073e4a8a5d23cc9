//! options -cl-std=CL3.0
//! global 14 5
//! local 7 5
//! buffer int 0*70 => 1*70
kernel void k(global int *is_right) {
    int id = get_local_linear_id();
    int sum = work_group_reduce_add(id), before = work_group_scan_exclusive_add(id);
    float least = work_group_scan_inclusive_min(-(float)id);
    int shared = work_group_broadcast(id * 2, 3, 4);
    int votes = !!work_group_any(id == 34) + 2 * !!work_group_all(id < 34);
    is_right[get_global_linear_id()] =
        sum == 595 && before == id * (id - 1) / 2 && least == -id && shared == 62 && votes == 1;
}
