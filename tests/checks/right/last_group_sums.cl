//! global 1024
//! local 64
//! buffer unwritten int 0*1024
//! buffer int 0*1024
kernel void k(global int *parts, global int *done) {
    local bool is_last;
    parts[get_global_id(0)] = 1;
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) is_last = atomic_inc(done) == get_num_groups(0) - 1;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (!is_last) return;
    for (int i = get_local_id(0); i < 1024; i += 64) atomic_add(done + 1, parts[i]);
    if (get_local_id(0) == 0) *done = 0;
}
