// launch: 1024 64
// arguments: zeros local
kernel void k(global int *out, local int *tile) {
#ifndef FIXED
    if (get_group_id(0) != 9) tile[get_local_id(0)] = 1;
#else
    tile[get_local_id(0)] = 1;
#endif
    out[get_global_id(0)] = tile[get_local_id(0)];
}
