//! options -cl-std=CL3.0
//! global 64
//! buffer int 0..64
//! says a lane beyond its sub-group
kernel void k(global int *cells) {
#ifndef FIXED
    cells[get_global_id(0)] = sub_group_shuffle_xor(cells[get_global_id(0)], 16);
#else
    cells[get_global_id(0)] = sub_group_shuffle_xor(cells[get_global_id(0)], get_sub_group_size() / 2);
#endif
}
