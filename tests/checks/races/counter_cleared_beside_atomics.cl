//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says writes it atomically
kernel void k(global int *out, global const int *in) {
    local int count;
    if (get_local_id(0) == 0) count = 0;
#ifdef FIXED
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    out[atomic_inc(&count)] = 1;
}
