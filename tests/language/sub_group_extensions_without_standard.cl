//! global 4
//! buffer int 0..256 => 16 15 18 17 ?
// The extensions that the device lists need no -cl-std either.
kernel void k(global int *out) {
    int own = out[get_sub_group_local_id()];
    sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
    out[own] = sub_group_shuffle_xor(own, 1) + sub_group_ballot(1).x + sub_group_clustered_reduce_min(own & 0, 2);
}
