//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    local int shared;
    if (get_local_id(0) == 0) shared = in[5];
#ifdef FIXED
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    out[get_global_id(0)] = shared;
}
