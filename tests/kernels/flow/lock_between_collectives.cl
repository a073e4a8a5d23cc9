// A sub-group comes apart at the lock, and is whole again for each sum.
//! global 32
//! options -cl-std=CL3.0
//! buffer int 0*32 => 360 ...
//! buffer int 0 0 => 0 48
kernel void k(global int *sums, volatile global int *cells) {
    int sum = 0;
    for (int turn = 0; turn < 3; turn++) {
        sum += sub_group_reduce_add((int)get_sub_group_local_id());
        if (get_local_id(0) % 2) {
            while (atomic_cmpxchg(cells, 0, 1) != 0) {}
            cells[1] += 1;
            mem_fence(CLK_GLOBAL_MEM_FENCE);
            atomic_xchg(cells, 0);
        }
    }
    sums[get_global_id(0)] = sum;
}
