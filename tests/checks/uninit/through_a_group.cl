//! options -cl-std=CL2.0
//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    int i = get_global_id(0), own;
    if (i == 0) own = in[i];
#ifndef FIXED
    out[i] = work_group_reduce_add(own);
#else
    out[i] = work_group_broadcast(own, 0);
#endif
}
