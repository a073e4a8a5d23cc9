// The extensions that the device lists need no -cl-std either.
// launch: 4 4
// expect: 16 15 18 17
kernel void k(global int *out) {
    int own = out[get_sub_group_local_id()];
    sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
    out[own] = sub_group_shuffle_xor(own, 1) + sub_group_ballot(1).x + sub_group_clustered_reduce_min(own & 0, 2);
}
