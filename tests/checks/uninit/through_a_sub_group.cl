//! options -cl-std=CL3.0
//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    int i = get_global_id(0), own;
    if (get_sub_group_local_id() == 0) own = in[i];
#ifndef FIXED
    out[i] = sub_group_reduce_add(own);
#else
    out[i] = sub_group_broadcast(own, 0);
#endif
}
