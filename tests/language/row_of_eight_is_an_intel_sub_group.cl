//! global 8
//! buffer int 0..256 => 7 0 1 2 3 4 5 6 ?
// Intel's functions in groups that are eight wide, with no required sub-group size, as in OpenCV.
__attribute__((reqd_work_group_size(8, 1, 1))) kernel void k(global int *out) {
    int own = out[get_local_id(0)];
    out[own] = intel_sub_group_shuffle_up(own, own, 1);
}
