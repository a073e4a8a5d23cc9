//! global 1024
//! local 64
//! buffer int 0*1024
//! scratch 1024
kernel void k(global int *out, local int *tile) {
#ifndef FIXED
    if (get_group_id(0) != 9) tile[get_local_id(0)] = 1;
#else
    tile[get_local_id(0)] = 1;
#endif
    out[get_global_id(0)] = tile[get_local_id(0)];
}
